/*
 * topic.h
 *		Wait for a commit elsewhere, without polling.
 *
 * A topic stands for something that can change, such as a queue or a run.  To
 * wait without a race, take the topic's version, look at the tables, and then
 * wait for the version to pass.  Topics share counters, so a wake-up may be
 * for nothing; it is never lost.
 */
#ifndef BX_TOPIC_H
#define BX_TOPIC_H

#include "datatype/timestamp.h"

typedef uint32 BxTopic;

constexpr int BX_NO_TOPIC = 0;

typedef enum BxTopicKind
{
	BX_TOPIC_RUN,
	BX_TOPIC_QUEUE,
} BxTopicKind;

/* The topic of an object in this database. */
extern BxTopic bx_topic(BxTopicKind kind, int64 id);

extern uint32 bx_topic_version(BxTopic topic);

/*
 * Sleeps until the version has passed, "until" has come or the latch is set,
 * and returns whether the version has passed.  Checks for interrupts.
 */
extern bool bx_topic_wait(BxTopic topic, uint32 version, TimestampTz until);

/* Wakes the topic's waiters now.  Most callers want bx_wake_topic(). */
extern void bx_topic_signal(BxTopic topic);

/*
 * A unit can wait for a topic without a worker.  It stays due in the tables,
 * and claims pass over it while it is parked here under its epoch.  Parking
 * returns false if there is no room.
 */
extern bool bx_topic_park(BxTopic topic, uint32 version, int64 epoch, TimestampTz until);

/* The epochs parked for this worker's role, as a bigint[].  Lowers "until" to the first end. */
extern Datum bx_topic_parked(TimestampTz *until);

/* Signals every topic. */
extern void bx_topic_signal_all(void);

#endif
