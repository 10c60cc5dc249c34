/*
 * head.h
 *		Remember where the messages of a lane begin.
 */
#ifndef BX_HEAD_H
#define BX_HEAD_H

#include "datatype/timestamp.h"

constexpr int BX_HEAD_HOLDS = 5;

/* An open transaction that has messages before the head, none due before "due_at". */
typedef struct BxHold
{
	TimestampTz due_at;
	TransactionId xid;
	bool sending; /* it adds them, rather than takes them */
} BxHold;

typedef struct BxHead
{
	TimestampTz due_at;
	uint64 version;
	int nholds;
	BxHold holds[BX_HEAD_HOLDS];
} BxHead;

/*
 * Gets the head for a scan that is about to begin, moved back for the holds
 * that have ended; returns whether any had.  "stamp" stands for the storage
 * that is to be scanned: what was learned under another stamp is forgotten.
 */
extern bool bx_head_read(int32 queue, int lane, uint32 stamp, TimestampTz now, BxHead *head);

/* Lets the head pass a message of an open transaction, and returns false if it cannot. */
extern bool bx_head_hold(BxHead *head, TimestampTz due_at, TransactionId xid, bool sending);

/* Publishes what a scan made of the head that it read. */
extern void bx_head_advance(int32 queue, int lane, const BxHead *head);

/* For whoever has just put a message into the lane's index. */
extern void bx_head_lower(int32 queue, int lane, TimestampTz due_at);

#endif
