/*
 * job.c
 *		batch_define, batch_drop, batch_grant, batch_revoke, batch_describe and batch_preview.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "api/call.h"
#include "catalog/history.h"
#include "compat.h"
#include "engine/check.h"
#include "job/owner.h"
#include "job/spec.h"
#include "shared/lock.h"

PG_FUNCTION_INFO_V1(bx_batch_define);
PG_FUNCTION_INFO_V1(bx_batch_drop);
PG_FUNCTION_INFO_V1(bx_batch_grant);
PG_FUNCTION_INFO_V1(bx_batch_revoke);
PG_FUNCTION_INFO_V1(bx_batch_describe);
PG_FUNCTION_INFO_V1(bx_batch_preview);

enum
{
	DEFINE_JOB,
	DEFINE_STEPS,
	DEFINE_PARAMS,
	DEFINE_ROUTES,
	DEFINE_ONCE,
	DEFINE_EXCLUSIVE,
	DEFINE_ON_FAILURE,
	DEFINE_SETTINGS,
	DEFINE_COMMENT,
	DEFINE_OWNER,
};

/* An array of specs, or a lone one, as a JSON array. */
static Jsonb *
spec_list(FunctionCallInfo fcinfo, int argument)
{
	Oid type = get_fn_expr_argtype(fcinfo->flinfo, argument);

	if (PG_ARGISNULL(argument))
		return nullptr;
	if (type == JSONBOID)
		return bx_json_array(list_make1(PG_GETARG_JSONB_P(argument)));
	if (type != JSONBARRAYOID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("steps must be of type jsonb[] or jsonb, not %s", format_type_be(type)),
				errhint("Make steps with functions such as batch_chunk() and batch_task()."));
	return bx_json_from_datum(PG_GETARG_DATUM(argument), JSONBARRAYOID);
}

static Jsonb *
make_body(FunctionCallInfo fcinfo)
{
	BxJsonBuilder body;

	bx_json_begin(&body);
	bx_json_put(&body, "steps", spec_list(fcinfo, DEFINE_STEPS));
	bx_json_put_text(&body, "params", bx_call_text(fcinfo, DEFINE_PARAMS));
	bx_json_put(&body, "routes", spec_list(fcinfo, DEFINE_ROUTES));
	bx_json_put_bool(&body, "once", bx_call_flag(fcinfo, DEFINE_ONCE));
	bx_json_put_bool(&body, "exclusive", bx_call_flag(fcinfo, DEFINE_EXCLUSIVE));
	bx_json_put_text(&body, "on_failure", bx_call_text(fcinfo, DEFINE_ON_FAILURE));
	bx_json_put(&body, "settings", bx_settings_capture(bx_call_json(fcinfo, DEFINE_SETTINGS)));
	return bx_json_end(&body);
}

/* Replacing a job keeps its owner, so a superuser's migration does not raise its rights. */
static Oid
choose_owner(const char *name, const BxJob *old)
{
	Oid owner = old ? old->owner : GetUserId();

	if (name != nullptr)
		owner = get_role_oid(name, false);
	check_can_set_role(GetUserId(), owner);
	return owner;
}

/* A definition may hold a secret in a URL or a header, so its errors do not log it. */
static void
hide_statement(void *arg)
{
	errhidestmt(true);
}

Datum
bx_batch_define(PG_FUNCTION_ARGS)
{
	BxJob job = {.name = bx_call_text(fcinfo, DEFINE_JOB),
				 .body = make_body(fcinfo),
				 .comment = bx_call_text(fcinfo, DEFINE_COMMENT)};
	ErrorContextCallback discretion = {.previous = error_context_stack, .callback = hide_statement};
	BxJob *old;

	error_context_stack = &discretion;
	PreventCommandIfReadOnly("batch_define()");
	bx_check_name("job", job.name);
	bx_lock_job(job.name);
	old = bx_job_find(job.name);
	if (old != nullptr)
		bx_job_require_owner(old);
	job.owner = choose_owner(bx_call_text(fcinfo, DEFINE_OWNER), old);

	job.body = bx_check_job(&job);
	if (old != nullptr)
		bx_job_forget_definitions(job.name);
	bx_job_store(&job);
	if (old != nullptr && bx_call_flag(fcinfo, DEFINE_ONCE))
		bx_job_add_past_completions(job.name);
	error_context_stack = discretion.previous;
	PG_RETURN_VOID();
}

