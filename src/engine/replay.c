/*
 * replay.c
 *		Decide which of a run's visits a restart keeps.
 *
 * What is to be done afresh is deleted, the rest is marked for replay, and the
 * flow then walks the job from its beginning.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/value.h"

#include "catalog/staged.h"
#include "engine/control.h"
#include "job/route.h"

/* Forgets a visit and all in it.  With "keep" its row stays, as new. */
static void
discard(const BxResume *resume, BxVisit *visit, bool keep)
{
	List *children = bx_visit_is_leaf(visit) ? NIL : bx_visit_children(visit->id);
	BxFlow *child_run = bx_control_open(visit->child_run_id);
	ListCell *cell;

	if (!resume->force && bx_staged_is_precious(visit->id))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot start step \"%s\" afresh", visit->name),
				errdetail("It holds the only copy of input that it has consumed."),
				errhint("Resume it instead, or pass force => true to lose that input."));
	foreach(cell, children)
		discard(resume, lfirst(cell), false);
	if (child_run != nullptr && bx_is_resumable(child_run->run->status))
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
			bx_visit_save_last(visit);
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

/* Whether its route stopped the run, and names no step to go on at. */
static bool
is_dead_end(const BxResume *resume, const BxVisit *visit)
{
	const BxStep *step = bx_definition_step(resume->flow->definition, visit->name);
	const BxRoute *route;

	if (step == nullptr || !visit->gated || visit->status == BX_STOPPED)
		return false;
	route = bx_route_find(resume->flow->definition, step, visit->exit_status);
	return route != nullptr && route->finish == BX_FINISH_STOPPED && route->to == nullptr;
}

static bool
gave_exit_status(const BxVisit *visit)
{
	return strcmp(visit->exit_status, bx_status_names[BX_COMPLETED]) != 0;
}

/* The place of the visit that a restart takes up anew, or -1 if it just goes on. */
static int
find_take_up(const BxResume *resume, List *visits)
{
	int last = list_length(visits) - 1;
	int failure = first_failure(visits);
	const BxVisit *visit;

	while (last >= 0 && ((BxVisit *) list_nth(visits, last))->replay)
		last--;
	if (last < 0 || resume->flow->run->status == BX_FAILED)
		return failure >= 0 ? failure : last;

	visit = list_nth(visits, last);
	if (!is_dead_end(resume, visit))
		return -1;
	if (failure < 0 && bx_visit_kind(visit) != BX_STEP_CHUNK && gave_exit_status(visit))
		return last;
	return failure;
}

/* Marks what is not to run again: failures but the one at "place", and a loop's earlier rounds. */
static void
mark_passed(List *visits, int place)
{
	List *later = NIL;

	for (int i = list_length(visits) - 1; i >= 0; i--)
	{
		BxVisit *visit = list_nth(visits, i);
		String *name = makeString(visit->name);

		if (!visit->replay && i != place)
			visit->passed = visit->status == BX_FAILED ||
							(visit->status == BX_COMPLETED && list_member(later, name));
		if (place < 0 || i <= place)
			later = list_append_unique(later, name);
	}
}

/* Refuses to take up a routed failure if rows could be lost or written twice. */
static void
check_routed_failure(List *visits, int place)
{
	const BxVisit *failed = list_nth(visits, place);
	const BxVisit *next = list_nth(visits, place + 1);
	ListCell *cell;

	if (is_half_done(failed))
		bx_resume_refuse(failed->run_id, failed->name,
						 psprintf("Its failure was routed to step \"%s\", which may have undone "
								  "the work that it had committed.",
								  next->name),
						 true);
	for_each_from(cell, visits, place + 1)
	{
		const BxVisit *later = lfirst(cell);

		if (bx_is_resumable(later->status) && bx_visit_kind(later) == BX_STEP_CHUNK &&
			is_half_done(later))
			bx_resume_refuse(later->run_id, later->name,
							 psprintf("It came after the failure of step \"%s\", so it would start "
									  "afresh and could write rows twice.",
									  failed->name),
							 true);
	}
}

/* Has a completed step run again.  Of a sequence, that is the step that gave its exit status. */
static void
reopen(const BxResume *resume, BxVisit *visit)
{
	if (bx_visit_kind(visit) != BX_STEP_SEQUENCE || !gave_exit_status(visit))
	{
		discard(resume, visit, true);
		return;
	}
	visit->status = BX_STOPPED;
	bx_visit_save(visit);
	reopen(resume, llast(bx_visit_children(visit->id)));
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
	mark_passed(visits, place);
	if (place < 0)
		return visits;

	taken = list_nth(visits, place);
	if (place + 1 < list_length(visits) && !((BxVisit *) list_nth(visits, place + 1))->replay)
	{
		if (!resume->force)
			check_routed_failure(visits, place);
		visits = discard_from(resume, visits, place + 1);
	}
	if (taken->status == BX_COMPLETED)
		reopen(resume, taken);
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
		if (child == nullptr || (lfirst(cell) != inner && holder->kind == BX_STEP_PARALLEL))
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
plan_from_step(const BxResume *resume, List *visits, const BxStep *target)
{
	int place = last_visit_of(visits, bx_step_outermost(target)->name);
	List *replayed = NIL;
	ListCell *cell;

	if (place >= 0)
	{
		BxVisit *visit = list_nth(visits, place);

		visits = list_truncate(discard_from(resume, visits, place + 1), place);
		if (target->parent == nullptr)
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
	return bx_units_unfinished(visit->id) == 0;
}

static void
prepare_leaf(const BxResume *resume, BxVisit *visit)
{
	BxFlow *child = bx_control_open(visit->child_run_id);

	if (bx_visit_kind(visit) == BX_STEP_SUBJOB)
	{
		if (child == nullptr || child->run->status == BX_ABANDONED)
			discard(resume, visit, true);
		else if (bx_is_resumable(child->run->status))
		{
			bx_restart_prepare(child, nullptr, resume->force);
			bx_run_save(child->run);
		}
	}
	else if (!(bx_visit_has_progress(visit) || bx_staged_exists(visit->id)) ||
			 ran_to_its_end(visit))
		discard(resume, visit, true);
	else if (bx_visit_kind(visit) == BX_STEP_CHUNK)
		bx_resume_chunk_step(resume, visit);
}

/* Checks a visit that is to be replayed against the new definition. */
static void
prepare(const BxResume *resume, BxVisit *visit)
{
	char *obstacle = bx_resume_obstacle(resume->flow->definition, visit);
	List *children;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	if (obstacle != nullptr)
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

void
bx_replay_mark(const BxResume *resume, const BxStep *from_step)
{
	List *visits = top_level_visits(resume->flow->run->id);
	ListCell *cell;

	visits = from_step ? plan_from_step(resume, visits, from_step) : plan_resume(resume, visits);
	foreach(cell, visits)
	{
		BxVisit *visit = lfirst(cell);

		visit->replay = true;
		bx_visit_save(visit);
		prepare(resume, visit);
	}
}

void
bx_replay_nothing(const BxResume *resume)
{
	(void) discard_from(resume, top_level_visits(resume->flow->run->id), 0);
}
