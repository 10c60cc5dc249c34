/*
 * run.c
 *		batch_start, batch_stop, batch_restart, batch_tune, batch_abandon and batch_purge.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "api/call.h"
#include "catalog/history.h"
#include "job/spec.h"
#include "shared/launch.h"
#include "shared/shared.h"

PG_FUNCTION_INFO_V1(bx_batch_start);
PG_FUNCTION_INFO_V1(bx_batch_stop);
PG_FUNCTION_INFO_V1(bx_batch_restart);
PG_FUNCTION_INFO_V1(bx_batch_tune);
PG_FUNCTION_INFO_V1(bx_batch_abandon);
PG_FUNCTION_INFO_V1(bx_batch_purge);

int64
bx_call_start(FunctionCallInfo fcinfo, TimestampTz at, int if_running)
{
	static const char *const running_words[] = {"error", "skip", "queue", nullptr};
	static const char *const failed_words[] = {"error", "resume", "new", nullptr};
	BxStart start = {.params = bx_call_json(fcinfo, 1), .at = at};
	BxJsonBuilder builder;
	Jsonb *options;
	BxJob *job;

	PreventCommandIfReadOnly("batch_start()");
	job = bx_call_job(fcinfo);
	bx_job_require_use(job);

	bx_json_begin(&builder);
	bx_json_put_text(&builder, "if_running", bx_call_text(fcinfo, if_running));
	bx_json_put_text(&builder, "if_failed", bx_call_text(fcinfo, if_running + 1));
	options = bx_json_end(&builder);
	start.if_running = bx_spec_choice(options, "if_running", running_words, BX_RUNNING_ERROR);
	start.if_failed = bx_spec_choice(options, "if_failed", failed_words, BX_FAILED_ERROR);

	bx_launch_launcher();
	return bx_start(job, &start);
}

Datum
bx_batch_start(PG_FUNCTION_ARGS)
{
	TimestampTz at = PG_ARGISNULL(2) ? GetCurrentTimestamp() : PG_GETARG_TIMESTAMPTZ(2);

	if (TIMESTAMP_IS_NOEND(at))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("start_at must be finite"));
	PG_RETURN_INT64(bx_call_start(fcinfo, at, 3));
}

static BxFlow *
open_run(FunctionCallInfo fcinfo, const char *function, bool as_owner)
{
	int64 run_id = bx_call_run(fcinfo, as_owner);
	BxFlow *flow;

	PreventCommandIfReadOnly(function);
	flow = bx_control_open(run_id);
	if (flow == nullptr)
		bx_run_missing(run_id);
	return flow;
}

Datum
bx_batch_stop(PG_FUNCTION_ARGS)
{
	BxFlow *flow = open_run(fcinfo, "batch_stop()", false);

	/* The caller cannot know that a run will not end just before the call. */
	if (bx_is_active(flow->run->status))
		bx_stop(flow);
	else
		ereport(NOTICE, errmsg("run " INT64_FORMAT " is already %s", flow->run->id,
							   bx_status_names[flow->run->status]));
	PG_RETURN_VOID();
}

Datum
bx_batch_restart(PG_FUNCTION_ARGS)
{
	int64 run_id = bx_call_run(fcinfo, false);

	PreventCommandIfReadOnly("batch_restart()");
	bx_launch_launcher();
	bx_restart(run_id, bx_call_text(fcinfo, 1), bx_call_flag(fcinfo, 2));
	PG_RETURN_INT64(run_id);
}

/* Zero takes a limit away. */
static void
check_tuning(Jsonb *values, const char *option, double min, double max)
{
	if (bx_json_float(values, option, 0) != 0)
		(void) bx_spec_number(values, option, 0, min, max);
}

Datum
bx_batch_tune(PG_FUNCTION_ARGS)
{
	BxFlow *flow = open_run(fcinfo, "batch_tune()", true);
	BxJsonBuilder builder;
	Jsonb *values;

	if (PG_ARGISNULL(2) && PG_ARGISNULL(3))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("batch_tune() needs a rate or a chunk_size"));
	bx_json_begin(&builder);
	if (!PG_ARGISNULL(2))
		bx_json_put(&builder, "rate", bx_json_from_datum(PG_GETARG_DATUM(2), FLOAT8OID));
	if (!PG_ARGISNULL(3))
		bx_json_put_int(&builder, "chunk_size", PG_GETARG_INT32(3));
	values = bx_json_end(&builder);
	check_tuning(values, "rate", BX_MIN_RATE, BX_MAX_RATE);
	check_tuning(values, "chunk_size", 1, BX_MAX_CHUNK_SIZE);

	if (!bx_is_active(flow->run->status) && !bx_is_resumable(flow->run->status))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot tune run " INT64_FORMAT ", which is %s", flow->run->id,
					   bx_status_names[flow->run->status]));
	bx_tune(flow, bx_call_text(fcinfo, 1), values);
	PG_RETURN_VOID();
}

Datum
bx_batch_abandon(PG_FUNCTION_ARGS)
{
	bx_abandon(open_run(fcinfo, "batch_abandon()", true), bx_call_flag(fcinfo, 1));
	PG_RETURN_VOID();
}

Datum
bx_batch_purge(PG_FUNCTION_ARGS)
{
	char *job = bx_call_text(fcinfo, 1);
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz before;

	PreventCommandIfReadOnly("batch_purge()");
	if (job != nullptr)
		bx_job_require_owner(bx_job_get(job));
	if (!PG_ARGISNULL(0))
		before = DatumGetTimestampTz(DirectFunctionCall2(
			timestamptz_mi_interval, TimestampTzGetDatum(now), PG_GETARG_DATUM(0)));
	else
		before = bx_history > 0 ? now - bx_history * USECS_PER_SEC : DT_NOBEGIN;
	PG_RETURN_INT64(bx_history_purge(before, job, GetUserId(), PG_INT64_MAX));
}
