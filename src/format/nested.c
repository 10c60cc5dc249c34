/*
 * nested.c
 *		Find the dates in the text of an array, a range or a composite.
 *
 * Where a type holds nothing but dates, they are whatever stands between the
 * punctuation.  Any other is taken apart by PostgreSQL, as if it held text.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "format/nested.h"
#include "util/dated.h"
#include "util/json.h"

/* The comma of "Apr 3, 2027" is the date's own. */
static bool
ends_date(const char *p)
{
	if (*p != ',')
		return *p == '\0' || strchr("{}[]()\"", *p) != NULL;
	p += 1 + strspn(p + 1, " ");
	return strspn(p, "0123456789") != 4 || p[4] == '-' || p[4] == '/' || p[4] == '.';
}

static List *
split_dates(const char *input)
{
	const char *bounds = strchr(input, '=');
	char *date = palloc(strlen(input) + 1);
	char *to = date;
	List *dates = NIL;

	/* An array may open with its bounds, as in [0:1]={...}. */
	for (const char *p = bounds != NULL ? bounds + 1 : input;; p++)
	{
		if (!ends_date(p))
		{
			if (*p != '\\' && (to > date || !isspace((unsigned char) *p)))
				*to++ = *p;
			continue;
		}
		while (to > date && isspace((unsigned char) to[-1]))
			to--;
		if (to > date)
		{
			*to++ = '\0';
			dates = lappend(dates, date);
			date = to;
		}
		if (*p == '\0')
			return dates;
	}
}

static Jsonb *
parse_json(const char *input)
{
	return DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(input)));
}

static List *
dates_in_elements(Oid type, const char *input)
{
	Oid element = get_element_type(type);
	List *dates = NIL;
	ArrayIterator iterator;
	ListCell *cell;
	Datum value;
	bool isnull;

	if (*input == '[' && input[1 + strspn(input + 1, "+-0123456789")] != ':')
	{
		/* JSON writes each further dimension as an array of its own. */
		foreach(cell, bx_json_elements(parse_json(input)))
		{
			const char *inner = bx_json_as_text(lfirst(cell));

			if (inner != NULL)
				dates = list_concat(dates, bx_nested_dates(*inner == '[' ? type : element, inner));
		}
		return dates;
	}
	value = OidInputFunctionCall(F_ARRAY_IN, unconstify(char *, input), TEXTOID, -1);
	iterator = array_create_iterator(DatumGetArrayTypeP(value), 0, NULL);
	while (array_iterate(iterator, &value, &isnull))
		if (!isnull)
			dates = list_concat(dates, bx_nested_dates(element, TextDatumGetCString(value)));
	return dates;
}

/* A composite's literal as a row of text. */
static HeapTupleHeader
parse_row(TupleDesc row, const char *input)
{
	TupleDesc texts = CreateTupleDescCopy(row);

	for (int i = 0; i < row->natts; i++)
		if (!TupleDescAttr(row, i)->attisdropped)
			TupleDescInitEntry(texts, (AttrNumber) (i + 1), NULL, TEXTOID, -1, 0);
	texts->tdtypeid = RECORDOID;
	texts->tdtypmod = -1;
	return DatumGetHeapTupleHeader(OidInputFunctionCall(
		F_RECORD_IN, unconstify(char *, input), RECORDOID, BlessTupleDesc(texts)->tdtypmod));
}

static List *
dates_in_fields(Oid type, const char *input)
{
	TupleDesc row = lookup_rowtype_tupdesc_copy(type, -1);
	Jsonb *object = *input == '{' ? parse_json(input) : NULL;
	HeapTupleHeader literal = object == NULL ? parse_row(row, input) : NULL;
	List *dates = NIL;

	for (int i = 0; i < row->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(row, i);
		const char *inner;

		if (field->attisdropped || !bx_type_holds_dates(field->atttypid))
			continue;
		if (object != NULL)
			inner = bx_json_as_text(bx_json_member(object, NameStr(field->attname)));
		else
		{
			bool isnull;
			Datum value = GetAttributeByNum(literal, field->attnum, &isnull);

			inner = isnull ? NULL : TextDatumGetCString(value);
		}
		if (inner != NULL)
			dates = list_concat(dates, bx_nested_dates(field->atttypid, inner));
	}
	return dates;
}

List *
bx_nested_dates(Oid type, const char *input)
{
	Oid base = getBaseType(type);

	check_stack_depth();
	if (type_is_rowtype(base))
		return dates_in_fields(base, input);
	if (type_is_array(base) && !bx_type_is_date(bx_type_innermost(base)))
		return dates_in_elements(base, input);
	return split_dates(input);
}
