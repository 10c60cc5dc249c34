/*
 * handle.h
 *		Hand messages to a worker, which settles them in the same transaction.
 */
#ifndef BX_HANDLE_H
#define BX_HANDLE_H

#include "queue/cursor.h"

/* A message that this transaction has locked. */
typedef struct BxHeld
{
	int64 id;
	TimestampTz due_at;
	BxLane lane;
	ItemPointerData tid;
} BxHeld;

/* Returns false if another transaction got in first. */
extern bool bx_handle_hold(BxStore *store, const BxMessage *message, BxHeld *held);

/* "command" is the one in which the message was locked. */
extern void bx_handle_remove(BxCursor *cursor, BxHeld *held, CommandId command);

/* Backs the message off or, out of attempts, makes it dead. */
extern void bx_handle_fail(BxCursor *cursor, const BxHeld *held, const char *error);

/*
 * A handler that kills its process leaves no trace of its attempt.  This counts
 * a free message's attempt as failed beforehand, durably, and gives it a
 * receipt by which the next transaction finds it.
 */
extern bool bx_handle_suspect(BxStore *store, BxMessage *message);

/* Whether the message has been suspected, and was not settled afterwards. */
extern bool bx_handle_was_fatal(const BxMessage *message);

#endif
