/*
 * tuple.c
 *		Form a group of heap tuples, side by side in memory that is used again.
 *
 * Blocks double in size and the largest is kept, so soon one holds a group.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "query/insert/tuple.h"

#define FIRST_BLOCK 4096
#define MAX_BLOCK (2 * 1024 * 1024)

void
bx_tuples_init(BxTuples *tuples)
{
	*tuples = (BxTuples){.context = CurrentMemoryContext};
}

void
bx_tuples_reset(BxTuples *tuples)
{
	list_free_deep(tuples->full);
	tuples->full = NIL;
	tuples->bytes = tuples->used = 0;
}

static void
add_block(BxTuples *tuples, Size size)
{
	MemoryContext caller = MemoryContextSwitchTo(tuples->context);

	if (tuples->block != NULL)
		tuples->full = lappend(tuples->full, tuples->block);
	tuples->size = Max(Max(Min(tuples->size * 2, MAX_BLOCK), FIRST_BLOCK), size);
	tuples->block = palloc(tuples->size);
	tuples->used = 0;
	MemoryContextSwitchTo(caller);
}

HeapTuple
bx_tuples_form(BxTuples *tuples, TupleDesc desc, Datum *values, bool *nulls)
{
	bool any_null = memchr(nulls, true, desc->natts) != NULL;
	Size offset = MAXALIGN(SizeofHeapTupleHeader + (any_null ? BITMAPLEN(desc->natts) : 0));
	Size data = heap_compute_data_size(desc, values, nulls);
	Size size = MAXALIGN(HEAPTUPLESIZE + offset + data);
	HeapTuple tuple;
	HeapTupleHeader header;

	if (unlikely(size > tuples->size - tuples->used))
		add_block(tuples, size);
	tuple = memset(tuples->block + tuples->used, 0, size);
	tuples->used += size;
	tuples->bytes += size;

	tuple->t_len = offset + data;
	tuple->t_data = header = (HeapTupleHeader) ((char *) tuple + HEAPTUPLESIZE);
	ItemPointerSetInvalid(&tuple->t_self);
	ItemPointerSetInvalid(&header->t_ctid);
	HeapTupleHeaderSetNatts(header, desc->natts);
	header->t_hoff = offset;
	heap_fill_tuple(desc, values, nulls, (char *) header + offset, data, &header->t_infomask,
					any_null ? header->t_bits : NULL);
	return tuple;
}
