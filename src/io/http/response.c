/*
 * response.c
 *		on_response: a statement over the rows that were sent, with their answers.
 *
 * Its error is not raised here, but kept with the rows at fault: what the
 * service accepted must be made durable first, or a restart would resend it.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"

#include "io/http/response.h"
#include "util/attempt.h"

constexpr int ADDED_COLUMNS = 2;

typedef struct Trial
{
	BxQuery *query;
	BxItems items;
} Trial;

static TupleDesc
add_columns(TupleDesc desc)
{
	TupleDesc wider = CreateTemplateTupleDesc(desc->natts + ADDED_COLUMNS);
	AttrNumber number = 0;

	while (number < desc->natts)
	{
		Form_pg_attribute column = TupleDescAttr(desc, number);
		const char *name = NameStr(column->attname);

		if (strcmp(name, "status") == 0 || strcmp(name, "response") == 0)
			name = psprintf("item_%s", name);
		TupleDescInitEntry(wider, ++number, name, column->atttypid, column->atttypmod, 0);
		TupleDescInitEntryCollation(wider, number, column->attcollation);
	}
	TupleDescInitEntry(wider, ++number, "status", INT4OID, -1, 0);
	TupleDescInitEntry(wider, ++number, "response", JSONBOID, -1, 0);
	return wider;
}

BxResponder *
bx_responder_create(const BxEndpoint *endpoint, const char *sql, TupleDesc desc)
{
	BxResponder *responder = palloc(sizeof(BxResponder));
	BxQueryEnv env;

	bx_query_check_syntax(sql);
	if (desc == nullptr)
		return nullptr;
	responder->endpoint = endpoint;
	responder->desc = add_columns(desc);
	env = bx_scope_env(endpoint->scope, responder->desc);
	responder->query = bx_query_prepare(sql, &env);
	responder->names_response = DatumGetBool(
		DirectFunctionCall2Coll(texticregexeq, C_COLLATION_OID, CStringGetTextDatum(sql),
								CStringGetTextDatum("\\mresponse\\M")));
	return responder;
}

void
bx_responder_copy_row(BxItems *copies, const BxItems *items, int row)
{
	int copy = bx_items_add(copies);

	copies->origins[copy] = bx_items_origin(items, row);
	for (int i = 0; i < items->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(items->desc, i);
		bool isnull = bx_items_nulls(copies, copy)[i] = bx_items_nulls(items, row)[i];

		bx_items_values(copies, copy)[i] =
			isnull ? 0
				   : datumCopy(bx_items_values(items, row)[i], column->attbyval, column->attlen);
	}
}

static void
blame(BxOutbox *outbox, int row, const ErrorData *error)
{
	MemoryContext caller = MemoryContextSwitchTo(bx_ledger_context(outbox->ledger));

	((BxOutRow *) list_nth(outbox->rows, row))->own->error = bx_error_make(
		error->sqlerrcode, psprintf("on_response: %s", error->message), error->detail, error->hint);
	MemoryContextSwitchTo(caller);
}

static bool
add_answers(BxResponder *responder, BxItems *copies, BxOutbox *outbox)
{
	int first = copies->desc->natts - ADDED_COLUMNS;
	const BxRequest *parsed = nullptr;
	ErrorData *error = nullptr;
	Jsonb *json = nullptr;
	bool good = true;

	for (int row = 0; row < copies->count; row++)
	{
		const BxRequest *request = &((BxOutRow *) list_nth(outbox->rows, row))->carrier->request;

		if (row == 0 || request != parsed)
		{
			error = nullptr;
			json = request->answer.length > 0
					   ? bx_request_json(responder->endpoint, request, &error)
					   : nullptr;
			parsed = request;

			/* A plain "OK" is no fault if only the status is wanted. */
			if (!responder->names_response)
				error = nullptr;
		}
		if (error != nullptr)
			blame(outbox, row, error);
		good &= error == nullptr;
		bx_items_values(copies, row)[first] = Int32GetDatum(request->answer.status);
		bx_items_nulls(copies, row)[first] = false;
		bx_items_values(copies, row)[first + 1] = PointerGetDatum(json);
		bx_items_nulls(copies, row)[first + 1] = json == nullptr;
	}
	return good;
}

static void
run_trial(void *arg)
{
	Trial *trial = arg;

	(void) bx_query_run(trial->query, &(BxQueryInput) {.items = &trial->items}, nullptr);
}

/* An error that is about the moment, not the rows, is the engine's to deal with. */
static ErrorData *
try_rows(BxResponder *responder, const BxItems *copies, int first, int end, bool keep)
{
	Trial trial = {responder->query, bx_items_slice(copies, first, end)};
	ErrorData *error = bx_attempt(run_trial, &trial, keep);
	int class = error ? ERRCODE_TO_CATEGORY(error->sqlerrcode) : 0;

	if (class == ERRCODE_TRANSACTION_ROLLBACK || class == ERRCODE_CONNECTION_EXCEPTION ||
		class == ERRCODE_OPERATOR_INTERVENTION ||
		(error != nullptr && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE))
		ReThrowError(error);
	return error;
}

/* For rows that fail only together: blames the one that the rows before it cannot take. */
static void
blame_first_misfit(BxResponder *responder, BxItems *copies, BxOutbox *outbox, ErrorData *error)
{
	int good = 0;
	int bad = copies->count;

	while (bad - good > 1)
	{
		int middle = good + (bad - good) / 2;
		ErrorData *found = try_rows(responder, copies, 0, middle, false);

		if (found != nullptr)
		{
			bad = middle;
			error = found;
		}
		else
			good = middle;
	}
	blame(outbox, bad - 1, error);
}

bool
bx_responder_run(BxResponder *responder, BxItems *copies, BxOutbox *outbox)
{
	ErrorData *error;
	bool blamed = false;

	if (!add_answers(responder, copies, outbox))
		return false;
	if ((error = try_rows(responder, copies, 0, copies->count, true)) == nullptr)
		return true;

	for (int row = 0; responder->endpoint->scope->skipping && row < copies->count; row++)
	{
		ErrorData *own = try_rows(responder, copies, row, row + 1, false);

		if (own != nullptr)
			blame(outbox, row, own);
		blamed |= own != nullptr;
	}
	if (!blamed)
		blame_first_misfit(responder, copies, outbox, error);
	return false;
}
