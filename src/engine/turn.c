/*
 * turn.c
 *		Work a unit in rounds, until it is done or should be handed back.
 *
 * Every round ends in a commit or in an error, after which the unit is as the
 * last commit left it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "commands/prepare.h"
#include "commands/sequence.h"
#include "jit/jit.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/portal.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "catalog/journal.h"
#include "catalog/sql.h"
#include "engine/control.h"
#include "engine/turn.h"
#include "job/owner.h"
#include "job/params.h"
#include "shared/pool.h"
#include "shared/slot.h"
#include "shared/shared.h"
#include "util/attempt.h"

constexpr int MAX_INTERRUPTIONS = 5;

/* How long a unit keeps a worker that other work is waiting for. */
constexpr int TURN_MS = 1000;

/* A longer wait is not sat out in the worker, unless a commit may end it sooner. */
constexpr int LONGEST_SLEEP_MS = 1000;

/* A wait is shown for this long into the next try, which may well meet the same. */
constexpr int AFTERGLOW_MS = 500;

/* Retries after this many are counted, but make no event. */
constexpr int MAX_RETRY_EVENTS = 20;

BxTurn *bx_current_turn = nullptr;

static void
set_locally(const char *name, int value)
{
	char text[16];

	snprintf(text, sizeof(text), "%d", value);
	(void) set_config_option(name, text, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0,
							 false);
}

void
bx_turn_begin(const BxTurn *turn, int isolation, bool timed)
{
	Jsonb *settings = turn->definition->settings;
	int timeout = turn->step->timeout;

	bx_transaction_begin();
	XactIsoLevel = isolation;

	/* Only until the first commit, so that a concurrent index build can wait as it must. */
	if (!bx_json_has(settings, "lock_timeout"))
		set_locally("lock_timeout", bx_lock_timeout);
	if (timeout == 0 && bx_json_has(settings, "statement_timeout"))
		timeout = StatementTimeout;
	if (timed && timeout > 0)
		enable_timeout_after(STATEMENT_TIMEOUT, timeout);
}

void
bx_turn_end(bool durable)
{
	bx_transaction_commit(durable);

	/* A timeout that struck while committing came too late to count. */
	if (get_timeout_active(STATEMENT_TIMEOUT))
		disable_timeout(STATEMENT_TIMEOUT, false);
	else if (get_timeout_indicator(STATEMENT_TIMEOUT, true))
		QueryCancelPending = false;
}

/* Keeps a new value of a checkpoint's member in place of the old. */
static Jsonb *
replace(const BxTurn *turn, Jsonb *old, Jsonb *new)
{
	if (old == new)
		return old;
	new = bx_json_copy(new, turn->context);
	if (old != nullptr)
		pfree(old);
	return new;
}

void
bx_turn_commit(BxTurn *turn, BxUnit *next, bool durable)
{
	BxUnit *unit = turn->unit;

	next->failures = next->conflicts = next->interruptions = 0;
	next->uptime = bx_pool()->created_at;
	bx_unit_checkpoint(next);

	/* Progress that the next crash would lose could not clear the count of crashes. */
	bx_turn_end(durable || unit->interruptions > 0);

	next->position = replace(turn, unit->position, next->position);
	next->state = replace(turn, unit->state, next->state);
	next->targets = replace(turn, unit->targets, next->targets);
	*unit = *next;
	turn->progressed_at = GetCurrentTimestamp();
	bx_my_slot->proven = true;
}

static void
check_may_go_on(const BxTurn *turn)
{
	char *lost = nullptr;

	if (turn->unit->unreadable)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("it has a checkpoint from a newer batchx"),
				errhint("Install that version, or start the step afresh with from_step."));
	if (turn->unit->phase == BX_PHASE_BEGAN)
		ereport(ERROR, errcode(ERRCODE_ADMIN_SHUTDOWN), errmsg("its worker ended"));
	if (turn->unit->interruptions >= MAX_INTERRUPTIONS)
		ereport(ERROR, errcode(ERRCODE_CRASH_SHUTDOWN),
				errmsg("it was interrupted %d times in a row without progress", MAX_INTERRUPTIONS),
				errdetail("Each time its worker was killed, or the server crashed or restarted."),
				errhint("Look for the cause in the server's log, and then call batch_restart()."));
	if (turn->visit != nullptr && turn->definition->once)
		bx_refuse_second_completion(turn->run->job, turn->run->params);
	if (turn->after_gap && turn->unit->phase >= BX_PHASE_WORK && turn->visit != nullptr)
		lost = bx_resume_lost_work(bx_units_of_step(turn->visit->id), BX_SINCE_GAP);
	if (lost != nullptr)
		bx_resume_refuse(turn->run->id, turn->step->name, lost, true);
}

static void
set_up(BxTurn *turn)
{
	MemoryContext caller = MemoryContextSwitchTo(turn->context);
	BxItems *params;

	bx_transaction_begin();
	PushActiveSnapshot(GetTransactionSnapshot());
	check_may_go_on(turn);
	bx_settings_apply(turn->definition->settings, GUC_ACTION_SET);
	params = bx_params_bind(turn->definition->params, turn->run->params);
	PopActiveSnapshot();
	bx_transaction_commit(false);
	turn->params = params;
	MemoryContextSwitchTo(caller);
}

/*
 * A crash can leave a chunk committed here but only prepared on Citus's nodes,
 * where its rows are neither visible nor free until Citus next looks, which is
 * once a minute.  The run must not go on, or end, without them.
 */
