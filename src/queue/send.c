/*
 * send.c
 *		Add messages to a queue.
 *
 * Of a queue's pending and in-progress messages, at most one has a given
 * dedupe key.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/xact.h"
#include "commands/sequence.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "queue/cursor.h"
#include "queue/send.h"

constexpr int MAX_PAYLOAD_MB = 16;

/* Well within what an index entry can hold. */
constexpr int MAX_DEDUPE_KEY_BYTES = 1024;

static void
check_sizes(const BxStore *store, Datum payload, const text *dedupe_key)
{
	Size size = toast_raw_datum_size(payload);

	if (size > (Size) MAX_PAYLOAD_MB * 1024 * 1024)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("payload is too large for queue \"%s\"", store->queue.name),
				errdetail("It takes %zu bytes, and the limit is %d MB.", size, MAX_PAYLOAD_MB),
				errhint("Keep the data in a table, and send its key."));

	if (dedupe_key != nullptr && VARSIZE_ANY_EXHDR(dedupe_key) > MAX_DEDUPE_KEY_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("dedupe_key is too long for queue \"%s\"", store->queue.name),
				errdetail("It takes %zu bytes, and the limit is %d.",
						  (Size) VARSIZE_ANY_EXHDR(dedupe_key), MAX_DEDUPE_KEY_BYTES),
				errhint("Use a hash of the key."));
}

/*
 * A message that will never be handled again must not swallow a new one.  That
 * is a dead one, or the one whose handler is sending its successor.
 */
static bool
yields_key(BxCursor *cursor)
{
	TransactionId taker;

	if (bx_cursor_standing(cursor, &taker) == BX_ROW_TAKEN &&
		TransactionIdIsCurrentTransactionId(taker))
		return true;
	return bx_message_state(&cursor->message, GetCurrentTimestamp()) == BX_MESSAGE_DEAD;
}

/* Puts the cursor on the message that has the key, if there is one. */
static bool
find_key(BxCursor *cursor, const struct varlena *key)
{
	bx_cursor_seek_key(cursor, BX_INDEX_DEDUPE, PointerGetDatum(key));
	while (bx_cursor_next(cursor))
	{
		if (bx_cursor_sees(cursor))
			return true;
	}
	return false;
}

static void
await_rival(BxCursor *cursor, const struct varlena *key)
{
	TransactionId sender;

	bx_cursor_seek_key(cursor, BX_INDEX_DEDUPE, PointerGetDatum(key));
	while (bx_cursor_next(cursor))
	{
		if (bx_cursor_standing(cursor, &sender) == BX_ROW_SENDING)
		{
			bx_cursor_await_sender(cursor);
			return;
		}
	}
}

/* One try, which returns the id of the message that has the key, or 0. */
static int64
try_send_unique(BxCursor *cursor, BxMessage *message)
{
	if (find_key(cursor, message->dedupe_key))
	{
		if (!yields_key(cursor))
			return cursor->message.id;

		cursor->message.dedupe_key = nullptr;
		bx_store_update(cursor->store, &cursor->message);
		return 0;
	}

	if (message->id == 0)
		message->id = nextval_internal(cursor->store->sequence, false);
	if (bx_store_insert_unique(cursor->store, message))
		return message->id;

	await_rival(cursor, message->dedupe_key);
	return 0;
}

static int64
send_unique(BxStore *store, BxMessage *message)
{
	BxCursor cursor;
	int64 id;

	bx_cursor_open(&cursor, store);
	while ((id = try_send_unique(&cursor, message)) == 0)
		bx_cursor_refresh(&cursor);
	bx_cursor_close(&cursor);
	return id;
}

int64
bx_send(BxStore *store, Datum payload, int64 delay, text *dedupe_key)
{
	/* By the clock, so that a long transaction does not send into the past. */
	TimestampTz now = GetCurrentTimestamp();
	BxMessage message = {
		.due_at = now + delay,
		.enqueued_at = now,
		.queue_id = store->queue.id,
		.lane = BX_LANE_NEW,
		.dedupe_key = dedupe_key,
		.payload = (struct varlena *) DatumGetPointer(payload),
	};

	check_sizes(store, payload, dedupe_key);
	if (dedupe_key != nullptr)
		return send_unique(store, &message);

	message.id = nextval_internal(store->sequence, false);
	bx_store_insert(store, &message);
	return message.id;
}
