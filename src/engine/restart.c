/*
 * restart.c
 *		Make a failed or stopped run ready to go on.
 *
 * Everything that can be refused is checked here, in the caller's transaction.
 * What is to be done afresh is deleted, the rest is marked for replay, and the
 * flow then walks the job from its beginning.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/journal.h"
#include "catalog/staged.h"
#include "engine/control.h"
#include "job/params.h"
#include "job/route.h"
#include "shared/lock.h"

static void make_ready(BxFlow *flow, const char *from_step, bool force);

/* Forgets a visit and all in it.  With "keep" its row stays, as new. */
static void
discard(const BxResume *resume, BxVisit *visit, bool keep)
{
	List *children = bx_visit_children(visit->id);
	BxFlow *child_run = bx_control_open(visit->child_run_id);
	ListCell *cell;

	if (!resume->force && bx_staged_is_precious(visit->id))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot start step \"%s\" afresh", visit->name),
				errdetail("It holds the only copy of input that it has consumed."),
				errhint("Resume it instead, or pass force => true to lose that input."));
	foreach(cell, children)
		discard(resume, lfirst(cell), false);
	if (child_run != NULL && bx_is_resumable(child_run->run->status))
		bx_abandon(child_run, resume->force);
	bx_visit_clear(visit, !keep);
}

/* Discards the visits from a place in the list on, and returns those before it. */
static List *
discard_from(const BxResume *resume, List *visits, int first)
{
	for (int i = first; i < list_length(visits); i++)
		discard(resume, list_nth(visits, i), false);
	return list_truncate(visits, first);
}

/* The top-level visits in order.  Those that the last attempt never reached go last. */
static List *
top_level_visits(int64 run_id)
{
	List *visits = bx_visits_of_run(run_id);
	List *reached = NIL;
	List *ahead = NIL;
	ListCell *cell;

	foreach(cell, visits)
	{
		BxVisit *visit = lfirst(cell);

		if (visit->parent_id == 0 && visit->replay)
		{
			bx_visit_move_last(visit);
			ahead = lappend(ahead, visit);
		}
		else if (visit->parent_id == 0)
			reached = lappend(reached, visit);
	}
	return list_concat(reached, ahead);
}

static int
last_visit_of(List *visits, const char *name)
{
	int i = list_length(visits) - 1;

	while (i >= 0 && strcmp(((BxVisit *) list_nth(visits, i))->name, name) != 0)
		i--;
	return i;
}

/* The first step that failed and was not tried again, or -1. */
static int
first_failure(List *visits)
{
	for (int i = 0; i < list_length(visits); i++)
	{
		BxVisit *visit = list_nth(visits, i);

		if (visit->status == BX_FAILED && !visit->replay && last_visit_of(visits, visit->name) == i)
			return i;
	}
	return -1;
}

/* Whether a restart would build on its work.  A task always runs whole. */
static bool
is_half_done(const BxVisit *visit)
{
	return bx_visit_kind(visit) != BX_STEP_TASK && bx_visit_has_progress(visit);
}

/* Whether the run stopped at a route that names no step to go on at, for want of a better answer.
 */
static bool
asks_again(const BxResume *resume, const BxVisit *visit)
{
	const BxStep *step = bx_definition_step(resume->flow->definition, visit->name);
	const BxRoute *route;

	if (step == NULL || !visit->gated)
		return false;
	route = bx_route_find(resume->flow->definition, step, visit->exit_status);
	return route != NULL && route->finish == BX_FINISH_STOPPED && route->to == NULL &&
		   (visit->status == BX_FAILED ||
			(step->kind == BX_STEP_TASK && strcmp(visit->exit_status, "completed") != 0));
}

/* The place of the visit that a restart takes up anew, or -1 if it just goes on. */
static int
find_take_up(const BxResume *resume, List *visits)
{
	int last = list_length(visits) - 1;
	int failure = first_failure(visits);

	while (last >= 0 && ((BxVisit *) list_nth(visits, last))->replay)
		last--;
	if (resume->flow->run->status == BX_FAILED)
		return failure >= 0 ? failure : last;
	return last >= 0 && asks_again(resume, list_nth(visits, last)) ? last : -1;
}

