/*
 * names.c
 *		Give params.name, item.name and $1 their meanings.
 *
 * A run's parameters never change, so they enter the tree as typed constants,
 * with which the planner can prune and estimate.  The fields of an item are
 * bound, and numbered after the arguments.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "parser/parse_relation.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "query/casts.h"
#include "query/names.h"

static Node *
make_param(int id, Oid type, int32 typmod, Oid collation, int location)
{
	Param *param = makeNode(Param);

	param->paramkind = PARAM_EXTERN;
	param->paramid = id;
	param->paramtype = type;
	param->paramtypmod = typmod;
	param->paramcollid = collation;
	param->location = location;
	return (Node *) param;
}

static Node *
resolve_argument(ParseState *state, ParamRef *reference)
{
	const BxQueryEnv *env = state->p_ref_hook_state;
	Oid type;

	if (reference->number < 1 || reference->number > env->nargs)
		return nullptr;
	type = env->argtypes[reference->number - 1];
	return make_param(reference->number, type, -1, get_typcollation(type), reference->location);
}

static Node *
item_field(const BxQueryEnv *env, int field, int location)
{
	Form_pg_attribute column = TupleDescAttr(env->item, field);

	return make_param(env->nargs + field + 1, column->atttypid, column->atttypmod,
					  column->attcollation, location);
}

static Node *
parameter_value(const BxQueryEnv *env, int field, int location)
{
	Form_pg_attribute column = TupleDescAttr(env->params->desc, field);
	bool isnull = env->params->count == 0 || env->params->nulls[field];
	Datum value =
		isnull ? 0 : datumCopy(env->params->values[field], column->attbyval, column->attlen);
	Const *constant = makeConst(column->atttypid, column->atttypmod, column->attcollation,
								column->attlen, value, isnull, column->attbyval);

	constant->location = location;
	return (Node *) constant;
}

typedef Node *(*FieldMaker)(const BxQueryEnv *env, int field, int location);

static Node *
whole_row(const BxQueryEnv *env, TupleDesc desc, FieldMaker make, int location)
{
	RowExpr *row = makeNode(RowExpr);

	row->row_typeid = RECORDOID;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->location = location;
	for (int i = 0; desc != nullptr && i < desc->natts; i++)
	{
		row->args = lappend(row->args, make(env, i, location));
		row->colnames =
			lappend(row->colnames, makeString(pstrdup(NameStr(TupleDescAttr(desc, i)->attname))));
	}
	return (Node *) row;
}

static int
find_field(ParseState *state, const ColumnRef *reference, TupleDesc desc, bool of_item)
{
	const char *name = strVal(lsecond(reference->fields));
	StringInfoData known;

	for (int i = 0; desc != nullptr && i < desc->natts; i++)
		if (strcmp(NameStr(TupleDescAttr(desc, i)->attname), name) == 0)
			return i;

	initStringInfo(&known);
	for (int i = 0; desc != nullptr && i < desc->natts; i++)
		appendStringInfo(&known, "%s\"%s\"", i > 0 ? ", " : "",
						 NameStr(TupleDescAttr(desc, i)->attname));
	if (of_item)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("items have no column \"%s\"", name),
				errhint("Their columns are %s.", known.data),
				parser_errposition(state, reference->location));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
			errmsg("the job has no parameter \"%s\"", name),
			known.len > 0 ? errdetail("Its parameters are %s.", known.data) : 0,
			errhint("Declare it in the params of batch_define."),
			parser_errposition(state, reference->location));
}

static void
check_bare_parameter(ParseState *state, const ColumnRef *reference, const BxQueryEnv *env)
{
	const char *name = strVal(linitial(reference->fields));

	if (env->params != nullptr && bx_column_number(env->params->desc, name) >= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" does not exist", name),
				errhint("Write params.%s for the job's parameter.", quote_identifier(name)),
				parser_errposition(state, reference->location));
}

/* A table or column that the statement itself calls "params" or "item" comes first. */
static Node *
resolve_column(ParseState *state, ColumnRef *reference, Node *column)
{
	const BxQueryEnv *env = state->p_ref_hook_state;
	int fields = list_length(reference->fields);
	bool of_item;
	TupleDesc desc;
	FieldMaker make;
	int level;

	if (column != nullptr || fields > 2 || !IsA(linitial(reference->fields), String))
		return nullptr;
	of_item = strcmp(strVal(linitial(reference->fields)), "item") == 0;
	if (of_item && env->item == nullptr && env->items != nullptr && fields == 2 &&
		refnameNamespaceItem(state, nullptr, "item", reference->location, &level) == nullptr)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("there is no \"item\" in a statement that runs once a chunk"),
				errhint("Read the columns of items, or give batch_to_sql per => 'item'."),
				parser_errposition(state, reference->location));
	if (of_item ? env->item == nullptr : strcmp(strVal(linitial(reference->fields)), "params") != 0)
	{
		if (fields == 1)
			check_bare_parameter(state, reference, env);
		return nullptr;
	}

	desc = of_item ? env->item : env->params ? env->params->desc : nullptr;
	make = of_item ? item_field : parameter_value;
	if (fields == 1 || IsA(lsecond(reference->fields), A_Star))
		return whole_row(env, desc, make, reference->location);
	return make(env, find_field(state, reference, desc, of_item), reference->location);
}

