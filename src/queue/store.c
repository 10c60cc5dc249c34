/*
 * store.c
 *		Write rows of the message table.
 *
 * Starting the executor would cost more than the write itself, so this goes
 * straight to the heap and its indexes.  Every new row version lowers its
 * lane's head, after it has entered the index and before it can commit.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "queue/head.h"
#include "queue/store.h"
#include "shared/wake.h"

constexpr int MAX_GATHERED_ROWS = 256;
constexpr Size MAX_GATHERED_BYTES = (Size) 64 * 1024;

static const char *const index_names[BX_INDEXES] = {
	[BX_INDEX_DUE] = "message_pkey",
	[BX_INDEX_DEDUPE] = "message_dedupe_key",
	[BX_INDEX_EXTENDED] = "message_extended",
	[BX_INDEX_EXHAUSTED] = "message_exhausted",
};

/* The OIDs, which change with the extension and with REINDEX CONCURRENTLY. */
static struct
{
	bool valid;
	Oid table;
	Oid sequence;
	Oid indexes[BX_INDEXES];
	TransactionId trigger_version;
} known;

static void
forget_relations(Datum arg, Oid relation)
{
	if (!OidIsValid(relation) || relation == known.table)
		known.valid = false;
}

static Oid
find_relation(const char *name)
{
	Oid relation = get_relname_relid(name, get_namespace_oid("batchx", false));

	if (!OidIsValid(relation))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation \"batchx.%s\" does not exist", name));
	return relation;
}

/* Rows that others write while the trigger is disabled lower no head. */
static TransactionId
find_trigger_version(void)
{
	Relation triggers = table_open(TriggerRelationId, AccessShareLock);
	HeapTuple trigger = get_catalog_object_by_oid(triggers, Anum_pg_trigger_oid,
												  get_trigger_oid(known.table, "written", false));

	table_close(triggers, AccessShareLock);
	return trigger ? HeapTupleHeaderGetRawXmin(trigger->t_data) : InvalidTransactionId;
}

static void
lock_table(LOCKMODE mode)
{
	if (!OidIsValid(known.table))
		CacheRegisterRelcacheCallback(forget_relations, (Datum) 0);

	if (known.valid)
	{
		LockRelationOid(known.table, mode);
		if (known.valid)
			return;
		UnlockRelationOid(known.table, mode);
	}

	/* Under the lock, an index that has just been replaced is still kept up. */
	known.table = find_relation("message");
	LockRelationOid(known.table, mode);
	known.sequence = find_relation("message_id_seq");
	for (int i = 0; i < BX_INDEXES; i++)
		known.indexes[i] = find_relation(index_names[i]);
	known.trigger_version = find_trigger_version();
	known.valid = true;
}

void
bx_store_open(BxStore *store, const char *queue, LOCKMODE mode)
{
	*store = (BxStore) {.mode = mode};
	bx_queue_lock(&store->queue, queue);
	lock_table(mode);

	store->sequence = known.sequence;
	store->trigger_version = known.trigger_version;
	memcpy(store->index_ids, known.indexes, sizeof(known.indexes));
	store->table = table_open(known.table, NoLock);

	store->other_indexes = RelationGetIndexList(store->table);
	for (int i = 0; i < BX_INDEXES; i++)
		store->other_indexes = list_delete_oid(store->other_indexes, store->index_ids[i]);
}

Relation
bx_store_index(BxStore *store, BxIndex index)
{
	if (store->indexes[index] == nullptr)
		store->indexes[index] = index_open(store->index_ids[index], store->mode);
	return store->indexes[index];
}

void
bx_store_announce(const BxMessage *message)
{
	if (message->lane != BX_LANE_EXHAUSTED)
	{
		bx_head_lower(message->queue_id, message->lane, message->due_at);
		bx_wake_topic(bx_queue_topic(message->queue_id));
	}
}

/* Adds an entry to one of the indexes of two columns. */
static bool
index_by(BxStore *store, BxIndex index, BxMessage *message, Datum key, IndexUniqueCheck check)
{
	Datum values[] = {Int32GetDatum(message->queue_id), key};
	bool nulls[] = {false, false};

	return index_insert(bx_store_index(store, index), values, nulls, &message->tid, store->table,
						check, false, nullptr);
}

