/*
 * leaf.c
 *		The units of a chunk, task or subjob step.
 *
 * A step is over when none of its units is queued or running.  Once one has
 * failed, or the run is stopping, no more of them are queued.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/staged.h"
#include "engine/flow.h"
#include "job/route.h"
#include "shared/slot.h"

static void
make_due(const BxRun *run, BxUnit *unit)
{
	TimestampTz now = GetCurrentTimestamp();

	unit->status = BX_QUEUED;
	unit->owner = run->owner;
	unit->due_at = Max(now, run->start_at);
	unit->waiting = unit->due_at > now ? "its start time" : nullptr;
	unit->parked = false;
	unit->epoch = 0;
}

void
bx_leaf_open(BxFlow *flow, BxVisit *visit, bool fresh)
{
	List *units = fresh ? NIL : bx_units_of_step(visit->id);
	ListCell *cell;

	if (units == NIL)
	{
		BxUnit unit = {.run_id = visit->run_id, .step_id = visit->id, .weight = 1};

		make_due(flow->run, &unit);
		bx_unit_insert(&unit);
	}
	foreach(cell, units)
	{
		BxUnit *unit = lfirst(cell);

		if (bx_visit_kind(visit) == BX_STEP_SUBJOB || unit->phase == BX_PHASE_BEGAN)
			unit->phase = BX_PHASE_START;
		else if (unit->status == BX_COMPLETED)
			continue;
		unit->status = BX_HELD;
		unit->failures = unit->conflicts = unit->interruptions = 0;

		/* A step that ran since the restart may have emptied its targets. */
		unit->uptime = 0;
		bx_unit_save(unit);
	}
}

/* Stops the units that no worker has. */
static void
stop_waiting(const BxFlow *flow, List *units)
{
	ListCell *cell;

	foreach(cell, units)
	{
		BxUnit *unit = lfirst(cell);

		if (unit->status == BX_RUNNING
				? flow->run->copied || !bx_slot_is_alive(unit->epoch, nullptr)
				: unit->status == BX_QUEUED)
		{
			/* A worker that died just now may have committed since it was read. */
			if (unit->status == BX_RUNNING)
				*unit = *bx_unit_find(unit->id);
			unit->status = BX_STOPPED;
			unit->epoch = 0;
			bx_unit_save(unit);
		}
	}
}

static int
count_active(List *units)
{
	int count = 0;
	ListCell *cell;

	foreach(cell, units)
		count += bx_is_active(((BxUnit *) lfirst(cell))->status);
	return count;
}

static void
queue_held(BxFlow *flow, const BxVisit *visit, List *units)
{
	int active = count_active(units);
	ListCell *cell;

	foreach(cell, units)
	{
		BxUnit *unit = lfirst(cell);

		if (unit->status != BX_HELD)
			continue;
		if (active++ >= bx_definition_require_step(bx_flow_definition(flow), visit->name)->workers)
			return;
		make_due(flow->run, unit);
		bx_unit_save(unit);
	}
}

static void
conclude_from_units(BxVisit *visit, List *units)
{
	ListCell *cell;

	visit->status = BX_COMPLETED;
	foreach(cell, units)
	{
		BxUnit *unit = lfirst(cell);

		if (unit->status != BX_COMPLETED)
			visit->status = BX_STOPPED;
		if (unit->exit_status != nullptr &&
			!(visit->exit_status && bx_is_failure(visit->exit_status)))
			visit->exit_status = unit->exit_status;
	}
	if (visit->status == BX_COMPLETED && visit->exit_status && bx_is_failure(visit->exit_status))
		visit->failure = (BxFailure) {"55000", "it gave batch_exit() the status \"failed\""};
}

static void
conclude_from_child(BxVisit *visit, const BxRun *child)
{
	if (child->status == BX_FAILED)
		visit->failure = (BxFailure) {child->failure.sqlstate,
									  psprintf("run " INT64_FORMAT " of job \"%s\" failed: %s",
											   child->id, child->job, child->failure.text)};
	else if (child->status != BX_COMPLETED)
		visit->status = BX_STOPPED;
}

bool
bx_leaf_review(BxFlow *flow, BxVisit *visit)
{
	List *units = bx_units_of_step(visit->id);
	BxRun *child = visit->child_run_id ? bx_run_find(visit->child_run_id) : nullptr;

	if (visit->failure.sqlstate != nullptr || flow->run->status == BX_STOPPING)
		stop_waiting(flow, units);
	else
		queue_held(flow, visit, units);
	if (count_active(units) > 0 || (child != nullptr && bx_is_active(child->status)))
		return false;

	conclude_from_units(visit, units);
	if (child != nullptr && visit->status == BX_COMPLETED)
		conclude_from_child(visit, child);
	if (visit->failure.sqlstate != nullptr)
		visit->status = BX_FAILED;
	return true;
}

static bool
any_has_progress(List *visits)
{
	ListCell *cell;

	foreach(cell, visits)
	{
		if (bx_visit_has_progress(lfirst(cell)))
			return true;
	}
	return false;
}

bool
bx_run_has_progress(int64 run_id)
{
	return any_has_progress(bx_visits_of_run(run_id));
}

bool
bx_visit_has_progress(const BxVisit *visit)
{
	List *units;
	ListCell *cell;

	if (visit->status == BX_COMPLETED)
		return true;
	if (!bx_visit_is_leaf(visit))
		return any_has_progress(bx_visit_children(visit->id));
	if (bx_visit_kind(visit) == BX_STEP_SUBJOB)
		return bx_run_has_progress(visit->child_run_id);

	units = bx_units_of_step(visit->id);
	foreach(cell, units)
	{
		BxUnit *unit = lfirst(cell);

		if (unit->counts.chunks > 0 ||
			(bx_visit_kind(visit) == BX_STEP_TASK && unit->phase != BX_PHASE_START))
			return true;
	}
	return bx_staged_is_progress(visit->id);
}
