/*
 * bulk.c
 *		Store an INSERT's rows a group at a time.
 *
 * As in COPY, a page is locked and logged once for all of its rows.  Each other
 * part of an insert is done by the executor's own function for it.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/tupconvert.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "compat.h"
#include "query/insert/allow.h"
#include "query/insert/bulk.h"
#include "query/insert/extend.h"
#include "query/tuple.h"

/* A group should stay in the processor's cache, yet give each of its tables whole pages. */
constexpr int TABLE_BYTES = 128 * 1024;
constexpr int GROUP_BYTES = 1024 * 1024;

/* Fewer rows than this do not pay for a ring of buffers. */
constexpr int RING_ROWS = 100;

typedef struct Partition
{
	Oid relid;
	BxBulkTable *table;
} Partition;

struct BxBulk
{
	ModifyTableState *modify;
	EState *estate;
	OnConflictAction on_conflict;
	bool report_conflicts;
	BulkInsertState ring;

	BxBulkTable *recent; /* that the last row went to */
	HTAB *partitions;
	TupleTableSlot *root; /* for a partition's row on its way back */

	BxTuples tuples;
	BxBulkRow *rows;
	int expected; /* rows in this group and later ones, at most */
	int capacity;
	int count;
	int finished;
	List *tables; /* that have rows in the group */

	/* Carry tuples to heap_multi_insert(), which asks a slot for nothing else. */
	HeapTupleTableSlot *carriers;
	TupleTableSlot **slots;
	int carried; /* how many of them are made */
};

BxBulk *
bx_bulk_begin(ModifyTableState *modify, int rows, bool report_conflicts)
{
	BxBulk *bulk;

	if (!bx_allow_statement(modify))
		return nullptr;
	bulk = palloc0(sizeof(BxBulk));
	bulk->modify = modify;
	bulk->estate = modify->ps.state;
	bulk->on_conflict = ((ModifyTable *) modify->ps.plan)->onConflictAction;
	bulk->report_conflicts = report_conflicts || bulk->on_conflict != ONCONFLICT_NONE;
	bulk->ring = rows >= RING_ROWS ? GetBulkInsertState() : nullptr;
	bulk->expected = rows;
	bulk->capacity = Min(rows, BX_BULK_ROWS);
	bulk->rows = palloc(bulk->capacity * sizeof(BxBulkRow));
	bulk->carriers = palloc(bulk->capacity * sizeof(HeapTupleTableSlot));
	bulk->slots = palloc(bulk->capacity * sizeof(TupleTableSlot *));
	bx_tuples_init(&bulk->tuples);
	return bulk;
}

static BxBulkTable *
open_table(BxBulk *bulk, ResultRelInfo *info)
{
	BxBulkTable *table = palloc0(sizeof(BxBulkTable));
	Relation relation = info->ri_RelationDesc;

	table->info = info;
	table->first = -1;
	table->allowed = bx_allow_table(info);
	if (!table->allowed)
		return table;
	table->on_trial = bulk->report_conflicts && bx_allow_trial(info, bulk->on_conflict);
	table->given = ExecInitExtraTupleSlot(bulk->estate, relation->rd_att, &TTSOpsVirtual);
	table->stored = ExecInitExtraTupleSlot(bulk->estate, relation->rd_att, &TTSOpsHeapTuple);
	if (relation->rd_rel->relhasindex && info->ri_IndexRelationDescs == nullptr)
		ExecOpenIndices(info, bulk->on_conflict != ONCONFLICT_NONE);
	return table;
}