/* Returns the visits to replay. */
static List *
plan_resume(const BxResume *resume, List *visits)
{
	int entry = 0;
	int place;
	BxVisit *taken;
	ListCell *cell;

	foreach(cell, visits)
	{
		if (((BxVisit *) lfirst(cell))->id == resume->flow->run->entry_step_id)
			entry = foreach_current_index(cell);
	}
	visits = list_copy_tail(visits, entry);
	place = find_take_up(resume, visits);
	foreach(cell, visits)
	{
		BxVisit *visit = lfirst(cell);

		if (!visit->replay)
			visit->passed = visit->status == BX_FAILED && foreach_current_index(cell) != place;
	}
	if (place < 0)
		return visits;

	taken = list_nth(visits, place);
	if (place + 1 < list_length(visits) && !((BxVisit *) list_nth(visits, place + 1))->replay)
	{
		if (!resume->force && is_half_done(taken))
			bx_resume_refuse(taken->run_id, taken->name,
							 psprintf("Its failure was routed to step \"%s\", which may have "
									  "undone the work that it had committed.",
									  ((BxVisit *) list_nth(visits, place + 1))->name),
							 true);
		visits = discard_from(resume, visits, place + 1);
	}
	if (taken->status == BX_COMPLETED)
		discard(resume, taken, true);
	taken->gated = false;
	return visits;
}

/* Gives up a step that from_step jumps over. */
static void
jump_over(BxVisit *visit, bool even_if_failed)
{
	if (visit->status == BX_STOPPED || (visit->status == BX_FAILED && even_if_failed))
		visit->status = BX_ABANDONED;
	visit->replay = false;
	bx_visit_save(visit);
}

/* Discards "target" and what follows it inside the visit of a step that holds it. */
static void
discard_inside(const BxResume *resume, BxVisit *visit, const BxStep *target)
{
	const BxStep *holder = bx_definition_step(resume->flow->definition, visit->name);
	const BxStep *inner = target;
	bool after = false;
	ListCell *cell;

	while (inner->parent != holder)
		inner = inner->parent;
	visit->status = BX_STOPPED;
	bx_visit_save(visit);
	foreach(cell, holder->children)
	{
		BxVisit *child = bx_visit_child(visit->id, ((BxStep *) lfirst(cell))->name);

		after |= lfirst(cell) == inner;
		if (child == NULL || (lfirst(cell) != inner && holder->kind == BX_STEP_PARALLEL))
			continue;
		if (lfirst(cell) == inner && inner != target)
			discard_inside(resume, child, target);
		else if (after)
			discard(resume, child, false);
		else
			jump_over(child, true);
	}
}

/* Returns the visits to replay. */
static List *
plan_from_step(const BxResume *resume, List *visits)
{
	const BxStep *target = resume->flow->jump;
	int place = last_visit_of(visits, bx_step_outermost(target)->name);
	List *replayed = NIL;
	ListCell *cell;

	if (place >= 0)
	{
		BxVisit *visit = list_nth(visits, place);

		visits = list_truncate(discard_from(resume, visits, place + 1), place);
		if (target->parent == NULL)
			discard(resume, visit, false);
		else
		{
			discard_inside(resume, visit, target);
			visit->passed = visit->gated = false;
			replayed = list_make1(visit);
		}
	}
	foreach(cell, visits)
		jump_over(lfirst(cell), false);
	return replayed;
}

/* Whether all its units completed, so that it was its exit status that failed it. */
static bool
ran_to_its_end(const BxVisit *visit)
{
	List *units = bx_units_of_step(visit->id);
	ListCell *cell;

	foreach(cell, units)
	{
		if (((BxUnit *) lfirst(cell))->status != BX_COMPLETED)
			return false;
	}
	return true;
}

static void
prepare_leaf(const BxResume *resume, BxVisit *visit)
{
	BxFlow *child = bx_control_open(visit->child_run_id);

	if (bx_visit_kind(visit) == BX_STEP_SUBJOB)
	{
		if (child == NULL || child->run->status == BX_ABANDONED)
			discard(resume, visit, true);
		else if (bx_is_resumable(child->run->status))
			make_ready(child, NULL, resume->force);
	}
	else if (ran_to_its_end(visit) ||
			 !(bx_visit_has_progress(visit) || bx_staged_exists(visit->id)))
		discard(resume, visit, true);
	else if (bx_visit_kind(visit) == BX_STEP_CHUNK)
		bx_resume_chunk_step(resume, visit);
}

/* Checks a visit that is to be replayed against the new definition. */
static void
prepare(const BxResume *resume, BxVisit *visit)
{
	char *obstacle = bx_resume_obstacle(resume, visit);
	List *children;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	if (obstacle != NULL)
	{
		if (bx_visit_has_progress(visit))
			bx_resume_refuse(visit->run_id, visit->name, obstacle, false);
		discard(resume, visit, false);
		return;
	}
	if (visit->passed)
		return;
	if (bx_visit_is_leaf(visit) && bx_is_resumable(visit->status))
		prepare_leaf(resume, visit);
	children = bx_visit_is_leaf(visit) ? NIL : bx_visit_children(visit->id);
	foreach(cell, children)
		prepare(resume, lfirst(cell));
}

