/*
 * origin.c
 *		Trace each row of a processor's output to one item.
 *
 * The row number of "items" is carried up as a column through every query that
 * the items pass through, so it is right in any plan.  Where it cannot be
 * carried, a row depends on other items of its chunk, or on their absence, and
 * the processor is refused.  Queries that only look at one item from the side
 * (subqueries, LATERAL) are not on that path, and may do as they like.
 *
 * "levels" is always the list of enclosing queries, innermost first.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "query/origin.h"
#include "query/scan.h"
#include "query/widen.h"

#define ORIGIN "batchx origin"

typedef struct Search
{
	List *levels;
	const RangeTblEntry *except;
} Search;

static bool carries_items(RangeTblEntry *entry, List *levels);
static void trace_query(Query *query, List *outer);

void
bx_origin_refuse(const char *deed)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("the processor %s", deed),
			errdetail("Its result would depend on where chunks fall."),
			errhint("Move that into the reader's query, with batch_from_query.  To look up or sum "
					"up something for each item, use a subquery or a LATERAL join."));
}

static List *
enter(Query *query, List *levels)
{
	return lcons(query, list_copy(levels));
}

CommonTableExpr *
bx_origin_find_cte(const RangeTblEntry *entry, List **levels)
{
	ListCell *cell;

	*levels = list_copy_tail(*levels, (int) entry->ctelevelsup);
	foreach(cell, linitial_node(Query, *levels)->cteList)
		if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename, entry->ctename) == 0)
			return lfirst(cell);
	elog(ERROR, "could not find WITH query \"%s\"", entry->ctename);
}

static bool
is_traced(const CommonTableExpr *cte)
{
	return cte->ctecolnames != NIL && strcmp(strVal(llast(cte->ctecolnames)), ORIGIN) == 0;
}

bool
bx_origin_is_items(const RangeTblEntry *entry)
{
	Node *call;

	if (entry->rtekind != RTE_FUNCTION || list_length(entry->functions) != 1 ||
		entry->funcordinality)
		return false;
	call = linitial_node(RangeTblFunction, entry->functions)->funcexpr;
	return IsA(call, FuncExpr) && bx_scan_is_function(((FuncExpr *) call)->funcid);
}

static bool
reads_items(Node *node, void *arg)
{
	Search *search = arg;

	CHECK_FOR_INTERRUPTS();
	if (node == nullptr)
		return false;
	if (IsA(node, RangeTblEntry))
		return (RangeTblEntry *) node != search->except &&
			   carries_items((RangeTblEntry *) node, search->levels);
	if (IsA(node, Query))
	{
		Search inner = {enter((Query *) node, search->levels), search->except};

		return query_tree_walker((Query *) node, reads_items, &inner,
								 QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_RC_SUBQUERIES);
	}
	return expression_tree_walker(node, reads_items, arg);
}

static bool
carries_items(RangeTblEntry *entry, List *levels)
{
	Search search = {levels, nullptr};
	CommonTableExpr *cte;

	if (entry->rtekind == RTE_SUBQUERY)
		return reads_items((Node *) entry->subquery, &search);
	if (entry->rtekind != RTE_CTE)
		return bx_origin_is_items(entry);
	cte = bx_origin_find_cte(entry, &search.levels);
	return is_traced(cte) || (!entry->self_reference && reads_items(cte->ctequery, &search));
}

/* Will the relation or join get the added column? */
static bool
gets_wider(RangeTblEntry *entry, List *levels)
{
	ListCell *cell;

	if (entry->rtekind != RTE_JOIN)
		return carries_items(entry, levels) || entry->self_reference;
	foreach(cell, pull_var_clause((Node *) entry->joinaliasvars, 0))
		if (gets_wider(
				rt_fetch(lfirst_node(Var, cell)->varno, linitial_node(Query, levels)->rtable),
				levels))
			return true;
	return false;
}

/* A whole row must not show the added column, so it is spelled out beforehand. */
static Node *
spell_out_rows(Node *node, void *levels)
{
	if (node == nullptr)
		return nullptr;
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, spell_out_rows,
										   enter((Query *) node, levels), 0);
	if (IsA(node, Var) && ((Var *) node)->varattno == InvalidAttrNumber)
	{
		Var *var = (Var *) node;
		List *around = list_copy_tail(levels, (int) var->varlevelsup);
		RangeTblEntry *entry = rt_fetch(var->varno, linitial_node(Query, around)->rtable);

		if (gets_wider(entry, around))
		{
			RowExpr *row = makeNode(RowExpr);

			bx_expand_entry(entry, var, &row->colnames, &row->args);
			row->row_typeid = RECORDOID;
			row->row_format = COERCE_IMPLICIT_CAST;
			row->location = var->location;
			return (Node *) row;
		}
	}
	return expression_tree_mutator(node, spell_out_rows, levels);
}

static void
add_type(List **types, List **typmods, List **collations)
{
	*types = lappend_oid(list_copy(*types), INT4OID);
	*typmods = lappend_int(list_copy(*typmods), -1);
	*collations = lappend_oid(list_copy(*collations), InvalidOid);
}

static void
add_name(List **names)
{
	*names = lappend(list_copy(*names), makeString(ORIGIN));
}

