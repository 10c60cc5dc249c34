/*
 * effects.c
 *		What a statement needs and may do, told without running it.
 *
 * When in doubt the answer is "anything", which costs only speed.  The lists
 * of a BxEffects grow in the current memory context.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/transam.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "query/effects.h"
#include "query/scan.h"

static bool
check_execute(Oid function, void *arg)
{
	AclResult result = bx_function_aclcheck(function, GetUserId(), ACL_EXECUTE);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_ROUTINE, get_func_name(function));
	return false;
}

static bool
check_privileges(Node *node, void *arg)
{
	Query *query = (Query *) node;

	if (node == nullptr)
		return false;
	if (!IsA(node, Query))
		return check_functions_in_node(node, check_execute, nullptr) ||
			   expression_tree_walker(node, check_privileges, arg);
	if (query->utilityStmt != nullptr && IsA(query->utilityStmt, CallStmt))
		return check_privileges((Node *) ((CallStmt *) query->utilityStmt)->funcexpr, arg);
	bx_check_table_privileges(query);
	return query_tree_walker(query, check_privileges, arg, 0);
}

void
bx_effects_check_privileges(List *queries)
{
	check_privileges((Node *) queries, nullptr);
}

static bool
is_unknown(Oid function, void *arg)
{
	static const char *const harmless[] = {"clock_timestamp", "gen_random_uuid", "nextval",
										   "pg_sleep",		  "random",			 "random_normal",
										   "timeofday",		  "uuidv4",			 "uuidv7"};
	const char *name;

	if (func_volatile(function) != PROVOLATILE_VOLATILE)
		return false;
	if (function >= FirstNormalObjectId)
		return !bx_scan_is_function(function);
	name = get_func_name(function);
	for (size_t i = 0; i < lengthof(harmless); i++)
		if (strcmp(name, harmless[i]) == 0)
			return false;
	return true;
}

static bool
calls_unknown(Node *node, void *arg)
{
	if (node == nullptr)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, calls_unknown, arg, 0);
	return check_functions_in_node(node, is_unknown, nullptr) ||
		   expression_tree_walker(node, calls_unknown, arg);
}

bool
bx_effects_calls_unknown(Node *expression)
{
	return calls_unknown(expression, nullptr);
}

static bool
is_volatile_builtin(Oid function, void *arg)
{
	return function < FirstNormalObjectId && func_volatile(function) == PROVOLATILE_VOLATILE &&
		   function != F_GEN_RANDOM_UUID;
}

static bool
numbers_rows(Node *node, void *arg)
{
	if (node == nullptr)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, numbers_rows, arg, 0);
	return IsA(node, NextValueExpr) ||
		   check_functions_in_node(node, is_volatile_builtin, nullptr) ||
		   expression_tree_walker(node, numbers_rows, arg);
}

static bool
only_checks(const Trigger *trigger)
{
	switch (trigger->tgfoid)
	{
		case F_RI_FKEY_CHECK_INS:
		case F_RI_FKEY_CHECK_UPD:
		case F_RI_FKEY_NOACTION_DEL:
		case F_RI_FKEY_NOACTION_UPD:
		case F_RI_FKEY_RESTRICT_DEL:
		case F_RI_FKEY_RESTRICT_UPD:
		case F_UNIQUE_KEY_RECHECK:
			return true;
		default:
			return false;
	}
}

static bool
may_have_triggers(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	bool result;

	if (!HeapTupleIsValid(tuple))
		return false;
	result = ((Form_pg_class) GETSTRUCT(tuple))->relhastriggers;
	ReleaseSysCache(tuple);
	return result;
}

/* Does a trigger on one of these events do more than check a key? */
static bool
fires_code(Oid relid, int events)
{
	Relation relation;
	bool fires = false;

	if (!may_have_triggers(relid) ||
		(relation = try_relation_open(relid, AccessShareLock)) == nullptr)
		return false;
	for (int i = 0; relation->trigdesc != nullptr && i < relation->trigdesc->numtriggers; i++)
	{
		const Trigger *trigger = &relation->trigdesc->triggers[i];

		fires |= (trigger->tgtype & events) != 0 && !only_checks(trigger);
	}
	relation_close(relation, AccessShareLock);
	return fires;
}

static bool
refers_to_itself(Oid relid)
{
	Relation relation;
	bool refers = false;
	ListCell *cell;

	if (!may_have_triggers(relid) ||
		(relation = try_relation_open(relid, AccessShareLock)) == nullptr)
		return false;
	foreach(cell, RelationGetFKeyList(relation))
		refers |= lfirst_node(ForeignKeyCacheInfo, cell)->confrelid == relid;
	relation_close(relation, AccessShareLock);
	return refers;
}

