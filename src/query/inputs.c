/*
 * inputs.c
 *		Which columns of "items" a statement reads.
 *
 * The statement must mean the same if the others are not there at all, so one
 * that takes a whole row, or names columns by their place, reads them all.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "query/inputs.h"
#include "query/origin.h"

typedef struct Search
{
	List *levels; /* the enclosing queries, innermost first */
	Bitmapset *columns;
} Search;

static bool query_needs_all(Query *query, Search *search);

static bool
var_needs_all(const Var *var, Search *search)
{
	Query *query = list_nth_node(Query, search->levels, (int) var->varlevelsup);
	const RangeTblEntry *entry = rt_fetch(var->varno, query->rtable);

	if (!bx_origin_is_items(entry))
		return entry->rtekind == RTE_JOIN;
	if (var->varattno <= 0)
		return true;
	search->columns = bms_add_member(search->columns, var->varattno - 1);
	return false;
}

static bool
needs_all(Node *node, void *arg)
{
	Search *search = arg;

	if (node == nullptr)
		return false;
	if (IsA(node, Var))
		return var_needs_all((Var *) node, search);
	if (IsA(node, RangeTblEntry))
	{
		const RangeTblEntry *entry = (RangeTblEntry *) node;

		return entry->alias != nullptr && entry->alias->colnames != NIL &&
			   (entry->rtekind == RTE_JOIN || bx_origin_is_items(entry));
	}
	if (IsA(node, Query))
		return query_needs_all((Query *) node, search);
	return expression_tree_walker(node, needs_all, search);
}

static bool
query_needs_all(Query *query, Search *search)
{
	bool result;

	search->levels = lcons(query, search->levels);
	result = query_tree_walker(query, needs_all, search,
							   QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
	search->levels = list_delete_first(search->levels);
	return result;
}

BxInputs
bx_inputs_find(Query *query)
{
	Search search = {};
	bool all = query->commandType == CMD_UTILITY || query_needs_all(query, &search);

	return (BxInputs) {.some = !all, .columns = search.columns};
}
