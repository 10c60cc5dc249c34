/*
 * writer.c
 *		batch_to_http: a request for each item, or for each chunk.
 *
 * A chunk passes through "flush" at least twice: first its requests are made
 * durable, and then they are sent.  Whatever goes wrong, what the service has
 * accepted is made durable too before an item is rejected or the step fails.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "io/http/compose.h"
#include "io/http/response.h"
#include "io/http/send.h"
#include "io/reader.h"
#include "io/writer.h"
#include "job/spec.h"

/* Each chunk ends with two commits and a wait for its slowest answer, so it should not be short. */
constexpr double CHUNK_SECONDS = 1.0;
constexpr int LEAST_ROUNDS = 8;
constexpr int MOST_REQUESTS = 5000;

/* Many services take no longer array. */
constexpr int ITEMS_PER_ARRAY = 100;

typedef struct HttpWriter
{
	BxWriter base;
	BxEndpoint *endpoint;
	BxComposer *composer;
	BxResponder *responder; /* or NULL */
	BxClient *client;		/* made when first needed, as the ledger is */

	MemoryContext context; /* holds the rows */
	BxOutbox outbox;
	BxItems *copies; /* of the rows, for the responder */
	int kept;		 /* the rows that "undo" leaves */
} HttpWriter;

static const char *const methods[] = {"POST", "PUT", "PATCH", "DELETE", "GET", nullptr};
static const char *const pers[] = {"item", "chunk", nullptr};

/* A chunk cannot be quicker than one request, so time alone would shrink it to one item. */
static void
size_chunks(HttpWriter *writer)
{
	const BxEndpoint *endpoint = writer->endpoint;
	double least = (endpoint->concurrency - 1) * LEAST_ROUNDS + 1;

	if (endpoint->rate > 0)
		least = Min(least, endpoint->rate * LEAST_ROUNDS * CHUNK_SECONDS);
	writer->base.chunk_seconds = CHUNK_SECONDS;
	writer->base.least_items = writer->outbox.per_chunk ? ITEMS_PER_ARRAY : (int) least;
	writer->base.most_items = writer->outbox.per_chunk ? ITEMS_PER_ARRAY : MOST_REQUESTS;
}

static BxWriter *
http_create(BxScope *scope, Jsonb *spec, TupleDesc desc)
{
	HttpWriter *writer = palloc0(sizeof(HttpWriter));
	const char *on_response = bx_json_text(spec, "on_response", nullptr);
	bool per_chunk = bx_spec_choice(spec, "per", pers, 0) == 1;

	writer->endpoint = bx_endpoint_create(scope, spec, methods);
	if (per_chunk && strcmp(writer->endpoint->method, "GET") == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("per => 'chunk' needs a body, which a GET does not have"));
	if (desc != nullptr)
		writer->composer = bx_composer_create(writer->endpoint, desc, per_chunk);
	if (on_response != nullptr)
		writer->responder = bx_responder_create(writer->endpoint, on_response, desc);

	writer->context =
		AllocSetContextCreate(CurrentMemoryContext, "batchx HTTP rows", ALLOCSET_DEFAULT_SIZES);
	writer->outbox = (BxOutbox) {.scope = scope, .per_chunk = per_chunk};
	writer->base.flushes = writer->base.may_redo = true;
	size_chunks(writer);
	scope->effects.nonlocal = true;
	return &writer->base;
}

static void
forget_rows(HttpWriter *writer)
{
	MemoryContextReset(writer->context);
	writer->outbox.rows = NIL;
	writer->copies = nullptr;
	writer->kept = 0;
}

static void
http_begin(BxWriter *base, Jsonb *state)
{
	HttpWriter *writer = (HttpWriter *) base;
	BxScope *scope = base->scope;

	/* A queue's message may come to any partition.  No other item changes its partition. */
	int partition = scope->reader->takes_back ? BX_ALL_PARTITIONS : scope->partition;

	if (writer->client == nullptr)
	{
		MemoryContext caller = MemoryContextSwitchTo(scope->context);

		writer->outbox.ledger = bx_ledger_create(bx_scope_shelf(scope, base->part, partition));
		writer->client = bx_client_create(writer->endpoint, base->part);
		MemoryContextSwitchTo(caller);
	}
	bx_client_cancel(writer->client, nullptr);
	forget_rows(writer);
}

static int
http_write(BxWriter *base, const BxItems *items, BxFate *fates)
{
	HttpWriter *writer = (HttpWriter *) base;

	for (int row = 0; row < items->count; row++)
	{
		BxOutRow *out;
		MemoryContext caller;

		bx_current_item = bx_items_origin(items, row);
		out = bx_composer_row(writer->composer, items, row, writer->context);

		caller = MemoryContextSwitchTo(writer->context);
		writer->outbox.rows = lappend(writer->outbox.rows, out);
		if (writer->responder != nullptr && writer->copies == nullptr)
			writer->copies = bx_items_derive(items, writer->responder->desc);
		if (writer->responder != nullptr)
			bx_responder_copy_row(writer->copies, items, row);
		MemoryContextSwitchTo(caller);
	}
	bx_current_item = -1;
	return items->count;
}

