/*
 * inside.c
 *		The functions that a step's own SQL can call.
 *
 * What they record commits or rolls back with the chunk or task.  In a preview
 * there is no run, and they record nothing.  They work in a read-only task too,
 * as they write only the run's own record.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"

#include "api/call.h"
#include "catalog/journal.h"
#include "engine/turn.h"
#include "job/params.h"

PG_FUNCTION_INFO_V1(bx_batch_run_id);
PG_FUNCTION_INFO_V1(bx_batch_param);
PG_FUNCTION_INFO_V1(bx_batch_set);
PG_FUNCTION_INFO_V1(bx_batch_get);
PG_FUNCTION_INFO_V1(bx_batch_exit);
PG_FUNCTION_INFO_V1(bx_batch_log);

static const BxTurn *
current_turn(const char *function)
{
	if (bx_current_turn == NULL || bx_current_turn->params == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("%s can only be called inside a run", function),
				errhint("batch_run_id() is NULL outside one."));
	return bx_current_turn;
}

/* Returns what to set XactReadOnly back to.  After an error, the rollback does that. */
static bool
allow_writing(void)
{
	bool read_only = XactReadOnly;

	XactReadOnly = false;
	return read_only;
}

Datum
bx_batch_run_id(PG_FUNCTION_ARGS)
{
	if (bx_current_turn == NULL || bx_current_turn->run == NULL)
		PG_RETURN_NULL();
	PG_RETURN_INT64(bx_current_turn->run->id);
}

static Datum
text_or_null(FunctionCallInfo fcinfo, const char *value)
{
	if (value == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(value));
}

Datum
bx_batch_param(PG_FUNCTION_ARGS)
{
	return text_or_null(fcinfo, bx_params_text(current_turn("batch_param()")->params,
											   bx_call_required(fcinfo, 0, "name")));
}

Datum
bx_batch_set(PG_FUNCTION_ARGS)
{
	const BxTurn *turn = current_turn("batch_set()");
	char *name = bx_call_required(fcinfo, 0, "name");
	char *value = NULL;
	bool read_only;

	bx_check_name("context value", name);
	if (!PG_ARGISNULL(1))
		value = bx_value_text(PG_GETARG_DATUM(1), get_fn_expr_argtype(fcinfo->flinfo, 1));
	read_only = allow_writing();
	if (turn->run != NULL)
		bx_context_set(turn->run->id, name, value);
	XactReadOnly = read_only;
	PG_RETURN_VOID();
}

Datum
bx_batch_get(PG_FUNCTION_ARGS)
{
	const BxTurn *turn = current_turn("batch_get()");
	char *name = bx_call_required(fcinfo, 0, "name");
	char *value = turn->run ? bx_context_get(turn->run->id, name) : NULL;

	if (value == NULL && turn->visit != NULL && turn->step->kind == BX_STEP_CHUNK)
		value = bx_visit_count(turn->visit->id, name);
	return text_or_null(fcinfo, value);
}

Datum
bx_batch_exit(PG_FUNCTION_ARGS)
{
	const BxTurn *turn = current_turn("batch_exit()");
	char *status = bx_call_required(fcinfo, 0, "status");
	bool read_only;

	bx_check_name("status", status);
	read_only = allow_writing();
	if (turn->unit != NULL)
		bx_unit_set_exit_status(turn->unit->id, status);
	XactReadOnly = read_only;
	PG_RETURN_VOID();
}

Datum
bx_batch_log(PG_FUNCTION_ARGS)
{
	const BxTurn *turn = current_turn("batch_log()");
	bool read_only = allow_writing();

	if (turn->run != NULL)
		bx_event_add(turn->run->id, turn->visit ? turn->visit->name : NULL, "log",
					 bx_call_text(fcinfo, 0));
	XactReadOnly = read_only;
	PG_RETURN_VOID();
}
