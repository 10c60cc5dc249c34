/*
 * lock.c
 *		The engine's locks.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/builtins.h"

#include "shared/lock.h"

/* So that starting any number of runs in one transaction fits in the lock table. */
constexpr int START_LOCKS = 1024;

/* PostgreSQL's own advisory locks have 1 or 2 here. */
typedef enum LockKind
{
	LOCK_UNIT = 0x6278,
	LOCK_JOB,
	LOCK_START,
	LOCK_RUN,
	LOCK_STEP,
} LockKind;

static LOCKTAG
tag_of(LockKind kind, uint64 id)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (id >> 32), (uint32) id, kind);
	return tag;
}

static void
acquire(LockKind kind, uint64 id, LOCKMODE mode)
{
	LOCKTAG tag = tag_of(kind, id);

	(void) LockAcquire(&tag, mode, false, false);
}

static uint64
job_key(const char *job)
{
	return hash_bytes_extended((const unsigned char *) job, (int) strlen(job), 0);
}

bool
bx_lock_try_unit(int64 unit_id)
{
	LOCKTAG tag = tag_of(LOCK_UNIT, unit_id);

	return LockAcquire(&tag, ExclusiveLock, true, true) != LOCKACQUIRE_NOT_AVAIL;
}

void
bx_unlock_unit(void)
{
	LockReleaseSession(USER_LOCKMETHOD);
}

void
bx_lock_job(const char *job)
{
	acquire(LOCK_JOB, job_key(job), ExclusiveLock);
}

void
bx_lock_job_shared(const char *job)
{
	acquire(LOCK_JOB, job_key(job), ShareLock);
}

void
bx_lock_start(const char *job, Jsonb *params)
{
	uint32 hash =
		params ? DatumGetUInt32(DirectFunctionCall1(jsonb_hash, JsonbPGetDatum(params))) : 0;

	acquire(LOCK_START, job_key(job) + hash % START_LOCKS, ExclusiveLock);
}

void
bx_lock_run(int64 root_id)
{
	acquire(LOCK_RUN, root_id, ExclusiveLock);
}

void
bx_lock_step(int64 step_id)
{
	acquire(LOCK_STEP, step_id, ExclusiveLock);
}
