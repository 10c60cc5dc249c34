/*
 * queue_writer.c
 *		batch_to_queue: a message for each item, sent with the chunk's commit.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "io/writer.h"
#include "job/spec.h"
#include "queue/send.h"

typedef struct QueueWriter
{
	BxWriter base;
	char *queue;
} QueueWriter;

static BxWriter *
queue_create(BxScope *scope, Jsonb *spec, TupleDesc desc)
{
	QueueWriter *writer = palloc0(sizeof(QueueWriter));
	BxQueue queue;

	writer->queue = bx_json_text(spec, "queue", nullptr);
	bx_queue_lock(&queue, writer->queue);
	return &writer->base;
}

static int
queue_write(BxWriter *writer, const BxItems *items, BxFate *fates)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "batchx message", ALLOCSET_DEFAULT_SIZES);
	BxStore store;

	bx_store_open(&store, ((QueueWriter *) writer)->queue, RowExclusiveLock);
	bx_store_gather(&store);
	MemoryContextSwitchTo(scratch);
	for (int row = 0; row < items->count; row++)
	{
		CHECK_FOR_INTERRUPTS();
		bx_current_item = bx_items_origin(items, row);
		bx_send(&store, JsonbPGetDatum(bx_items_payload(items, row)), 0, nullptr);
		MemoryContextReset(scratch);
	}
	bx_current_item = -1;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	bx_store_close(&store, true);
	return items->count;
}

const BxWriterRoutine bx_queue_writer = {
	.kind = "to_queue",
	.identity = (const char *const[]) {"queue", nullptr},
	.create = queue_create,
	.write = queue_write,
};
