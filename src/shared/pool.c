/*
 * pool.c
 *		The worker processes, and the demand for them.
 *
 * One lock covers everything here, and is held only for a scan of an array.
 */
#include "postgres.h"

#include <signal.h>

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/timestamp.h"

#include "shared/pool.h"
#include "shared/shared.h"

#define WAIT_CLASS_MASK 0xFF000000U

#define CLAIM_MASK ((INT64CONST(1) << 20) - 1)
#define MAX_BACKOFF_DOUBLINGS 9

BxSlot *bx_my_slot = NULL;

static BxPool *pool = NULL;

static void
init_pool(void *shared)
{
	bx_shared_init_lock(&((BxPool *) shared)->lock);
	((BxPool *) shared)->created_at = GetCurrentTimestamp();
}

BxPool *
bx_pool(void)
{
	if (pool == NULL)
		pool = bx_shared_struct("batchx pool", sizeof(BxPool), init_pool);
	return pool;
}

static void
lock_pool(LWLockMode mode)
{
	LWLockAcquire(&bx_pool()->lock, mode);
}

static void
unlock_pool(void)
{
	LWLockRelease(&pool->lock);
}

void
bx_pool_wake_launcher(void)
{
	Latch *latch = bx_pool()->launcher_latch;

	if (latch != NULL)
		SetLatch(latch);
}

/* Sleeps until a time, or until the latch is set. */
void
bx_pool_sleep(TimestampTz until)
{
	TimestampTz now = GetCurrentTimestamp();

	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 TimestampDifferenceMilliseconds(now, Min(until, now + USECS_PER_HOUR)),
					 PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static BxSlot *
find_slot(Oid database, Oid role, BxSlotState state)
{
	for (BxSlot *slot = pool->slots; slot < pool->slots + BX_MAX_SLOTS; slot++)
	{
		if (slot->state == state && slot->database == database && slot->role == role)
			return slot;
	}
	return NULL;
}

/* Whether a process is on its way to take this demand. */
static bool
is_served(const BxDemand *demand)
{
	return find_slot(demand->database, demand->role, BX_SLOT_LOOKING) ||
		   find_slot(demand->database, demand->role, BX_SLOT_STARTING);
}

/* Has a process that is already there take a demand.  Returns false if there is none. */
bool
bx_pool_rouse(const BxDemand *demand)
{
	BxSlot *idle;

	if (is_served(demand))
		return true;
	idle = find_slot(demand->database, demand->role, BX_SLOT_IDLE);
	if (idle != NULL)
	{
		idle->state = BX_SLOT_LOOKING;
		SetLatch(idle->latch);
	}
	return idle != NULL;
}

static BxDemand *
find_demand(Oid database, Oid role)
{
	for (BxDemand *demand = pool->demands; demand < pool->demands + BX_MAX_DEMANDS; demand++)
	{
		if (demand->database == database && demand->role == role)
			return demand;
	}
	return NULL;
}

static void
scout_all(TimestampTz due)
{
	if (pool->scout_all_at == 0 || due < pool->scout_all_at)
		pool->scout_all_at = due;
	bx_pool_wake_launcher();
}

void
bx_pool_scout_all(TimestampTz due)
{
	lock_pool(LW_EXCLUSIVE);
	scout_all(due);
	unlock_pool();
}

/*
 * A free entry, or else that of the latest demand, if this one is due sooner.
 * Scouts find again whichever is dropped, by the time that it is due.
 */
static BxDemand *
make_room(TimestampTz due)
{
	BxDemand *latest = pool->demands;

	for (BxDemand *demand = pool->demands; demand < pool->demands + BX_MAX_DEMANDS; demand++)
	{
		if (!OidIsValid(demand->database))
			return demand;
		if (demand->due > latest->due)
			latest = demand;
	}
	scout_all(Max(Max(due, latest->due), TimestampTzPlusMilliseconds(GetCurrentTimestamp(), 1000)));
	return latest->due > due ? latest : NULL;
}

static BxDemand *
add_demand(Oid database, Oid role, TimestampTz due)
{
	TimestampTz now = GetCurrentTimestamp();
	BxDemand *demand = find_demand(database, role);

	/* Old work joins the back of the line, so that pairs take turns. */
	due = Max(due, now);
	if (demand != NULL)
		demand->due = Min(demand->due, due);
	else if ((demand = make_room(due)) != NULL)
		*demand = (BxDemand){database, role, due, 0};
	else
		return NULL;

	if (due > now || !bx_pool_rouse(demand))
		bx_pool_wake_launcher();
	return demand;
}

void
bx_pool_demand(Oid database, Oid role, TimestampTz due)
{
	lock_pool(LW_EXCLUSIVE);
	(void) add_demand(database, role, due);
	unlock_pool();
}

static void
drop_demand(Oid database, Oid role)
{
	BxDemand *demand = find_demand(database, role);

	if (demand != NULL)
		demand->database = InvalidOid;
}

void
bx_pool_drop_demand(Oid database, Oid role)
{
	lock_pool(LW_EXCLUSIVE);
	drop_demand(database, role);
	unlock_pool();
}

/*
 * A process that ends unexpectedly may leave work behind.  If it got nothing
 * done, a scout finds out why, and the next one comes later each time.
 */
void
bx_pool_free(BxSlot *slot)
{
	BxSlot ended = *slot;

	slot->state = BX_SLOT_FREE;
	if (ended.state != BX_SLOT_LEAVING)
	{
		int failures = ended.proven ? 0 : ended.failures + 1;
		TimestampTz due = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													  50 << Min(failures, MAX_BACKOFF_DOUBLINGS));
		BxDemand *demand = add_demand(ended.database, ended.role, due);

		if (demand != NULL && failures > 0)
		{
			demand->failures = failures;
			demand->due = due;
			demand = add_demand(ended.database, InvalidOid, due);
			if (demand != NULL)
				demand->failures = Max(demand->failures, 1);
		}
	}
	bx_pool_wake_launcher();
}

