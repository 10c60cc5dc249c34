/*
 * rows.c
 *		Turn a service's JSON items into a chunk's rows.
 */
#include "postgres.h"

#include "format/object.h"
#include "io/http/rows.h"

struct BxRowMaker
{
	BxHttpColumns *columns;
	BxItems *items;
	BxArena arena;
	BxConverter whole;
	BxObjectReader *object;
	int keys_seen;	 /* of the object reader's extra ones */
	List *defaulted; /* the numbers of the columns that have a default */
};

BxRowMaker *
bx_row_maker(BxHttpColumns *columns, BxItems *items)
{
	BxRowMaker *maker = palloc0(sizeof(BxRowMaker));

	maker->columns = columns;
	maker->items = items;
	if (columns->whole)
	{
		Form_pg_attribute column = TupleDescAttr(items->desc, 0);

		bx_convert_init(&maker->whole, NameStr(column->attname), column->atttypid,
						column->atttypmod, columns->spelling);
		return maker;
	}
	maker->object = bx_object_reader(items->desc, columns->spelling, &maker->arena);
	maker->defaulted = bx_offer_defaulted(columns->scope, columns->chosen);
	return maker;
}

/* Whether the item just read had a key for a column that the rows lack.  They will get it. */
static bool
is_wider(BxRowMaker *maker)
{
	BxHttpColumns *columns = maker->columns;
	List *keys = bx_object_extra_keys(maker->object);
	bool wider = false;

	for (; maker->keys_seen < list_length(keys); maker->keys_seen++)
	{
		int found = bx_name_find(columns->index, list_nth(keys, maker->keys_seen));

		if (found >= 0 && !list_member_ptr(columns->chosen, list_nth(columns->offered, found)))
			wider = columns->wanted[found] = true;
	}
	return wider;
}

static BxRowResult
read_object(BxRowMaker *maker, BxSlice item, Datum *values, bool *nulls, BxFault *fault)
{
	bool good = bx_object_read(maker->object, item.text, item.length, values, nulls, fault);
	ListCell *cell;

	if (is_wider(maker))
		return BX_ROW_WIDER;
	if (!good)
		return BX_ROW_BAD;
	foreach(cell, maker->defaulted)
		if (nulls[lfirst_int(cell)])
			values[lfirst_int(cell)] =
				bx_object_had(maker->object, lfirst_int(cell)) ? 0 : BX_AWAITS_DEFAULT;
	return BX_ROW_ADDED;
}

BxRowResult
bx_row_make(BxRowMaker *maker, const BxPage *page, int index, BxFault *fault)
{
	BxSlice item = page->items[index];
	int row = bx_items_add(maker->items);
	Datum *values = bx_items_values(maker->items, row);
	bool *nulls = bx_items_nulls(maker->items, row);
	BxRowResult result = BX_ROW_ADDED;

	if (maker->object != nullptr)
		result = read_object(maker, item, values, nulls, fault);
	else if (!bx_convert(&maker->whole, item.text, item.length, values, nulls, fault))
		result = BX_ROW_BAD;

	if (result == BX_ROW_WIDER)
		(void) bx_http_columns_survey(maker->columns, page);
	if (result != BX_ROW_ADDED)
		maker->items->count--;
	return result;
}

void
bx_row_maker_finish(BxRowMaker *maker)
{
	bx_offer_fill_defaults(maker->columns->chosen, maker->defaulted, maker->items);
}
