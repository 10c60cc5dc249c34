/*
 * batchx.c
 *		Start-up of the library, and its settings.
 *
 * The library may be loaded at any time, so no setting needs a restart.
 */
#include "postgres.h"

#include <limits.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#include "compat.h"
#include "shared/launch.h"
#include "shared/pool.h"
#include "shared/shared.h"

PG_MODULE_MAGIC;

static shmem_request_hook_type next_shmem_request = nullptr;

static void
request_shared_memory(void)
{
	if (next_shmem_request)
		next_shmem_request();
	RequestAddinShmemSpace(BX_SHARED_BYTES);
}

static void
define_settings(void)
{
	DefineCustomBoolVariable("batchx.enabled", "Lets batchx work on runs.",
							 "While it is off, runs wait where they are.", &bx_enabled, bx_enabled,
							 PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
	DefineCustomIntVariable("batchx.max_workers", "Sets how many workers batchx may use at once.",
							"They, and one launcher, count against max_worker_processes.",
							&bx_max_workers, bx_max_workers, 1, BX_MAX_SLOTS, PGC_SIGHUP, 0,
							nullptr, nullptr, nullptr);
	DefineCustomIntVariable("batchx.history",
							"Sets how long completed and abandoned runs are kept.",
							"0 keeps them for ever.", &bx_history, bx_history, 0, INT_MAX,
							PGC_SUSET, GUC_UNIT_S, nullptr, nullptr, nullptr);
	DefineCustomIntVariable("batchx.lock_timeout",
							"Sets how long a chunk or task waits for a lock before it gives way.",
							nullptr, &bx_lock_timeout, bx_lock_timeout, 1, INT_MAX, PGC_USERSET,
							GUC_UNIT_MS, nullptr, nullptr, nullptr);
	MarkGUCPrefixReserved("batchx");
}

void
_PG_init(void)
{
	define_settings();
	if (process_shared_preload_libraries_in_progress)
	{
		next_shmem_request = shmem_request_hook;
		shmem_request_hook = request_shared_memory;
		bx_launch_launcher_at_boot();
	}
}