void
bx_pool_recall(Oid database, int64 run_id, int64 step_id, bool cancel)
{
	lock_pool(LW_EXCLUSIVE);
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
	unlock_pool();
}

static bool
waits_for_lock(int pid)
{
	const PGPROC *process = BackendPidGetProc(pid);

	return process != NULL && (process->wait_event_info & WAIT_CLASS_MASK) == PG_WAIT_LOCK;
}

bool
bx_pool_is_alive(int64 epoch, char **waiting)
{
	char reason[BX_WAITING_BYTES] = "";
	bool alive = false;
	int pid = 0;

	lock_pool(LW_SHARED);
	for (BxSlot *slot = pool->slots; slot < pool->slots + BX_MAX_SLOTS; slot++)
	{
		if (slot->state == BX_SLOT_FREE || (slot->token & ~CLAIM_MASK) != (epoch & ~CLAIM_MASK))
			continue;
		alive = true;
		pid = slot->pid;
		if (slot->epoch == epoch && GetCurrentTimestamp() < slot->waiting_until)
			memcpy(reason, slot->waiting, sizeof(reason));
	}
	unlock_pool();
	if (waiting != NULL && waits_for_lock(pid))
		*waiting = pstrdup(BX_WAITING_FOR_LOCK);
	else if (waiting != NULL)
		*waiting = reason[0] ? pstrdup(reason) : NULL;
	return alive;
}

/* Runs after the process has let go of its locks, so its unit can be claimed at once. */
static void
detach(int code, Datum arg)
{
	lock_pool(LW_EXCLUSIVE);
	bx_pool_free(bx_my_slot);
	unlock_pool();
}

/* Returns false if a new launcher has given the slot up meanwhile. */
bool
bx_pool_attach(int number, int64 token)
{
	BxSlot *slot = &bx_pool()->slots[number];

	lock_pool(LW_EXCLUSIVE);
	if (slot->state == BX_SLOT_STARTING && slot->token == token)
	{
		slot->pid = MyProcPid;
		slot->latch = MyLatch;
		bx_my_slot = slot;
	}
	unlock_pool();
	if (bx_my_slot != NULL)
		on_shmem_exit(detach, 0);
	return bx_my_slot != NULL;
}

