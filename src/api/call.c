/*
 * call.c
 *		Read the arguments of the SQL-callable functions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "api/call.h"

/* So many digits always fit a bigint. */
constexpr int ID_DIGITS = 18;

char *
bx_call_text(FunctionCallInfo fcinfo, int argument)
{
	return PG_ARGISNULL(argument) ? nullptr : text_to_cstring(PG_GETARG_TEXT_PP(argument));
}

Jsonb *
bx_call_json(FunctionCallInfo fcinfo, int argument)
{
	return PG_ARGISNULL(argument) ? nullptr : PG_GETARG_JSONB_P(argument);
}

void
bx_call_require(FunctionCallInfo fcinfo, int argument, const char *name)
{
	if (PG_ARGISNULL(argument))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be NULL", name));
}

char *
bx_call_required(FunctionCallInfo fcinfo, int argument, const char *name)
{
	bx_call_require(fcinfo, argument, name);
	return bx_call_text(fcinfo, argument);
}

BxJob *
bx_call_job(FunctionCallInfo fcinfo)
{
	return bx_job_hold(bx_call_required(fcinfo, 0, "job"));
}

static void
require_right(const BxJob *job, bool as_owner)
{
	if (as_owner)
		bx_job_require_owner(job);
	else
		bx_job_require_use(job);
}

static int64
run_by_id(int64 run_id, bool as_owner)
{
	BxRun *run = bx_run_find(run_id);

	if (run == nullptr)
		bx_run_missing(run_id);
	else
		require_right(bx_job_get(run->job), as_owner);
	return run_id;
}

int64
bx_call_run(FunctionCallInfo fcinfo, bool as_owner)
{
	char *name;
	int64 run_id;

	bx_call_require(fcinfo, 0, "the run's id or job");
	if (get_fn_expr_argtype(fcinfo->flinfo, 0) == INT8OID)
		return run_by_id(PG_GETARG_INT64(0), as_owner);

	/* An id that a driver or psql sends without a type arrives as text. */
	name = bx_call_text(fcinfo, 0);
	if (name[0] != '\0' && strlen(name) <= ID_DIGITS &&
		strspn(name, "0123456789") == strlen(name) && bx_job_find(name) == nullptr)
		return run_by_id(pg_strtoint64(name), as_owner);

	require_right(bx_job_get(name), as_owner);
	run_id = bx_run_latest(name);
	if (run_id == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("job \"%s\" has no run", name),
				errhint("Start one with batch_start()."));
	return run_id;
}
