/*
 * wake.h
 *		Tell other processes what this transaction did, once it has committed.
 *
 * Nothing is told of a transaction or savepoint that rolls back.  For a
 * prepared transaction the launcher does the telling.
 */
#ifndef BX_WAKE_H
#define BX_WAKE_H

#include "shared/topic.h"

/* Signals a topic.  Cheap to call again and again. */
extern void bx_wake_topic(BxTopic topic);

/* Work for this role falls due at "due". */
extern void bx_wake_role(Oid role, TimestampTz due);

/*
 * Makes the workers of a run or a step hand back their units, and so see what
 * has changed: at the next chunk boundary or, with "cancel", at once.
 */
extern void bx_wake_run(int64 run_id, bool cancel);
extern void bx_wake_step(int64 step_id, bool cancel);

/* Sends a notification on channel batchx, unless the transaction is prepared. */
extern void bx_wake_listeners(const char *payload);

/* Removes a file. */
extern void bx_wake_unlink(const char *path);

/* Has this database looked at again when a prepared transaction ends. */
extern void bx_wake_after_prepared(TransactionId xid);

/* For the launcher: tells of prepared transactions that ended, and returns whether any remain. */
extern bool bx_wake_poll_prepared(void);

#endif