static void
add_change(BxEffects *effects, Oid relid, CmdType command)
{
	int events;
	List *family;
	ListCell *cell;

	if (command == CMD_INSERT)
	{
		effects->inserts = list_append_unique_oid(effects->inserts, relid);
		events = TRIGGER_TYPE_INSERT;
	}
	else if (command == CMD_DELETE)
	{
		effects->deletes = list_append_unique_oid(effects->deletes, relid);
		events = TRIGGER_TYPE_DELETE;
	}
	else if (command == CMD_UPDATE)
	{
		effects->updates = list_append_unique_oid(effects->updates, relid);
		events = TRIGGER_TYPE_UPDATE;

		/* A row that moves to another partition is deleted and inserted. */
		if (get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE)
			events |= TRIGGER_TYPE_INSERT | TRIGGER_TYPE_DELETE;
	}
	else
		return;

	family = find_all_inheritors(relid, NoLock, nullptr);
	foreach(cell, family)
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
			effects->nonlocal = true;
		effects->ordered |= refers_to_itself(lfirst_oid(cell));
		if (!effects->opaque && fires_code(lfirst_oid(cell), events))
			effects->opaque = effects->nonlocal = true;
	}
	list_free(family);
}

static void
add_assignments(BxEffects *effects, List *targets)
{
	ListCell *cell;

	foreach(cell, targets)
	{
		const TargetEntry *target = lfirst(cell);

		if (!target->resjunk && target->resname != nullptr)
			effects->assigned =
				list_append_unique(effects->assigned, makeString(pstrdup(target->resname)));
	}
}

static void
add_query(Query *query, BxEffects *effects)
{
	ListCell *cell;
	Oid relid;

	if (query->commandType == CMD_UTILITY || bx_effects_calls_unknown((Node *) query))
		effects->opaque = effects->nonlocal = true;
	effects->ordered |= numbers_rows((Node *) query, nullptr);
	foreach(cell, query->cteList)
		add_query(castNode(Query, lfirst_node(CommonTableExpr, cell)->ctequery), effects);
	if (query->resultRelation == 0)
		return;

	relid = rt_fetch(query->resultRelation, query->rtable)->relid;
	add_change(effects, relid, query->commandType);
	if (query->commandType == CMD_UPDATE)
		add_assignments(effects, query->targetList);
	if (query->onConflict != nullptr && query->onConflict->action == ONCONFLICT_UPDATE)
	{
		add_change(effects, relid, CMD_UPDATE);
		add_assignments(effects, query->onConflict->onConflictSet);
	}
	foreach(cell, query->mergeActionList)
	{
		const MergeAction *action = lfirst(cell);

		add_change(effects, relid, action->commandType);
		if (action->commandType == CMD_UPDATE)
			add_assignments(effects, action->targetList);
	}
}

void
bx_effects_add_queries(List *queries, BxEffects *effects)
{
	ListCell *cell;

	foreach(cell, queries)
		add_query(lfirst_node(Query, cell), effects);
}

static bool
has_custom_scan(const Plan *plan)
{
	List *children = NIL;
	ListCell *cell;

	if (plan == nullptr)
		return false;
	if (IsA(plan, CustomScan))
		return true;
	if (IsA(plan, SubqueryScan))
		return has_custom_scan(((const SubqueryScan *) plan)->subplan);
	if (IsA(plan, Append))
		children = ((const Append *) plan)->appendplans;
	else if (IsA(plan, MergeAppend))
		children = ((const MergeAppend *) plan)->mergeplans;
	foreach(cell, children)
		if (has_custom_scan(lfirst(cell)))
			return true;
	return has_custom_scan(plan->lefttree) || has_custom_scan(plan->righttree);
}

static bool
is_custom(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->subplans)
		if (has_custom_scan(lfirst(cell)))
			return true;
	return has_custom_scan(plan->planTree);
}

bool
bx_effects_is_remote(PlannedStmt *plan)
{
	ListCell *result;

	if (is_custom(plan))
		return true;
	foreach(result, plan->resultRelations)
	{
		Oid relid = rt_fetch(lfirst_int(result), plan->rtable)->relid;
		List *family = find_all_inheritors(relid, NoLock, nullptr);
		ListCell *cell;

		foreach(cell, family)
			if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
				return true;
	}
	return false;
}

/* Analysis has told all the rest, but only the plan shows that an extension took over. */
void
bx_query_add_effects(PlannedStmt *plan, BxEffects *effects)
{
	if (plan->commandType == CMD_UTILITY)
		effects->opaque = effects->nonlocal = true;
	else if ((plan->commandType != CMD_SELECT || plan->hasModifyingCTE) && is_custom(plan))
		effects->nonlocal = true;
}
