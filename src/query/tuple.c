/*
 * tuple.c
 *		Form a group of heap tuples, side by side in memory that is used again.
 *
 * Blocks double in size and the largest is kept, so soon one holds a group.
 * heap_form_tuple() measures a row and then fills it, which takes a tenth of a
 * plain load's time.  Usual rows are formed here in one pass, to the same bytes.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"

#include "compat.h"
#include "query/tuple.h"

constexpr int FIRST_BLOCK = 4096;
constexpr int MAX_BLOCK = 2 * 1024 * 1024;

void
bx_tuples_init(BxTuples *tuples)
{
	*tuples = (BxTuples) {.context = CurrentMemoryContext};
}

void
bx_tuples_reset(BxTuples *tuples)
{
	if (tuples->full != NIL)
		list_free_deep(tuples->full);
	tuples->full = NIL;
	tuples->bytes = tuples->used = 0;
}

static void
add_block(BxTuples *tuples, Size size)
{
	MemoryContext caller = MemoryContextSwitchTo(tuples->context);

	if (tuples->block != nullptr)
		tuples->full = lappend(tuples->full, tuples->block);
	tuples->size = Max(Max(Min(tuples->size * 2, MAX_BLOCK), FIRST_BLOCK), size);
	tuples->block = palloc(tuples->size);
	tuples->used = 0;
	MemoryContextSwitchTo(caller);
}

/* At most this much padding, and one value that is passed by value, fit in so many bytes. */
constexpr int SLACK = 2 * MAXIMUM_ALIGNOF;

/* Returns the end of the value, or NULL if it is of an unusual kind or there is no room. */
static inline char *
put_reference(char *place, const char *limit, Form_pg_attribute column, const char *value)
{
	Size size = column->attlen;

	if (column->attlen == -1 && !VARATT_IS_EXTERNAL(value))
		size = VARSIZE_ANY(value);
	else if (column->attlen < 0)
		return nullptr;
	if (size > (Size) (limit - place))
		return nullptr;

	if (column->attlen == -1 && column->attstorage != TYPSTORAGE_PLAIN &&
		VARATT_CAN_MAKE_SHORT(value))
	{
		size = VARATT_CONVERTED_SHORT_SIZE(value);
		SET_VARSIZE_SHORT(place, size);
		memcpy(place + 1, VARDATA(value), size - 1);
		return place + size;
	}
	if (column->attlen > 0 || !VARATT_IS_SHORT(value))
		place = (char *) att_align_nominal(place, column->attalign);
	return (char *) memcpy(place, value, size) + size;
}

/* The same as heap_fill_tuple(), but it returns the end of the data, or NULL if it gives up. */
static inline char *
fill_quickly(HeapTupleHeader header, const char *end, TupleDesc desc, const Datum *values,
			 const bool *nulls, bool any_null)
{
	char *place = (char *) header + header->t_hoff;
	uint16 flags = any_null ? HEAP_HASNULL : 0;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (nulls[i])
			continue;
		if (any_null)
			header->t_bits[i / BITS_PER_BYTE] |= 1 << (i % BITS_PER_BYTE);
		if (end - place < SLACK)
			return nullptr;
		memset(place, 0, MAXIMUM_ALIGNOF);
		if (column->attbyval)
		{
			place = (char *) att_align_nominal(place, column->attalign);
			store_att_byval(place, values[i], column->attlen);
			place += column->attlen;
			continue;
		}
		if (column->attlen < 0)
			flags |= HEAP_HASVARWIDTH;
		place = put_reference(place, end - SLACK, column, DatumGetPointer(values[i]));
		if (place == nullptr)
			return nullptr;
	}
	header->t_infomask = flags;
	return place;
}

/* Starts a tuple whose data begins at "offset" and takes at least "data" bytes. */
static inline HeapTuple
begin_tuple(BxTuples *tuples, int natts, Size offset, Size data)
{
	Size size = MAXALIGN(HEAPTUPLESIZE + offset + data);
	HeapTuple tuple;

	if (unlikely(size > tuples->size - tuples->used))
		add_block(tuples, size);
	tuple = (HeapTuple) (tuples->block + tuples->used);
	memset(tuple, 0, HEAPTUPLESIZE + MAXALIGN(SizeofHeapTupleHeader));
	tuple->t_data = (HeapTupleHeader) ((char *) tuple + HEAPTUPLESIZE);
	if (offset > MAXALIGN(SizeofHeapTupleHeader))
		memset(tuple->t_data, 0, offset);
	ItemPointerSetInvalid(&tuple->t_self);
	ItemPointerSetInvalid(&tuple->t_data->t_ctid);
	HeapTupleHeaderSetNatts(tuple->t_data, natts);
	tuple->t_data->t_hoff = offset;
	return tuple;
}

#ifdef USE_ASSERT_CHECKING
static bool
is_as_usual(HeapTuple tuple, TupleDesc desc, Datum *values, bool *nulls)
{
	HeapTuple usual = heap_form_tuple(desc, values, nulls);
	Size start = offsetof(HeapTupleHeaderData, t_infomask2);
	bool same;

	/* An insert overwrites these bits, and all that comes before "start". */
	usual->t_data->t_infomask &= ~HEAP_XACT_MASK;
	same = usual->t_len == tuple->t_len &&
		   memcmp((char *) usual->t_data + start, (char *) tuple->t_data + start,
				  tuple->t_len - start) == 0;
	heap_freetuple(usual);
	return same;
}
#endif

HeapTuple
bx_tuples_form(BxTuples *tuples, TupleDesc desc, Datum *values, bool *nulls)
{
	bool any_null = memchr(nulls, true, desc->natts) != nullptr;
	Size offset = MAXALIGN(SizeofHeapTupleHeader + (any_null ? BITMAPLEN(desc->natts) : 0));
	HeapTuple tuple = begin_tuple(tuples, desc->natts, offset, 0);
	char *end =
		fill_quickly(tuple->t_data, tuples->block + tuples->size, desc, values, nulls, any_null);

	if (unlikely(end == nullptr))
	{
		Size size = heap_compute_data_size(desc, values, nulls);
		char *data;

		tuple = begin_tuple(tuples, desc->natts, offset, size);
		data = memset((char *) tuple->t_data + offset, 0, size);
		heap_fill_tuple(desc, values, nulls, data, size, &tuple->t_data->t_infomask,
						any_null ? tuple->t_data->t_bits : nullptr);
		end = data + size;
	}
	tuple->t_len = end - (char *) tuple->t_data;
	tuples->used += MAXALIGN(HEAPTUPLESIZE + tuple->t_len);
	tuples->bytes += HEAPTUPLESIZE + tuple->t_len;
	Assert(is_as_usual(tuple, desc, values, nulls));
	return tuple;
}
