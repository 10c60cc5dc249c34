/*
 * slot.c
 *		The unit that a worker holds, as other processes see it in its slot.
 *
 * An epoch is the high bits of the slot's token and a count of claims, so it
 * tells which process claimed a unit, and no later process has the same.
 */
#include "postgres.h"

#include <signal.h>

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/timestamp.h"

#include "shared/slot.h"

constexpr uint32 WAIT_CLASS_MASK = 0xFF000000U;
constexpr int64 CLAIM_MASK = (INT64CONST(1) << 20) - 1;

void
bx_slot_recall(Oid database, int64 run_id, int64 step_id, bool cancel)
{
	BxPool *pool = bx_pool();

	bx_pool_lock(LW_EXCLUSIVE);
	for (BxSlot *slot = pool->slots; slot < pool->slots + BX_MAX_SLOTS; slot++)
	{
		/* A slot with no step runs on_failure, which is never recalled. */
		if (slot->state != BX_SLOT_BUSY || slot->database != database || slot->step_id == 0 ||
			(slot->run_id != run_id && slot->step_id != step_id))
			continue;
		slot->recalled = true;
		SetLatch(slot->latch);

		/* Under the lock, so that the signal cannot reach the worker's next unit. */
		if (cancel && slot->cancellable)
			(void) kill(slot->pid, SIGINT);
	}
	bx_pool_unlock();
}

static bool
waits_for_lock(int pid)
{
	const PGPROC *process = BackendPidGetProc(pid);

	return process != nullptr && (process->wait_event_info & WAIT_CLASS_MASK) == PG_WAIT_LOCK;
}

bool
bx_slot_is_alive(int64 epoch, char **waiting)
{
	BxPool *pool = bx_pool();
	char reason[BX_WAITING_BYTES] = "";
	bool alive = false;
	int pid = 0;

	bx_pool_lock(LW_SHARED);
	for (BxSlot *slot = pool->slots; slot < pool->slots + BX_MAX_SLOTS; slot++)
	{
		if (slot->state == BX_SLOT_FREE || (slot->token & ~CLAIM_MASK) != (epoch & ~CLAIM_MASK))
			continue;
		alive = true;
		pid = slot->pid;
		if (slot->epoch == epoch && GetCurrentTimestamp() < slot->waiting_until)
			memcpy(reason, slot->waiting, sizeof(reason));
	}
	bx_pool_unlock();
	if (waiting != nullptr && waits_for_lock(pid))
		*waiting = pstrdup(BX_WAITING_FOR_LOCK);
	else if (waiting != nullptr)
		*waiting = reason[0] ? pstrdup(reason) : nullptr;
	return alive;
}

int64
bx_slot_hold(int64 run_id, int64 step_id)
{
	static int64 claims = 0;

	bx_pool_lock(LW_EXCLUSIVE);
	bx_my_slot->epoch = (bx_my_slot->token & ~CLAIM_MASK) | (++claims & CLAIM_MASK);
	bx_my_slot->run_id = run_id;
	bx_my_slot->step_id = step_id;
	bx_my_slot->recalled = false;
	bx_my_slot->cancellable = true;
	bx_my_slot->waiting[0] = '\0';
	bx_pool_unlock();
	return bx_my_slot->epoch;
}

bool
bx_slot_begin_trial(void)
{
	BxPool *pool = bx_pool();
	bool taken = false;

	bx_pool_lock(LW_EXCLUSIVE);
	for (BxSlot *slot = pool->slots; slot < pool->slots + BX_MAX_SLOTS; slot++)
		taken |= slot->state != BX_SLOT_FREE && slot->on_trial;
	bx_my_slot->on_trial = !taken;
	bx_pool_unlock();
	return !taken;
}

void
bx_slot_mute(void)
{
	bx_pool_lock(LW_EXCLUSIVE);
	bx_my_slot->cancellable = false;
	bx_pool_unlock();
	QueryCancelPending = false;
}

void
bx_slot_let_go(void)
{
	bx_pool_lock(LW_EXCLUSIVE);
	bx_my_slot->run_id = bx_my_slot->step_id = 0;
	bx_my_slot->on_trial = false;
	bx_pool_unlock();
}

void
bx_slot_set_waiting(const char *reason)
{
	if (reason == nullptr)
		reason = "";
	if (bx_my_slot == nullptr || (reason[0] == '\0' && bx_my_slot->waiting[0] == '\0'))
		return;
	bx_pool_lock(LW_EXCLUSIVE);
	bx_my_slot->waiting_until = DT_NOEND;
	strlcpy(bx_my_slot->waiting, reason,
			pg_mbcliplen(reason, (int) strlen(reason), BX_WAITING_BYTES - 1) + 1);
	bx_pool_unlock();
}

void
bx_slot_end_waiting(TimestampTz at)
{
	bx_pool_lock(LW_EXCLUSIVE);
	bx_my_slot->waiting_until = at;
	bx_pool_unlock();
}