static void
settle_prepared_chunks(const BxTurn *turn)
{
	if (!turn->after_gap || turn->run->queued_at >= bx_pool()->created_at)
		return;
	bx_transaction_begin();
	if (OidIsValid(get_extension_oid("citus", true)))
		bx_sql("SELECT recover_prepared_transactions()");
	bx_transaction_commit(false);
}

static bool
is_wanted_back(void)
{
	return bx_my_slot->recalled || !bx_is_enabled();
}

/* Sits out a wait and returns true, unless the worker is better given up. */
static bool
sit_out(BxTurn *turn)
{
	BxWait *wait = &turn->wait;
	TimestampTz leave_at = TimestampTzPlusMilliseconds(turn->progressed_at, BX_LINGER_MS);
	TimestampTz now = GetCurrentTimestamp();

	if (wait->topic == BX_NO_TOPIC &&
		wait->until > TimestampTzPlusMilliseconds(now, LONGEST_SLEEP_MS))
		return false;
	bx_slot_set_waiting(wait->reason);
	for (; now < wait->until; now = GetCurrentTimestamp())
	{
		TimestampTz until = Min(wait->until, leave_at);

		if (now >= leave_at || is_wanted_back() || bx_pool_contention() != BX_UNCONTENDED)
			return false;
		if (wait->topic == BX_NO_TOPIC)
			bx_pool_sleep(until);
		else if (bx_topic_wait(wait->topic, wait->version, until))
			break;
	}
	bx_slot_end_waiting(TimestampTzPlusMilliseconds(GetCurrentTimestamp(), AFTERGLOW_MS));
	*wait = (BxWait) {};
	return true;
}

static bool
turn_is_over(const BxTurn *turn)
{
	BxPhase phase = turn->unit->phase;

	return phase == BX_PHASE_DONE || phase == BX_PHASE_WRITTEN || is_wanted_back() ||
		   (bx_pool_contention() != BX_UNCONTENDED &&
			TimestampDifferenceExceeds(turn->began_at, GetCurrentTimestamp(), TURN_MS));
}

static void
work_rounds(void *arg)
{
	BxTurn *turn = arg;
	MemoryContext round = CurrentMemoryContext;

	if (turn->params == nullptr)
		settle_prepared_chunks(turn);
	while ((turn->wait.reason == nullptr || sit_out(turn)) && !turn_is_over(turn))
	{
		MemoryContextReset(round);
		CHECK_FOR_INTERRUPTS();
		if (turn->params == nullptr)
			set_up(turn);
		if (turn->step->kind == BX_STEP_CHUNK)
			bx_partition_round(turn);
		else if (turn->step->kind == BX_STEP_TASK)
			bx_task_round(turn);
		else
			bx_subjob_round(turn);

		if (turn->unit->interruptions == 0)
			bx_my_slot->on_trial = false;

		/* Autovacuum goes by these.  They are sent at most once a second. */
		(void) pgstat_report_stat(false);
	}
}

/* Runs "action", and cleans up after any error as a session would. */
static ErrorData *
guarded(BxAction action, void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData *error = bx_catch(action, arg);

	if (error == nullptr)
		return nullptr;
	HOLD_INTERRUPTS();
	disable_all_timeouts(false);
	QueryCancelPending = false;
	AbortOutOfAnyTransaction();
	PortalErrorCleanup();
	jit_reset_after_error();
	RESUME_INTERRUPTS();
	MemoryContextSwitchTo(caller);
	bx_current_item = -1;
	return error;
}

typedef struct Retry
{
	BxTurn *turn;
	const ErrorData *error;
} Retry;

static void
record_retry(void *arg)
{
	const Retry *retry = arg;
	const BxUnit *unit = retry->turn->unit;

	bx_transaction_begin();
	bx_unit_checkpoint(unit);
	if (unit->counts.retries <= MAX_RETRY_EVENTS)
		bx_event_add(unit->run_id, retry->turn->step->name, "retry", bx_error_text(retry->error));
	bx_transaction_commit(false);
}

/* Leaves nothing of one job's session for the next. */
static void
reset_session(void)
{
	bx_transaction_begin();
	PushActiveSnapshot(GetTransactionSnapshot());
	SetPGVariable("session_authorization", NIL, false);
	SetPGVariable("role", NIL, false);
	ResetAllOptions();
	PortalHashTableDeleteAll();
	DropAllPreparedStatements();
	ResetTempTableNamespace();
	ResetSequenceCaches();
	PopActiveSnapshot();
	bx_transaction_commit(false);
}

void
bx_turn_work(BxTurn *turn, TimestampTz progressed_at)
{
	MemoryContext round =
		AllocSetContextCreate(turn->context, "batchx round", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(round);
	ErrorData *error;

	turn->began_at = GetCurrentTimestamp();
	turn->progressed_at = progressed_at;
	bx_current_turn = turn;
	while ((error = guarded(work_rounds, turn)) != nullptr)
	{
		int failures = turn->unit->failures;

		if (turn->unit->phase == BX_PHASE_BEGAN)
			bx_task_explain_cut_off(turn, error);
		else if (error->sqlerrcode == ERRCODE_QUERY_CANCELED && bx_my_slot->recalled)
			break;
		if (turn->unit->phase == BX_PHASE_BEGAN || !bx_trouble_retry(turn, error))
		{
			turn->error = error;
			break;
		}
		if (turn->unit->failures > failures)
			(void) guarded(record_retry, &(Retry) {turn, error});
	}
	bx_current_turn = nullptr;
	bx_slot_mute();
	reset_session();
	MemoryContextSwitchTo(caller);
}
