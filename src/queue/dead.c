/*
 * dead.c
 *		Deal with messages that are out of attempts.
 *
 * Their lane also holds those whose last lease still runs, which are left alone.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "queue/dead.h"

/* Changes a message, and returns false if another transaction has changed it first. */
typedef bool (*Change)(BxStore *store, BxMessage *message);

static int64
change_dead(BxCursor *cursor, const int64 *id, Change change)
{
	int64 changed = 0;

	for (;; bx_cursor_refresh(cursor))
	{
		bool lost_race = false;

		if (id != nullptr)
			bx_cursor_seek_key(cursor, BX_INDEX_EXHAUSTED, Int64GetDatum(*id));
		else
			bx_cursor_seek_from(cursor, BX_LANE_EXHAUSTED, DT_NOBEGIN);

		while (bx_cursor_next(cursor))
		{
			if (bx_message_state(&cursor->message, GetCurrentTimestamp()) != BX_MESSAGE_DEAD ||
				!bx_cursor_sees(cursor))
				continue;
			if (change(cursor->store, &cursor->message))
				changed++;
			else
				lost_race = true;
		}
		if (!lost_race)
			return changed;
	}
}

static bool
revive(BxStore *store, BxMessage *message)
{
	message->lane = BX_LANE_NEW;
	message->due_at = GetCurrentTimestamp();
	message->attempt = 0;
	message->leased = message->extended = false;
	message->error = nullptr;
	return bx_store_update(store, message);
}

static bool
discard(BxStore *store, BxMessage *message)
{
	return bx_store_delete(store, &message->tid, GetCurrentCommandId(true), true);
}

int64
bx_dead_revive(BxCursor *cursor, const int64 *id)
{
	return change_dead(cursor, id, revive);
}

int64
bx_dead_discard(BxCursor *cursor, const int64 *id)
{
	return change_dead(cursor, id, discard);
}
