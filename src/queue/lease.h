/*
 * lease.h
 *		Hand messages out against a receipt, and take them back.
 *
 * Lengths of time are in microseconds.
 */
#ifndef BX_LEASE_H
#define BX_LEASE_H

#include "queue/cursor.h"

/* Counts an attempt, and sets the message aside for that long in "lane", unless it was the last. */
extern void bx_lease_charge(const BxQueue *queue, BxMessage *message, BxLane lane, int64 length);

/* Charges a free message and gives it a receipt.  Returns false if another got in first. */
extern bool bx_lease_begin(BxStore *store, BxMessage *message, BxLane lane, int64 length);

/* Puts the cursor on the message with this receipt, if there is one. */
extern bool bx_lease_find(BxCursor *cursor, const pg_uuid_t *receipt);

/* These return false, and change nothing, if no message of the queue has the receipt. */
extern bool bx_lease_complete(BxCursor *cursor, const pg_uuid_t *receipt);
extern bool bx_lease_release(BxCursor *cursor, const pg_uuid_t *receipt, int64 delay, text *error);
extern bool bx_lease_extend(BxCursor *cursor, const pg_uuid_t *receipt, int64 length);

/* Returns how many it removed.  Sorts the receipts. */
extern int bx_lease_complete_many(BxCursor *cursor, pg_uuid_t *receipts, int count);

#endif
