/*
 * casts.c
 *		Make the casts of items' text read dates and numbers as the reader does.
 *
 * PostgreSQL's own cast would take a file's 03/04/2027 by DateStyle, and its
 * 1.234 for little more than one, whatever the reader was told.  Text that
 * comes from elsewhere, such as a joined table, is cast as ever.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_func.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"

#include "compat.h"
#include "query/casts.h"
#include "query/origin.h"
#include "util/dated.h"

typedef struct Search
{
	const BxQueryEnv *env;
	List *levels;		 /* the queries around the node, innermost first */
	bool text_only;		 /* a number taken out of JSON has JSON's spelling */
	const char **column; /* gets the name of the one found */
} Search;

static bool finds_item_column(Node *node, void *arg);
static Node *respell(Node *node, void *arg);

static bool
take_column(const Search *search, const char *name, Oid type)
{
	*search->column = name;
	return !search->text_only || TypeCategory(type) == TYPCATEGORY_STRING;
}

static bool
follow_output(Search *search, Query *query, List *outputs, AttrNumber number)
{
	TargetEntry *output = get_tle_by_resno(outputs, number);

	search->levels = lcons(query, list_copy(search->levels));
	return output != nullptr && finds_item_column((Node *) output->expr, search);
}

static bool
follow_variable(const Var *variable, Search search)
{
	RangeTblEntry *entry;

	search.levels = list_copy_tail(search.levels, (int) variable->varlevelsup);
	entry = rt_fetch(variable->varno, linitial_node(Query, search.levels)->rtable);
	if (bx_origin_is_items(entry))
		return take_column(&search, get_rte_attribute_name(entry, variable->varattno),
						   variable->vartype);
	if (variable->varattno <= 0)
		return false;
	if (entry->rtekind == RTE_SUBQUERY)
		return follow_output(&search, entry->subquery, entry->subquery->targetList,
							 variable->varattno);
	if (entry->rtekind == RTE_CTE && !entry->self_reference)
	{
		CommonTableExpr *cte = bx_origin_find_cte(entry, &search.levels);

		return follow_output(&search, (Query *) cte->ctequery, GetCTETargetList(cte),
							 variable->varattno);
	}
	if (entry->rtekind == RTE_FUNCTION)
		return finds_item_column((Node *) entry->functions, &search);
	return bx_entry_aliases(entry) != NIL &&
		   finds_item_column(list_nth(bx_entry_aliases(entry), variable->varattno - 1), &search);
}

static bool
finds_item_column(Node *node, void *arg)
{
	const Search *search = arg;
	const BxQueryEnv *env = search->env;

	if (node == nullptr)
		return false;
	if (IsA(node, Var))
		return follow_variable((Var *) node, *search);
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN &&
		((Param *) node)->paramid > env->nargs)
	{
		Form_pg_attribute field =
			TupleDescAttr(env->item, ((Param *) node)->paramid - env->nargs - 1);

		return take_column(search, NameStr(field->attname), field->atttypid);
	}

	/* What only picks a branch is not part of the text. */
	if (IsA(node, CaseExpr))
	{
		ListCell *cell;

		foreach(cell, ((CaseExpr *) node)->args)
			if (finds_item_column((Node *) lfirst_node(CaseWhen, cell)->result, arg))
				return true;
		return finds_item_column((Node *) ((CaseExpr *) node)->defresult, arg);
	}
	return expression_tree_walker(node, finds_item_column, arg);
}

/* The items' column whose dates or number a cast of this source reads, or NULL. */
static const char *
cast_column(const CoerceViaIO *cast, Node *source, Search search)
{
	const char *column = nullptr;

	search.column = &column;
	search.text_only = TypeCategory(cast->resulttype) == TYPCATEGORY_NUMERIC;
	if (TypeCategory(exprType((Node *) cast->arg)) != TYPCATEGORY_STRING ||
		(search.text_only ? search.env->decimal_mark == '\0'
						  : !bx_type_holds_dates(cast->resulttype)))
		return nullptr;
	return finds_item_column(source, &search) ? column : nullptr;
}

static Node *
make_call(const CoerceViaIO *cast, const char *column, const BxQueryEnv *env)
{
	static const Oid types[] = {TEXTOID, ANYELEMENTOID, TEXTOID, INT4OID, CHAROID};
	Oid function = LookupFuncName(list_make2(makeString("batchx"), makeString("read_as")),
								  lengthof(types), types, false);
	List *arguments = list_make5(
		makeRelabelType(cast->arg, TEXTOID, -1, exprCollation((Node *) cast->arg),
						COERCE_IMPLICIT_CAST),
		makeNullConst(cast->resulttype, -1, InvalidOid),
		makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(column), false,
				  false),
		makeConst(INT4OID, -1, InvalidOid, 4, Int32GetDatum(env->date_order), false, true),
		makeConst(CHAROID, -1, InvalidOid, 1, CharGetDatum(env->decimal_mark), false, true));

	return (Node *) makeFuncExpr(function, cast->resulttype, arguments, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

/* A cast of an array is a cast of each element, perhaps under one that sets its precision. */
static Node *
respell_elements(ArrayCoerceExpr *array, Search *search)
{
	Node *source = (Node *) array->arg;
	const char *column;
	Node **cast;

	array = (ArrayCoerceExpr *) expression_tree_mutator((Node *) array, respell, search);
	cast = (Node **) &array->elemexpr;
	if (exprIsLengthCoercion(*cast, nullptr) && IsA(*cast, FuncExpr))
		cast = (Node **) &linitial(((FuncExpr *) *cast)->args);
	if (IsA(*cast, CoerceViaIO) &&
		(column = cast_column((CoerceViaIO *) *cast, source, *search)) != nullptr)
		*cast = make_call((CoerceViaIO *) *cast, column, search->env);
	return (Node *) array;
}

static Node *
respell(Node *node, void *arg)
{
	Search search = *(Search *) arg;
	const char *column;

	if (node == nullptr)
		return nullptr;
	if (IsA(node, Query))
	{
		search.levels = lcons(node, list_copy(search.levels));
		return (Node *) query_tree_mutator((Query *) node, respell, &search, 0);
	}
	if (IsA(node, ArrayCoerceExpr))
		return respell_elements((ArrayCoerceExpr *) node, &search);
	column = IsA(node, CoerceViaIO)
				 ? cast_column((CoerceViaIO *) node, (Node *) ((CoerceViaIO *) node)->arg, search)
				 : nullptr;
	node = expression_tree_mutator(node, respell, arg);
	return column != nullptr ? make_call((CoerceViaIO *) node, column, search.env) : node;
}

Query *
bx_casts_respell(Query *query, const BxQueryEnv *env)
{
	Search search = {.env = env};

	if (!env->spelled)
		return query;
	if (query->commandType != CMD_UTILITY)
		return (Query *) respell((Node *) query, &search);
	if (IsA(query->utilityStmt, CallStmt))
	{
		CallStmt *call = (CallStmt *) query->utilityStmt;

		call->funcexpr = (FuncExpr *) respell((Node *) call->funcexpr, &search);
	}
	return query;
}
