/*
 * launcher.c
 *		Start workers and scouts where there is demand for them.
 *
 * One launcher serves the cluster.  It is connected to no database and runs no
 * job's code.  It knows only what shared memory hints at, so when it starts it
 * sends a scout to every database.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "shared/launch.h"
#include "shared/pool.h"
#include "shared/shared.h"
#include "shared/wake.h"
#include "worker/databases.h"
#include "worker/process.h"

constexpr int PREPARED_POLL_MS = 50;
constexpr int REFUSED_FIRST_MS = 10;
constexpr int REFUSED_LONGEST_MS = 1000;

static BxPool *pool;
static BackgroundWorkerHandle *handles[BX_MAX_SLOTS];
static int refused_ms = 0; /* how long to wait, while the postmaster has no free slot */
static TimestampTz wake_at;

static void
wake_by(TimestampTz at)
{
	wake_at = Min(wake_at, at);
}

static void
wake_within(int ms)
{
	wake_by(TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ms));
}

static void
resign(int code, Datum arg)
{
	bx_pool_lock(LW_EXCLUSIVE);
	pool->launcher_pid = 0;
	pool->launcher_latch = nullptr;
	pool->full = false;
	bx_pool_unlock();
}

static bool
take_office(void)
{
	bool vacant;

	bx_pool_lock(LW_EXCLUSIVE);
	vacant = pool->launcher_pid == 0;
	if (vacant)
	{
		pool->launcher_pid = MyProcPid;
		pool->launcher_latch = MyLatch;
	}
	bx_pool_unlock();
	if (vacant)
		on_shmem_exit(resign, 0);
	return vacant;
}

/* Frees the slots of processes that never came, or that an earlier launcher asked for. */
static void
reap(void)
{
	for (int i = 0; i < BX_MAX_SLOTS; i++)
	{
		BxSlot *slot = &pool->slots[i];
		pid_t pid;

		if (slot->state != BX_SLOT_STARTING ||
			(handles[i] != nullptr && GetBackgroundWorkerPid(handles[i], &pid) != BGWH_STOPPED))
			continue;
		bx_pool_lock(LW_EXCLUSIVE);
		if (slot->state == BX_SLOT_STARTING && slot->pid == 0)
			bx_pool_free(slot);
		bx_pool_unlock();
	}
}

/* Rouses idle workers, and returns the demand that has waited longest for a new one. */
static BxDemand *
oldest_unserved(void)
{
	TimestampTz now = GetCurrentTimestamp();
	BxDemand *oldest = nullptr;

	for (BxDemand *demand = pool->demands; demand < pool->demands + BX_MAX_DEMANDS; demand++)
	{
		if (!OidIsValid(demand->database))
			continue;
		if (demand->due > now)
			wake_by(demand->due);
		else if (!bx_pool_rouse(demand) && (oldest == nullptr || demand->due < oldest->due))
			oldest = demand;
	}
	return oldest;
}

static BxSlot *
reserve_slot(const BxDemand *demand)
{
	BxSlot *free_slot = nullptr;
	int used = 0;

	for (BxSlot *slot = pool->slots; slot < pool->slots + BX_MAX_SLOTS; slot++)
	{
		if (slot->state != BX_SLOT_FREE)
			used++;
		else if (free_slot == nullptr)
			free_slot = slot;
	}
	if (free_slot == nullptr || used >= bx_max_workers)
		return nullptr;
	*free_slot = (BxSlot) {.state = BX_SLOT_STARTING,
						   .database = demand->database,
						   .role = demand->role,
						   .token = pg_prng_int64p(&pg_global_prng_state) | INT64CONST(1) << 62,
						   .failures = demand->failures};
	return free_slot;
}

static bool
start_process(BxSlot *slot)
{
	BackgroundWorker process = OidIsValid(slot->role)
								   ? bx_launch_describe("batchx worker", "bx_worker_main")
								   : bx_launch_describe("batchx scout", "bx_scout_main");
	int number = (int) (slot - pool->slots);
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	bool started;

	process.bgw_main_arg = Int32GetDatum(number);
	process.bgw_notify_pid = MyProcPid;
	memcpy(process.bgw_extra, &slot->token, sizeof(slot->token));
	if (handles[number] != nullptr)
		pfree(handles[number]);
	handles[number] = nullptr;
	started = RegisterDynamicBackgroundWorker(&process, &handles[number]);
	MemoryContextSwitchTo(caller);
	return started;
}

static void
note_refusal(void)
{
	int longer = Min(Max(refused_ms * 2, REFUSED_FIRST_MS), REFUSED_LONGEST_MS);

	/* A slot that was just left takes a moment to come free, which is no news. */
	if (longer == REFUSED_LONGEST_MS && refused_ms < longer)
		ereport(LOG, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("batchx work is waiting for a free background worker slot"),
				errhint("Consider raising max_worker_processes."));
	refused_ms = longer;
	wake_within(refused_ms);
}

/* Starts processes for all due demand, and returns false if there were too few slots. */
static bool
serve(void)
{
	for (;;)
	{
		BxDemand *oldest;
		BxDemand demand = {};
		BxSlot *slot;
		bool reachable;

		bx_pool_lock(LW_EXCLUSIVE);
		oldest = oldest_unserved();
		if (oldest != nullptr)
			demand = *oldest;
		slot = oldest ? reserve_slot(oldest) : nullptr;
		bx_pool_unlock();
		if (slot == nullptr)
			return oldest == nullptr;

		/* The process before may have failed because its database is dropped or closed. */
		reachable = demand.failures == 0 || bx_databases_check(demand.database);
		if (reachable && start_process(slot))
		{
			refused_ms = 0;
			continue;
		}
		bx_pool_lock(LW_EXCLUSIVE);
		slot->state = BX_SLOT_FREE;
		bx_pool_unlock();
		if (reachable)
		{
			note_refusal();
			return false;
		}
		bx_pool_drop_demand(demand.database, demand.role);
	}
}

/* Workers that are idle or waiting give up their slots when they see this. */
static void
set_full(bool full)
{
	bx_pool_lock(LW_EXCLUSIVE);
	pool->full = full;
	for (BxSlot *slot = pool->slots; full && slot < pool->slots + BX_MAX_SLOTS; slot++)
	{
		if (slot->state == BX_SLOT_IDLE || slot->state == BX_SLOT_BUSY)
			SetLatch(slot->latch);
	}
	bx_pool_unlock();
}

void
bx_launcher_main(Datum arg)
{
	MemoryContext context = bx_process_start();

	pool = bx_pool();
	if (!take_office())
		proc_exit(0);
	BackgroundWorkerInitializeConnection(nullptr, nullptr, 0);
	for (;;)
	{
		MemoryContextSwitchTo(context);
		MemoryContextReset(context);
		wake_at = DT_NOEND;
		reap();
		if (bx_wake_poll_prepared())
			wake_within(PREPARED_POLL_MS);
		if (bx_is_enabled())
		{
			wake_by(bx_databases_scout());
			set_full(!serve());
		}
		bx_pool_sleep(wake_at);
	}
}
