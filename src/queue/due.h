/*
 * due.h
 *		Go through a queue's due messages, oldest first, without waiting.
 */
#ifndef BX_DUE_H
#define BX_DUE_H

#include "queue/cursor.h"

typedef struct BxDueScan BxDueScan;

struct BxDueScan
{
	/* Is offered each message that seems free, and says whether it took it. */
	bool (*take)(BxDueScan *scan, BxMessage *message);
	BxStore *store;
	bool satisfied; /* set by "take" to end the scan */

	/* If the scan was not satisfied: when to look again, should no commit be signalled. */
	TimestampTz look_again;

	/* Set by a caller that would not hear of a sender that was prepared before a restart. */
	bool watches_senders;
};

extern void bx_due_scan(BxDueScan *scan);

/* Whether a lane holds no message, due or not. */
extern bool bx_due_lane_is_empty(BxStore *store, BxLane lane);

#endif
