/*
 * params.c
 *		A job's typed parameters.
 *
 * A run stores them as to_jsonb() spells them, which depends on no setting but
 * the job's time zone, and jsonb_to_record() reads them back.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "job/columns.h"
#include "job/params.h"
#include "util/attempt.h"
#include "util/json.h"

typedef struct Conversion
{
	Form_pg_attribute column;
	Jsonb *values;	/* an object that has the column's name, or NULL */
	Node *fallback; /* else this raw expression */
	Datum value;
	bool isnull;
} Conversion;

static TupleDesc
parse_list(const char *list, List **defaults)
{
	*defaults = NIL;
	return bx_columns_parse(list ? list : "", "params", defaults);
}

static void
convert_value(Conversion *conversion)
{
	Form_pg_attribute column = conversion->column;
	TupleDesc desc = CreateTemplateTupleDesc(1);
	Datum nothing = 0;
	bool isnull = true;
	FmgrInfo populate;
	Datum row;

	TupleDescInitEntry(desc, 1, NameStr(column->attname), column->atttypid, column->atttypmod, 0);
	row = HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(desc), &nothing, &isnull));
	fmgr_info(F_JSONB_POPULATE_RECORD, &populate);
	fmgr_info_set_expr((Node *) makeFuncExpr(F_JSONB_POPULATE_RECORD, RECORDOID,
											 list_make2(makeNullConst(RECORDOID, -1, InvalidOid),
														makeNullConst(JSONBOID, -1, InvalidOid)),
											 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL),
					   &populate);
	row = FunctionCall2(&populate, row, JsonbPGetDatum(conversion->values));
	conversion->value = GetAttributeByNum(DatumGetHeapTupleHeader(row), 1, &conversion->isnull);
}

static void
evaluate_default(Conversion *conversion)
{
	Form_pg_attribute column = conversion->column;
	ParseState *pstate = make_parsestate(nullptr);
	Node *expression = transformExpr(pstate, conversion->fallback, EXPR_KIND_COLUMN_DEFAULT);
	Const *constant;

	if (contain_mutable_functions(expression))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the default is not a constant"),
				errhint("Pass a value such as current_date to batch_start()."));
	expression =
		coerce_to_target_type(pstate, expression, exprType(expression), column->atttypid,
							  column->atttypmod, COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
	if (expression == nullptr)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the default is not of type %s", format_type_be(column->atttypid)));
	assign_expr_collations(pstate, expression);
	constant = (Const *) evaluate_expr(expression_planner((Expr *) expression), column->atttypid,
									   column->atttypmod, column->attcollation);
	conversion->value = constant->constvalue;
	conversion->isnull = constant->constisnull;
}

static void
convert_or_evaluate(void *arg)
{
	Conversion *conversion = arg;

	if (conversion->values != nullptr)
		convert_value(conversion);
	else
		evaluate_default(conversion);
}

static Conversion
convert(TupleDesc desc, int column, Jsonb *values, Node *fallback)
{
	Conversion conversion = {TupleDescAttr(desc, column), values, fallback, 0, true};

	bx_name_errors(convert_or_evaluate, &conversion,
				   psprintf("parameter \"%s\"", NameStr(conversion.column->attname)));
	return conversion;
}

/* Spelled the same whoever starts the run, so that equal values compare equal. */
static Jsonb *
as_json(Conversion result)
{
	static const char *const spelling[][2] = {{"datestyle", "ISO"},
											  {"intervalstyle", "postgres"},
											  {"extra_float_digits", "1"},
											  {"bytea_output", "hex"}};
	Jsonb *json;
	int level;

	if (result.isnull)
		return bx_json_null();
	level = NewGUCNestLevel();
	for (size_t i = 0; i < lengthof(spelling); i++)
		(void) set_config_option(spelling[i][0], spelling[i][1], PGC_USERSET, PGC_S_SESSION,
								 GUC_ACTION_SAVE, true, 0, false);
	json = bx_json_from_datum(result.value, result.column->atttypid);
	AtEOXact_GUC(true, level);
	return json;
}

