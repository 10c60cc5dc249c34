/*
 * status.c
 *		What the views need to know of the workers.
 *
 * A standby has none, and shows runs as the primary stored them.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "shared/launch.h"
#include "shared/pool.h"
#include "shared/slot.h"
#include "shared/shared.h"

PG_FUNCTION_INFO_V1(bx_worker_state);
PG_FUNCTION_INFO_V1(bx_holdup);
PG_FUNCTION_INFO_V1(bx_pool_full);

/* A launcher that was asked for this recently is taken to be on its way. */
constexpr int LAUNCH_MS = 1000;

/* NULL if the worker that claimed with this epoch is gone; else why it waits, or ''. */
Datum
bx_worker_state(PG_FUNCTION_ARGS)
{
	char *waiting = nullptr;

	if (!RecoveryInProgress() && !bx_slot_is_alive(PG_GETARG_INT64(0), &waiting))
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(waiting ? waiting : ""));
}

/* What keeps all work from starting, or NULL. */
Datum
bx_holdup(PG_FUNCTION_ARGS)
{
	const BxPool *pool = bx_pool();
	const char *reason = nullptr;

	if (RecoveryInProgress())
		PG_RETURN_NULL();

	/* Nothing else is there to notice that a slot has come free. */
	if (pool->launcher_pid == 0 && pool->full)
		bx_launch_launcher();
	if (!bx_enabled)
		reason = "batchx.enabled to be on";
	else if (pool->launcher_pid == 0 && pool->full)
		reason = "a worker: there is no free worker slot for the launcher";
	else if (pool->launcher_pid == 0 &&
			 TimestampDifferenceExceeds(pool->launcher_asked_at, GetCurrentTimestamp(), LAUNCH_MS))
		reason = "a worker: the launcher starts at the next start, wait or restart call";
	if (reason == nullptr)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(reason));
}

Datum
bx_pool_full(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(bx_pool()->full);
}
