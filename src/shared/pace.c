/*
 * pace.c
 *		Keep to a rate over all workers.
 *
 * A pace is the time until which what has been done is paid for.  One that is
 * paid up and not held says nothing, so its entry can be reused.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "shared/pace.h"
#include "shared/shared.h"

constexpr int MAX_PACES = 128;

typedef struct Pace
{
	Oid database;
	int part;
	int64 step_id;
	double rate;
	TimestampTz paid_until;
	BxPaceNews news;
} Pace;

typedef struct Paces
{
	LWLock lock;
	Pace entries[MAX_PACES];
} Paces;

static Paces *paces = nullptr;

static void
init_paces(void *shared)
{
	bx_shared_init_lock(&((Paces *) shared)->lock);
}

static void
lock_paces(void)
{
	if (paces == nullptr)
		paces = bx_shared_struct("batchx paces", sizeof(Paces), init_paces);
	LWLockAcquire(&paces->lock, LW_EXCLUSIVE);
}

static Pace *
find(int64 step_id, int part)
{
	for (Pace *pace = paces->entries; pace < paces->entries + MAX_PACES; pace++)
	{
		if (pace->step_id == step_id && pace->part == part && pace->database == MyDatabaseId)
			return pace;
	}
	return nullptr;
}

static TimestampTz
needed_until(const Pace *pace)
{
	return Max(pace->paid_until, Max(pace->news.held_until, pace->news.accepted_at));
}

static Pace *
find_or_add(int64 step_id, int part, TimestampTz now)
{
	Pace *oldest = find(step_id, part);

	if (oldest != nullptr)
		return oldest;
	oldest = paces->entries;
	for (Pace *pace = paces->entries; pace < paces->entries + MAX_PACES; pace++)
	{
		if (needed_until(pace) < needed_until(oldest))
			oldest = pace;
	}
	*oldest =
		(Pace) {.database = MyDatabaseId, .part = part, .step_id = step_id, .paid_until = now};
	return oldest;
}

static int64
price(double count, double rate)
{
	return (int64) (count / rate * USECS_PER_SEC + 0.999);
}

TimestampTz
bx_pace_take(int64 step_id, int part, double rate, double count, int64 slack)
{
	TimestampTz now;
	TimestampTz again = 0;
	Pace *pace;

	lock_paces();
	now = GetCurrentTimestamp();
	pace = find_or_add(step_id, part, now);

	/* What is still owed is paid off at the new rate. */
	if (pace->rate != rate && pace->paid_until > now)
		pace->paid_until = now + (int64) ((double) (pace->paid_until - now) * pace->rate / rate);
	pace->rate = rate;

	if (pace->paid_until > now)
		again = pace->paid_until;
	else
		pace->paid_until = Max(pace->paid_until, now - slack) + price(count, rate);
	LWLockRelease(&paces->lock);
	return again;
}

void
bx_pace_refund(int64 step_id, int part, double count)
{
	Pace *pace;

	lock_paces();
	pace = find(step_id, part);
	if (pace != nullptr && pace->rate > 0)
		pace->paid_until -= price(count, pace->rate);
	LWLockRelease(&paces->lock);
}

void
bx_pace_exchange(int64 step_id, int part, BxPaceNews *news)
{
	TimestampTz now = GetCurrentTimestamp();
	Pace *pace;

	lock_paces();
	pace = find_or_add(step_id, part, now);
	news->held_until = Max(news->held_until, pace->news.held_until);
	news->accepted_at = Max(news->accepted_at, pace->news.accepted_at);
	pace->news = *news;
	LWLockRelease(&paces->lock);
}

void
bx_pace_forget(int64 step_id)
{
	lock_paces();
	for (Pace *pace = paces->entries; pace < paces->entries + MAX_PACES; pace++)
	{
		if (pace->step_id == step_id && pace->database == MyDatabaseId)
			*pace = (Pace) {};
	}
	LWLockRelease(&paces->lock);
}