/* Gives the run its job's current definition. */
static BxResume
adopt_definition(BxFlow *flow, bool force)
{
	BxResume resume = {flow, bx_flow_definition(flow), force};
	BxRun *run = flow->run;
	BxJob *job;

	bx_lock_job_shared(run->job);
	job = bx_job_get(run->job);
	if (bx_is_active(run->status) && job->owner != run->owner)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("job \"%s\" has another owner than run " INT64_FORMAT, run->job, run->id),
				errhint("Stop the run, and then restart it."));
	flow->definition = bx_definition_parse(job->body);
	if (run->definition_id != job->definition_id)
		run->tuning = NULL;
	run->definition_id = job->definition_id;
	run->owner = job->owner;
	run->steps = flow->definition->leaves;
	run->params = bx_resolve_params(job, flow->definition,
									bx_params_pass(flow->definition->params, run->params, NULL));
	return resume;
}

static void
make_ready(BxFlow *flow, const char *from_step, bool force)
{
	BxResume resume = adopt_definition(flow, force);
	List *visits = top_level_visits(flow->run->id);
	ListCell *cell;

	check_stack_depth();
	if (from_step != NULL)
		flow->jump = bx_definition_require_step(flow->definition, from_step);
	visits = from_step ? plan_from_step(&resume, visits) : plan_resume(&resume, visits);
	foreach(cell, visits)
	{
		BxVisit *visit = lfirst(cell);

		visit->replay = true;
		bx_visit_save(visit);
		prepare(&resume, visit);
	}
	flow->run->copied = false;
	bx_run_save(flow->run);
}

/* Has a live run go on under the current definition. */
static void
update_live(BxFlow *flow)
{
	BxResume resume = adopt_definition(flow, false);
	List *visits = bx_visits_of_run(flow->run->id);
	ListCell *cell;

	foreach(cell, visits)
	{
		BxVisit *visit = lfirst(cell);
		char *obstacle = bx_resume_obstacle(&resume, visit);

		if (obstacle != NULL)
			bx_resume_refuse(visit->run_id, visit->name, obstacle, false);
	}
	bx_run_save(flow->run);
	bx_event_add(flow->run->id, NULL, "redefined", NULL);
	bx_reconsider(flow);
}

/* Takes the locks in the order in which batch_start does. */
static BxFlow *
open_for_restart(int64 run_id)
{
	BxRun *run = bx_run_find(run_id);
	BxFlow *flow = NULL;

	if (run != NULL)
	{
		bx_lock_job_shared(run->job);
		bx_lock_start(run->job, bx_json_bool(bx_job_get(run->job)->body, "exclusive", false)
									? NULL
									: run->params);
		flow = bx_control_open(run_id);
	}
	if (flow == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("run " INT64_FORMAT " does not exist", run_id));
	return flow;
}

static void
launch(BxFlow *flow)
{
	BxRun *run = flow->run;
	BxDefinition *definition = bx_flow_definition(flow);
	int64 rival =
		bx_run_active_before(run->job, definition->exclusive ? NULL : run->params, PG_INT64_MAX);

	if (rival != 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("cannot restart run " INT64_FORMAT, run->id),
			errdetail("Job \"%s\" is already running, as run " INT64_FORMAT ".", run->job, rival),
			errhint("Wait for that run, or stop it."));
	if (definition->once)
		bx_refuse_second_completion(run->job, run->params);
	run->attempt++;
	run->failure = (BxFailure){0};
	bx_run_set_status(run, BX_QUEUED, "restarted",
					  flow->jump ? psprintf("from step \"%s\"", flow->jump->name) : NULL);
	bx_flow_begin(flow);
}

void
bx_relaunch(int64 run_id)
{
	BxFlow *flow = open_for_restart(run_id);

	if (bx_is_resumable(flow->run->status))
		launch(flow);
}

void
bx_restart(int64 run_id, const char *from_step, bool force)
{
	BxFlow *flow = open_for_restart(run_id);
	BxStatus status = flow->run->status;
	BxRun *root = flow->run->root_id != run_id ? bx_run_find(flow->run->root_id) : NULL;

	if ((status == BX_QUEUED || status == BX_RUNNING) && from_step == NULL)
	{
		update_live(flow);
		return;
	}
	if (!bx_is_resumable(status))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot restart run " INT64_FORMAT ", which is %s", run_id,
					   bx_status_names[status]),
				bx_is_active(status) ? errhint("It must have stopped first.")
									 : errhint("Make a new run with batch_start()."));
	if (root != NULL && root->status != BX_COMPLETED && root->status != BX_ABANDONED)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot restart run " INT64_FORMAT ", which is a child run", run_id),
				errhint("Restart run " INT64_FORMAT " of job \"%s\".", root->id, root->job));
	make_ready(flow, from_step, force);
	launch(flow);
}