static bool
has_key(List *keys, const char *name)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	}
	return false;
}

static void
refuse_unknown(const char *list, const char *name)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
			errmsg("the job has no parameter \"%s\"", name),
			list ? errhint("Its parameters are: %s.", list) : errhint("It has no parameters."));
}

static List *
given_names(Jsonb *given)
{
	if (given != nullptr && !JB_ROOT_IS_OBJECT(given))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("params must be a JSON object"),
				errhint("Write it like '{\"day\": \"2027-01-02\"}'."));
	return bx_json_keys(given);
}

Jsonb *
bx_params_resolve(const char *list, Jsonb *given)
{
	List *defaults;
	TupleDesc desc = parse_list(list, &defaults);
	List *names = given_names(given);
	BxJsonBuilder resolved;
	ListCell *cell;

	foreach(cell, names)
	{
		if (bx_column_number(desc, lfirst(cell)) < 0)
			refuse_unknown(list, lfirst(cell));
	}
	bx_json_begin(&resolved);
	for (int i = 0; i < desc->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(desc, i)->attname);
		bool present = has_key(names, name);

		if (!present && list_nth(defaults, i) == nullptr)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("parameter \"%s\" is missing", name),
					errhint("The job's parameters are: %s.", list));
		bx_json_put(&resolved, name,
					as_json(convert(desc, i, present ? given : nullptr, list_nth(defaults, i))));
	}
	return bx_json_end(&resolved);
}

Jsonb *
bx_params_pass(const char *list, Jsonb *values, Jsonb *more)
{
	List *defaults;
	TupleDesc desc = parse_list(list, &defaults);
	List *names = bx_json_keys(values);
	BxJsonBuilder passed;
	ListCell *cell;

	bx_json_begin(&passed);
	foreach(cell, names)
	{
		Jsonb *value = bx_json_member(values, lfirst(cell));

		if (bx_column_number(desc, lfirst(cell)) >= 0)
			bx_json_put(&passed, lfirst(cell), value ? value : bx_json_null());
	}
	if (given_names(more) != NIL)
		bx_json_put_all(&passed, more);
	return bx_json_end(&passed);
}

BxItems *
bx_params_bind(const char *list, Jsonb *values)
{
	List *defaults;
	BxItems *params = bx_items_create(parse_list(list, &defaults));

	(void) bx_items_add(params);
	for (int i = 0; i < params->desc->natts; i++)
	{
		Conversion result = {.isnull = true};

		if (values != nullptr || list_nth(defaults, i) != nullptr)
			result = convert(params->desc, i, values, list_nth(defaults, i));
		params->values[i] = result.value;
		params->nulls[i] = result.isnull || values == nullptr;
	}
	return params;
}

Jsonb *
bx_params_outline(const char *list)
{
	List *defaults;
	TupleDesc desc = parse_list(list, &defaults);
	List *outline = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);
		BxJsonBuilder parameter;

		bx_json_begin(&parameter);
		bx_json_put_text(&parameter, "name", NameStr(column->attname));
		bx_json_put_text(&parameter, "type",
						 format_type_with_typemod(column->atttypid, column->atttypmod));
		if (list_nth(defaults, i) != nullptr)
			bx_json_put(&parameter, "default",
						as_json(convert(desc, i, nullptr, list_nth(defaults, i))));
		outline = lappend(outline, bx_json_end(&parameter));
	}
	return bx_json_array(outline);
}

char *
bx_params_text(const BxItems *params, const char *name)
{
	int column = bx_column_number(params->desc, name);

	if (column < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
				errmsg("the job has no parameter \"%s\"", name),
				errhint("Declare it in the params argument of batch_define()."));
	if (params->nulls[column])
		return nullptr;
	return bx_value_text(params->values[column], TupleDescAttr(params->desc, column)->atttypid);
}

char *
bx_value_text(Datum value, Oid type)
{
	Oid output;
	bool varlena;

	if (type == BOOLOID)
		return DatumGetBool(value) ? "true" : "false";
	getTypeOutputInfo(type, &output, &varlena);
	return OidOutputFunctionCall(output, value);
}
