/*
 * flow.c
 *		Move a run from step to step.
 *
 * A restart is the same walk as a first start.  It finds the old visits marked
 * for replay, passes over those that are done with, and takes up the others.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "catalog/job.h"
#include "catalog/journal.h"
#include "catalog/staged.h"
#include "engine/flow.h"
#include "job/route.h"
#include "shared/lock.h"

static BxVisit *enter(BxFlow *flow, const BxStep *step, const BxVisit *parent);

BxFlow *
bx_flow_open(int64 run_id)
{
	int64 root_id = run_id ? bx_run_root(run_id) : 0;
	BxFlow *flow = palloc0(sizeof(BxFlow));

	if (root_id == 0)
		return nullptr;
	bx_lock_run(root_id);
	flow->run = bx_run_find(run_id);
	return flow->run ? flow : nullptr;
}

BxDefinition *
bx_flow_definition(BxFlow *flow)
{
	if (flow->definition == nullptr)
		flow->definition = bx_definition_parse(bx_job_body(flow->run->definition_id));
	return flow->definition;
}

int64
bx_flow_rival(BxFlow *flow, int64 before)
{
	const BxRun *run = flow->run;

	return bx_run_active_before(
		run->job, bx_flow_definition(flow)->exclusive ? nullptr : run->params, before);
}

/* A failed step's error, as that of whatever holds the step. */
static BxFailure
failure_of(const BxVisit *visit)
{
	if (!bx_visit_is_leaf(visit))
		return visit->failure;
	return (BxFailure) {visit->failure.sqlstate,
						psprintf("step \"%s\": %s", visit->name, visit->failure.text)};
}

static void
close_visit(BxVisit *visit)
{
	const char *status = bx_status_names[visit->status];
	const char *detail = visit->failure.text;

	if (visit->status == BX_STOPPED)
		visit->exit_status = nullptr;
	else if (visit->status == BX_FAILED || visit->exit_status == nullptr)
		visit->exit_status = pstrdup(status);
	else if (strcmp(visit->exit_status, status) != 0)
		detail = psprintf("exit status \"%s\"", visit->exit_status);
	bx_visit_save(visit);
	if (visit->status == BX_COMPLETED && bx_visit_is_leaf(visit))
		bx_visit_fold(visit->id);
	bx_event_add(visit->run_id, visit->name, status, detail);
}

/* Ends a sequence or a parallel step as one of its steps ended. */
static void
close_like(BxVisit *visit, const BxVisit *child)
{
	visit->status = child->status == BX_ABANDONED ? BX_COMPLETED : child->status;
	if (bx_visit_kind(visit) == BX_STEP_SEQUENCE && child->status == BX_COMPLETED)
		visit->exit_status = child->exit_status;
	if (child->status == BX_FAILED)
		visit->failure = failure_of(child);
	close_visit(visit);
}

/* "last" is the visit of the step before "next", or NULL. */
static void
continue_sequence(BxFlow *flow, BxVisit *visit, const BxVisit *last, const BxStep *next)
{
	while (last == nullptr ||
		   (next && !bx_is_active(last->status) && !bx_is_resumable(last->status)))
	{
		last = enter(flow, next, visit);
		next = bx_definition_following(flow->definition, next);
	}
	if (!bx_is_active(last->status))
		close_like(visit, last);
}

static void
review_parallel(BxVisit *visit)
{
	const BxVisit *worst;
	List *children;
	ListCell *cell;

	if (bx_visit_has_active_child(visit))
		return;
	children = bx_visit_children(visit->id);
	worst = linitial(children);
	foreach(cell, children)
	{
		const BxVisit *child = lfirst(cell);

		if (worst->status != BX_FAILED && bx_is_resumable(child->status))
			worst = child;
	}
	close_like(visit, worst);
}

