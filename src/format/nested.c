/*
 * nested.c
 *		Find the dates in the text of an array, a range or a composite.
 *
 * Where a type holds nothing but dates, they are whatever stands between the
 * punctuation.  Any other is first taken apart into its elements or fields.
 * Whether the syntax is right is left to the input function.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "format/nested.h"
#include "util/dated.h"
#include "util/json.h"

struct BxNest
{
	List *(*find)(BxNest *nest, char *input);
	Oid type;
	MemoryContext context;

	/* of an array */
	BxNest *element;
	FmgrInfo array_in;

	/* of a composite */
	uint64 version;
	TupleDesc row;
	BxNest **fields;
};

/* The comma of "Apr 3, 2027" is the date's own. */
static bool
ends_date(const char *p)
{
	if (*p != ',')
		return *p == '\0' || *p == '"' || *p == '{' || *p == '}' || *p == '[' || *p == ']' ||
			   *p == '(' || *p == ')';
	p += 1 + strspn(p + 1, " ");
	return strspn(p, "0123456789") != 4 || p[4] == '-' || p[4] == '/' || p[4] == '.';
}

static List *
split_dates(BxNest *nest, char *input)
{
	const char *bounds = strchr(input, '=');
	char *date = palloc(strlen(input) + 1);
	char *to = date;
	List *dates = NIL;

	/* An array may open with its bounds, as in [0:1]={...}. */
	for (const char *p = bounds != nullptr ? bounds + 1 : input;; p++)
	{
		if (!ends_date(p))
		{
			if (*p != '\\' && (to > date || (unsigned char) *p > ' '))
				*to++ = *p;
			continue;
		}
		while (to > date && (unsigned char) to[-1] <= ' ')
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

/* A string's contents, nothing for a null, and any other value as JSON. */
static char *
json_text(Jsonb *value)
{
	char *content = bx_json_as_text(value);

	return content != nullptr ? content : "";
}

static List *
add_dates(List *dates, BxNest *nest, char *input)
{
	List *more = *input != '\0' ? bx_nested_dates(nest, input) : NIL;

	return dates != NIL ? list_concat(dates, more) : more;
}

static List *
dates_in_elements(BxNest *nest, char *input)
{
	List *dates = NIL;
	ArrayIterator iterator;
	ListCell *cell;
	Datum value;
	bool isnull;

	if (*input == '[' && input[1 + strspn(input + 1, "+-0123456789")] != ':')
	{
		check_stack_depth();
		foreach(cell, bx_json_elements(parse_json(input)))
		{
			char *inner = json_text(lfirst(cell));

			/* JSON writes each further dimension as an array of its own. */
			dates = add_dates(dates, *inner == '[' ? nest : nest->element, inner);
		}
		return dates;
	}
	value = InputFunctionCall(&nest->array_in, input, TEXTOID, -1);
	iterator = array_create_iterator(DatumGetArrayTypeP(value), 0, nullptr);
	while (array_iterate(iterator, &value, &isnull))
		dates = add_dates(dates, nest->element, isnull ? "" : TextDatumGetCString(value));
	return dates;
}

/* A composite type may be altered between two chunks. */
static void
learn_fields(BxNest *nest)
{
	uint64 version = assign_record_type_identifier(nest->type, -1);
	MemoryContext caller;

	if (nest->row != nullptr && version == nest->version)
		return;
	caller = MemoryContextSwitchTo(nest->context);
	nest->row = lookup_rowtype_tupdesc_copy(nest->type, -1);
	nest->fields = palloc0(sizeof(BxNest *) * nest->row->natts);
	for (int i = 0; i < nest->row->natts; i++)
		if (!TupleDescAttr(nest->row, i)->attisdropped)
			nest->fields[i] = bx_nested_create(TupleDescAttr(nest->row, i)->atttypid);
	nest->version = version;
	MemoryContextSwitchTo(caller);
}

/*
 * Copies the field after the parenthesis or comma at p, and returns its end.
 * record_in() could do this, but would cost as much as the conversion itself.
 */
static const char *
copy_field(const char *p, char *field)
{
	bool quoted = false;

	for (p += *p != '\0'; *p != '\0' && (quoted || (*p != ',' && *p != ')')); p++)
	{
		if ((*p == '\\' && p[1] != '\0') || (*p == '"' && quoted && p[1] == '"'))
			*field++ = *++p;
		else if (*p == '"')
			quoted = !quoted;
		else
			*field++ = *p;
	}
	*field = '\0';
	return p;
}

static List *
dates_in_fields(BxNest *nest, char *input)
{
	const char *p = input + strspn(input, " \t\n\r\v\f");
	Jsonb *object = *p == '{' ? parse_json(input) : nullptr;
	char *field = palloc(strlen(input) + 1);
	List *dates = NIL;

	learn_fields(nest);
	for (int i = 0; i < nest->row->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(nest->row, i);
		const char *name = NameStr(attribute->attname);

		if (object == nullptr && !attribute->attisdropped)
			p = copy_field(p, field);
		if (nest->fields[i] != nullptr)
			dates = add_dates(dates, nest->fields[i],
							  object != nullptr ? json_text(bx_json_member(object, name)) : field);
	}
	return dates;
}

BxNest *
bx_nested_create(Oid type)
{
	BxNest *nest;

	if (!bx_type_holds_dates(type))
		return nullptr;
	nest = palloc(sizeof(BxNest));
	*nest = (BxNest) {split_dates, getBaseType(type), CurrentMemoryContext};
	if (type_is_rowtype(nest->type))
		nest->find = dates_in_fields;
	else if (type_is_array(nest->type) && !bx_type_is_date(bx_type_innermost(type)))
	{
		nest->find = dates_in_elements;
		nest->element = bx_nested_create(get_element_type(nest->type));
		fmgr_info(F_ARRAY_IN, &nest->array_in);
	}
	return nest;
}

List *
bx_nested_dates(BxNest *nest, char *input)
{
	return nest->find(nest, input);
}
