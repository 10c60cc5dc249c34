/*
 * lease.c
 *		Hand messages out against a receipt, and take them back.
 *
 * A lease is only a due time in the future, so nothing has to happen when it
 * expires.  A message on its last attempt already lies in the lane that is
 * never handed out, and is dead from the moment that its lease ends.
 *
 * A change that loses a race looks for its receipt again, and so finds either
 * the message's new version or that the receipt has gone stale.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/qunique.h"
#include "utils/timestamp.h"

#include "queue/lease.h"

/* The leases of one poll begin a few microseconds apart. */
constexpr int RUN_GAP_MICROS = 50;
constexpr int SHORTEST_RUN = 4;

void
bx_lease_charge(const BxQueue *queue, BxMessage *message, BxLane lane, int64 length)
{
	message->attempt++;
	message->lane = message->attempt < queue->max_attempts ? lane : BX_LANE_EXHAUSTED;
	message->due_at = GetCurrentTimestamp() + length;
	message->leased = message->extended = false;
}

bool
bx_lease_begin(BxStore *store, BxMessage *message, BxLane lane, int64 length)
{
	bx_lease_charge(&store->queue, message, lane, length);
	bx_message_issue_receipt(message);
	return bx_store_try_update(store, message);
}

static bool
next_with_receipt(BxCursor *cursor, const pg_uuid_t *receipt)
{
	while (bx_cursor_next(cursor))
	{
		if (cursor->message.leased && memcmp(&cursor->message.receipt, receipt, UUID_LEN) == 0 &&
			bx_cursor_sees(cursor))
			return true;
	}
	return false;
}

bool
bx_lease_find(BxCursor *cursor, const pg_uuid_t *receipt)
{
	bx_cursor_seek_at(cursor, bx_receipt_lane(receipt), bx_receipt_due_at(receipt));
	if (next_with_receipt(cursor, receipt))
		return true;

	bx_cursor_seek_key(cursor, BX_INDEX_EXTENDED, UUIDPGetDatum(receipt));
	return next_with_receipt(cursor, receipt);
}

bool
bx_lease_complete(BxCursor *cursor, const pg_uuid_t *receipt)
{
	for (; bx_lease_find(cursor, receipt); bx_cursor_refresh(cursor))
	{
		if (bx_store_delete(cursor->store, &cursor->message.tid, GetCurrentCommandId(true), true))
			return true;
	}
	return false;
}

/* This is also the order of their due times. */
static int
compare_receipts(const void *a, const void *b)
{
	return memcmp(a, b, UUID_LEN);
}

/* How many of these receipts lie so close together that one scan is cheaper than a search each. */
static int
run_length(const pg_uuid_t *receipts, int count)
{
	int length = 1;

	while (length < count && bx_receipt_lane(&receipts[length]) == bx_receipt_lane(receipts) &&
		   bx_receipt_due_at(&receipts[length]) - bx_receipt_due_at(&receipts[length - 1]) <=
			   RUN_GAP_MICROS)
		length++;
	return length;
}

/* Removes those of a run's messages that are where their receipts say, and marks them. */
static void
complete_run(BxCursor *cursor, const pg_uuid_t *run, int length, bool *removed)
{
	BxMessage *message = &cursor->message;
	TimestampTz end = bx_receipt_due_at(&run[length - 1]);

	bx_cursor_seek_from(cursor, bx_receipt_lane(run), bx_receipt_due_at(run));
	while (bx_cursor_next(cursor) && message->due_at <= end)
	{
		const pg_uuid_t *receipt =
			message->leased ? bsearch(&message->receipt, run, length, UUID_LEN, compare_receipts)
							: nullptr;

		if (receipt != nullptr && bx_cursor_sees(cursor) &&
			bx_store_delete(cursor->store, &message->tid, GetCurrentCommandId(true), true))
			removed[receipt - run] = true;
	}
}

int
bx_lease_complete_many(BxCursor *cursor, pg_uuid_t *receipts, int count)
{
	bool *removed = palloc0(count);
	int completed = 0;

	qsort(receipts, count, UUID_LEN, compare_receipts);
	count = qunique(receipts, count, UUID_LEN, compare_receipts);

	for (int first = 0, length; first < count; first += length)
	{
		length = run_length(receipts + first, count - first);
		if (length >= SHORTEST_RUN)
			complete_run(cursor, receipts + first, length, removed + first);
	}
	for (int i = 0; i < count; i++)
		completed += removed[i] || bx_lease_complete(cursor, &receipts[i]);
	return completed;
}

bool
bx_lease_release(BxCursor *cursor, const pg_uuid_t *receipt, int64 delay, text *error)
{
	BxMessage *message = &cursor->message;

	for (; bx_lease_find(cursor, receipt); bx_cursor_refresh(cursor))
	{
		message->leased = message->extended = false;
		message->due_at = GetCurrentTimestamp() + (message->lane == BX_LANE_EXHAUSTED ? 0 : delay);
		if (error != nullptr)
			message->error = error;
		if (bx_store_update(cursor->store, message))
			return true;
	}
	return false;
}

bool
bx_lease_extend(BxCursor *cursor, const pg_uuid_t *receipt, int64 length)
{
	BxMessage *message = &cursor->message;

	for (; bx_lease_find(cursor, receipt); bx_cursor_refresh(cursor))
	{
		message->extended = true;
		message->due_at = GetCurrentTimestamp() + length;
		if (bx_store_update(cursor->store, message))
			return true;
	}
	return false;
}
