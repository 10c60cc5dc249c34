/*
 * handle.c
 *		Hand messages to a worker, which settles them in the same transaction.
 *
 * A worker takes no lease.  A row lock keeps others away, and dies with the
 * worker's transaction, so an outage or a stop costs a message no attempt.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "queue/handle.h"
#include "queue/lease.h"

constexpr int64 FIRST_BACKOFF = USECS_PER_SEC;
constexpr int64 LONGEST_BACKOFF = 10 * USECS_PER_MINUTE;

/* How long a message waits after its attempt with this number has failed. */
static int64
backoff(int attempt)
{
	return Min(FIRST_BACKOFF << Min(attempt - 1, 20), LONGEST_BACKOFF);
}

bool
bx_handle_hold(BxStore *store, const BxMessage *message, BxHeld *held)
{
	*held = (BxHeld) {message->id, message->due_at, message->lane, message->tid};
	return bx_store_try_lock(store, message);
}

/* The handler may have given the message a new version, by sending its dedupe key. */
static bool
find_held(BxCursor *cursor, const BxHeld *held)
{
	bx_cursor_seek_at(cursor, held->lane, held->due_at);
	while (bx_cursor_next(cursor))
	{
		if (cursor->message.id == held->id && bx_cursor_sees(cursor))
			return true;
	}
	return false;
}

void
bx_handle_remove(BxCursor *cursor, BxHeld *held, CommandId command)
{
	if (!bx_store_delete(cursor->store, &held->tid, command, true) && find_held(cursor, held))
		bx_store_delete(cursor->store, &cursor->message.tid, GetCurrentCommandId(true), true);
}

void
bx_handle_fail(BxCursor *cursor, const BxHeld *held, const char *error)
{
	BxMessage *message = &cursor->message;

	if (!find_held(cursor, held))
		return;

	/* A suspect's attempt has been counted already. */
	if (message->leased && message->lane != BX_LANE_LEASED)
		message->attempt--;

	bx_lease_charge(&cursor->store->queue, message, BX_LANE_BACKOFF, backoff(message->attempt + 1));
	if (message->lane == BX_LANE_EXHAUSTED)
		message->due_at = GetCurrentTimestamp();
	message->error = cstring_to_text(error);

	/* heap_update() mistakes our lock for an update if the handler's own was rolled back. */
	if (bx_store_delete(cursor->store, &message->tid, GetCurrentCommandId(true), true))
		bx_store_insert(cursor->store, message);
}

bool
bx_handle_suspect(BxStore *store, BxMessage *message)
{
	ForceSyncCommit();
	message->error = cstring_to_text("its worker ended while handling it");
	return bx_lease_begin(store, message, BX_LANE_BACKOFF, backoff(message->attempt + 1));
}

bool
bx_handle_was_fatal(const BxMessage *message)
{
	return message->leased && message->lane == BX_LANE_BACKOFF;
}
