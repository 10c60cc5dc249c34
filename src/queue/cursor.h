/*
 * cursor.h
 *		Read rows of the message table through its indexes.
 */
#ifndef BX_CURSOR_H
#define BX_CURSOR_H

#include "access/genam.h"
#include "executor/tuptable.h"
#include "utils/snapshot.h"

#include "queue/store.h"

/* What transactions have done, or are doing, to a row version. */
typedef enum BxStanding
{
	BX_ROW_FREE,	/* it is there for the taking */
	BX_ROW_SENDING, /* another transaction is adding it */
	BX_ROW_TAKEN,	/* a transaction, perhaps this one, has locked it or is removing it */
	BX_ROW_GONE,	/* for good */
} BxStanding;

typedef struct BxCursor
{
	BxStore *store;
	IndexScanDesc scans[BX_INDEXES]; /* begun when first needed */
	BxIndex index;
	SnapshotData versions;
	Snapshot latest;
	TupleTableSlot *slot;

	/* The row that the cursor is on, valid until it moves. */
	BxMessage message;
} BxCursor;

extern void bx_cursor_open(BxCursor *cursor, BxStore *store);
extern void bx_cursor_close(BxCursor *cursor);

/* These go to just before the queue's rows that have such a key. */
extern void bx_cursor_seek_from(BxCursor *cursor, BxLane lane, TimestampTz due_at);
extern void bx_cursor_seek_at(BxCursor *cursor, BxLane lane, TimestampTz due_at);
extern void bx_cursor_seek_key(BxCursor *cursor, BxIndex index, Datum key);

/* Moves to the next row version that any transaction may still care about. */
extern bool bx_cursor_next(BxCursor *cursor);

/* Also gives the transaction that is sending or has taken the row. */
extern BxStanding bx_cursor_standing(BxCursor *cursor, TransactionId *xid);

/* Whether the row was there when the cursor was opened or last refreshed. */
extern bool bx_cursor_sees(BxCursor *cursor);

/* Takes in all that has committed and all that this transaction has done.  Seek again after it. */
extern void bx_cursor_refresh(BxCursor *cursor);

/* Waits until the sender of the row has made up its mind. */
extern void bx_cursor_await_sender(BxCursor *cursor);

#endif
