/*
 * wait.c
 *		batch_run and batch_wait.
 *
 * They are procedures so that they can commit: the run must be visible to a
 * worker, and the wait must hold no snapshot.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/call.h"
#include "shared/launch.h"
#include "shared/topic.h"

PG_FUNCTION_INFO_V1(bx_batch_run);
PG_FUNCTION_INFO_V1(bx_batch_wait);

/* Notices come less often as the wait goes on. */
constexpr int FIRST_NOTICE_MS = 1000;
constexpr int LONGEST_NOTICE_GAP_MS = 30000;

/* Nothing signals a standby, and a launcher that found no slot must be asked for again. */
constexpr int POLL_MS = 1000;

static void
begin_procedure(FunctionCallInfo fcinfo, const char *name)
{
	if (fcinfo->context == nullptr || !IsA(fcinfo->context, CallContext) ||
		castNode(CallContext, fcinfo->context)->atomic)
		ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
				errmsg("%s cannot run inside a transaction block", name),
				errdetail("A run starts only when its transaction commits, and waiting inside one "
						  "would hold a snapshot."),
				errhint("Send the CALL as a statement of its own, outside any function or "
						"exception handler, or use batch_start()."));
	SPI_connect_ext(SPI_OPT_NONATOMIC);
}

/* Returns the run if it has ended, on_failure included. */
static BxRun *
look(int64 run_id)
{
	BxRun *run = bx_run_find(run_id);

	if (run == nullptr)
		bx_run_missing(run_id);
	else if (run->copied && bx_is_active(run->status))
		run->status = BX_STOPPED;
	else if (bx_is_active(run->status) ||
			 (run->status == BX_FAILED && !run->copied && bx_unit_on_failure_pending(run_id)))
		return nullptr;
	return run;
}

static void
report_progress(int64 run_id)
{
	if (message_level_is_interesting(NOTICE))
		ereport(NOTICE, errmsg("run " INT64_FORMAT " %s", run_id, bx_run_progress(run_id)),
				errhidecontext(true));
}

static void
report_end(const BxRun *run)
{
	const char *code = run->failure.sqlstate;

	if (run->status == BX_COMPLETED)
		report_progress(run->id);
	else if (run->status == BX_FAILED)
		ereport(ERROR, errcode(MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4])),
				errmsg("run " INT64_FORMAT " of job \"%s\" failed: %s", run->id, run->job,
					   run->failure.text));
	else
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("run " INT64_FORMAT " of job \"%s\" was %s", run->id, run->job,
					   bx_status_names[run->status]),
				run->status == BX_STOPPED ? errhint("batch_restart() resumes it.") : 0);
}

static void
wait_for(int64 run_id, TimestampTz deadline)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "batchx wait", ALLOCSET_DEFAULT_SIZES);
	BxTopic topic = bx_topic(BX_TOPIC_RUN, run_id);
	TimestampTz began_at = GetCurrentTimestamp();
	TimestampTz notice_at = TimestampTzPlusMilliseconds(began_at, FIRST_NOTICE_MS);

	for (;;)
	{
		uint32 version = bx_topic_version(topic);
		TimestampTz now = GetCurrentTimestamp();
		BxRun *ended;

		MemoryContextSwitchTo(context);
		MemoryContextReset(context);
		if ((ended = look(run_id)) != nullptr)
		{
			report_end(ended);
			return;
		}
		if (now >= deadline)
			ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
					errmsg("timeout while waiting for run " INT64_FORMAT, run_id),
					errdetail("The run goes on."));
		if (now >= notice_at)
		{
			report_progress(run_id);
			notice_at = TimestampTzPlusMilliseconds(
				now, Min(Max((now - began_at) / 10000, FIRST_NOTICE_MS), LONGEST_NOTICE_GAP_MS));
		}
		bx_launch_launcher();
		SPI_commit();
		(void) bx_topic_wait(
			topic, version,
			Min(Min(deadline, notice_at), TimestampTzPlusMilliseconds(now, POLL_MS)));
	}
}

Datum
bx_batch_run(PG_FUNCTION_ARGS)
{
	int64 run_id;

	begin_procedure(fcinfo, "batch_run");
	run_id = bx_call_start(fcinfo, GetCurrentTimestamp(), 2);
	SPI_commit();
	wait_for(run_id, DT_NOEND);
	SPI_finish();
	PG_RETURN_VOID();
}

Datum
bx_batch_wait(PG_FUNCTION_ARGS)
{
	TimestampTz deadline = DT_NOEND;

	begin_procedure(fcinfo, "batch_wait");
	if (!PG_ARGISNULL(1))
		deadline = DatumGetTimestampTz(
			DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(GetCurrentTimestamp()),
								PG_GETARG_DATUM(1)));
	wait_for(bx_call_run(fcinfo, false), deadline);
	SPI_finish();
	PG_RETURN_VOID();
}