static void
trace_cte(RangeTblEntry *entry, List *levels)
{
	CommonTableExpr *cte = bx_origin_find_cte(entry, &levels);

	if (cte->search_clause != nullptr || cte->cycle_clause != nullptr)
		bx_origin_refuse("has a SEARCH or CYCLE clause over items");
	add_type(&entry->coltypes, &entry->coltypmods, &entry->colcollations);
	if (is_traced(cte))
		return;
	add_name(&cte->ctecolnames);
	add_type(&cte->ctecoltypes, &cte->ctecoltypmods, &cte->ctecolcollations);
	trace_query(castNode(Query, cte->ctequery), levels);
}

/* Gives a relation that carries the items the added column, and returns that. */
static Var *
trace_entry(int index, List *levels)
{
	RangeTblEntry *entry = rt_fetch(index, linitial_node(Query, levels)->rtable);

	if (entry->rtekind == RTE_SUBQUERY)
		trace_query(entry->subquery, levels);
	else if (entry->rtekind == RTE_CTE)
		trace_cte(entry, levels);
	else
	{
		RangeTblFunction *call = linitial(entry->functions);

		call->funccolcount++;
		add_name(&call->funccolnames);
		add_type(&call->funccoltypes, &call->funccoltypmods, &call->funccolcollations);
	}
	add_name(&entry->eref->colnames);
	return makeVar(index, (AttrNumber) list_length(entry->eref->colnames), INT4OID, -1, InvalidOid,
				   0);
}

/* Returns the added column of the leftmost branch, which stands for all. */
static Var *
trace_union(Node *node, List *levels)
{
	SetOperationStmt *operation = (SetOperationStmt *) node;
	Var *origin;

	if (IsA(node, RangeTblRef))
	{
		int index = ((RangeTblRef *) node)->rtindex;

		if (!carries_items(rt_fetch(index, linitial_node(Query, levels)->rtable), levels))
			bx_origin_refuse("adds rows that come from no item");
		return trace_entry(index, levels);
	}
	if (operation->op != SETOP_UNION || !operation->all)
		bx_origin_refuse("compares items with UNION, INTERSECT or EXCEPT");
	origin = trace_union(operation->larg, levels);
	trace_union(operation->rarg, levels);
	add_type(&operation->colTypes, &operation->colTypmods, &operation->colCollations);
	return origin;
}

/* The place in the range table of the first relation under "node" that carries the items, or 0. */
static int
find_carrier(Node *node, List *levels)
{
	ListCell *cell;
	int index = 0;

	if (IsA(node, RangeTblRef))
	{
		index = ((RangeTblRef *) node)->rtindex;
		if (!carries_items(rt_fetch(index, linitial_node(Query, levels)->rtable), levels))
			index = 0;
	}
	else if (IsA(node, JoinExpr))
	{
		JoinExpr *join = (JoinExpr *) node;
		int left = find_carrier(join->larg, levels);

		index = left != 0 ? left : find_carrier(join->rarg, levels);
		if (index != 0 && join->jointype != JOIN_INNER &&
			join->jointype != (left != 0 ? JOIN_LEFT : JOIN_RIGHT))
			bx_origin_refuse("keeps the rows of an outer join that match no item");
	}
	else
		foreach(cell, castNode(FromExpr, node)->fromlist)
			if (index == 0)
				index = find_carrier(lfirst(cell), levels);
	return index;
}

static Var *
trace_join(Query *query, List *outer)
{
	List *levels = enter(query, outer);
	int index = find_carrier((Node *) query->jointree, levels);
	Search others = {outer, index != 0 ? rt_fetch(index, query->rtable) : nullptr};
	Var *origin;

	if (reads_items((Node *) query, &others))
		bx_origin_refuse("compares items with each other, or reads them in a subquery");
	if (index == 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the processor does not read items"),
				errhint("Write it as SELECT ... FROM items."));
	origin = trace_entry(index, levels);
	bx_widen_joins(query, origin, ORIGIN);
	return origin;
}

static void
trace_query(Query *query, List *outer)
{
	Var *origin;
	ListCell *cell;
	int place = 0;

	check_stack_depth();
	if (query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		query->havingQual != nullptr)
		bx_origin_refuse("aggregates across items");
	if (query->hasWindowFuncs)
		bx_origin_refuse("uses a window function across items");
	if (query->distinctClause != NIL)
		bx_origin_refuse("removes duplicates across items");
	if (query->limitCount != nullptr || query->limitOffset != nullptr)
		bx_origin_refuse("applies LIMIT or OFFSET to items");

	origin = query->setOperations != nullptr
				 ? trace_union(query->setOperations, enter(query, outer))
				 : trace_join(query, outer);

	/* Columns that are only there to sort by stay last. */
	foreach(cell, query->targetList)
	{
		TargetEntry *column = lfirst(cell);

		if (column->resjunk)
			column->resno++;
		else
			place++;
	}
	query->targetList =
		list_insert_nth(query->targetList, place,
						makeTargetEntry((Expr *) origin, (AttrNumber) (place + 1), ORIGIN, false));
}

Query *
bx_origin_trace(Query *query)
{
	query = (Query *) spell_out_rows((Node *) query, NIL);
	trace_query(query, NIL);
	return query;
}
