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
#include "utils/datum.h"
#include "utils/snapmgr.h"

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

/* It differs after batch_set(), a rollback, or any commit. */
typedef struct Moment
{
	uint64 turn;
	uint32 values_set;
	TransactionId xmax;
	uint32 running;
	SubTransactionId subtransaction;
} Moment;

typedef struct Answer
{
	Moment at;
	text *value;
	char name[FLEXIBLE_ARRAY_MEMBER];
} Answer;

static uint32 values_set;

static const BxTurn *
current_turn(const char *function)
{
	if (bx_current_turn == nullptr || bx_current_turn->params == nullptr)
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
	if (bx_current_turn == nullptr || bx_current_turn->run == nullptr)
		PG_RETURN_NULL();
	PG_RETURN_INT64(bx_current_turn->run->id);
}

Datum
bx_batch_param(PG_FUNCTION_ARGS)
{
	const BxTurn *turn = current_turn("batch_param()");
	char *value = bx_params_text(turn->params, bx_call_required(fcinfo, 0, "name"));

	if (value == nullptr)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(value));
}

Datum
bx_batch_set(PG_FUNCTION_ARGS)
{
	const BxTurn *turn = current_turn("batch_set()");
	char *name = bx_call_required(fcinfo, 0, "name");
	char *value = nullptr;
	bool read_only;

	bx_check_name("context value", name);
	if (!PG_ARGISNULL(1))
		value = bx_value_text(PG_GETARG_DATUM(1), get_fn_expr_argtype(fcinfo->flinfo, 1));
	read_only = allow_writing();
	if (turn->run != nullptr)
		bx_context_set(turn->run->id, name, value);
	values_set++;
	XactReadOnly = read_only;
	PG_RETURN_VOID();
}

static char *
find_value(const BxTurn *turn, const char *name)
{
	char *value = turn->run ? bx_context_get(turn->run->id, name) : nullptr;

	if (value == nullptr && turn->visit != nullptr && turn->step->kind == BX_STEP_CHUNK)
		value = bx_visit_count(turn->visit->id, name);
	return value;
}

static Moment
this_moment(const BxTurn *turn)
{
	Snapshot snapshot = GetLatestSnapshot();

	return (Moment) {(uint64) turn->began_at, values_set, snapshot->xmax, snapshot->xcnt,
					 GetCurrentSubTransactionId()};
}

/* A call for each item asks the same again, so its answer is kept while nothing has changed. */
Datum
bx_batch_get(PG_FUNCTION_ARGS)
{
	const BxTurn *turn = current_turn("batch_get()");
	char *name = bx_call_required(fcinfo, 0, "name");
	Answer *answer = fcinfo->flinfo->fn_extra;
	Moment now = this_moment(turn);

	if (answer == nullptr || memcmp(&answer->at, &now, sizeof(now)) != 0 ||
		strcmp(answer->name, name) != 0)
	{
		char *value = find_value(turn, name);
		MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
		Answer *fresh = palloc(sizeof(Answer) + strlen(name) + 1);

		fresh->at = now;
		fresh->value = value ? cstring_to_text(value) : nullptr;
		memcpy(fresh->name, name, strlen(name) + 1);
		MemoryContextSwitchTo(caller);
		if (answer != nullptr && answer->value != nullptr)
			pfree(answer->value);
		if (answer != nullptr)
			pfree(answer);
		answer = fcinfo->flinfo->fn_extra = fresh;
	}
	if (answer->value == nullptr)
		PG_RETURN_NULL();
	return datumCopy(PointerGetDatum(answer->value), false, -1);
}

Datum
bx_batch_exit(PG_FUNCTION_ARGS)
{
	const BxTurn *turn = current_turn("batch_exit()");
	char *status = bx_call_required(fcinfo, 0, "status");
	bool read_only;

	bx_check_name("status", status);
	read_only = allow_writing();
	if (turn->unit != nullptr)
		bx_unit_set_exit_status(turn->unit->id, status);
	XactReadOnly = read_only;
	PG_RETURN_VOID();
}

Datum
bx_batch_log(PG_FUNCTION_ARGS)
{
	const BxTurn *turn = current_turn("batch_log()");
	bool read_only = allow_writing();

	if (turn->run != nullptr)
		bx_event_add(turn->run->id, turn->visit ? turn->visit->name : nullptr, "log",
					 bx_call_text(fcinfo, 0));
	XactReadOnly = read_only;
	PG_RETURN_VOID();
}
