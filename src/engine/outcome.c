/*
 * outcome.c
 *		Hand a unit back: queue it again, complete it or fail it.
 *
 * The flow goes on in the same transaction, so a run is never left between steps.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/journal.h"
#include "catalog/sql.h"
#include "engine/turn.h"
#include "shared/lock.h"
#include "shared/pool.h"
#include "shared/slot.h"
#include "shared/wake.h"
#include "util/attempt.h"

/* A parked unit is looked at this often even if nothing signals it. */
constexpr int LONGEST_PARK_MS = 60000;
constexpr int UNPARKED_POLL_MS = 1000;

void
bx_unit_queue(BxUnit *unit, const BxWait *wait)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz until = wait->reason ? wait->until : now;

	unit->status = BX_QUEUED;
	unit->waiting = wait->reason;
	unit->parked = wait->reason != nullptr && wait->topic != BX_NO_TOPIC;
	unit->due_at = Max(until, now);
	if (unit->parked)
	{
		until = Min(until, TimestampTzPlusMilliseconds(now, LONGEST_PARK_MS));
		unit->due_at = bx_topic_park(wait->topic, wait->version, unit->epoch, until)
						   ? now
						   : Min(until, TimestampTzPlusMilliseconds(now, UNPARKED_POLL_MS));
	}
	bx_unit_save(unit);
}

/* A restart that came first has left the run's error for on_failure to read. */
static void
end_on_failure(BxRun *run, const BxUnit *unit)
{
	bx_unit_delete(unit->id);
	bx_wake_topic(bx_topic(BX_TOPIC_RUN, run->id));
	if (run->status == BX_FAILED || run->status == BX_ABANDONED)
		return;
	bx_run_forget_failure(run);
	bx_run_save(run);
}

void
bx_unit_fail(BxFlow *flow, BxUnit *unit, const ErrorData *error)
{
	BxVisit *visit = unit->step_id ? bx_visit_find(unit->step_id) : nullptr;

	ereport(LOG,
			errmsg("batchx run " INT64_FORMAT " of job \"%s\" failed in %s: %s", unit->run_id,
				   flow->run->job, visit ? psprintf("step \"%s\"", visit->name) : "on_failure",
				   error->message),
			errhidestmt(true));
	if (visit == nullptr)
	{
		bx_event_add(unit->run_id, nullptr, "on_failure",
					 psprintf("on_failure failed: %s", bx_error_text(error)));
		end_on_failure(flow->run, unit);
		return;
	}
	unit->status = BX_FAILED;
	bx_unit_save(unit);
	if (visit->failure.sqlstate == nullptr)
	{
		visit->failure = bx_failure(error);
		bx_visit_save(visit);
		bx_wake_step(visit->id, true);
	}
	bx_flow_review(flow, visit);
}

/* Returns whether the unit is merely queued again. */
static bool
record_outcome(BxFlow *flow, BxTurn *turn, BxUnit *unit)
{
	bool over = unit->phase == BX_PHASE_DONE || unit->phase == BX_PHASE_WRITTEN;

	unit->counts.retries = turn->unit->counts.retries;
	unit->failures = turn->unit->failures;
	unit->conflicts = turn->unit->conflicts;
	unit->interruptions = turn->wait.reason ? 0 : turn->unit->interruptions;
	if (turn->error != nullptr && !over)
	{
		bx_unit_fail(flow, unit, turn->error);
		return false;
	}
	if (over && unit->step_id == 0)
	{
		end_on_failure(flow->run, unit);
		return false;
	}

	if (unit->phase == BX_PHASE_WRITTEN && bx_units_unfinished(unit->step_id) == 1)
		unit->phase = BX_PHASE_FINISH;
	else if (over)
		unit->status = BX_COMPLETED;
	if (unit->status == BX_COMPLETED)
		bx_unit_save(unit);
	else
		bx_unit_queue(unit, bx_my_slot->recalled ? &(BxWait) {} : &turn->wait);
	if (unit->step_id != 0)
		bx_flow_review(flow, bx_visit_find(unit->step_id));
	return !over && flow->run->status != BX_STOPPED && flow->run->status != BX_FAILED;
}

void
bx_turn_hand_back(BxTurn *turn)
{
	bool queued = true;
	BxFlow *flow;
	BxUnit *unit;

	bx_transaction_begin();
	flow = bx_extension_present() ? bx_flow_open(turn->run->id) : nullptr;
	bx_slot_let_go();
	unit = flow ? bx_unit_find(turn->unit->id) : nullptr;
	if (unit != nullptr && unit->epoch == turn->unit->epoch)
	{
		if (flow->run->definition_id == turn->run->definition_id)
			flow->definition = turn->definition;
		queued = record_outcome(flow, turn, unit);
	}

	/* What this commit makes due is this worker's to take, and needs no other. */
	bx_pool_set_state(BX_SLOT_LOOKING);
	bx_transaction_commit(!queued);
	bx_unlock_unit();
}
