/*
 * spool.c
 *		Staged rows, numbered from 0, in blocks.
 *
 * A block is filed under the number of its last row, so the first block at or
 * after a row's number holds that row.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "compat.h"
#include "io/chunk.h"
#include "io/table/spool.h"
#include "query/collect.h"

constexpr Size BLOCK_BYTES = (Size) 512 * 1024;

typedef struct BlockHeader
{
	int32 vl_len_;
	uint32 signature;
	int64 first; /* the number of its first row */
} BlockHeader;

typedef struct Writing
{
	const BxShelf *shelf;
	TupleDesc desc;
	BxCodec *codec;
	MemoryContext block_context;
	BxCollector collector;
	StringInfoData block;
	int64 written;

	/* Nothing can be written while parallel workers run, so their blocks wait here. */
	Tuplestorestate *waiting;
	TupleDesc waiting_desc;
} Writing;

struct BxSpool
{
	MemoryContext context;
	MemoryContext block_context;
	BxShelf shelf;
	BxCodec *codec;

	/* The rows from "row" up to "end" are in memory, at "next". */
	int64 row;
	int64 end;
	char *next;
};

static void
begin_block(Writing *writing)
{
	BlockHeader header = {.signature = bx_codec_signature(writing->codec),
						  .first = writing->written};
	MemoryContext caller;

	MemoryContextReset(writing->block_context);
	caller = MemoryContextSwitchTo(writing->block_context);
	bx_collect_init(&writing->collector, bx_items_create(writing->desc), nullptr);
	MemoryContextSwitchTo(caller);
	resetStringInfo(&writing->block);
	appendBinaryStringInfo(&writing->block, (char *) &header, sizeof(header));
}

static void
write_block(Writing *writing)
{
	BxItems *items = writing->collector.out;
	MemoryContext caller = MemoryContextSwitchTo(writing->block_context);
	int64 last = writing->written - 1;

	bx_codec_encode(writing->codec, items->values, items->nulls, items->count, &writing->block);
	SET_VARSIZE(writing->block.data, writing->block.len);
	if (IsInParallelMode())
		tuplestore_putvalues(writing->waiting, writing->waiting_desc,
							 (Datum[]) {Int64GetDatum(last), PointerGetDatum(writing->block.data)},
							 (bool[]) {false, false});
	else
		bx_staged_put(writing->shelf, last, (bytea *) writing->block.data, false);
	MemoryContextSwitchTo(caller);
	begin_block(writing);
}

/* The query must not run under a codec's settings, so rows that need those wait for their block. */
static bool
write_row(TupleTableSlot *slot, void *arg)
{
	Writing *writing = arg;

	if (bx_codec_converts(writing->codec))
		bx_collect_row(&writing->collector, slot);
	else
	{
		MemoryContext caller;

		slot_getallattrs(slot);
		caller = MemoryContextSwitchTo(writing->block_context);
		bx_codec_encode(writing->codec, slot->tts_values, slot->tts_isnull, 1, &writing->block);
		MemoryContextSwitchTo(caller);
	}
	writing->written++;
	if (writing->collector.bytes + writing->block.len >= BLOCK_BYTES)
		write_block(writing);
	return true;
}

static void
write_waiting(Writing *writing)
{
	TupleTableSlot *slot = MakeSingleTupleTableSlot(writing->waiting_desc, &TTSOpsMinimalTuple);

	while (tuplestore_gettupleslot(writing->waiting, true, false, slot))
	{
		MemoryContext caller = MemoryContextSwitchTo(writing->block_context);

		slot_getallattrs(slot);
		bx_staged_put(writing->shelf, DatumGetInt64(slot->tts_values[0]),
					  DatumGetByteaP(slot->tts_values[1]), false);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(writing->block_context);
	}
	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(writing->waiting);
}