void
bx_names_setup(ParseState *state, void *env)
{
	state->p_paramref_hook = resolve_argument;
	state->p_post_columnref_hook = resolve_column;
	state->p_ref_hook_state = env;
}

static void
explain_whole(const BxQueryEnv *env)
{
	if (env->items->natts == 1 && TupleDescAttr(env->items, 0)->atttypid == JSONBOID &&
		bx_column_number(env->items, "item") == 0)
		errdetail("The items have one jsonb column, \"item\".  Write item->>'id' for a member, or "
				  "give the reader their columns, as in columns => 'id int, name text'.");
}

static void
explain_text(const BxQueryEnv *env)
{
	for (int i = 0; i < env->items->natts; i++)
		if (TupleDescAttr(env->items, i)->atttypid != TEXTOID)
			return;
	errdetail("All of the items' columns are text.  Cast them, or give the reader their types, as "
			  "in columns => 'id int, amount numeric'.");
}

/* Says what a reader that was not given its columns has made of them. */
static void
explain_columns(void *arg)
{
	const BxQueryEnv *env = arg;

	if (!env->spelled)
		return;
	if (geterrcode() == ERRCODE_UNDEFINED_COLUMN)
		explain_whole(env);
	else if (geterrcode() == ERRCODE_UNDEFINED_FUNCTION ||
			 geterrcode() == ERRCODE_DATATYPE_MISMATCH)
		explain_text(env);
}

Query *
bx_names_analyze(RawStmt *statement, const char *sql, const BxQueryEnv *env)
{
	ErrorContextCallback context = {error_context_stack, explain_columns,
									unconstify(BxQueryEnv *, env)};
	Query *query;

	error_context_stack = &context;
	query = parse_analyze_withcb(copyObject(statement), sql, bx_names_setup, context.arg, nullptr);
	error_context_stack = context.previous;
	return bx_casts_respell(query, env);
}

ParamListInfo
bx_query_bind(const BxQueryEnv *env, const BxQueryInput *input)
{
	int fields = env->item != nullptr ? env->item->natts : 0;
	ParamListInfo list;

	/* Not an empty list, which Citus does not expect. */
	if (env->nargs + fields == 0)
		return nullptr;
	list = makeParamList(env->nargs + fields);
	for (int i = 0; i < env->nargs; i++)
		list->params[i] = (ParamExternData) {input->args[i], input->argnulls && input->argnulls[i],
											 PARAM_FLAG_CONST, env->argtypes[i]};
	for (int i = 0; i < fields; i++)
		list->params[env->nargs + i] =
			(ParamExternData) {bx_items_values(input->items, input->row)[i],
							   bx_items_nulls(input->items, input->row)[i], PARAM_FLAG_CONST,
							   TupleDescAttr(env->item, i)->atttypid};
	return list;
}