/* Keeps up an index that an administrator added, or that REINDEX CONCURRENTLY is building. */
static void
index_other(BxStore *store, Oid index_id, HeapTuple tuple)
{
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	ExprContext *context = GetPerTupleExprContext(estate);
	Relation index = index_open(index_id, store->mode);
	IndexInfo *info = BuildIndexInfo(index);
	TupleTableSlot *slot =
		ExecInitExtraTupleSlot(estate, RelationGetDescr(store->table), &TTSOpsHeapTuple);
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	context->ecxt_scantuple = ExecStoreHeapTuple(tuple, slot, false);
	if (info->ii_ReadyForInserts && ExecQual(ExecPrepareQual(info->ii_Predicate, estate), context))
	{
		FormIndexDatum(info, slot, estate, values, nulls);
		index_insert(index, values, nulls, &tuple->t_self, store->table, UNIQUE_CHECK_NO, false,
					 info);
		index_insert_cleanup(index, info);
	}
	index_close(index, NoLock);
	ExecResetTupleTable(estate->es_tupleTable, false);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
}

static void
index_row(BxStore *store, BxMessage *message, HeapTuple tuple, bool dedupe_key_done)
{
	Datum values[] = {Int32GetDatum(message->queue_id), Int16GetDatum(message->lane),
					  TimestampTzGetDatum(message->due_at), Int64GetDatum(message->id)};
	bool nulls[lengthof(values)] = {false};
	ListCell *cell;

	/* The id comes from a sequence, so there is nothing to check. */
	message->tid = tuple->t_self;
	index_insert(bx_store_index(store, BX_INDEX_DUE), values, nulls, &message->tid, store->table,
				 UNIQUE_CHECK_NO, false, nullptr);

	if (message->dedupe_key != nullptr && !dedupe_key_done)
		index_by(store, BX_INDEX_DEDUPE, message, PointerGetDatum(message->dedupe_key),
				 UNIQUE_CHECK_NO);
	if (message->extended)
		index_by(store, BX_INDEX_EXTENDED, message, UUIDPGetDatum(&message->receipt),
				 UNIQUE_CHECK_NO);
	if (message->lane == BX_LANE_EXHAUSTED)
		index_by(store, BX_INDEX_EXHAUSTED, message, Int64GetDatum(message->id), UNIQUE_CHECK_NO);
	foreach(cell, store->other_indexes)
		index_other(store, lfirst_oid(cell), tuple);

	bx_store_announce(message);
}

/* Rows that are written together share the lock on their page, and a WAL record. */
static void
write_gathered(BxStore *store)
{
	TupleDesc desc = RelationGetDescr(store->table);
	TupleTableSlot *slots[MAX_GATHERED_ROWS];
	int count = list_length(store->gathered);

	for (int i = 0; i < count; i++)
		slots[i] = ExecStoreHeapTuple(list_nth(store->gathered, i),
									  MakeSingleTupleTableSlot(desc, &TTSOpsHeapTuple), true);
	heap_multi_insert(store->table, slots, count, GetCurrentCommandId(true), 0, nullptr);
	for (int i = 0; i < count; i++)
	{
		HeapTuple tuple = list_nth(store->gathered, i);
		BxMessage message;

		tuple->t_self = slots[i]->tts_tid;
		bx_message_read(&message, tuple, desc);
		index_row(store, &message, tuple, false);
		ExecDropSingleTupleTableSlot(slots[i]);
	}
	list_free(store->gathered);
	store->gathered = NIL;
	store->gathered_bytes = 0;
}

void
bx_store_gather(BxStore *store)
{
	store->gathering = CurrentMemoryContext;
}