int64
bx_spool_write(const BxShelf *shelf, TupleDesc desc, BxQuery *query, const BxQueryInput *input)
{
	Writing writing = {
		.shelf = shelf,
		.desc = desc,
		.codec = bx_codec_create(desc),
		.block_context = AllocSetContextCreate(CurrentMemoryContext, "batchx staged block",
											   ALLOCSET_DEFAULT_SIZES),
		.waiting = tuplestore_begin_heap(false, false, work_mem),
		.waiting_desc = CreateTemplateTupleDesc(2),
	};

	TupleDescInitEntry(writing.waiting_desc, 1, nullptr, INT8OID, -1, 0);
	TupleDescInitEntry(writing.waiting_desc, 2, nullptr, BYTEAOID, -1, 0);
	initStringInfo(&writing.block);
	bx_staged_delete(shelf, 0, PG_INT64_MAX);
	begin_block(&writing);
	bx_query_each(query, input, write_row, &writing);
	if (writing.collector.out->count > 0 || writing.block.len > (int) sizeof(BlockHeader))
		write_block(&writing);
	write_waiting(&writing);
	MemoryContextDelete(writing.block_context);
	pfree(writing.block.data);
	return writing.written;
}

BxSpool *
bx_spool_open(const BxShelf *shelf, TupleDesc desc)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "batchx spool", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	BxSpool *spool = palloc0(sizeof(BxSpool));

	spool->context = context;
	spool->block_context =
		AllocSetContextCreate(context, "batchx staged block", ALLOCSET_DEFAULT_SIZES);
	spool->shelf = *shelf;
	spool->codec = bx_codec_create(desc);
	MemoryContextSwitchTo(caller);
	return spool;
}

void
bx_spool_close(BxSpool *spool)
{
	MemoryContextDelete(spool->context);
}

static void
load_block(BxSpool *spool, int64 row)
{
	MemoryContext caller = MemoryContextSwitchTo(spool->block_context);
	BlockHeader *header = nullptr;
	BxStaged *staged = nullptr;
	List *found;

	spool->row = spool->end = 0;
	MemoryContextReset(spool->block_context);
	found = bx_staged_get(&spool->shelf, row, 1);
	if (found != NIL)
	{
		staged = linitial(found);
		header = (BlockHeader *) pg_detoast_datum(staged->data);
	}
	if (header == nullptr || header->first > row)
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("staged row " INT64_FORMAT " is missing", row + 1),
				errhint("Restart the run with from_step."));
	bx_codec_check(spool->codec, header->signature);

	spool->row = header->first;
	spool->end = staged->seq + 1;
	spool->next = (char *) (header + 1);
	MemoryContextSwitchTo(caller);
}

/* Moves on to a row of the block or its end, or until the size that it returns reaches "room". */
static Size
advance(BxSpool *spool, int64 row, Size room)
{
	Size size = 0;

	for (; spool->row < Min(row, spool->end) && size < room; spool->row++)
	{
		size += bx_codec_full_size(spool->next);
		spool->next += bx_codec_length(spool->next);
	}
	return size;
}

void
bx_spool_read(BxSpool *spool, int64 first, int count, BxItems *items)
{
	Size row_overhead = items->desc->natts * (sizeof(Datum) + sizeof(bool));
	int64 end = first + Min(count, BX_CHUNK_BYTES / row_overhead);
	Size bytes = 0;

	bx_items_reserve(items, items->count + (end - first));
	for (int64 row = first; row < end && bytes < BX_CHUNK_BYTES; row = spool->row)
	{
		char *start;
		Size size;

		if (row < spool->row || row >= spool->end)
			load_block(spool, row);
		advance(spool, row, SIZE_MAX);
		start = spool->next;
		bytes += advance(spool, end, BX_CHUNK_BYTES - bytes);

		size = spool->next - start;
		bx_codec_decode(spool->codec, memcpy(palloc(size), start, size), spool->row - row,
						bx_items_values(items, items->count), bx_items_nulls(items, items->count));
		items->count += spool->row - row;
		bytes += (spool->row - row) * row_overhead;
	}
}
