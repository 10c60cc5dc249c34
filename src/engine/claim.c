/*
 * claim.c
 *		Take a unit that is due.
 *
 * A worker owns a unit through a lock that dies with it.  A user's
 * pg_advisory_unlock_all() could drop that lock, so a claim also stamps the
 * unit with a new epoch, which every checkpoint requires.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/job.h"
#include "catalog/journal.h"
#include "catalog/sql.h"
#include "engine/turn.h"
#include "shared/lock.h"
#include "shared/pool.h"
#include "shared/slot.h"

/* A unit that is locked by a worker which is claiming it or handing it back. */
constexpr int LOCKED_POLL_MS = 500;

/* Interruptions in a row after which a unit is suspected of crashing the server. */
constexpr int SUSPECT_AFTER = 3;
constexpr int TRIAL_POLL_MS = 500;

/* Parks the unit and returns true if an earlier run must end first. */
static bool
wait_for_rival(BxFlow *flow, BxUnit *unit)
{
	int64 rival = bx_flow_rival(flow, flow->run->id);
	BxWait wait = {.until = DT_NOEND};
	BxRun *other;

	if (rival == 0)
		return false;
	wait.topic = bx_topic(BX_TOPIC_RUN, rival);
	wait.version = bx_topic_version(wait.topic);
	other = bx_run_find(rival);
	if (other != nullptr && bx_is_active(other->status))
		wait.reason = psprintf("run " INT64_FORMAT " to end", rival);
	bx_unit_queue(unit, &wait);
	return true;
}

/* Parks the unit and returns true if the run was restarted before its on_failure had ended. */
static bool
wait_for_on_failure(const BxRun *run, BxUnit *unit)
{
	BxTopic topic = bx_topic(BX_TOPIC_RUN, run->id);

	if (run->failure.sqlstate == nullptr || !bx_unit_on_failure_pending(run->id))
		return false;
	bx_unit_queue(unit, &(BxWait) {"on_failure to end", DT_NOEND, topic, bx_topic_version(topic)});
	return true;
}

/* Queues the unit and returns true unless it may be worked now, by this worker. */
static bool
is_put_off(BxFlow *flow, BxUnit *unit)
{
	if (unit->step_id != 0)
		return flow->run->status == BX_QUEUED &&
			   (wait_for_on_failure(flow->run, unit) || wait_for_rival(flow, unit));

	/* A restart has given the run another definition, whose SQL only its own owner may run. */
	if (unit->owner == flow->run->owner)
		return false;
	unit->owner = flow->run->owner;
	bx_unit_queue(unit, &(BxWait) {});
	return true;
}

/*
 * A crash interrupts every unit, so suspects go on one at a time, and only the
 * one at fault is failed.  Queues the unit and returns true if it must wait.
 */
static bool
wait_for_trial(BxUnit *unit)
{
	int interruptions = unit->interruptions + (unit->status == BX_RUNNING);

	if (interruptions < SUSPECT_AFTER || bx_slot_begin_trial())
		return false;
	unit->interruptions = interruptions;
	unit->uptime = 0;
	bx_unit_queue(unit,
				  &(BxWait) {"another run that crashes keep interrupting to make progress",
							 TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TRIAL_POLL_MS)});
	return true;
}

/* Keeps a definition from turn to turn, or a job would be parsed anew for each of its steps. */
static BxDefinition *
lasting_definition(int64 id)
{
	static MemoryContext context = nullptr;
	static BxDefinition *kept = nullptr;
	static int64 kept_id;
	static char *kept_home;
	MemoryContext caller;

	if (kept != nullptr && id == kept_id && strcmp(kept_home, bx_extension_home()) == 0)
		return kept;
	if (context == nullptr)
		context =
			AllocSetContextCreate(TopMemoryContext, "batchx definition", ALLOCSET_DEFAULT_SIZES);
	kept = nullptr;
	MemoryContextReset(context);
	caller = MemoryContextSwitchTo(context);
	kept_id = id;
	kept_home = pstrdup(bx_extension_home());
	kept = bx_definition_parse(bx_job_body(id));
	MemoryContextSwitchTo(caller);
	return kept;
}

static BxTurn *
make_turn(BxFlow *flow, BxUnit *unit)
{
	BxTurn *turn = palloc0(sizeof(BxTurn));

	turn->context = CurrentMemoryContext;
	turn->unit = unit;
	turn->run = flow->run;
	turn->definition = flow->definition;
	if (unit->step_id != 0)
	{
		turn->visit = bx_visit_find(unit->step_id);
		turn->step = bx_definition_require_step(turn->definition, turn->visit->name);
	}
	else
		turn->step = bx_definition_on_failure(turn->definition);
	return turn;
}

