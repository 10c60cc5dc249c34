/*
 * launcher.c
 *		Start workers and scouts where there is demand for them.
 *
 * One launcher serves the cluster.  It is connected to no database and runs no
 * job's code.  It knows only what shared memory hints at, so when it starts it
 * sends a scout to every database.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "catalog/pg_database.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/sql.h"
#include "shared/launch.h"
#include "shared/pool.h"
#include "shared/shared.h"
#include "shared/wake.h"
#include "worker/process.h"

#define SCOUTS_AT_ONCE 2
#define PREPARED_POLL_MS 50
#define REFUSED_FIRST_MS 10
#define REFUSED_LONGEST_MS 1000
#define CLOSED_DATABASE_MS 2000
#define LONGEST_SCOUT_GAP_S 3600

static BxPool *pool;
static BackgroundWorkerHandle *handles[BX_MAX_SLOTS];
static List *unscouted = NIL;
static TimestampTz scouted_at = 0;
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
	LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
	pool->launcher_pid = 0;
	pool->launcher_latch = NULL;
	pool->full = false;
	LWLockRelease(&pool->lock);
}

static bool
take_office(void)
{
	bool vacant;

	LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
	vacant = pool->launcher_pid == 0;
	if (vacant)
	{
		pool->launcher_pid = MyProcPid;
		pool->launcher_latch = MyLatch;
	}
	LWLockRelease(&pool->lock);
	if (vacant)
		on_shmem_exit(resign, 0);
	return vacant;
}

/* The databases that accept connections and, in "closed", those that for now do not. */
static List *
list_databases(List **closed)
{
	List *open = NIL;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	bx_transaction_begin();
	(void) GetTransactionSnapshot();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while (HeapTupleIsValid(tuple = heap_getnext(scan, ForwardScanDirection)))
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);

		if (!database->datallowconn)
			*closed = lappend_oid(*closed, database->oid);
		else if (!database_is_invalid_form(database))
			open = lappend_oid(open, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	bx_transaction_commit(false);
	return open;
}

/* Scouts go to every database at the start, when a hint was dropped, and to purge. */
static void
send_scouts(void)
{
	int gap = bx_history > 0 ? Min(bx_history / 2 + 1, LONGEST_SCOUT_GAP_S) : LONGEST_SCOUT_GAP_S;
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz due = scouted_at + gap * USECS_PER_SEC;
	int asked = 0;

	LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
	if (pool->scout_all_at != 0)
		due = Min(due, pool->scout_all_at);
	if (due <= now && unscouted == NIL)
		pool->scout_all_at = 0;
	for (BxDemand *demand = pool->demands; demand < pool->demands + BX_MAX_DEMANDS; demand++)
		asked += OidIsValid(demand->database) && !OidIsValid(demand->role) && demand->due <= now;
	LWLockRelease(&pool->lock);

	if (due <= now && unscouted == NIL)
	{
		List *closed = NIL;
		List *open = list_databases(&closed);
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		unscouted = list_copy(open);
		MemoryContextSwitchTo(caller);
		scouted_at = now;
		due = now + gap * USECS_PER_SEC;
	}
	if (due > now)
		wake_by(due);
	for (; asked < SCOUTS_AT_ONCE && unscouted != NIL; asked++)
	{
		bx_pool_demand(linitial_oid(unscouted), InvalidOid, now);
		unscouted = list_delete_first(unscouted);
	}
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
			(handles[i] != NULL && GetBackgroundWorkerPid(handles[i], &pid) != BGWH_STOPPED))
			continue;
		LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
		if (slot->state == BX_SLOT_STARTING && slot->pid == 0)
			bx_pool_free(slot);
		LWLockRelease(&pool->lock);
	}
}

/* Rouses idle workers, and returns the demand that has waited longest for a new one. */
static BxDemand *
oldest_unserved(void)
{
	TimestampTz now = GetCurrentTimestamp();
	BxDemand *oldest = NULL;

	for (BxDemand *demand = pool->demands; demand < pool->demands + BX_MAX_DEMANDS; demand++)
	{
		if (!OidIsValid(demand->database))
			continue;
		if (demand->due > now)
			wake_by(demand->due);
		else if (!bx_pool_rouse(demand) && (oldest == NULL || demand->due < oldest->due))
			oldest = demand;
	}
	return oldest;
}

static BxSlot *
reserve_slot(const BxDemand *demand)
{
	BxSlot *free_slot = NULL;
	int used = 0;

	for (BxSlot *slot = pool->slots; slot < pool->slots + BX_MAX_SLOTS; slot++)
	{
		if (slot->state != BX_SLOT_FREE)
			used++;
		else if (free_slot == NULL)
			free_slot = slot;
	}
	if (free_slot == NULL || used >= bx_max_workers)
		return NULL;
	*free_slot = (BxSlot){.state = BX_SLOT_STARTING,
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
	if (handles[number] != NULL)
		pfree(handles[number]);
	handles[number] = NULL;
	started = RegisterDynamicBackgroundWorker(&process, &handles[number]);
	MemoryContextSwitchTo(caller);
	return started;
}

/* After a process has failed: whether its database is there to connect to. */
static bool
is_reachable(const BxDemand *demand)
{
	List *closed = NIL;

	if (list_member_oid(list_databases(&closed), demand->database))
		return true;
	bx_pool_drop_demand(demand->database, demand->role);
	if (list_member_oid(closed, demand->database))
		bx_pool_postpone(demand, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), CLOSED_DATABASE_MS));
	return false;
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
		BxDemand demand = {0};
		BxSlot *slot;
		bool reachable;

		LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
		oldest = oldest_unserved();
		if (oldest != NULL)
			demand = *oldest;
		slot = oldest ? reserve_slot(oldest) : NULL;
		LWLockRelease(&pool->lock);
		if (slot == NULL)
			return oldest == NULL;

		reachable = demand.failures == 0 || is_reachable(&demand);
		if (reachable && start_process(slot))
		{
			refused_ms = 0;
			continue;
		}
		LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
		slot->state = BX_SLOT_FREE;
		LWLockRelease(&pool->lock);
		if (reachable)
		{
			note_refusal();
			return false;
		}
	}
}

/* Workers that are idle or waiting give up their slots when they see this. */
static void
set_full(bool full)
{
	LWLockAcquire(&pool->lock, LW_EXCLUSIVE);
	pool->full = full;
	for (BxSlot *slot = pool->slots; full && slot < pool->slots + BX_MAX_SLOTS; slot++)
	{
		if (slot->state == BX_SLOT_IDLE || slot->state == BX_SLOT_BUSY)
			SetLatch(slot->latch);
	}
	LWLockRelease(&pool->lock);
}

void
bx_launcher_main(Datum arg)
{
	MemoryContext context = bx_process_start();

	pool = bx_pool();
	if (!take_office())
		proc_exit(0);
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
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
			send_scouts();
			set_full(!serve());
		}
		bx_pool_sleep(wake_at);
	}
}
