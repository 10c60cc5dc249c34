/*
 * cursor.c
 *		Read rows of the message table through its indexes.
 *
 * A queue must act on what has committed by now, whatever the caller's
 * isolation level, and its consumers must not fail each other's serializable
 * transactions.  So scans return every row version that vacuum could not
 * remove, which takes no predicate lock, and the caller judges each.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/multixact.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/procarray.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "queue/cursor.h"

void
bx_cursor_open(BxCursor *cursor, BxStore *store)
{
	*cursor = (BxCursor) {.store = store, .slot = table_slot_create(store->table, nullptr)};
	InitNonVacuumableSnapshot(cursor->versions, GlobalVisTestFor(store->table));
	bx_cursor_refresh(cursor);
}

void
bx_cursor_close(BxCursor *cursor)
{
	for (int i = 0; i < BX_INDEXES; i++)
	{
		if (cursor->scans[i] != nullptr)
			index_endscan(cursor->scans[i]);
	}
	ExecDropSingleTupleTableSlot(cursor->slot);
	UnregisterSnapshot(cursor->latest);
}

/* The snapshot also keeps vacuum from the toasted values of the rows that are read. */
void
bx_cursor_refresh(BxCursor *cursor)
{
	UnregisterSnapshot(cursor->latest);
	CommandCounterIncrement();
	cursor->latest = RegisterSnapshot(GetLatestSnapshot());
}

/* The first key is filled in here. */
static void
seek(BxCursor *cursor, BxIndex index, ScanKey keys, int nkeys)
{
	BxStore *store = cursor->store;

	ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT4EQ, Int32GetDatum(store->queue.id));
	if (cursor->scans[index] == nullptr)
		cursor->scans[index] = bx_index_beginscan(store->table, bx_store_index(store, index),
												  &cursor->versions, nkeys);
	index_rescan(cursor->scans[index], keys, nkeys, nullptr, 0);
	cursor->index = index;
}

static void
seek_due(BxCursor *cursor, BxLane lane, StrategyNumber strategy, Oid function, TimestampTz due_at)
{
	ScanKeyData keys[3];

	ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, F_INT2EQ, Int16GetDatum(lane));
	ScanKeyInit(&keys[2], 3, strategy, function, TimestampTzGetDatum(due_at));
	seek(cursor, BX_INDEX_DUE, keys, lengthof(keys));
}

void
bx_cursor_seek_from(BxCursor *cursor, BxLane lane, TimestampTz due_at)
{
	seek_due(cursor, lane, BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE, due_at);
}

void
bx_cursor_seek_at(BxCursor *cursor, BxLane lane, TimestampTz due_at)
{
	seek_due(cursor, lane, BTEqualStrategyNumber, F_TIMESTAMPTZ_EQ, due_at);
}

void
bx_cursor_seek_key(BxCursor *cursor, BxIndex index, Datum key)
{
	static const Oid equals[BX_INDEXES] = {
		[BX_INDEX_DEDUPE] = F_TEXTEQ,
		[BX_INDEX_EXTENDED] = F_UUID_EQ,
		[BX_INDEX_EXHAUSTED] = F_INT8EQ,
	};
	ScanKeyData keys[2];

	ScanKeyInit(&keys[1], 2, BTEqualStrategyNumber, equals[index], key);
	seek(cursor, index, keys, lengthof(keys));
}

static HeapTuple
current_tuple(BxCursor *cursor)
{
	return ExecFetchSlotHeapTuple(cursor->slot, false, nullptr);
}

static Buffer
current_buffer(BxCursor *cursor)
{
	return ((BufferHeapTupleTableSlot *) cursor->slot)->buffer;
}

bool
bx_cursor_next(BxCursor *cursor)
{
	CHECK_FOR_INTERRUPTS();
	if (!index_getnext_slot(cursor->scans[cursor->index], ForwardScanDirection, cursor->slot))
		return false;

	bx_message_read(&cursor->message, current_tuple(cursor), cursor->slot->tts_tupleDescriptor);
	return true;
}

bool
bx_cursor_sees(BxCursor *cursor)
{
	return table_tuple_satisfies_snapshot(cursor->store->table, cursor->slot, cursor->latest);
}

/*
 * The open transaction that has locked a row or is removing it, if any.  A key
 * share lock does not count: an update leaves one on the row's new version.
 */
static TransactionId
find_taker(HeapTupleHeader header)
{
	TransactionId xmax = HeapTupleHeaderGetRawXmax(header);
	TransactionId taker = InvalidTransactionId;
	MultiXactMember *members;
	int count;

	if ((header->t_infomask & HEAP_XMAX_INVALID) || HEAP_XMAX_IS_KEYSHR_LOCKED(header->t_infomask))
		return InvalidTransactionId;
	if (!(header->t_infomask & HEAP_XMAX_IS_MULTI))
		return TransactionIdIsInProgress(xmax) ? xmax : InvalidTransactionId;

	count =
		GetMultiXactIdMembers(xmax, &members, false, HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask));
	for (int i = 0; i < count && !TransactionIdIsValid(taker); i++)
	{
		if (TransactionIdIsInProgress(members[i].xid))
			taker = members[i].xid;
	}
	if (count > 0)
		pfree(members);
	return taker;
}

/* The row can change as soon as this returns, but never from gone to anything else. */
BxStanding
bx_cursor_standing(BxCursor *cursor, TransactionId *xid)
{
	HeapTuple tuple = current_tuple(cursor);
	Buffer buffer = current_buffer(cursor);
	BxStanding standing = BX_ROW_GONE;
	TransactionId dead_after;
	HTSV_Result result;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	result = HeapTupleSatisfiesVacuumHorizon(tuple, buffer, &dead_after);
	*xid = HeapTupleHeaderGetRawXmin(tuple->t_data);

	if (result == HEAPTUPLE_INSERT_IN_PROGRESS && !TransactionIdIsCurrentTransactionId(*xid))
		standing = BX_ROW_SENDING;
	else if (result != HEAPTUPLE_DEAD && result != HEAPTUPLE_RECENTLY_DEAD)
	{
		*xid = find_taker(tuple->t_data);
		standing = TransactionIdIsValid(*xid) ? BX_ROW_TAKEN : BX_ROW_FREE;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return standing;
}

void
bx_cursor_await_sender(BxCursor *cursor)
{
	HeapTupleHeader header = current_tuple(cursor)->t_data;
	Buffer buffer = current_buffer(cursor);
	TransactionId xid;
	uint32 token;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	xid = HeapTupleHeaderGetRawXmin(header);
	token = HeapTupleHeaderIsSpeculative(header) ? HeapTupleHeaderGetSpeculativeToken(header) : 0;
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	/* A speculative insertion that was given up has no transaction. */
	if (!TransactionIdIsValid(xid))
		return;
	if (token != 0)
		SpeculativeInsertionWait(xid, token);
	else
		XactLockTableWait(xid, cursor->store->table, &cursor->message.tid, XLTW_InsertIndexUnique);
}