static void
refuse_drop(const char *job, int64 run_id, const char *why, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE), errmsg("cannot drop job \"%s\"", job),
			errdetail("Run " INT64_FORMAT " %s.", run_id, why), errhint("%s", hint));
}

Datum
bx_batch_drop(PG_FUNCTION_ARGS)
{
	char *name = bx_call_required(fcinfo, 0, "job");
	int64 run_id;

	PreventCommandIfReadOnly("batch_drop()");
	bx_lock_job(name);
	if (bx_call_flag(fcinfo, 1) && bx_job_find(name) == nullptr)
	{
		ereport(NOTICE, errmsg("job \"%s\" does not exist, skipping", name));
		PG_RETURN_VOID();
	}
	bx_job_require_owner(bx_job_get(name));
	if ((run_id = bx_run_active_before(name, nullptr, PG_INT64_MAX)) != 0)
		refuse_drop(name, run_id, "is active", "Wait for it, or stop it with batch_stop().");
	if ((run_id = bx_history_holder(name)) != 0)
		refuse_drop(
			name, run_id, "holds the only copy of input that it has consumed",
			"Finish it with batch_restart(), or give it up with batch_abandon() and force.");
	bx_history_drop(name);
	bx_job_delete(name);
	PG_RETURN_VOID();
}

static void
set_grant(FunctionCallInfo fcinfo, bool granted)
{
	char *name = bx_call_required(fcinfo, 0, "job");

	PreventCommandIfReadOnly(granted ? "batch_grant()" : "batch_revoke()");
	bx_lock_job_shared(name);
	bx_job_require_owner(bx_job_get(name));
	bx_job_set_grant(name, get_role_oid(bx_call_required(fcinfo, 1, "role"), false), granted);
}

Datum
bx_batch_grant(PG_FUNCTION_ARGS)
{
	set_grant(fcinfo, true);
	PG_RETURN_VOID();
}

Datum
bx_batch_revoke(PG_FUNCTION_ARGS)
{
	set_grant(fcinfo, false);
	PG_RETURN_VOID();
}

static void
describe_specs(StringInfo out, const char *label, List *specs)
{
	ListCell *cell;

	if (specs == NIL)
		return;
	appendStringInfo(out, ",%sARRAY[", label);
	foreach(cell, specs)
		appendStringInfo(out, "\n    %s%c", bx_spec_describe(lfirst(cell), 4),
						 lnext(specs, cell) ? ',' : ']');
}

static void
describe_text(StringInfo out, const char *name, const char *value)
{
	if (value != nullptr)
		appendStringInfo(out, ",\n  %s => %s", name, quote_literal_cstr(value));
}

Datum
bx_batch_describe(PG_FUNCTION_ARGS)
{
	BxJob *job = bx_call_job(fcinfo);
	StringInfoData out;

	bx_job_require_owner(job);
	initStringInfo(&out);
	appendStringInfo(&out, "SELECT batch_define(%s", quote_literal_cstr(job->name));
	describe_specs(&out, " ", bx_json_list(job->body, "steps"));
	describe_text(&out, "params", bx_json_text(job->body, "params", nullptr));
	describe_specs(&out, "\n  routes => ", bx_json_list(job->body, "routes"));
	if (bx_json_bool(job->body, "once", false))
		appendStringInfoString(&out, ",\n  once => true");
	if (bx_json_bool(job->body, "exclusive", false))
		appendStringInfoString(&out, ",\n  exclusive => true");
	describe_text(&out, "on_failure", bx_json_text(job->body, "on_failure", nullptr));
	describe_text(&out, "settings", bx_json_as_text(bx_json_member(job->body, "settings")));
	describe_text(&out, "comment", job->comment);
	describe_text(&out, "owner", GetUserNameFromId(job->owner, true));
	appendStringInfoString(&out, ");");
	PG_RETURN_TEXT_P(cstring_to_text(out.data));
}

Datum
bx_batch_preview(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	BxJob *job = bx_call_job(fcinfo);
	List *items;
	ListCell *cell;

	bx_job_require_owner(job);
	if (PG_ARGISNULL(3) || PG_GETARG_INT32(3) < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("count must be zero or more"));
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	items = bx_preview(job, bx_call_text(fcinfo, 1), bx_call_json(fcinfo, 2), PG_GETARG_INT32(3));
	foreach(cell, items)
		tuplestore_putvalues(result->setResult, result->setDesc,
							 &(Datum) {PointerGetDatum(lfirst(cell))}, &(bool) {false});
	PG_RETURN_VOID();
}
