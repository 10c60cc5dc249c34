/*
 * allow.c
 *		Which inserts may be done in bulk.
 *
 * In bulk, a row is prepared before the rows ahead of it are in the table.  So
 * nothing may run meanwhile that could look at the table, or change the row.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xlog.h"
#include "catalog/catalog.h"
#include "utils/rel.h"

#include "query/effects.h"
#include "query/insert/allow.h"

bool
bx_allow_statement(ModifyTableState *modify)
{
	ModifyTable *plan = (ModifyTable *) modify->ps.plan;
	Plan *source = outerPlan(plan);
	TupleDesc desc = RelationGetDescr(modify->resultRelInfo->ri_RelationDesc);

	/* Check options stand for row security, and for a view's condition. */
	return modify->mt_nrels == 1 && plan->withCheckOptionLists == NIL &&
		   modify->mt_transition_capture == nullptr &&
		   modify->ps.state->es_plannedstmt->subplans == NIL &&
		   !bx_effects_calls_unknown((Node *) source->qual) &&
		   list_length(source->targetlist) == desc->natts &&
		   !bx_effects_calls_unknown((Node *) source->targetlist);
}

static bool
has_plain_checks(const TupleConstr *constraints)
{
	for (int i = 0; constraints != nullptr && i < constraints->num_check; i++)
		if (bx_effects_calls_unknown(stringToNode(constraints->check[i].ccbin)))
			return false;
	return true;
}

bool
bx_allow_table(ResultRelInfo *table)
{
	Relation relation = table->ri_RelationDesc;

	return relation->rd_rel->relkind == RELKIND_RELATION && !IsCatalogRelation(relation) &&
		   relation->rd_tableam == GetHeapamTableAmRoutine() &&
		   (table->ri_TrigDesc == nullptr || !table->ri_TrigDesc->trig_insert_before_row) &&
		   has_plain_checks(relation->rd_att->constr);
}

bool
bx_allow_trial(ResultRelInfo *table, OnConflictAction on_conflict)
{
	/* Its trigger would run while later rows are in the table already. */
	if (on_conflict == ONCONFLICT_UPDATE && table->ri_TrigDesc != nullptr &&
		table->ri_TrigDesc->trig_update_before_row)
		return false;

	/* Logical decoding would pass the row on, and a subscriber would fail on the duplicate. */
	return !RelationIsLogicallyLogged(table->ri_RelationDesc);
}
