/*
 * shared.c
 *		Shared memory that is made on first use, and the settings.
 */
#include "postgres.h"

#include "storage/shmem.h"

#include "shared/shared.h"

bool bx_enabled = true;
int bx_max_workers = 4;
int bx_history = 30 * 24 * 60 * 60;
int bx_lock_timeout = 200;

static int *tranche = NULL;

void *
bx_shared_struct(const char *name, Size size, void (*init)(void *))
{
	void *shared;
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	if (tranche == NULL)
	{
		tranche = ShmemInitStruct("batchx tranche", sizeof(int), &found);
		if (!found)
			*tranche = LWLockNewTrancheId();
		LWLockRegisterTranche(*tranche, "batchx");
	}
	shared = ShmemInitStruct(name, size, &found);
	if (!found)
	{
		memset(shared, 0, size);
		if (init != NULL)
			init(shared);
	}
	LWLockRelease(AddinShmemInitLock);
	return shared;
}

void
bx_shared_init_lock(LWLock *lock)
{
	LWLockInitialize(lock, *tranche);
}
