/*
 * process.c
 *		What the background processes have in common.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"

#include "compat.h"
#include "shared/pool.h"
#include "worker/process.h"

MemoryContext
bx_process_start(void)
{
	MemoryContext context =
		AllocSetContextCreate(TopMemoryContext, "batchx", ALLOCSET_DEFAULT_SIZES);

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	return context;
}

void
bx_process_connect(Datum slot)
{
	int64 token;

	memcpy(&token, MyBgworkerEntry->bgw_extra, sizeof(token));
	if (!bx_pool_attach(DatumGetInt32(slot), token))
		proc_exit(0);

	/* With no role, as a scout has, this connects as the bootstrap superuser. */
	BackgroundWorkerInitializeConnectionByOid(bx_my_slot->database, bx_my_slot->role,
											  BGWORKER_BYPASS_ROLELOGINCHECK);
	pgstat_report_appname("batchx");
}
