/*
 * json.c
 *		Read and build the jsonb objects that hold definitions and checkpoints.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "util/json.h"

constexpr int LEAF_LEVELS = 8;

static bool
find(Jsonb *object, const char *key, JsonbValue *value)
{
	return object != nullptr && JB_ROOT_IS_OBJECT(object) &&
		   getKeyJsonValueFromContainer(&object->root, key, (int) strlen(key), value) != nullptr &&
		   value->type != jbvNull;
}

static bool
find_typed(Jsonb *object, const char *key, enum jbvType type, JsonbValue *value)
{
	if (!find(object, key, value))
		return false;
	if (value->type != type)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" cannot be a JSON %s", key, JsonbTypeName(value)));
	return true;
}

bool
bx_json_has(Jsonb *object, const char *key)
{
	JsonbValue value;

	return find(object, key, &value);
}

char *
bx_json_text(Jsonb *object, const char *key, const char *fallback)
{
	JsonbValue value;

	if (!find_typed(object, key, jbvString, &value))
		return fallback ? pstrdup(fallback) : nullptr;
	return pnstrdup(value.val.string.val, value.val.string.len);
}

int64
bx_json_int(Jsonb *object, const char *key, int64 fallback)
{
	JsonbValue value;

	if (!find_typed(object, key, jbvNumeric, &value))
		return fallback;
	return DatumGetInt64(DirectFunctionCall1(numeric_int8, NumericGetDatum(value.val.numeric)));
}

double
bx_json_float(Jsonb *object, const char *key, double fallback)
{
	JsonbValue value;

	if (!find_typed(object, key, jbvNumeric, &value))
		return fallback;
	return DatumGetFloat8(DirectFunctionCall1(numeric_float8, NumericGetDatum(value.val.numeric)));
}

bool
bx_json_bool(Jsonb *object, const char *key, bool fallback)
{
	JsonbValue value;

	return find_typed(object, key, jbvBool, &value) ? value.val.boolean : fallback;
}

int64
bx_json_millis(Jsonb *object, const char *key, int64 fallback)
{
	const double longest = 1e15;
	char *text = bx_json_text(object, key, nullptr);
	Datum interval;
	double millis;

	if (text == nullptr)
		return fallback;
	interval = DirectFunctionCall3(interval_in, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid),
								   Int32GetDatum(-1));
	millis = 1000 * DatumGetFloat8(
						DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), interval));
	return (int64) (Max(Min(millis, longest), -longest) + 0.5);
}

Jsonb *
bx_json_member(Jsonb *object, const char *key)
{
	JsonbValue value;

	return find(object, key, &value) ? JsonbValueToJsonb(&value) : nullptr;
}

List *
bx_json_list(Jsonb *object, const char *key)
{
	return bx_json_elements(bx_json_member(object, key));
}

List *
bx_json_elements(Jsonb *array)
{
	List *elements = NIL;

	if (array == nullptr)
		return NIL;
	if (!JB_ROOT_IS_ARRAY(array) || JB_ROOT_IS_SCALAR(array))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("a JSON array is needed"));
	for (uint32 i = 0; i < JB_ROOT_COUNT(array); i++)
		elements =
			lappend(elements, JsonbValueToJsonb(getIthJsonbValueFromContainer(&array->root, i)));
	return elements;
}

List *
bx_json_keys(Jsonb *object)
{
	List *keys = NIL;
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue value;

	if (object == nullptr)
		return NIL;
	iterator = JsonbIteratorInit(&object->root);
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			keys = lappend(keys, pnstrdup(value.val.string.val, value.val.string.len));
	}
	return keys;
}

char *
bx_json_as_text(Jsonb *value)
{
	JsonbValue scalar;

	if (value == nullptr)
		return nullptr;
	if (JsonbExtractScalar(&value->root, &scalar))
	{
		if (scalar.type == jbvNull)
			return nullptr;
		if (scalar.type == jbvString)
			return pnstrdup(scalar.val.string.val, scalar.val.string.len);
	}
	return JsonbToCString(nullptr, &value->root, (int) VARSIZE(value));
}

bool
bx_json_equal(Jsonb *a, Jsonb *b)
{
	if (a == nullptr || b == nullptr)
		return a == b;
	return compareJsonbContainers(&a->root, &b->root) == 0;
}

Jsonb *
bx_json_copy(Jsonb *value, MemoryContext context)
{
	if (value == nullptr)
		return nullptr;
	return memcpy(MemoryContextAlloc(context, VARSIZE(value)), value, VARSIZE(value));
}

static JsonbValue
string_value(const char *text)
{
	return (JsonbValue) {.type = jbvString,
						 .val.string = {.len = (int) strlen(text), .val = pstrdup(text)}};
}

static JsonbValue
nested_value(Jsonb *json)
{
	JsonbValue value = {.type = jbvNull};

	if (json != nullptr && !JsonbExtractScalar(&json->root, &value))
		JsonbToJsonbValue(json, &value);
	return value;
}

static void
put(BxJsonBuilder *builder, const char *key, JsonbValue value)
{
	JsonbValue name = string_value(key);

	pushJsonbValue(&builder->state, WJB_KEY, &name);
	pushJsonbValue(&builder->state, WJB_VALUE, &value);
}

void
bx_json_begin(BxJsonBuilder *builder)
{
	builder->state = nullptr;
	pushJsonbValue(&builder->state, WJB_BEGIN_OBJECT, nullptr);
}

void
bx_json_put_text(BxJsonBuilder *builder, const char *key, const char *value)
{
	if (value != nullptr)
		put(builder, key, string_value(value));
}

void
bx_json_put_int(BxJsonBuilder *builder, const char *key, int64 value)
{
	put(builder, key, (JsonbValue) {.type = jbvNumeric, .val.numeric = int64_to_numeric(value)});
}

void
bx_json_put_bool(BxJsonBuilder *builder, const char *key, bool value)
{
	put(builder, key, (JsonbValue) {.type = jbvBool, .val.boolean = value});
}

void
bx_json_put(BxJsonBuilder *builder, const char *key, Jsonb *value)
{
	if (value != nullptr)
		put(builder, key, nested_value(value));
}

void
bx_json_put_all(BxJsonBuilder *builder, Jsonb *object)
{
	List *keys = bx_json_keys(object);
	ListCell *cell;

	foreach(cell, keys)
		put(builder, lfirst(cell), nested_value(bx_json_member(object, lfirst(cell))));
}

void
bx_json_put_list(BxJsonBuilder *builder, const char *key, List *values)
{
	bx_json_put(builder, key, bx_json_array(values));
}

Jsonb *
bx_json_end(BxJsonBuilder *builder)
{
	return JsonbValueToJsonb(pushJsonbValue(&builder->state, WJB_END_OBJECT, nullptr));
}

Jsonb *
bx_json_array(List *values)
{
	JsonbParseState *state = nullptr;
	ListCell *cell;

	pushJsonbValue(&state, WJB_BEGIN_ARRAY, nullptr);
	foreach(cell, values)
	{
		JsonbValue value = nested_value(lfirst(cell));

		pushJsonbValue(&state, WJB_ELEM, &value);
	}
	return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, nullptr));
}

Jsonb *
bx_json_string(const char *value)
{
	JsonbValue string = string_value(value);

	return JsonbValueToJsonb(&string);
}

Jsonb *
bx_json_null(void)
{
	return JsonbValueToJsonb(&(JsonbValue) {.type = jbvNull});
}

Jsonb *
bx_json_from_datum(Datum value, Oid type)
{
	FmgrInfo function;

	/* to_jsonb() learns its argument's type from the call's expression. */
	fmgr_info(F_TO_JSONB, &function);
	fmgr_info_set_expr((Node *) makeFuncExpr(F_TO_JSONB, JSONBOID,
											 list_make1(makeNullConst(type, -1, InvalidOid)),
											 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
					   &function);
	return DatumGetJsonbP(FunctionCall1(&function, value));
}

/* Each level copies all that is below it, so objects deeper than "levels" stay whole. */
static void
put_leaves(BxJsonBuilder *leaves, const char *path, Jsonb *object, int levels)
{
	List *keys = bx_json_keys(object);
	ListCell *cell;

	foreach(cell, keys)
	{
		const char *key = lfirst(cell);
		Jsonb *member = bx_json_member(object, key);
		StringInfoData inner;

		initStringInfo(&inner);
		appendStringInfo(&inner, "%s.", path);
		if (isalpha((unsigned char) *key) && key[strspn(key, BX_WORD_CHARS)] == '\0')
			appendStringInfoString(&inner, key);
		else
			escape_json(&inner, key);

		if (member != nullptr && JB_ROOT_IS_OBJECT(member) && levels > 1)
			put_leaves(leaves, inner.data, member, levels - 1);
		else
			bx_json_put(leaves, inner.data, member);
		pfree(inner.data);
	}
}

Jsonb *
bx_json_leaves(Jsonb *object)
{
	BxJsonBuilder leaves;

	bx_json_begin(&leaves);
	put_leaves(&leaves, "$", object, LEAF_LEVELS);
	return bx_json_end(&leaves);
}
