/*
 * widen.c
 *		Show a column that was added to a relation in the joins around it.
 *
 * The planner does not mind either way.  But Citus turns a query back into
 * text, and for that each join must list its inputs' columns as the parser
 * does: those merged by USING, the rest of the left's, the rest of the right's.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "query/widen.h"

typedef struct Shift
{
	Index join;
	int number; /* its columns from this one on move up */
	Index depth;
} Shift;

static bool
shift_references(Node *node, void *arg)
{
	Shift *shift = arg;

	if (node == nullptr)
		return false;
	if (IsA(node, Var))
	{
		Var *var = (Var *) node;

		/* Only by its name does a reference pass through a join, unless USING merged it. */
		if (var->varlevelsup == shift->depth && var->varnosyn == shift->join &&
			var->varattnosyn >= shift->number)
			var->varattnosyn++;
		return false;
	}
	if (IsA(node, Query))
	{
		Shift inner = {shift->join, shift->number, shift->depth + 1};

		return query_tree_walker((Query *) node, shift_references, &inner, 0);
	}
	return expression_tree_walker(node, shift_references, arg);
}

/* Adds an input's column to those that a join takes from it, and returns its place there. */
static int
take_column(List **numbers, int merged, int number)
{
	int place = merged;
	ListCell *cell;

	foreach(cell, *numbers)
	{
		if (lfirst_int(cell) >= number)
			lfirst_int(cell)++;
		else if (foreach_current_index(cell) >= merged)
			place++;
	}
	*numbers = list_insert_nth_int(*numbers, place, number);
	return place;
}

/* Returns the column's number among those of "node", or 0 if it is not there. */
static int
widen(Query *query, Node *node, Var *column, char *name)
{
	JoinExpr *join = (JoinExpr *) node;
	RangeTblEntry *entry;
	Shift shift;
	int number;
	int place;

	if (IsA(node, RangeTblRef))
		return ((RangeTblRef *) node)->rtindex == column->varno ? column->varattno : 0;

	entry = rt_fetch(join->rtindex, query->rtable);
	if ((number = widen(query, join->larg, column, name)) != 0)
		place = take_column(&entry->joinleftcols, entry->joinmergedcols, number);
	else if ((number = widen(query, join->rarg, column, name)) != 0)
		place = list_length(entry->joinleftcols) - entry->joinmergedcols +
				take_column(&entry->joinrightcols, entry->joinmergedcols, number);
	else
		return 0;

	shift = (Shift) {join->rtindex, place + 1, 0};
	query_tree_walker(query, shift_references, &shift, 0);
	entry->joinaliasvars = list_insert_nth(entry->joinaliasvars, place, copyObject(column));
	entry->eref->colnames = list_insert_nth(entry->eref->colnames, place, makeString(name));
	if (entry->alias != nullptr)
	{
		if (place < list_length(entry->alias->colnames))
			entry->alias = makeAlias(entry->alias->aliasname, entry->eref->colnames);
		column->varnosyn = join->rtindex;
		column->varattnosyn = (AttrNumber) (place + 1);
	}
	return place + 1;
}

void
bx_widen_joins(Query *query, Var *column, char *name)
{
	ListCell *cell;

	foreach(cell, query->jointree->fromlist)
		widen(query, lfirst(cell), column, name);
}
