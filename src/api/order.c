/*
 * order.c
 *		Let a view return its rows in the order that its reader asks for.
 *
 * A security barrier keeps the reader's ORDER BY and LIMIT out, so the twenty
 * newest runs would cost as much as all of them.  The planner does use an order
 * that the view happens to have, and asks a function's support routine about
 * each call of it.  So a view has batchx.in_readers_order() in its WHERE clause,
 * and this puts the reader's sort keys before the view's own.  Only rows that
 * have passed the barrier are sorted, and the reader checks the order anyway.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parsetree.h"

PG_FUNCTION_INFO_V1(bx_in_readers_order);
PG_FUNCTION_INFO_V1(bx_in_readers_order_support);

/* The reader's leading sort keys that are columns of the view, as keys of the view. */
static List *
readers_keys(const Query *reader, Query *view)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, reader->sortClause)
	{
		SortGroupClause *key = copyObjectImpl(lfirst(cell));
		Var *var = (Var *) get_sortgroupclause_expr(key, reader->targetList);
		TargetEntry *column;

		if (!IsA(var, Var) || var->varlevelsup != 0 ||
			!rt_fetch(var->varno, reader->rtable)->security_barrier)
			break;
		column = get_tle_by_resno(view->targetList, var->varattno);
		if (column == nullptr || exprType((Node *) column->expr) != var->vartype)
			break;
		key->tleSortGroupRef = assignSortGroupRef(column, view->targetList);
		keys = lappend(keys, key);
	}
	return keys;
}

static void
adopt_order(const PlannerInfo *reader, Query *view)
{
	List *keys;

	/* With one relation, and that a barrier, the reader's columns are this view's. */
	if (reader == nullptr || bms_membership(reader->all_baserels) != BMS_SINGLETON ||
		reader->parse->limitCount == nullptr || reader->parse->groupClause != NIL ||
		view->limitCount != nullptr || view->limitOffset != nullptr || view->distinctClause != NIL)
		return;
	keys = readers_keys(reader->parse, view);
	if (keys == NIL)
		return;
	view->sortClause = list_concat(keys, view->sortClause);

	/* A limit that is never reached has costly columns computed after the sort, as rows are read.
	 */
	view->limitCount = (Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64),
										  Int64GetDatum(PG_INT64_MAX), false, FLOAT8PASSBYVAL);
	view->limitOption = LIMIT_OPTION_COUNT;
}

Datum
bx_in_readers_order_support(PG_FUNCTION_ARGS)
{
	SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestSimplify) || request->root == nullptr)
		PG_RETURN_POINTER(NULL);
	adopt_order(request->root->parent_root, request->root->parse);
	PG_RETURN_POINTER(makeBoolConst(true, false));
}

Datum
bx_in_readers_order(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(true);
}
