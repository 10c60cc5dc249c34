/*
 * spec.c
 *		The jsonb values that describe steps, readers, writers and routes.
 *
 * Making, checking and printing one are all driven by its constructor's entry
 * in pg_proc.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "catalog/sql.h"
#include "compat.h"
#include "job/spec.h"

#define PREFIX "batch_"

typedef struct Signature
{
	char *name;
	int count;
	int required;
	Oid *types;
	char **names;
	List *defaults; /* of the arguments after the required ones */
} Signature;

static Signature
read_signature(HeapTuple tuple)
{
	Form_pg_proc proc = (Form_pg_proc) GETSTRUCT(tuple);
	Signature signature = {.name = pstrdup(NameStr(proc->proname))};
	char **names;
	char *modes;
	bool isnull;
	Datum defaults = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proargdefaults, &isnull);

	signature.count = get_func_arg_info(tuple, &signature.types, &names, &modes);
	signature.names = names;
	signature.required = signature.count - proc->pronargdefaults;
	if (!isnull)
		signature.defaults = stringToNode(TextDatumGetCString(defaults));
	return signature;
}

static bool
is_constructor(HeapTuple tuple, Oid schema)
{
	bool isnull;
	Datum source = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull);

	return ((Form_pg_proc) GETSTRUCT(tuple))->pronamespace == schema &&
		   strcmp(TextDatumGetCString(source), "bx_construct") == 0;
}

static Signature
find_signature(Jsonb *spec)
{
	char *name = psprintf(PREFIX "%s", bx_spec_kind(spec));
	Oid schema = bx_extension_schema();
	Signature signature = {};

	if (strlen(name) < NAMEDATALEN)
	{
		CatCList *functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));

		for (int i = 0; i < functions->n_members; i++)
		{
			if (is_constructor(&functions->members[i]->tuple, schema))
				signature = read_signature(&functions->members[i]->tuple);
		}
		ReleaseSysCacheList(functions);
	}
	if (signature.name == nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s() does not make a step, reader, writer or route", name));
	return signature;
}

static Jsonb *
option_value(Datum value, Oid type)
{
	int style = IntervalStyle;
	Jsonb *json;

	if (type == JSONBOID)
		return DatumGetJsonbP(value);
	if (type != INTERVALOID)
		return bx_json_from_datum(value, type);

	/* The same interval must always give the same spec. */
	IntervalStyle = INTSTYLE_POSTGRES;
	json = bx_json_string(DatumGetCString(DirectFunctionCall1(interval_out, value)));
	IntervalStyle = style;
	return json;
}

PG_FUNCTION_INFO_V1(bx_construct);

Datum
bx_construct(PG_FUNCTION_ARGS)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(fcinfo->flinfo->fn_oid));
	Signature signature = read_signature(tuple);
	BxJsonBuilder spec;

	ReleaseSysCache(tuple);
	bx_json_begin(&spec);
	bx_json_put_text(&spec, "kind", signature.name + strlen(PREFIX));
	for (int i = 0; i < signature.count; i++)
	{
		if (!PG_ARGISNULL(i))
			bx_json_put(&spec, signature.names[i],
						option_value(PG_GETARG_DATUM(i), signature.types[i]));
	}
	PG_RETURN_JSONB_P(bx_json_end(&spec));
}

char *
bx_spec_kind(Jsonb *spec)
{
	char *kind = bx_json_text(spec, "kind", nullptr);

	if (kind == nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a step, reader, writer or route is missing or malformed"),
				errhint("Make it with a function such as batch_chunk(), batch_from_table(), "
						"batch_to_table() or batch_on()."));
	return kind;
}

void
bx_spec_check(Jsonb *spec)
{
	Signature signature = find_signature(spec);
	List *keys = bx_json_keys(spec);
	ListCell *cell;

	check_stack_depth();
	for (int i = 0; i < signature.required; i++)
	{
		if (!bx_json_has(spec, signature.names[i]))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("%s() needs a value for %s", signature.name, signature.names[i]));
	}
	foreach(cell, keys)
	{
		bool known = strcmp(lfirst(cell), "kind") == 0;

		for (int i = 0; i < signature.count && !known; i++)
			known = strcmp(lfirst(cell), signature.names[i]) == 0;
		if (!known)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("%s() has no option \"%s\"", signature.name, (char *) lfirst(cell)));
	}
}