static void
gather_row(BxStore *store, const BxMessage *message)
{
	MemoryContext caller = MemoryContextSwitchTo(store->gathering);
	HeapTuple tuple = bx_message_form(message, RelationGetDescr(store->table));

	store->gathered = lappend(store->gathered, tuple);
	store->gathered_bytes += tuple->t_len;
	MemoryContextSwitchTo(caller);
	if (list_length(store->gathered) == MAX_GATHERED_ROWS ||
		store->gathered_bytes >= MAX_GATHERED_BYTES)
		write_gathered(store);
}

void
bx_store_insert(BxStore *store, BxMessage *message)
{
	HeapTuple tuple;

	if (store->gathering != nullptr)
	{
		gather_row(store, message);
		return;
	}
	tuple = bx_message_form(message, RelationGetDescr(store->table));
	heap_insert(store->table, tuple, GetCurrentCommandId(true), 0, nullptr);
	index_row(store, message, tuple, false);
	heap_freetuple(tuple);
}

/* A speculative insertion, as INSERT ... ON CONFLICT makes it. */
bool
bx_store_insert_unique(BxStore *store, BxMessage *message)
{
	HeapTuple tuple = bx_message_form(message, RelationGetDescr(store->table));
	TransactionId xid = GetCurrentTransactionId();
	uint32 token = SpeculativeInsertionLockAcquire(xid);
	bool unique;

	HeapTupleHeaderSetSpeculativeToken(tuple->t_data, token);
	heap_insert(store->table, tuple, GetCurrentCommandId(true), HEAP_INSERT_SPECULATIVE, nullptr);

	message->tid = tuple->t_self;
	unique = index_by(store, BX_INDEX_DEDUPE, message, PointerGetDatum(message->dedupe_key),
					  UNIQUE_CHECK_PARTIAL);
	if (unique)
		heap_finish_speculative(store->table, &message->tid);
	else
		heap_abort_speculative(store->table, &message->tid);
	SpeculativeInsertionLockRelease(xid);

	if (unique)
		index_row(store, message, tuple, true);
	heap_freetuple(tuple);
	return unique;
}

bool
bx_store_update(BxStore *store, BxMessage *message)
{
	HeapTuple tuple = bx_message_form(message, RelationGetDescr(store->table));
	TM_FailureData failure;
	LockTupleMode lock;
	bool updated = bx_heap_update(store->table, &message->tid, tuple, GetCurrentCommandId(true),
								  InvalidSnapshot, true, &failure, &lock) == TM_Ok;

	if (updated && !HeapTupleIsHeapOnly(tuple))
		index_row(store, message, tuple, false);
	heap_freetuple(tuple);
	return updated;
}

bool
bx_store_delete(BxStore *store, ItemPointer tid, CommandId command, bool wait)
{
	TM_FailureData failure;

	return heap_delete(store->table, tid, command, InvalidSnapshot, wait, &failure, false) == TM_Ok;
}

bool
bx_store_try_lock(BxStore *store, const BxMessage *message)
{
	HeapTupleData tuple = {.t_self = message->tid};
	TM_FailureData failure;
	Buffer buffer;
	TM_Result result = heap_lock_tuple(store->table, &tuple, GetCurrentCommandId(true),
									   LockTupleExclusive, LockWaitSkip, false, &buffer, &failure);

	ReleaseBuffer(buffer);
	return result == TM_Ok;
}

/*
 * An update cannot be told not to wait, so the row must be locked first.  To
 * delete it and insert it again is cheaper, unless that copies a toasted value.
 */
bool
bx_store_try_update(BxStore *store, BxMessage *message)
{
	if (message->external)
		return bx_store_try_lock(store, message) && bx_store_update(store, message);

	if (!bx_store_delete(store, &message->tid, GetCurrentCommandId(true), false))
		return false;
	bx_store_insert(store, message);
	return true;
}

void
bx_store_close(BxStore *store, bool changed)
{
	LOCKMODE release = changed ? NoLock : store->mode;

	if (store->gathered != NIL)
		write_gathered(store);
	for (int i = 0; i < BX_INDEXES; i++)
	{
		if (store->indexes[i] != nullptr)
			index_close(store->indexes[i], release);
	}
	table_close(store->table, release);
	if (!changed)
		bx_queue_unlock(&store->queue);
}
