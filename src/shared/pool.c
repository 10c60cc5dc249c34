/*
 * pool.c
 *		The worker processes, and the demand for them.
 *
 * One lock covers everything here, and is held only for a scan of an array.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"

#include "shared/pool.h"
#include "shared/shared.h"

constexpr int MAX_BACKOFF_DOUBLINGS = 9;

BxSlot *bx_my_slot = nullptr;

static BxPool *pool = nullptr;

static void
init_pool(void *shared)
{
	bx_shared_init_lock(&((BxPool *) shared)->lock);
	((BxPool *) shared)->created_at = GetCurrentTimestamp();
}

BxPool *
bx_pool(void)
{
	if (pool == nullptr)
		pool = bx_shared_struct("batchx pool", sizeof(BxPool), init_pool);
	return pool;
}

void
bx_pool_lock(LWLockMode mode)
{
	LWLockAcquire(&bx_pool()->lock, mode);
}

void
bx_pool_unlock(void)
{
	LWLockRelease(&pool->lock);
}

void
bx_pool_wake_launcher(void)
{
	Latch *latch = bx_pool()->launcher_latch;

	if (latch != nullptr)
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
	return nullptr;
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
	if (idle != nullptr)
	{
		idle->state = BX_SLOT_LOOKING;
		SetLatch(idle->latch);
	}
	return idle != nullptr;
}

static BxDemand *
find_demand(Oid database, Oid role)
{
	for (BxDemand *demand = pool->demands; demand < pool->demands + BX_MAX_DEMANDS; demand++)
	{
		if (demand->database == database && demand->role == role)
			return demand;
	}
	return nullptr;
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
	bx_pool_lock(LW_EXCLUSIVE);
	scout_all(due);
	bx_pool_unlock();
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
	return latest->due > due ? latest : nullptr;
}

static BxDemand *
add_demand(Oid database, Oid role, TimestampTz due)
{
	TimestampTz now = GetCurrentTimestamp();
	BxDemand *demand = find_demand(database, role);

	/* Old work joins the back of the line, so that pairs take turns. */
	due = Max(due, now);

	/* The launcher knows of a time that is no later. */
	if (demand != nullptr && due > now && demand->due <= due)
		return demand;
	if (demand != nullptr)
		demand->due = Min(demand->due, due);
	else if ((demand = make_room(due)) != nullptr)
		*demand = (BxDemand) {database, role, due, 0};
	else
		return nullptr;

	if (due > now || !bx_pool_rouse(demand))
		bx_pool_wake_launcher();
	return demand;
}

void
bx_pool_demand(Oid database, Oid role, TimestampTz due)
{
	bx_pool_lock(LW_EXCLUSIVE);
	(void) add_demand(database, role, due);
	bx_pool_unlock();
}

static void
drop_demand(Oid database, Oid role)
{
	BxDemand *demand = find_demand(database, role);

	if (demand != nullptr)
		demand->database = InvalidOid;
}

void
bx_pool_drop_demand(Oid database, Oid role)
{
	bx_pool_lock(LW_EXCLUSIVE);
	drop_demand(database, role);
	bx_pool_unlock();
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

		if (demand != nullptr && failures > 0)
		{
			demand->failures = failures;
			demand->due = due;
			demand = add_demand(ended.database, InvalidOid, due);
			if (demand != nullptr)
				demand->failures = Max(demand->failures, 1);
		}
	}
	bx_pool_wake_launcher();
}

/* Runs after the process has let go of its locks, so its unit can be claimed at once. */
static void
detach(int code, Datum arg)
{
	bx_pool_lock(LW_EXCLUSIVE);
	bx_pool_free(bx_my_slot);
	bx_pool_unlock();
}

/* Returns false if a new launcher has given the slot up meanwhile. */
bool
bx_pool_attach(int number, int64 token)
{
	BxSlot *slot = &bx_pool()->slots[number];

	bx_pool_lock(LW_EXCLUSIVE);
	if (slot->state == BX_SLOT_STARTING && slot->token == token)
	{
		slot->pid = MyProcPid;
		slot->latch = MyLatch;
		bx_my_slot = slot;
	}
	bx_pool_unlock();
	if (bx_my_slot != nullptr)
		on_shmem_exit(detach, 0);
	return bx_my_slot != nullptr;
}

void
bx_pool_set_state(BxSlotState state)
{
	bx_pool_lock(LW_EXCLUSIVE);
	bx_my_slot->state = state;
	bx_pool_unlock();
}

void
bx_pool_take_demand(void)
{
	bx_pool_lock(LW_EXCLUSIVE);
	drop_demand(bx_my_slot->database, bx_my_slot->role);
	bx_my_slot->state = BX_SLOT_BUSY;
	bx_pool_unlock();
}

/* Becomes idle, or with "leave" commits to leaving.  Returns false if work is due instead. */
bool
bx_pool_rest(bool leave)
{
	BxDemand *demand;
	bool due;

	bx_pool_lock(LW_EXCLUSIVE);
	demand = find_demand(bx_my_slot->database, bx_my_slot->role);
	due = demand != nullptr && demand->due <= GetCurrentTimestamp();
	bx_my_slot->state = due ? BX_SLOT_LOOKING : leave ? BX_SLOT_LEAVING : BX_SLOT_IDLE;
	bx_pool_unlock();
	return !due;
}

BxContention
bx_pool_contention(void)
{
	BxContention contention = BX_UNCONTENDED;
	TimestampTz oldest;

	if (!pool->full)
		return BX_UNCONTENDED;
	oldest = GetCurrentTimestamp();
	bx_pool_lock(LW_SHARED);
	for (BxDemand *demand = pool->demands; demand < pool->demands + BX_MAX_DEMANDS; demand++)
	{
		bool mine = demand->database == bx_my_slot->database && demand->role == bx_my_slot->role;

		if (!OidIsValid(demand->database) || demand->due > oldest || (!mine && is_served(demand)))
			continue;
		oldest = demand->due;
		contention = mine ? BX_WANTED_HERE : BX_WANTED_ELSEWHERE;
	}
	bx_pool_unlock();
	return contention;
}