int
bx_spec_choice(Jsonb *spec, const char *option, const char *const *words, int fallback)
{
	char *value = bx_json_text(spec, option, nullptr);
	StringInfoData choices;

	if (value == nullptr)
		return fallback;
	initStringInfo(&choices);
	for (int i = 0; words[i] != nullptr; i++)
	{
		if (pg_strcasecmp(value, words[i]) == 0)
			return i;
		if (i > 0)
			appendStringInfoString(&choices, words[i + 1] ? ", " : " or ");
		appendStringInfo(&choices, "'%s'", words[i]);
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for %s: \"%s\"", option, value),
			errhint("Use %s.", choices.data));
}

double
bx_spec_number(Jsonb *spec, const char *option, double fallback, double min, double max)
{
	double value = bx_json_float(spec, option, fallback);

	if (bx_json_has(spec, option) && !(value >= min && value <= max))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for %s: %.15g", option, value),
				value < min ? errhint("It must be at least %.15g.", min)
							: errhint("It must be at most %.15g.", max));
	return value;
}

int64
bx_spec_millis(Jsonb *spec, const char *option, int64 fallback)
{
	int64 value = bx_json_millis(spec, option, fallback);

	if (bx_json_has(spec, option) && value <= 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for %s: %s", option, bx_json_text(spec, option, nullptr)),
				errhint("It must be at least a millisecond."));
	return value;
}

static bool
is_default(const Signature *signature, int argument, Jsonb *value)
{
	Const *fallback;

	if (argument < signature->required)
		return false;
	fallback = (Const *) eval_const_expressions(
		nullptr, list_nth(signature->defaults, argument - signature->required));
	return IsA(fallback, Const) && !fallback->constisnull &&
		   bx_json_equal(value, option_value(fallback->constvalue, fallback->consttype));
}

static void
describe_value(StringInfo out, Jsonb *value, Oid type, bool is_spec, int indent)
{
	Oid element = get_element_type(type);
	char *text = bx_json_as_text(value);

	if (OidIsValid(element))
	{
		List *elements = bx_json_elements(value);
		ListCell *cell;

		appendStringInfoString(out, elements ? "ARRAY[" : "'{}'");
		foreach(cell, elements)
		{
			if (is_spec)
				appendStringInfo(out, "\n%*s", indent + 2, "");
			describe_value(out, lfirst(cell), element, is_spec, indent + 2);
			appendStringInfoString(out, !lnext(elements, cell) ? "]" : is_spec ? "," : ", ");
		}
	}
	else if (text == nullptr)
		appendStringInfoString(out, "NULL");
	else if (is_spec)
		appendStringInfoString(out, bx_spec_describe(value, indent));
	else if (type == JSONBOID)
		appendStringInfoString(out, quote_literal_cstr(JsonbToCString(nullptr, &value->root, -1)));
	else if (type == TEXTOID || type == INTERVALOID)
		appendStringInfoString(out, quote_literal_cstr(text));
	else if (strspn(text, "0123456789.-truefals") == strlen(text))
		appendStringInfoString(out, text);
	else
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is not of type %s", text, format_type_be(type)));
}

char *
bx_spec_describe(Jsonb *spec, int indent)
{
	Signature signature = find_signature(spec);
	const char *separator = "";
	StringInfoData out;

	check_stack_depth();
	initStringInfo(&out);
	appendStringInfo(&out, "%s(", signature.name);
	for (int i = 0; i < signature.count; i++)
	{
		const char *name = signature.names[i];
		Jsonb *value = bx_json_member(spec, name);
		bool nested = strcmp(name, "reader") == 0 || strcmp(name, "writer") == 0;

		if (value == nullptr || is_default(&signature, i, value))
			continue;
		if (i > 0 && nested)
			appendStringInfo(&out, ",\n%*s%s => ", indent + 2, "", name);
		else if (i >= signature.required)
			appendStringInfo(&out, "%s%s => ", separator, quote_identifier(name));
		else
			appendStringInfoString(&out, separator);
		describe_value(&out, value, signature.types[i],
					   nested || signature.types[i] == JSONBARRAYOID, indent + (nested ? 2 : 0));
		separator = ", ";
	}
	appendStringInfoChar(&out, ')');
	return out.data;
}