static const BxStep *
first_of_sequence(const BxFlow *flow, const BxStep *sequence)
{
	for (const BxStep *step = flow->jump; step != nullptr; step = step->parent)
	{
		if (step->parent == sequence)
			return step;
	}
	return linitial(sequence->children);
}

static void
open_visit(BxFlow *flow, const BxStep *step, BxVisit *visit, bool fresh)
{
	ListCell *cell;

	if (step->kind == BX_STEP_SEQUENCE)
		continue_sequence(flow, visit, nullptr, first_of_sequence(flow, step));
	else if (step->kind == BX_STEP_PARALLEL)
	{
		foreach(cell, step->children)
			(void) enter(flow, lfirst(cell), visit);
		review_parallel(visit);
	}
	else
	{
		bx_leaf_open(flow, visit, fresh);
		if ((!fresh || flow->run->status == BX_STOPPING) && bx_leaf_review(flow, visit))
			close_visit(visit);
	}
}

/* Goes on from the last one, as the index still has all that this transaction has replayed. */
static BxVisit *
next_replay(BxFlow *flow, const BxStep *step)
{
	BxVisit *visit;

	if (flow->replayed == nullptr)
		flow->replayed = palloc0(sizeof(int64) * list_length(flow->definition->all_steps));
	visit = bx_visit_next_replay(flow->run->id, step->name, flow->replayed[step->number]);
	if (visit != nullptr)
		flow->replayed[step->number] = visit->seq;
	return visit;
}

/* Returns the step's visit, which is under way or else already over. */
static BxVisit *
enter(BxFlow *flow, const BxStep *step, const BxVisit *parent)
{
	Jsonb *spec =
		step->kind == BX_STEP_CHUNK || step->kind == BX_STEP_SUBJOB ? step->spec : nullptr;
	BxVisit *visit = nullptr;
	bool passes;

	CHECK_FOR_INTERRUPTS();
	if (flow->run->attempt > 1)
		visit = parent ? bx_visit_child(parent->id, step->name) : next_replay(flow, step);
	if (visit == nullptr)
	{
		visit = bx_visit_insert(flow->run->id, parent ? parent->id : 0, step->name,
								bx_step_kinds[step->kind], step->leaves, spec);
		open_visit(flow, step, visit, true);
		return visit;
	}

	passes = visit->passed || visit->status == BX_ABANDONED ||
			 (visit->status == BX_COMPLETED && !step->rerun);
	if (!passes)
	{
		if (visit->status == BX_COMPLETED && bx_visit_is_leaf(visit))
			bx_visit_clear(visit, false);
		visit->status = BX_QUEUED;
		visit->spec = spec;
		visit->exit_status = nullptr;
		visit->failure = (BxFailure) {};
	}
	visit->replay = visit->passed = false;
	bx_visit_save_last(visit);
	if (!passes)
		open_visit(flow, step, visit, false);
	return visit;
}

void
bx_flow_free(BxFlow *flow, bool force)
{
	List *visits = bx_visits_unfinished(flow->run->id);
	ListCell *cell;

	foreach(cell, visits)
	{
		BxVisit *visit = lfirst(cell);

		if (visit->status == BX_STOPPED)
		{
			visit->status = BX_ABANDONED;
			bx_visit_save(visit);
		}
		if (force || !bx_staged_is_precious(visit->id))
			bx_visit_fold(visit->id);
	}
}

static void
end_run(BxFlow *flow, BxStatus status, const char *detail)
{
	BxRun *run = flow->run;
	BxVisit *parent;

	bx_run_set_status(run, status, nullptr, detail);
	if (status == BX_COMPLETED)
		bx_flow_free(flow, false);
	if (status == BX_COMPLETED && flow->definition->once)
		bx_job_add_completion(run->id);
	if (status == BX_FAILED && flow->definition->on_failure != nullptr)
		bx_unit_insert(&(BxUnit) {.run_id = run->id,
								  .owner = run->owner,
								  .status = BX_QUEUED,
								  .due_at = GetCurrentTimestamp()});

	parent = run->parent_step_id ? bx_visit_find(run->parent_step_id) : nullptr;
	if (parent != nullptr && bx_is_active(parent->status) && parent->child_run_id == run->id)
		bx_flow_review(bx_flow_open(parent->run_id), parent);
}

