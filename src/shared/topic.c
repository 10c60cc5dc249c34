/*
 * topic.c
 *		Wait for a commit elsewhere, without polling.
 *
 * A waiter announces itself and then checks the version; a signaller raises
 * the version and then looks for waiters.  One of them sees the other.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/condition_variable.h"
#include "utils/array.h"
#include "utils/timestamp.h"

#include "shared/pool.h"
#include "shared/shared.h"
#include "shared/topic.h"

constexpr int COUNTERS = 127;
constexpr int MAX_PARKED = 256;

typedef struct Counter
{
	pg_atomic_uint32 version;
	pg_atomic_uint32 has_parked;
	ConditionVariable changed;
} Counter;

typedef struct Parked
{
	TimestampTz until; /* the entry is free once this has passed */
	int64 epoch;
	Oid database;
	Oid role;
	BxTopic topic;
} Parked;

typedef struct Topics
{
	Counter counters[COUNTERS];
	LWLock lock;
	Parked parked[MAX_PARKED];
} Topics;

static Topics *topics = nullptr;

static void
init_topics(void *shared)
{
	Topics *made = shared;

	bx_shared_init_lock(&made->lock);
	for (int i = 0; i < COUNTERS; i++)
	{
		pg_atomic_init_u32(&made->counters[i].version, 0);
		pg_atomic_init_u32(&made->counters[i].has_parked, 0);
		ConditionVariableInit(&made->counters[i].changed);
	}
}

static void
attach(void)
{
	if (topics == nullptr)
		topics = bx_shared_struct("batchx topics", sizeof(Topics), init_topics);
}

static Counter *
counter_of(BxTopic topic)
{
	Assert(topic != BX_NO_TOPIC);
	attach();
	return &topics->counters[topic - 1];
}

/* A topic is the number of its counter, from 1. */
BxTopic
bx_topic(BxTopicKind kind, int64 id)
{
	return (BxTopic) (((uint64) id + murmurhash32(MyDatabaseId * 2 + kind)) % COUNTERS) + 1;
}

uint32
bx_topic_version(BxTopic topic)
{
	uint32 version = pg_atomic_read_u32(&counter_of(topic)->version);

	pg_memory_barrier();
	return version;
}

bool
bx_topic_wait(BxTopic topic, uint32 version, TimestampTz until)
{
	/* Sleeping on the variable itself would sleep through the latch. */
	ConditionVariablePrepareToSleep(&counter_of(topic)->changed);
	pg_memory_barrier();
	if (bx_topic_version(topic) == version)
		bx_pool_sleep(until);
	ConditionVariableCancelSleep();
	return bx_topic_version(topic) != version;
}

static void
unpark(BxTopic topic)
{
	TimestampTz now = GetCurrentTimestamp();

	LWLockAcquire(&topics->lock, LW_EXCLUSIVE);
	pg_atomic_write_u32(&counter_of(topic)->has_parked, 0);
	for (Parked *parked = topics->parked; parked < topics->parked + MAX_PARKED; parked++)
	{
		if (parked->topic == topic && parked->until > now)
		{
			parked->until = 0;
			bx_pool_demand(parked->database, parked->role, now);
		}
	}
	LWLockRelease(&topics->lock);
}

void
bx_topic_signal(BxTopic topic)
{
	Counter *counter = counter_of(topic);

	pg_atomic_fetch_add_u32(&counter->version, 1);
	ConditionVariableBroadcast(&counter->changed);
	if (pg_atomic_read_u32(&counter->has_parked))
		unpark(topic);
}

void
bx_topic_signal_all(void)
{
	for (BxTopic topic = 1; topic <= COUNTERS; topic++)
		bx_topic_signal(topic);
}

bool
bx_topic_park(BxTopic topic, uint32 version, int64 epoch, TimestampTz until)
{
	Counter *counter = counter_of(topic);
	TimestampTz now = GetCurrentTimestamp();
	Parked *parked = topics->parked;

	LWLockAcquire(&topics->lock, LW_EXCLUSIVE);
	while (parked < topics->parked + MAX_PARKED && parked->until > now)
		parked++;
	if (parked < topics->parked + MAX_PARKED)
	{
		(void) pg_atomic_exchange_u32(&counter->has_parked, 1);
		if (bx_topic_version(topic) == version)
			*parked = (Parked) {until, epoch, MyDatabaseId, bx_my_slot->role, topic};
	}
	LWLockRelease(&topics->lock);
	return parked < topics->parked + MAX_PARKED;
}

Datum
bx_topic_parked(TimestampTz *until)
{
	TimestampTz now = GetCurrentTimestamp();
	Datum epochs[MAX_PARKED];
	int count = 0;

	attach();
	LWLockAcquire(&topics->lock, LW_SHARED);
	for (Parked *parked = topics->parked; parked < topics->parked + MAX_PARKED; parked++)
	{
		if (parked->until > now && parked->database == MyDatabaseId &&
			parked->role == bx_my_slot->role)
		{
			epochs[count++] = Int64GetDatum(parked->epoch);
			*until = Min(*until, parked->until);
		}
	}
	LWLockRelease(&topics->lock);
	return PointerGetDatum(
		construct_array(epochs, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}