static void
mark_running(BxTurn *turn)
{
	BxUnit *unit = turn->unit;
	bool orphaned = unit->status == BX_RUNNING;

	turn->after_gap = orphaned || unit->uptime != bx_pool()->created_at;
	unit->interruptions += orphaned;
	unit->status = BX_RUNNING;
	unit->waiting = nullptr;
	unit->parked = false;
	bx_unit_save(unit);
	if (turn->visit == nullptr)
		return;

	if (turn->run->status == BX_QUEUED)
		bx_run_set_status(turn->run, BX_RUNNING, "started", nullptr);
	if (bx_visit_begin(turn->visit))
		bx_event_add(unit->run_id, turn->visit->name, "started", nullptr);
	if (orphaned)
		bx_event_add(unit->run_id, turn->visit->name, "resumed", "its worker was cut off");
	if (turn->run->status == BX_STOPPING || turn->visit->failure.sqlstate != nullptr)
		bx_my_slot->recalled = true;
}

/* Whether the unit is still there for the taking. */
static bool
is_claimable(const BxUnit *unit)
{
	if (unit != nullptr && unit->status == BX_RUNNING)
		return !bx_slot_is_alive(unit->epoch, nullptr);
	return unit != nullptr && unit->status == BX_QUEUED;
}

static BxTurn *
try_claim(const BxCandidate *candidate)
{
	BxFlow *flow = bx_flow_open(candidate->run_id);
	BxUnit *unit = flow ? bx_unit_find(candidate->id) : nullptr;
	BxTurn *turn;

	if (!is_claimable(unit) || unit->owner != bx_my_slot->role ||
		unit->due_at > GetCurrentTimestamp())
		return nullptr;
	flow->definition = lasting_definition(flow->run->definition_id);
	unit->epoch = bx_slot_hold(unit->run_id, unit->step_id);
	if (is_put_off(flow, unit) || wait_for_trial(unit))
	{
		bx_slot_let_go();
		return nullptr;
	}
	turn = make_turn(flow, unit);
	mark_running(turn);
	return turn;
}

/* Locks the first unit that is due and free, and says when the one after it is due. */
static const BxCandidate *
choose(TimestampTz *next_due)
{
	Datum parked = bx_topic_parked(next_due);
	List *candidates = bx_units_due(bx_my_slot->role, parked, BX_MAX_SLOTS + 2);
	TimestampTz now = GetCurrentTimestamp();
	const BxCandidate *chosen = nullptr;
	ListCell *cell;

	foreach(cell, candidates)
	{
		const BxCandidate *candidate = lfirst(cell);

		if (candidate->running && bx_slot_is_alive(candidate->epoch, nullptr))
			continue;
		if (chosen != nullptr || candidate->due_at > now)
		{
			*next_due = Min(*next_due, candidate->due_at);
			break;
		}
		if (bx_lock_try_unit(candidate->id))
			chosen = candidate;
		else
			*next_due = Min(*next_due, TimestampTzPlusMilliseconds(now, LOCKED_POLL_MS));
	}
	return chosen;
}

BxTurn *
bx_turn_claim(void)
{
	TimestampTz next_due = DT_NOEND;
	const BxCandidate *chosen = nullptr;
	BxTurn *turn = nullptr;

	bx_transaction_begin();
	if (bx_extension_present())
		chosen = choose(&next_due);
	if (chosen != nullptr)
		turn = try_claim(chosen);

	/*
	 * A claim that a crash loses is no interruption, so a job that crashes the
	 * server could be resumed for ever.  Once a crash has come, wait for the disk.
	 */
	bx_transaction_commit(turn != nullptr && (turn->unit->interruptions > 0 ||
											  turn->run->queued_at < bx_pool()->created_at));

	/* Only now, or on a full disk each worker that cannot claim would summon the next. */
	if (next_due != DT_NOEND)
		bx_pool_demand(MyDatabaseId, bx_my_slot->role, next_due);
	if (chosen != nullptr && turn == nullptr)
	{
		bx_unlock_unit();
		bx_pool_set_state(BX_SLOT_LOOKING);
		bx_pool_demand(MyDatabaseId, bx_my_slot->role, 0);
	}
	return turn;
}

bool
bx_unit_fail_unclaimed(const BxCandidate *candidate, const ErrorData *error)
{
	BxFlow *flow = bx_flow_open(candidate->run_id);
	BxUnit *unit = flow ? bx_unit_find(candidate->id) : nullptr;

	if (!is_claimable(unit))
		return false;
	bx_unit_fail(flow, unit, error);
	return true;
}