/* The error is that of the step that failed last, if any did, and says how that ended the run. */
static void
fail_run(BxFlow *flow, const BxVisit *last, bool unrouted)
{
	const char *why = unrouted ? "and no route matches that" : "which fails the run";
	List *visits = bx_visits_unfinished(flow->run->id);
	BxFailure failure = {};
	ListCell *cell;

	foreach(cell, visits)
	{
		const BxVisit *visit = lfirst(cell);

		if (visit->parent_id == 0 && visit->status == BX_FAILED && !visit->replay)
			failure = failure_of(visit);
	}
	if (failure.sqlstate == nullptr)
		failure = (BxFailure) {"55000", psprintf("step \"%s\" ended with exit status \"%s\", %s",
												 last->name, last->exit_status, why)};
	else if (last->status != BX_FAILED || unrouted)
		failure.text = psprintf("%s\nStep \"%s\" ended with exit status \"%s\", %s.", failure.text,
								last->name, last->exit_status, why);
	flow->run->failure = failure;
	end_run(flow, BX_FAILED, failure.text);
}

/* Returns the step after a top-level one, or ends the run and returns NULL. */
static const BxStep *
follow_route(BxFlow *flow, const BxStep *step, BxVisit *visit)
{
	const BxRoute *route;

	if (visit->status == BX_STOPPED)
	{
		end_run(flow, BX_STOPPED, nullptr);
		return nullptr;
	}
	route = bx_route_find(flow->definition, step, visit->exit_status);
	if (route == nullptr || route->finish == BX_FINISH_FAILED)
		fail_run(flow, visit, route == nullptr);
	else if (route->finish == BX_FINISH_STOPPED && !visit->gated)
	{
		visit->gated = true;
		bx_visit_save(visit);
		end_run(flow, BX_STOPPED, psprintf("by the route from step \"%s\"", step->name));
	}
	else if (route->to == nullptr)
		end_run(flow, BX_COMPLETED, nullptr);
	else
		return route->to;
	return nullptr;
}

/* Goes on from a visit for as long as the one at hand is over. */
static void
proceed(BxFlow *flow, BxVisit *visit)
{
	while (!bx_is_active(visit->status))
	{
		const BxStep *step = bx_definition_require_step(bx_flow_definition(flow), visit->name);
		BxVisit *child = visit;

		if (step->parent == nullptr)
		{
			step = follow_route(flow, step, visit);
			if (step == nullptr)
				return;
			visit = enter(flow, step, nullptr);
			continue;
		}
		visit = bx_visit_find(child->parent_id);
		if (step->parent->kind == BX_STEP_PARALLEL)
			review_parallel(visit);
		else
			continue_sequence(flow, visit, child, bx_definition_following(flow->definition, step));
	}
}

void
bx_flow_begin(BxFlow *flow)
{
	BxDefinition *definition = bx_flow_definition(flow);
	const char *entry = flow->run->entry_step;
	BxVisit *visit;

	flow->jump = entry ? bx_definition_require_step(definition, entry) : nullptr;
	visit =
		enter(flow, entry ? bx_step_outermost(flow->jump) : linitial(definition->steps), nullptr);
	if (flow->jump != nullptr)
	{
		flow->jump = nullptr;
		flow->run->entry_step_id = visit->id;
		bx_run_save(flow->run);
	}
	proceed(flow, visit);
}

void
bx_flow_review(BxFlow *flow, BxVisit *visit)
{
	if (!bx_leaf_review(flow, visit))
		return;
	close_visit(visit);
	proceed(flow, visit);
}
