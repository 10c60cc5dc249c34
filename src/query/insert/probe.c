/*
 * probe.c
 *		Find that ON CONFLICT would do nothing with a row.
 *
 * Loading what is mostly there already is common.  The executor would start a
 * new index scan for each row, and for an update lock the row, and so dirty its
 * page, before it finds nothing to change.  This only reads.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "query/insert/probe.h"

struct BxProbe
{
	ModifyTableState *modify;
	ResultRelInfo *table;
	IndexInfo *info;
	IndexScanDesc scan; /* NULL if no index is fit */
	SnapshotData snapshot;
	TupleTableSlot *existing;
	ScanKeyData keys[INDEX_MAX_KEYS];
};

static bool
is_fit(const ResultRelInfo *table, Relation index, const IndexInfo *info)
{
	return info->ii_UniqueProcs != nullptr && info->ii_Predicate == NIL &&
		   index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
		   index->rd_index->indimmediate &&
		   (table->ri_onConflictArbiterIndexes == NIL ||
			list_member_oid(table->ri_onConflictArbiterIndexes, RelationGetRelid(index)));
}

BxProbe *
bx_probe_begin(ModifyTableState *modify, ResultRelInfo *table)
{
	BxProbe *probe = palloc0(sizeof(BxProbe));

	probe->modify = modify;
	probe->table = table;
	InitDirtySnapshot(probe->snapshot);
	for (int i = 0; i < table->ri_NumIndices && probe->scan == nullptr; i++)
	{
		Relation index = table->ri_IndexRelationDescs[i];
		IndexInfo *info = table->ri_IndexRelationInfo[i];

		if (!is_fit(table, index, info))
			continue;
		for (int key = 0; key < info->ii_NumIndexKeyAttrs; key++)
			ScanKeyEntryInitialize(&probe->keys[key], 0, (AttrNumber) (key + 1),
								   info->ii_UniqueStrats[key], InvalidOid,
								   index->rd_indcollation[key], info->ii_UniqueProcs[key], 0);
		probe->info = info;
		probe->existing =
			table_slot_create(table->ri_RelationDesc, &modify->ps.state->es_tupleTable);
		probe->scan = bx_index_beginscan(table->ri_RelationDesc, index, &probe->snapshot,
										 info->ii_NumIndexKeyAttrs);
	}
	return probe;
}

/* Finds the row with the same key, unless another transaction is changing it. */
static bool
find_existing(BxProbe *probe, TupleTableSlot *slot)
{
	EState *estate = probe->modify->ps.state;
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	GetPerTupleExprContext(estate)->ecxt_scantuple = slot;
	FormIndexDatum(probe->info, slot, estate, values, nulls);
	for (int key = 0; key < probe->info->ii_NumIndexKeyAttrs; key++)
	{
		if (nulls[key])
			return false;
		probe->keys[key].sk_argument = values[key];
	}
	index_rescan(probe->scan, probe->keys, probe->info->ii_NumIndexKeyAttrs, nullptr, 0);
	return index_getnext_slot(probe->scan, ForwardScanDirection, probe->existing) &&
		   !TransactionIdIsValid(probe->snapshot.xmin) &&
		   !TransactionIdIsValid(probe->snapshot.xmax);
}

static bool
would_change(BxProbe *probe, TupleTableSlot *slot)
{
	ExprContext *context = probe->modify->ps.ps_ExprContext;

	if (((ModifyTable *) probe->modify->ps.plan)->onConflictAction == ONCONFLICT_NOTHING)
		return false;
	ResetExprContext(context);
	context->ecxt_scantuple = probe->existing;
	context->ecxt_innertuple = slot;
	return ExecQual(probe->table->ri_onConflict->oc_WhereClause, context);
}

bool
bx_probe_is_redundant(BxProbe *probe, TupleTableSlot *slot)
{
	bool redundant;

	if (probe->scan == nullptr)
		return false;
	redundant = find_existing(probe, slot) && !would_change(probe, slot);
	ExecClearTuple(probe->existing);
	return redundant;
}

void
bx_probe_end(BxProbe *probe)
{
	if (probe->scan != nullptr)
		index_endscan(probe->scan);
}
