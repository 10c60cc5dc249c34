/*
 * queue_reader.c
 *		batch_from_queue: a queue's worker.
 *
 * The queue is its own checkpoint: a chunk locks its messages when it is read
 * and removes them just before it commits.
 *
 * When the worker keeps dying, one of the chunk's messages may be the cause.
 * They are then handled one at a time, each after an empty chunk that commits
 * its attempt, so that the guilty one runs out of attempts and no other does.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "io/reader.h"
#include "job/spec.h"
#include "queue/due.h"
#include "queue/handle.h"
#include "queue/lease.h"
#include "util/attempt.h"

/* Interruptions in a row, without progress, that are no longer put down to chance. */
constexpr int SUSPICIOUS_INTERRUPTIONS = 2;

typedef struct QueueReader
{
	BxReader base;
	char *queue;
	int interruptions; /* that came just before this turn; 0 once they have been heeded */
} QueueReader;

/* A chunk being read, and then its private state. */
typedef struct Batch
{
	BxDueScan scan;
	QueueReader *reader;
	BxChunk *chunk;
	BxHeld *held; /* for each item */
	int capacity;
	CommandId command;
	Size bytes;

	/* The next position. */
	int64 suspects; /* how many more messages are to be handled one at a time */
	char *receipt;	/* of the one whose attempt this chunk commits, or NULL */
} Batch;

static TupleDesc
message_columns(void)
{
	TupleDesc desc = CreateTemplateTupleDesc(4);

	TupleDescInitEntry(desc, 1, "id", INT8OID, -1, 0);
	TupleDescInitEntry(desc, 2, "payload", JSONBOID, -1, 0);
	TupleDescInitEntry(desc, 3, "attempt", INT4OID, -1, 0);
	TupleDescInitEntry(desc, 4, "enqueued_at", TIMESTAMPTZOID, -1, 0);
	return desc;
}

static BxReader *
queue_create(BxScope *scope, Jsonb *spec)
{
	QueueReader *reader = palloc0(sizeof(QueueReader));
	BxQueue queue;

	reader->queue = bx_json_text(spec, "queue", nullptr);
	reader->interruptions = scope->interruptions;
	bx_queue_lock(&queue, reader->queue);

	reader->base.desc = message_columns();
	reader->base.consumes = true;
	reader->base.takes_back = true;
	reader->base.follows = bx_json_bool(spec, "follow", false);
	reader->base.topic = bx_queue_topic(queue.id);
	return &reader->base;
}

static Jsonb *
make_position(int64 suspects, const char *receipt)
{
	BxJsonBuilder position;

	bx_json_begin(&position);
	if (suspects > 0)
		bx_json_put_int(&position, "suspects", suspects);
	bx_json_put_text(&position, "receipt", receipt);
	return bx_json_end(&position);
}

static void
queue_split(BxReader *reader, BxSplit *split)
{
	for (int i = 0; i < reader->scope->workers; i++)
		bx_split_add(split, make_position(0, nullptr), 1);
}

static bool
add_item(Batch *batch, const BxMessage *message, int attempt)
{
	BxItems *items = batch->chunk->items;
	struct varlena *payload;
	Datum *values;
	int row;

	if (items->count == batch->capacity)
	{
		batch->capacity *= 2;
		batch->held = repalloc(batch->held, batch->capacity * sizeof(BxHeld));
	}
	if (batch->reader->base.scope->mode == BX_MODE_RUN &&
		!bx_handle_hold(batch->scan.store, message, &batch->held[items->count]))
		return false;

	payload = pg_detoast_datum_copy(message->payload);
	batch->bytes += VARSIZE(payload);

	row = bx_items_add(items);
	values = bx_items_values(items, row);
	values[0] = Int64GetDatum(message->id);
	values[1] = PointerGetDatum(payload);
	values[2] = Int32GetDatum(attempt);
	values[3] = TimestampTzGetDatum(message->enqueued_at);
	memset(bx_items_nulls(items, row), false, items->desc->natts);

	batch->scan.satisfied = items->count >= batch->chunk->limit || batch->bytes >= BX_CHUNK_BYTES;
	return true;
}

static bool
take_message(BxDueScan *scan, BxMessage *message)
{
	Batch *batch = (Batch *) scan;
	QueueReader *reader = batch->reader;

	if (reader->base.scope->mode != BX_MODE_RUN)
	{
		add_item(batch, message, message->attempt + 1);
		return false;
	}
	if (batch->suspects == 0 && !bx_handle_was_fatal(message))
		return add_item(batch, message, message->attempt + 1);

	/* It gets a chunk of its own. */
	scan->satisfied = true;
	if (batch->chunk->items->count > 0 || !bx_handle_suspect(scan->store, message))
		return false;

	batch->receipt =
		DatumGetCString(DirectFunctionCall1(uuid_out, UUIDPGetDatum(&message->receipt)));
	batch->suspects = Max(batch->suspects - 1, 0);
	return true;
}

