/*
 * message.h
 *		A message, as a row of batchx.message.
 */
#ifndef BX_MESSAGE_H
#define BX_MESSAGE_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "datatype/timestamp.h"
#include "storage/itemptr.h"
#include "utils/uuid.h"

/*
 * A queue's messages lie in lanes, each in the order of due time.  Due messages
 * are handed out lane by lane, so that one that failed does not wait behind a
 * backlog of younger ones.  The numbers are stored.
 */
typedef enum BxLane
{
	BX_LANE_BACKOFF,   /* a worker failed on it */
	BX_LANE_LEASED,	   /* it is under a lease, or was */
	BX_LANE_NEW,	   /* it has not been handed out */
	BX_LANE_EXHAUSTED, /* it is on its last attempt, or dead */
} BxLane;

typedef enum BxMessageState
{
	BX_MESSAGE_PENDING,
	BX_MESSAGE_IN_PROGRESS,
	BX_MESSAGE_DEAD,
} BxMessageState;

typedef struct BxMessage
{
	int64 id;
	TimestampTz due_at;
	TimestampTz enqueued_at;
	int32 queue_id;
	int attempt;
	BxLane lane;
	bool leased; /* it has a receipt, which holds until it is handed out again */
	bool extended;
	pg_uuid_t receipt;

	/* These may be toasted, and point into the row that was read. */
	struct varlena *dedupe_key; /* or NULL */
	struct varlena *error;		/* or NULL */
	struct varlena *payload;

	ItemPointerData tid;
	bool external; /* some of it lies in the TOAST table */
} BxMessage;

extern void bx_message_read(BxMessage *message, HeapTuple tuple, TupleDesc desc);
extern HeapTuple bx_message_form(const BxMessage *message, TupleDesc desc);

/* What its lane and lease make of it, at "now". */
extern BxMessageState bx_message_state(const BxMessage *message, TimestampTz now);

/* Gives it a new receipt, which also tells its present lane and due time. */
extern void bx_message_issue_receipt(BxMessage *message);
extern BxLane bx_receipt_lane(const pg_uuid_t *receipt);
extern TimestampTz bx_receipt_due_at(const pg_uuid_t *receipt);

#endif
