/*
 * queue.h
 *		Named queues, and who may use them.
 */
#ifndef BX_QUEUE_H
#define BX_QUEUE_H

#include "datatype/timestamp.h"

#include "shared/topic.h"

typedef struct BxQueue
{
	const char *name;
	int32 id;
	int64 lease; /* in microseconds */
	int max_attempts;
} BxQueue;

/*
 * Finds a queue that the current user may use, and keeps it from being dropped
 * until the transaction ends.  The result points to "name".
 */
extern void bx_queue_lock(BxQueue *queue, const char *name);

/* For a caller that has changed nothing since it locked the queue. */
extern void bx_queue_unlock(const BxQueue *queue);

/* Whether this queue still exists, and the current user may use it. */
extern bool bx_queue_is_usable(const char *name, int32 id);

/* Makes every session read the queues again, once this transaction commits. */
extern void bx_queue_invalidate(void);

/* What is signalled when one of the queue's messages gets a due time. */
extern BxTopic bx_queue_topic(int32 id);

/* In microseconds from now.  A negative delay is none; "what" names it in an error. */
extern int64 bx_queue_delay(const Interval *interval, const char *what);
extern int64 bx_queue_lease(const Interval *interval);

/* A NULL lease or 0 attempts stands for the default, or for what the queue has. */
extern void bx_queue_create(const char *name, const Interval *lease, int max_attempts);
extern void bx_queue_drop(const char *name, bool if_exists);

extern void bx_queue_set_grant(const char *name, Oid role, bool granted);

#endif
