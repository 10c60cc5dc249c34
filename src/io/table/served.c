/*
 * served.c
 *		Ask the planner whether an index serves a key.
 *
 * The plan is the judge, not the catalog, because that covers views, joins,
 * partitions, collations, partial indexes and row security alike.  Any node not
 * known to pass rows on as they come might repeat its work in every chunk.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "io/table/served.h"

/* In the planner's units, what may be spent before a chunk's first row, and on joining a row. */
constexpr double CHEAP_START = 1000.0;
constexpr double CHEAP_LOOKUP = 100.0;

/* Rows that may be searched one by one for each row that they are joined to. */
constexpr double FEW_ROWS = 20.0;

typedef struct Inspection
{
	List *rtable;
	List *tables;
} Inspection;

static bool streams(Plan *plan, Inspection *inspection);

static bool
uses_low_end(Node *node, void *context)
{
	if (node && IsA(node, Param))
		return ((Param *) node)->paramkind == PARAM_EXTERN && ((Param *) node)->paramid == 1;
	return expression_tree_walker(node, uses_low_end, context);
}

static bool
scans_range(Scan *scan, List *conditions, Inspection *inspection)
{
	Oid table = rt_fetch(scan->scanrelid, inspection->rtable)->relid;

	inspection->tables = lappend_oid(inspection->tables, table);
	if (get_rel_relispartition(table))
		inspection->tables = list_concat(inspection->tables, get_partition_ancestors(table));
	return uses_low_end((Node *) conditions, nullptr);
}

static bool
all_stream(List *plans, Inspection *inspection)
{
	ListCell *cell;

	foreach(cell, plans)
		if (!streams(lfirst(cell), inspection))
			return false;
	return true;
}

static bool
joins_cheaply(NestLoop *join)
{
	Plan *inner = innerPlan(join);

	return join->nestParams != NIL
			   ? inner->total_cost < CHEAP_LOOKUP
			   : inner->plan_rows <= FEW_ROWS && inner->total_cost < CHEAP_START;
}

static bool
streams(Plan *plan, Inspection *inspection)
{
	check_stack_depth();
	switch (nodeTag(plan))
	{
		case T_IndexScan:
			return scans_range((Scan *) plan, ((IndexScan *) plan)->indexqual, inspection);
		case T_IndexOnlyScan:
			return scans_range((Scan *) plan, ((IndexOnlyScan *) plan)->indexqual, inspection);
		case T_Append:
			return all_stream(((Append *) plan)->appendplans, inspection);
		case T_MergeAppend:
			return all_stream(((MergeAppend *) plan)->mergeplans, inspection);
		case T_SubqueryScan:
			return streams(((SubqueryScan *) plan)->subplan, inspection);
		case T_NestLoop:
			return joins_cheaply((NestLoop *) plan) && streams(outerPlan(plan), inspection);
		case T_Agg:
			return ((Agg *) plan)->aggstrategy == AGG_SORTED &&
				   streams(outerPlan(plan), inspection);
		case T_Group:
		case T_LockRows:
		case T_ProjectSet:
		case T_Result:
		case T_Unique:
		case T_WindowAgg:
			return !outerPlan(plan) || streams(outerPlan(plan), inspection);
		default:
			return false;
	}
}

bool
bx_key_is_served(BxSource *source, const BxKey *key, List **tables)
{
	Inspection inspection = {};
	BxRangeArgs args;
	PlannedStmt *plan;
	char *sql;

	if (key->count == 0)
		return false;

	bx_range_args(key, nullptr, &args);
	sql = psprintf("%s%s", bx_source_select(source, nullptr, bx_range_typical(key)),
				   bx_key_order_by(key, false));
	plan = bx_query_plan(bx_source_prepare(source, sql, args.count, args.types, BX_PLAN_WALK),
						 nullptr);

	inspection.rtable = plan->rtable;
	if (!streams(plan->planTree, &inspection) ||
		plan->planTree->startup_cost > CHEAP_START + list_length(inspection.tables))
		return false;
	if (tables)
		*tables = inspection.tables;
	return true;
}
