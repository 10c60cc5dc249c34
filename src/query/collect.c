/*
 * collect.c
 *		Gather a statement's rows in an array.
 *
 * Values are packed into blocks, since they are only ever freed together.  One
 * that is stored out of line stays there, but counts in full towards the limit.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "executor/tuptable.h"
#include "utils/datum.h"

#include "compat.h"
#include "query/collect.h"

constexpr int MIN_BLOCK = 1024;
constexpr int MAX_BLOCK = 64 * 1024;

/* A column whose values are passed by reference. */
typedef struct BxCollected
{
	int number;
	int length;
	int from; /* the source's column that it repeats, -1 for none, or UNSEEN */
} BxCollected;

constexpr int UNSEEN = -2;

static inline void *
allocate(BxCollector *collector, Size size)
{
	char *place;

	size = MAXALIGN(size);
	collector->bytes += size;
	if (unlikely(size > collector->room))
	{
		Size block = Min(Max(collector->bytes, MIN_BLOCK), MAX_BLOCK);

		if (size > block / 4)
			return MemoryContextAlloc(collector->out->context, size);
		collector->free = MemoryContextAlloc(collector->out->context, block);
		collector->room = block;
	}
	place = collector->free;
	collector->free += size;
	collector->room -= size;
	return place;
}

static inline Datum
copy_value(BxCollector *collector, Datum value, int length)
{
	char *data = DatumGetPointer(value);
	Size size;

	if (length != -1)
		size = length > 0 ? (Size) length : strlen(data) + 1;
	else if (likely(!VARATT_IS_EXTERNAL(data)))
	{
		size = VARSIZE_ANY(data);
		if (unlikely(VARATT_IS_COMPRESSED(data)))
			collector->bytes += toast_raw_datum_size(value);
	}
	else if (VARATT_IS_EXTERNAL_ONDISK(data))
	{
		size = VARSIZE_EXTERNAL(data);
		collector->bytes += toast_raw_datum_size(value);
	}
	else
	{
		MemoryContext caller = MemoryContextSwitchTo(collector->out->context);
		struct varlena *flat = detoast_external_attr((struct varlena *) data);

		MemoryContextSwitchTo(caller);
		collector->bytes += VARSIZE_ANY(flat);
		return PointerGetDatum(flat);
	}
	return PointerGetDatum(memcpy(allocate(collector, size), data, size));
}

/* Is the value the very one that the source's row holds? */
static inline bool
is_shared(BxCollected *column, Datum value, const BxItems *source, int row)
{
	const Datum *values = bx_items_values(source, row);
	const bool *nulls = bx_items_nulls(source, row);

	if (unlikely(column->from == UNSEEN))
	{
		column->from = source->desc->natts - 1;
		while (column->from >= 0 && (nulls[column->from] || values[column->from] != value ||
									 TupleDescAttr(source->desc, column->from)->attbyval))
			column->from--;
	}
	return column->from >= 0 && values[column->from] == value && !nulls[column->from];
}

static bool
receive(TupleTableSlot *slot, DestReceiver *dest)
{
	BxCollector *collector = (BxCollector *) dest;
	BxItems *out = collector->out;
	const BxItems *source = collector->source;
	int natts = out->desc->natts;
	int row = bx_items_add(out);
	Datum *values = bx_items_values(out, row);
	bool *nulls = bx_items_nulls(out, row);
	int from = 0;

	slot_getallattrs(slot);
	bx_items_copy_row(values, nulls, slot->tts_values, slot->tts_isnull, natts);
	if (source != nullptr)
	{
		from = DatumGetInt32(slot->tts_values[natts]);
		out->origins[row] = bx_items_origin(source, from);
	}
	for (int i = 0; i < collector->ncolumns; i++)
	{
		BxCollected *column = &collector->columns[i];
		Datum *value = &values[column->number];

		if (!nulls[column->number] &&
			(source == nullptr || !is_shared(column, *value, source, from)))
			*value = copy_value(collector, *value, column->length);
	}
	collector->bytes += natts * (sizeof(Datum) + sizeof(bool));
	return true;
}

static void
start(DestReceiver *dest, int operation, TupleDesc desc)
{
	BxCollector *collector = (BxCollector *) dest;
	TupleDesc wanted = collector->out->desc;

	if (desc->natts != wanted->natts + (collector->source != nullptr))
		elog(ERROR, "statement returns %d columns, not %d", desc->natts, wanted->natts);
}

static void
do_nothing(DestReceiver *dest)
{
}

void
bx_collect_init(BxCollector *collector, BxItems *out, const BxItems *source)
{
	*collector = (BxCollector) {
		.dest = {receive, start, do_nothing, do_nothing, DestNone},
		.out = out,
		.source = source,
		.columns = palloc(out->desc->natts * sizeof(BxCollected)),
	};
	for (int i = 0; i < out->desc->natts; i++)
		if (!TupleDescAttr(out->desc, i)->attbyval)
			collector->columns[collector->ncolumns++] =
				(BxCollected) {i, TupleDescAttr(out->desc, i)->attlen, UNSEEN};
}

void
bx_collect_row(BxCollector *collector, TupleTableSlot *slot)
{
	receive(slot, &collector->dest);
}

static bool
show_row(TupleTableSlot *slot, DestReceiver *dest)
{
	return ((BxTaker *) dest)->take(slot, ((BxTaker *) dest)->arg);
}

void
bx_collect_taker(BxTaker *taker, BxTake take, void *arg)
{
	*taker = (BxTaker) {*None_Receiver, take, arg};
	taker->dest.receiveSlot = show_row;
}
