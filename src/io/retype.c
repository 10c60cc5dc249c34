/*
 * retype.c
 *		Convert the text columns of items to the types of a table's columns.
 *
 * The rules are the reader's, so a date that passes through a processor as
 * text reads as it would have without one.  Domains are left to the INSERT.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "io/retype.h"
#include "util/attempt.h"

typedef struct Column
{
	int number;
	BxConverter converter;
} Column;

struct BxRetype
{
	TupleDesc desc;
	Column *columns;
	int count;
	bool pure;
	BxArena arena;
};

typedef struct Pass
{
	BxRetype *retype;
	const BxItems *items;
	BxItems *out;
	BxInsertReject reject;
} Pass;

PG_FUNCTION_INFO_V1(bx_retype_value);

static bool
is_text(Oid type)
{
	type = getBaseType(type);
	return type == TEXTOID || type == VARCHAROID || type == BPCHAROID;
}

static bool
takes_text(Oid type)
{
	char category;
	bool preferred;

	get_type_category_preferred(type, &category, &preferred);
	return category == TYPCATEGORY_STRING;
}

BxRetype *
bx_retype_create(TupleDesc items, TupleDesc table, const AttrNumber *columns, BxSpelling spelling)
{
	BxRetype *retype = palloc0(sizeof(BxRetype));

	retype->desc = CreateTupleDescCopy(items);
	retype->columns = palloc(items->natts * sizeof(Column));
	retype->pure = true;
	for (int i = 0; i < items->natts; i++)
	{
		Form_pg_attribute from = TupleDescAttr(items, i);
		Form_pg_attribute to = columns[i] != 0 ? TupleDescAttr(table, columns[i] - 1) : nullptr;
		Column *column = &retype->columns[retype->count];
		int32 typmod;
		Oid type;

		if (to == nullptr || !is_text(from->atttypid) || takes_text(to->atttypid))
			continue;
		typmod = to->atttypmod;
		type = getBaseTypeAndTypmod(to->atttypid, &typmod);
		TupleDescInitEntry(retype->desc, (AttrNumber) (i + 1), NameStr(from->attname), type, typmod,
						   0);
		column->number = i;
		bx_convert_init(&column->converter, NameStr(to->attname), type, typmod, spelling);
		column->converter.arena = &retype->arena;
		retype->pure &= column->converter.pure;
		retype->count++;
	}
	return retype->count > 0 ? retype : nullptr;
}

TupleDesc
bx_retype_columns(const BxRetype *retype)
{
	return retype->desc;
}

static bool
convert_row(BxRetype *retype, Datum *values, bool *nulls, BxFault *fault)
{
	for (int i = 0; i < retype->count; i++)
	{
		Column *column = &retype->columns[i];
		Datum *value = &values[column->number];
		text *string;

		if (nulls[column->number])
			continue;
		string = DatumGetTextPP(*value);
		if (!bx_convert(&column->converter, VARDATA_ANY(string), (int) VARSIZE_ANY_EXHDR(string),
						value, &nulls[column->number], fault))
			return false;
	}
	return true;
}

static void
convert_rows(void *arg)
{
	Pass *pass = arg;
	BxItems *out = pass->out;
	int natts = out->desc->natts;

	for (int row = 0; row < pass->items->count; row++)
	{
		Datum *values = bx_items_values(out, out->count);
		bool *nulls = bx_items_nulls(out, out->count);
		BxFault fault;

		CHECK_FOR_INTERRUPTS();
		bx_current_item = bx_items_origin(pass->items, row);
		bx_items_copy_row(values, nulls, bx_items_values(pass->items, row),
						  bx_items_nulls(pass->items, row), natts);
		if (convert_row(pass->retype, values, nulls, &fault))
			out->origins[out->count++] = bx_items_origin(pass->items, row);
		else if (pass->reject == nullptr ||
				 !pass->reject(pass->items, row,
							   bx_error_make(fault.sqlstate, fault.message, nullptr, nullptr)))
			bx_fault_raise(&fault);
	}
	bx_current_item = -1;
}

BxItems *
bx_retype_run(BxRetype *retype, const BxItems *items, BxInsertReject reject)
{
	Pass pass = {retype, items, bx_items_derive(items, retype->desc), reject};

	retype->arena = (BxArena) {};
	bx_items_reserve(pass.out, items->count);
	if (retype->pure)
		convert_rows(&pass);
	else
		bx_fault_shelter(convert_rows, &pass);
	return pass.out;
}

static BxConverter *
call_converter(FunctionCallInfo fcinfo)
{
	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	BxConverter *converter = palloc(sizeof(BxConverter));
	int order = PG_ARGISNULL(3) ? -1 : PG_GETARG_INT32(3);
	char mark = PG_ARGISNULL(4) ? '?' : PG_GETARG_CHAR(4);

	/* Users may call the function themselves. */
	if (PG_ARGISNULL(2) || order < BX_DATE_UNSTATED || order > BX_DATE_YMD ||
		strchr(".,", mark) == nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("batchx.read_as() is not for direct use"), errhint("Write a cast."));
	bx_convert_init(converter, text_to_cstring(PG_GETARG_TEXT_PP(2)),
					get_fn_expr_rettype(fcinfo->flinfo), -1,
					(BxSpelling) {.date_order = order, .decimal_mark = mark});
	MemoryContextSwitchTo(caller);
	return converter;
}

/* batchx.read_as(), which stands in for a cast in a step's SQL. */
Datum
bx_retype_value(PG_FUNCTION_ARGS)
{
	text *string;
	BxFault fault;
	Datum value = 0;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	if (fcinfo->flinfo->fn_extra == nullptr)
		fcinfo->flinfo->fn_extra = call_converter(fcinfo);
	string = PG_GETARG_TEXT_PP(0);
	if (!bx_convert(fcinfo->flinfo->fn_extra, VARDATA_ANY(string), (int) VARSIZE_ANY_EXHDR(string),
					&value, &fcinfo->isnull, &fault))
		bx_fault_raise(&fault);
	return value;
}