static BxBulkTable *
find_partition(BxBulk *bulk, ResultRelInfo *info)
{
	Oid relid = RelationGetRelid(info->ri_RelationDesc);
	Partition *partition;
	bool found;

	if (bulk->partitions == nullptr)
	{
		HASHCTL control = {
			.keysize = sizeof(Oid), .entrysize = sizeof(Partition), .hcxt = CurrentMemoryContext};

		bulk->partitions =
			hash_create("batchx partitions", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	partition = hash_search(bulk->partitions, &relid, HASH_ENTER, &found);
	if (!found)
		partition->table = open_table(bulk, info);
	return partition->table;
}

static inline void
reset_row_memory(EState *estate)
{
	ExprContext *context = estate->es_per_tuple_exprcontext;

	if (context != nullptr && !context->ecxt_per_tuple_memory->isReset)
		ResetExprContext(context);
}

BxBulkTable *
bx_bulk_route(BxBulk *bulk, TupleTableSlot *slot)
{
	ModifyTableState *modify = bulk->modify;
	ResultRelInfo *info = modify->resultRelInfo;

	reset_row_memory(bulk->estate);
	if (modify->mt_partition_tuple_routing != nullptr)
		info =
			ExecFindPartition(modify, info, modify->mt_partition_tuple_routing, slot, bulk->estate);
	if (bulk->recent == nullptr || bulk->recent->info != info)
		bulk->recent =
			info == modify->resultRelInfo ? open_table(bulk, info) : find_partition(bulk, info);
	return bulk->recent->allowed ? bulk->recent : nullptr;
}

static bool
needs_checking(const ResultRelInfo *info, const TupleTableSlot *slot)
{
	const TupleConstr *constraints = info->ri_RelationDesc->rd_att->constr;

	/* A row that was routed fits its partition, and one without NULLs meets any NOT NULL. */
	if (info->ri_RootResultRelInfo == nullptr && info->ri_RelationDesc->rd_rel->relispartition)
		return true;
	return constraints != nullptr &&
		   (constraints->num_check > 0 || constraints->has_generated_stored ||
			(constraints->has_not_null &&
			 memchr(slot->tts_isnull, true, slot->tts_nvalid) != nullptr));
}

static TupleTableSlot *
in_own_columns(BxBulk *bulk, BxBulkTable *table, TupleTableSlot *slot)
{
	TupleConversionMap *map = table->info->ri_RootResultRelInfo != nullptr
								  ? ExecGetRootToChildMap(table->info, bulk->estate)
								  : nullptr;

	slot_getallattrs(slot);
	return map != nullptr ? execute_attr_map_slot(map->attrMap, slot, table->given) : slot;
}

static TupleTableSlot *
check_row(BxBulk *bulk, BxBulkTable *table, TupleTableSlot *slot)
{
	ResultRelInfo *info = table->info;
	Relation relation = info->ri_RelationDesc;
	TupleTableSlot *given = table->given;

	if (slot != given)
	{
		ExecClearTuple(given);
		memcpy(given->tts_values, slot->tts_values, relation->rd_att->natts * sizeof(Datum));
		memcpy(given->tts_isnull, slot->tts_isnull, relation->rd_att->natts * sizeof(bool));
		ExecStoreVirtualTuple(given);
	}
	given->tts_tableOid = RelationGetRelid(relation);
	if (relation->rd_att->constr != nullptr && relation->rd_att->constr->has_generated_stored)
		ExecComputeStoredGenerated(info, bulk->estate, given, CMD_INSERT);
	if (relation->rd_att->constr != nullptr)
		ExecConstraints(info, given, bulk->estate);
	if (info->ri_RootResultRelInfo == nullptr && relation->rd_rel->relispartition)
		ExecPartitionCheck(info, given, bulk->estate, true);
	return given;
}

TupleTableSlot *
bx_bulk_check(BxBulk *bulk, BxBulkTable *table, TupleTableSlot *slot)
{
	return check_row(bulk, table, in_own_columns(bulk, table, slot));
}

int
bx_bulk_add(BxBulk *bulk, BxBulkTable *table, TupleTableSlot *slot, int row)
{
	int place = bulk->count++;

	slot = in_own_columns(bulk, table, slot);
	if (needs_checking(table->info, slot))
		slot = check_row(bulk, table, slot);
	bulk->rows[place] =
		(BxBulkRow) {bx_tuples_form(&bulk->tuples, table->info->ri_RelationDesc->rd_att,
									slot->tts_values, slot->tts_isnull),
					 table, row, -1};
	if (table->first < 0)
	{
		table->first = place;
		bulk->tables = lappend(bulk->tables, table);
	}
	else
		bulk->rows[table->last].next = place;
	table->last = place;

	if (bulk->count == bulk->capacity ||
		bulk->tuples.bytes >= Min((Size) TABLE_BYTES * list_length(bulk->tables), GROUP_BYTES))
		return BX_BULK_ROWS;
	return bulk->count;
}

/* A slot that owns its tuple does not copy it.  These are never cleared. */
static void
add_carrier(BxBulk *bulk)
{
	static const HeapTupleTableSlot blank = {.base = {.type = T_TupleTableSlot,
													  .tts_flags = TTS_FLAG_SHOULDFREE,
													  .tts_ops = &TTSOpsHeapTuple}};

	bulk->slots[bulk->carried] = memcpy(&bulk->carriers[bulk->carried], &blank, sizeof(blank));
	bulk->carried++;
}

static void
store_table(BxBulk *bulk, BxBulkTable *table)
{
	int count = 0;

	for (int i = table->first; i >= 0; i = bulk->rows[i].next, count++)
	{
		if (count == bulk->carried)
			add_carrier(bulk);
		bulk->carriers[count].tuple = bulk->rows[i].tuple;
	}
	heap_multi_insert(table->info->ri_RelationDesc, bulk->slots, count, bulk->estate->es_output_cid,
					  0, bulk->ring);

	count = 0;
	for (int i = table->first; i >= 0; i = bulk->rows[i].next)
		bulk->rows[i].tuple->t_self = bulk->slots[count++]->tts_tid;
	table->first = -1;
	if (bulk->ring != nullptr && bulk->partitions != nullptr)
		ReleaseBulkInsertStatePin(bulk->ring);
}

/* Only where the rest of the rows are likely to go to the same table, and to stay in line. */
static void
make_room(BxBulk *bulk)
{
	double row_bytes = (double) bulk->tuples.bytes / bulk->count - HEAPTUPLESIZE;

	if (bulk->partitions == nullptr && row_bytes < TOAST_TUPLE_THRESHOLD / 2.0 &&
		bulk->count > RING_ROWS)
		bx_extend_for(bulk->recent->info->ri_RelationDesc, row_bytes * bulk->expected);
	bulk->expected -= bulk->count;
}

bool
bx_bulk_store(BxBulk *bulk)
{
	MemoryContext caller;
	ListCell *cell;

	if (bulk->count == 0)
		return false;
	caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(bulk->estate));
	make_room(bulk);
	foreach(cell, bulk->tables)
	{
		store_table(bulk, lfirst(cell));
		ResetPerTupleExprContext(bulk->estate);
	}
	MemoryContextSwitchTo(caller);
	list_free(bulk->tables);
	bulk->tables = NIL;
	return true;
}

const BxBulkRow *
bx_bulk_next(BxBulk *bulk)
{
	if (bulk->finished < bulk->count)
		return &bulk->rows[bulk->finished++];
	bulk->count = bulk->finished = 0;
	bx_tuples_reset(&bulk->tuples);
	return nullptr;
}

/* Only a later command can see a tuple, and so delete it. */
static void
take_back(BxBulk *bulk, const BxBulkRow *row)
{
	CommandCounterIncrement();
	simple_heap_delete(row->table->info->ri_RelationDesc, &row->tuple->t_self);
}

bool
bx_bulk_finish(BxBulk *bulk, const BxBulkRow *row)
{
	BxBulkTable *table = row->table;
	ResultRelInfo *info = table->info;
	List *recheck = NIL;
	bool conflict = false;

	if (info->ri_NumIndices > 0 || info->ri_TrigDesc != nullptr)
	{
		CHECK_FOR_INTERRUPTS();
		reset_row_memory(bulk->estate);
		ExecStoreHeapTuple(row->tuple, table->stored, false);
		if (info->ri_NumIndices > 0)
			recheck = bx_insert_index_tuples(info, table->stored, bulk->estate, table->on_trial,
											 &conflict);
		if (conflict)
			take_back(bulk, row);
		else if (info->ri_TrigDesc != nullptr)
			ExecARInsertTriggers(bulk->estate, info, table->stored, recheck, nullptr);
		list_free(recheck);
	}
	bulk->estate->es_processed += !conflict;
	return !conflict;
}

TupleTableSlot *
bx_bulk_as_given(BxBulk *bulk, const BxBulkRow *row)
{
	BxBulkTable *table = row->table;
	TupleConversionMap *map = ExecGetChildToRootMap(table->info);
	TupleDesc desc = RelationGetDescr(bulk->modify->resultRelInfo->ri_RelationDesc);

	if (bulk->root == nullptr)
		bulk->root = ExecInitExtraTupleSlot(bulk->estate, desc, &TTSOpsVirtual);
	return map != nullptr ? execute_attr_map_slot(map->attrMap, table->stored, bulk->root)
						  : ExecCopySlot(bulk->root, table->stored);
}

void
bx_bulk_end(BxBulk *bulk)
{
	if (bulk->ring != nullptr)
		FreeBulkInsertState(bulk->ring);
}