static void
read_suspect(Batch *batch, const char *receipt)
{
	Datum uuid = DirectFunctionCall1(uuid_in, CStringGetDatum(receipt));
	BxCursor cursor;

	bx_cursor_open(&cursor, batch->scan.store);
	if (bx_lease_find(&cursor, DatumGetUUIDP(uuid)))
		add_item(batch, &cursor.message, cursor.message.attempt);
	bx_cursor_close(&cursor);
}

/* Without "follow" the step waits for the messages that failed, but not for those delayed. */
static void
wait_or_end(Batch *batch)
{
	BxChunk *chunk = batch->chunk;

	/* No suspect is left.  That must be stored first, which an idle chunk's position is not. */
	if (batch->suspects > 0)
	{
		batch->suspects = 0;
		return;
	}

	chunk->idle_until = batch->scan.look_again;
	if (!bx_due_lane_is_empty(batch->scan.store, BX_LANE_BACKOFF))
		chunk->idle = "the backoff of a message that failed";
	else if (batch->reader->base.follows)
		chunk->idle = "a message";
	else
		chunk->last = true;
}

static void
queue_read(BxReader *base, Jsonb *position, BxChunk *chunk)
{
	QueueReader *reader = (QueueReader *) base;
	bool preview = base->scope->mode != BX_MODE_RUN;
	char *receipt = bx_json_text(position, "receipt", nullptr);
	Batch *batch = palloc(sizeof(Batch));
	BxStore store;

	*batch = (Batch) {
		.scan = {.take = take_message, .store = &store},
		.reader = reader,
		.chunk = chunk,
		.held = palloc(64 * sizeof(BxHeld)),
		.capacity = 64,
		.suspects = bx_json_int(position, "suspects", 0),
	};
	if (reader->interruptions >= SUSPICIOUS_INTERRUPTIONS)
		batch->suspects = Max(batch->suspects, chunk->limit);

	bx_store_open(&store, reader->queue, preview ? AccessShareLock : RowExclusiveLock);
	base->topic = bx_queue_topic(store.queue.id);

	/* If the suspect's worker died, its attempt is spent, and this chunk only forgets it. */
	if (receipt == nullptr)
		bx_due_scan(&batch->scan);
	else if (reader->interruptions == 0)
		read_suspect(batch, receipt);
	reader->interruptions = 0;
	batch->command = GetCurrentCommandId(false);

	if (preview)
		chunk->last = true;
	else if (receipt == nullptr && chunk->items->count == 0 && !batch->scan.satisfied)
		wait_or_end(batch);
	bx_store_close(&store, true);

	chunk->next = make_position(batch->suspects, batch->receipt);
	chunk->done = -1;
	chunk->private = batch;
}

static char *
queue_locate(BxReader *reader, const BxChunk *chunk, int item)
{
	return psprintf("message " INT64_FORMAT, DatumGetInt64(bx_items_values(chunk->items, item)[0]));
}

static void
queue_settle(BxReader *base, const BxChunk *chunk)
{
	Batch *batch = chunk->private;
	int count = chunk->items->count;
	ErrorData **errors;
	BxStore store;
	BxCursor cursor;
	ListCell *cell;

	if (count == 0 || base->scope->mode != BX_MODE_RUN)
		return;

	errors = palloc0(count * sizeof(ErrorData *));
	foreach(cell, chunk->rejects)
	{
		BxReject *reject = lfirst(cell);

		if (reject->item >= 0)
			errors[reject->item] = reject->error;
	}

	bx_store_open(&store, batch->reader->queue, RowExclusiveLock);
	bx_cursor_open(&cursor, &store);
	for (int item = 0; item < count; item++)
	{
		CHECK_FOR_INTERRUPTS();
		if (errors[item] == nullptr)
			bx_handle_remove(&cursor, &batch->held[item], batch->command);
		else
			bx_handle_fail(&cursor, &batch->held[item], bx_error_text(errors[item]));
	}
	bx_cursor_close(&cursor);
	bx_store_close(&store, true);
}

const BxReaderRoutine bx_queue_reader = {
	.kind = "from_queue",
	.identity = (const char *const[]) {"queue", nullptr},
	.create = queue_create,
	.split = queue_split,
	.read = queue_read,
	.locate = queue_locate,
	.settle = queue_settle,
};
