/*
 * items.c
 *		An array of rows: a chunk, a processor's output, or a part of either.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "query/items.h"
#include "util/json.h"

int bx_current_item = -1;

int
bx_column_number(TupleDesc desc, const char *name)
{
	for (int i = 0; i < desc->natts; i++)
	{
		if (strcmp(NameStr(TupleDescAttr(desc, i)->attname), name) == 0)
			return i;
	}
	return -1;
}

char *
bx_column_names(TupleDesc desc)
{
	StringInfoData names;

	initStringInfo(&names);
	for (int i = 0; i < desc->natts; i++)
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "",
						 quote_identifier(NameStr(TupleDescAttr(desc, i)->attname)));
	return names.data;
}

BxItems *
bx_items_create(TupleDesc desc)
{
	BxItems *items = palloc0(sizeof(BxItems));

	items->desc = desc;
	items->context = CurrentMemoryContext;
	return items;
}

BxItems *
bx_items_derive(const BxItems *source, TupleDesc desc)
{
	BxItems *items = bx_items_create(desc);

	items->chunk = source->chunk;
	items->origins = palloc(0);
	bx_items_reserve(items, source->count);
	return items;
}

static void *
resize(BxItems *items, void *array, Size size)
{
	return array ? repalloc_huge(array, size) : MemoryContextAllocHuge(items->context, size);
}

void
bx_items_reserve(BxItems *items, int count)
{
	Size cells = (Size) count * items->desc->natts;

	if (count <= items->capacity)
		return;
	items->values = resize(items, items->values, cells * sizeof(Datum));
	items->nulls = resize(items, items->nulls, cells * sizeof(bool));
	if (items->origins != nullptr)
		items->origins = resize(items, items->origins, count * sizeof(int));
	items->capacity = count;
}

BxItems
bx_items_slice(const BxItems *items, int first, int end)
{
	BxItems slice = *items;

	slice.count = slice.capacity = end - first;
	slice.values = bx_items_values(items, first);
	slice.nulls = bx_items_nulls(items, first);
	slice.origins = items->origins ? items->origins + first : nullptr;
	slice.first = items->first + first;
	return slice;
}

BxItems *
bx_items_select(const BxItems *items, const bool *keep)
{
	BxItems *chosen = bx_items_derive(items, items->desc);
	int width = items->desc->natts;

	for (int row = 0; row < items->count; row++)
	{
		int copy;

		if (!keep[row])
			continue;
		copy = bx_items_add(chosen);
		memcpy(bx_items_values(chosen, copy), bx_items_values(items, row), width * sizeof(Datum));
		memcpy(bx_items_nulls(chosen, copy), bx_items_nulls(items, row), width * sizeof(bool));
		chosen->origins[copy] = bx_items_origin(items, row);
	}
	return chosen;
}

Jsonb *
bx_items_json(const BxItems *items, int row)
{
	TupleDesc desc = BlessTupleDesc(items->desc);
	HeapTuple tuple =
		heap_form_tuple(desc, bx_items_values(items, row), bx_items_nulls(items, row));

	return bx_json_from_datum(HeapTupleGetDatum(tuple), RECORDOID);
}

Jsonb *
bx_items_payload(const BxItems *items, int row)
{
	if (items->desc->natts != 1 || TupleDescAttr(items->desc, 0)->atttypid != JSONBOID)
		return bx_items_json(items, row);
	if (bx_items_nulls(items, row)[0])
		return bx_json_null();
	return DatumGetJsonbP(bx_items_values(items, row)[0]);
}
