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
#include "utils/timestamp.h"

#include "queue/lease.h"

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

bool
bx_lease_release(BxCursor *cursor, const pg_uuid_t *receipt, int64 delay, text *error)
{
	BxMessage *message = &cursor->message;

	for (; bx_lease_find(cursor, receipt); bx_cursor_refresh(cursor))
	{
		message->leased = message->extended = false;
		message->due_at = GetCurrentTimestamp() + (message->lane == BX_LANE_EXHAUSTED ? 0 : delay);
		if (error != NULL)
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

int64
bx_lease_revive(BxCursor *cursor, const int64 *id)
{
	BxMessage *message = &cursor->message;
	int64 revived = 0;
	bool lost_race = false;

	if (id != NULL)
		bx_cursor_seek_key(cursor, BX_INDEX_EXHAUSTED, Int64GetDatum(*id));
	else
		bx_cursor_seek_from(cursor, BX_LANE_EXHAUSTED, DT_NOBEGIN);

	while (bx_cursor_next(cursor))
	{
		TimestampTz now = GetCurrentTimestamp();

		if (bx_message_state(message, now) != BX_MESSAGE_DEAD || !bx_cursor_sees(cursor))
			continue;

		message->lane = BX_LANE_NEW;
		message->due_at = now;
		message->attempt = 0;
		message->leased = message->extended = false;
		message->error = NULL;
		if (bx_store_update(cursor->store, message))
			revived++;
		else
			lost_race = true;
	}
	if (!lost_race)
		return revived;

	bx_cursor_refresh(cursor);
	return revived + bx_lease_revive(cursor, id);
}