static void
http_keep(BxWriter *base)
{
	HttpWriter *writer = (HttpWriter *) base;

	writer->kept = list_length(writer->outbox.rows);
}

static void
http_undo(BxWriter *base)
{
	HttpWriter *writer = (HttpWriter *) base;

	writer->outbox.rows = list_truncate(writer->outbox.rows, writer->kept);
	if (writer->copies != nullptr)
		writer->copies->count = writer->kept;
}

/* Whether the error could be different for another item, so that skipping this one makes sense. */
static bool
is_about_item(const BxOutRow *row, const ErrorData *error)
{
	const BxRequest *request = &row->carrier->request;
	int status = request->answer.status;

	if (row->carrier->state == BX_ENTRY_ACCEPTED ||
		ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION)
		return true;
	return row->carrier->members == 1 && bx_request_outcome(request) == BX_OUTCOME_REFUSED &&
		   status != BX_HTTP_UNAUTHORIZED && status != BX_HTTP_FORBIDDEN;
}

static void
raise_at(HttpWriter *writer, const ErrorData *error, const BxChunk *chunk, int item)
{
	BxReader *reader = writer->base.scope->reader;
	ErrorData placed = *error;

	placed.message =
		psprintf("%s (at %s)", error->message, reader->routine->locate(reader, chunk, item));
	bx_request_raise(writer->endpoint, &placed);
}

static ErrorData *
error_of(const BxOutRow *row)
{
	return row->own->error ? row->own->error : row->carrier->error;
}

static void
set_errors(const List *rows, const List *errors)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		BxOutRow *row = lfirst(cell);

		row->carrier->error = nullptr;
		row->own->error = errors ? list_nth(errors, foreach_current_index(cell)) : nullptr;
	}
}

/*
 * Raises the errors that an earlier pass kept, or rejects their items, and returns
 * whether there were any.  One that is raised is over, and the request can be tried
 * afresh.  A reject must be made again in each pass, until the chunk commits.
 */
static bool
report_errors(HttpWriter *writer, BxChunk *chunk)
{
	List *rows = NIL;
	List *errors = NIL;
	ListCell *cell;
	ListCell *error;
	int last = -1;

	foreach(cell, writer->outbox.rows)
	{
		if (error_of(lfirst(cell)) == nullptr)
			continue;
		rows = lappend(rows, lfirst(cell));
		errors = lappend(errors, error_of(lfirst(cell)));
	}
	set_errors(rows, NIL);
	forboth(cell, rows, error, errors)
	{
		BxOutRow *row = lfirst(cell);

		if (!is_about_item(row, lfirst(error)))
			raise_at(writer, lfirst(error), chunk, row->item);
		if (row->item != last)
			bx_chunk_reject_item(chunk, row->item, "write", lfirst(error));
		last = row->item;
	}
	set_errors(rows, errors);
	return rows != NIL;
}

/* Lets the requests go out once they have been stored, and returns whether they have been. */
static bool
are_durable(HttpWriter *writer)
{
	bool durable = true;
	ListCell *cell;

	foreach(cell, writer->outbox.requests)
	{
		BxEntry *entry = lfirst(cell);

		if (entry->state == BX_ENTRY_OPEN || entry->resting)
		{
			bx_ledger_set_state(entry, BX_ENTRY_SENT);
			entry->durable = entry->resting = false;
		}
		entry->request.wants_body = writer->responder != nullptr;
		durable &= entry->durable;
	}
	return durable;
}

static BxFlush
deliver(HttpWriter *writer, BxChunk *chunk)
{
	BxOutbox *outbox = &writer->outbox;

	bx_outbox_assign(outbox, chunk);
	if (report_errors(writer, chunk))
		return BX_FLUSH_REJECTED;
	if (!are_durable(writer) ||
		!bx_send_all(writer->client, writer->endpoint, outbox->requests, chunk))
		return BX_FLUSH_STAGE;
	if (writer->responder != nullptr && outbox->rows != NIL &&
		!bx_responder_run(writer->responder, writer->copies, outbox))
		return BX_FLUSH_STAGE;
	bx_outbox_settle(outbox);
	return BX_FLUSH_DONE;
}

static BxFlush
http_flush(BxWriter *base, BxChunk *chunk)
{
	HttpWriter *writer = (HttpWriter *) base;
	MemoryContext caller = MemoryContextSwitchTo(writer->context);
	BxFlush result = deliver(writer, chunk);

	MemoryContextSwitchTo(caller);
	forget_rows(writer);
	return result;
}

static void
http_stage(BxWriter *base)
{
	bx_ledger_store(((HttpWriter *) base)->outbox.ledger);
}

const BxWriterRoutine bx_http_writer = {
	.kind = "to_http",
	.identity = (const char *const[]) {"url", "server", "method", "per", nullptr},
	.create = http_create,
	.begin = http_begin,
	.write = http_write,
	.keep = http_keep,
	.undo = http_undo,
	.flush = http_flush,
	.stage = http_stage,
};
