/*
 * due.c
 *		Go through a queue's due messages, oldest first, without waiting.
 *
 * Each scan of a lane starts at its head, and leaves the head at the first
 * message that is neither gone nor covered by a hold.  So a removed message is
 * looked at about once, however long it stays in the index.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/subtrans.h"
#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "queue/due.h"
#include "queue/head.h"

/*
 * A lease that was completed leaves an entry that is due when it would have
 * expired.  Passing some of those early saves the next scans from looking at
 * that lane; passing all would be repeated whenever a shorter lease begins.
 */
constexpr int LOOK_AHEAD = 256;

/* Nobody signals a rollback, so a message that another has taken is looked at again. */
constexpr int RECHECK_MILLIS = 500;

typedef struct Walk
{
	BxDueScan *scan;
	BxCursor cursor;
	bool cursor_open;
	TimestampTz now;
	uint32 stamp;
} Walk;

/*
 * Changes when the table, or the whole database, is another one under the same
 * OID, and when rows may have come in unannounced.
 */
static uint32
storage_stamp(const BxStore *store)
{
	HeapTuple database = SearchSysCache1(DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
	uint32 stamp;

	if (!HeapTupleIsValid(database))
		elog(ERROR, "cache lookup failed for database %u", MyDatabaseId);
	stamp = murmurhash32(HeapTupleHeaderGetRawXmin(database->t_data));
	ReleaseSysCache(database);
	return murmurhash32(stamp ^ store->table->rd_rel->relfilenode) ^ store->trigger_version;
}

static void
look_again_by(Walk *walk, TimestampTz when)
{
	walk->scan->look_again = Min(walk->scan->look_again, when);
}

static void
look_again_soon(Walk *walk)
{
	look_again_by(walk, TimestampTzPlusMilliseconds(walk->now, RECHECK_MILLIS));
}

/* Deals with a due row, and returns whether the head may pass it. */
static bool
visit(Walk *walk, BxHead *head, BxStanding standing, TransactionId xid)
{
	TimestampTz due_at = walk->cursor.message.due_at;

	if (standing == BX_ROW_GONE)
		return true;
	if (standing == BX_ROW_SENDING &&
		bx_head_hold(head, due_at, SubTransGetTopmostTransaction(xid), true))
		return true;

	if (standing == BX_ROW_FREE && walk->scan->take(walk->scan, &walk->cursor.message))
		return bx_head_hold(head, due_at, GetCurrentTransactionId(), false);

	look_again_soon(walk);
	return standing == BX_ROW_TAKEN && bx_head_hold(head, due_at, xid, false);
}

static void
scan_lane(Walk *walk, BxLane lane, BxHead *head)
{
	BxCursor *cursor = &walk->cursor;
	TimestampTz reached = DT_NOEND;
	TimestampTz stuck_at = DT_NOEND;
	int ahead = 0;

	if (!walk->cursor_open)
		bx_cursor_open(cursor, walk->scan->store);
	walk->cursor_open = true;

	bx_cursor_seek_from(cursor, lane, head->due_at);
	while (bx_cursor_next(cursor))
	{
		TimestampTz due_at = cursor->message.due_at;
		TransactionId xid;
		BxStanding standing = bx_cursor_standing(cursor, &xid);

		if (due_at <= walk->now && !visit(walk, head, standing, xid))
			stuck_at = Min(stuck_at, due_at);

		if (walk->scan->satisfied ||
			(due_at > walk->now && (standing != BX_ROW_GONE || ++ahead == LOOK_AHEAD)))
		{
			reached = due_at;
			break;
		}
	}
	look_again_by(walk, reached);
	head->due_at = Min(reached, stuck_at);
}

void
bx_due_scan(BxDueScan *scan)
{
	Walk walk = {.scan = scan, .now = GetCurrentTimestamp(), .stamp = storage_stamp(scan->store)};
	int32 queue = scan->store->queue.id;

	scan->look_again = DT_NOEND;
	for (BxLane lane = 0; lane < BX_LANE_EXHAUSTED && !scan->satisfied; lane++)
	{
		BxHead head;

		if (bx_head_read(queue, lane, walk.stamp, walk.now, &head) || head.due_at <= walk.now)
		{
			scan_lane(&walk, lane, &head);
			bx_head_advance(queue, lane, &head);
		}
		else
			look_again_by(&walk, head.due_at);

		for (int i = 0; i < head.nholds; i++)
		{
			if (!head.holds[i].sending || scan->watches_senders)
				look_again_soon(&walk);
		}
	}
	if (walk.cursor_open)
		bx_cursor_close(&walk.cursor);
}

bool
bx_due_lane_is_empty(BxStore *store, BxLane lane)
{
	BxCursor cursor;
	BxHead head;
	bool empty = true;

	bx_head_read(store->queue.id, lane, storage_stamp(store), GetCurrentTimestamp(), &head);
	for (int i = 0; i < head.nholds; i++)
		head.due_at = Min(head.due_at, head.holds[i].due_at);

	bx_cursor_open(&cursor, store);
	bx_cursor_seek_from(&cursor, lane, head.due_at);
	while (empty && bx_cursor_next(&cursor))
		empty = !bx_cursor_sees(&cursor);
	bx_cursor_close(&cursor);
	return empty;
}
