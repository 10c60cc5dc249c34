/*
 * shared.c
 *		Shared memory that is made on first use, and the settings.
 */
#include "postgres.h"

#include "postmaster/interrupt.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#include "shared/shared.h"

bool bx_enabled = true;
int bx_max_workers = 4;
int bx_history = 30 * 24 * 60 * 60;
int bx_lock_timeout = 200;

static int *tranche = nullptr;

void *
bx_shared_struct(const char *name, Size size, void (*init)(void *))
{
	void *shared;
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	if (tranche == nullptr)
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
		if (init != nullptr)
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

bool
bx_is_enabled(void)
{
	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
	}
	return bx_enabled;
}