void
bx_pool_set_state(BxSlotState state)
{
	lock_pool(LW_EXCLUSIVE);
	bx_my_slot->state = state;
	unlock_pool();
}

void
bx_pool_take_demand(void)
{
	lock_pool(LW_EXCLUSIVE);
	drop_demand(bx_my_slot->database, bx_my_slot->role);
	bx_my_slot->state = BX_SLOT_BUSY;
	unlock_pool();
}

/* Becomes idle, or with "leave" commits to leaving.  Returns false if work is due instead. */
bool
bx_pool_rest(bool leave)
{
	BxDemand *demand;
	bool due;

	lock_pool(LW_EXCLUSIVE);
	demand = find_demand(bx_my_slot->database, bx_my_slot->role);
	due = demand != NULL && demand->due <= GetCurrentTimestamp();
	bx_my_slot->state = due ? BX_SLOT_LOOKING : leave ? BX_SLOT_LEAVING : BX_SLOT_IDLE;
	unlock_pool();
	return !due;
}

/* Says which unit this worker is claiming, and returns the epoch to claim it with. */
int64
bx_pool_hold(int64 run_id, int64 step_id)
{
	static int64 claims = 0;

	lock_pool(LW_EXCLUSIVE);
	bx_my_slot->epoch = (bx_my_slot->token & ~CLAIM_MASK) | (++claims & CLAIM_MASK);
	bx_my_slot->run_id = run_id;
	bx_my_slot->step_id = step_id;
	bx_my_slot->recalled = false;
	bx_my_slot->cancellable = true;
	bx_my_slot->waiting[0] = '\0';
	unlock_pool();
	return bx_my_slot->epoch;
}

/* Returns false if another worker's unit is on trial.  This one's ends as it is let go. */
bool
bx_pool_begin_trial(void)
{
	bool taken = false;

	lock_pool(LW_EXCLUSIVE);
	for (BxSlot *slot = pool->slots; slot < pool->slots + BX_MAX_SLOTS; slot++)
		taken |= slot->state != BX_SLOT_FREE && slot->on_trial;
	bx_my_slot->on_trial = !taken;
	unlock_pool();
	return !taken;
}

/* After this a recall cancels nothing, and a cancel that is under way is forgotten. */
void
bx_pool_mute(void)
{
	lock_pool(LW_EXCLUSIVE);
	bx_my_slot->cancellable = false;
	unlock_pool();
	QueryCancelPending = false;
}

void
bx_pool_let_go(void)
{
	lock_pool(LW_EXCLUSIVE);
	bx_my_slot->run_id = bx_my_slot->step_id = 0;
	bx_my_slot->on_trial = false;
	unlock_pool();
}

void
bx_pool_set_waiting(const char *reason)
{
	if (reason == NULL)
		reason = "";
	if (bx_my_slot == NULL || (reason[0] == '\0' && bx_my_slot->waiting[0] == '\0'))
		return;
	lock_pool(LW_EXCLUSIVE);
	bx_my_slot->waiting_until = DT_NOEND;
	strlcpy(bx_my_slot->waiting, reason,
			pg_mbcliplen(reason, (int) strlen(reason), BX_WAITING_BYTES - 1) + 1);
	unlock_pool();
}

void
bx_pool_end_waiting(TimestampTz at)
{
	lock_pool(LW_EXCLUSIVE);
	bx_my_slot->waiting_until = at;
	unlock_pool();
}

BxContention
bx_pool_contention(void)
{
	BxContention contention = BX_UNCONTENDED;
	TimestampTz oldest;

	if (!pool->full)
		return BX_UNCONTENDED;
	oldest = GetCurrentTimestamp();
	lock_pool(LW_SHARED);
	for (BxDemand *demand = pool->demands; demand < pool->demands + BX_MAX_DEMANDS; demand++)
	{
		bool mine = demand->database == bx_my_slot->database && demand->role == bx_my_slot->role;

		if (!OidIsValid(demand->database) || demand->due > oldest || (!mine && is_served(demand)))
			continue;
		oldest = demand->due;
		contention = mine ? BX_WANTED_HERE : BX_WANTED_ELSEWHERE;
	}
	unlock_pool();
	return contention;
}
