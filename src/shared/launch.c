/*
 * launch.c
 *		Ask the postmaster for background processes.
 *
 * The launcher has a restart time, so however it was started, it comes back
 * after a crash.  If two are asked for, the second leaves for good.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/timestamp.h"

#include "shared/launch.h"
#include "shared/pool.h"

constexpr int ASK_AGAIN_MS = 1000;

BackgroundWorker
bx_launch_describe(const char *type, const char *function)
{
	BackgroundWorker process = {
		.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "batchx",
	};

	strlcpy(process.bgw_name, type, sizeof(process.bgw_name));
	strlcpy(process.bgw_type, type, sizeof(process.bgw_type));
	strlcpy(process.bgw_function_name, function, sizeof(process.bgw_function_name));
	return process;
}

static BackgroundWorker
describe_launcher(void)
{
	BackgroundWorker launcher = bx_launch_describe("batchx launcher", "bx_launcher_main");

	launcher.bgw_restart_time = 1;
	return launcher;
}

void
bx_launch_launcher_at_boot(void)
{
	BackgroundWorker launcher = describe_launcher();

	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&launcher);
}

void
bx_launch_launcher(void)
{
	BxPool *pool = bx_pool();
	TimestampTz now;
	bool ask;

	if (pool->launcher_pid != 0 || IsBinaryUpgrade || RecoveryInProgress())
		return;
	now = GetCurrentTimestamp();
	bx_pool_lock(LW_EXCLUSIVE);
	ask = TimestampDifferenceExceeds(pool->launcher_asked_at, now, ASK_AGAIN_MS);
	if (ask)
		pool->launcher_asked_at = now;
	bx_pool_unlock();

	if (ask)
	{
		BackgroundWorker launcher = describe_launcher();

		pool->full = !RegisterDynamicBackgroundWorker(&launcher, nullptr);
	}
}
