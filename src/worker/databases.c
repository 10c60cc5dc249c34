/*
 * databases.c
 *		The launcher's round of the databases.
 *
 * Every database gets a scout when the launcher starts, when a hint had to be
 * dropped, and now and then to purge.  Nothing announces that a database takes
 * connections again, so those that do not are watched.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "catalog/pg_database.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/sql.h"
#include "shared/pool.h"
#include "shared/shared.h"
#include "worker/databases.h"

constexpr int SCOUTS_AT_ONCE = 2;
constexpr int WATCH_CLOSED_MS = 1000;
constexpr int LONGEST_ROUND_GAP_S = 3600;

static List *unscouted = NIL;
static List *closed = NIL;
static TimestampTz round_at = 0;
static TimestampTz listed_at = 0;

/*
 * Returns the databases that take connections.  Those that have opened since
 * the last call, or with "all" every one, are to be scouted.
 */
static List *
list_databases(bool all)
{
	List *open = NIL;
	List *were_closed = closed;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple tuple;

	closed = NIL;
	bx_transaction_begin();
	(void) GetTransactionSnapshot();
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, nullptr);
	while (HeapTupleIsValid(tuple = heap_getnext(scan, ForwardScanDirection)))
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(tuple);
		bool is_open = database->datallowconn && !database_is_invalid_form(database);
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		if (is_open && (all || list_member_oid(were_closed, database->oid)))
			unscouted = lappend_oid(unscouted, database->oid);
		else if (!database->datallowconn && !database->datistemplate)
			closed = lappend_oid(closed, database->oid);
		MemoryContextSwitchTo(caller);
		if (is_open)
			open = lappend_oid(open, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	bx_transaction_commit(false);
	list_free(were_closed);
	listed_at = GetCurrentTimestamp();
	return open;
}

/* Begins a round if one is due and the last is over.  Returns when the next is due. */
static TimestampTz
begin_round(TimestampTz now)
{
	BxPool *pool = bx_pool();
	int gap = bx_history > 0 ? Min(bx_history / 2 + 1, LONGEST_ROUND_GAP_S) : LONGEST_ROUND_GAP_S;
	TimestampTz due = round_at + gap * USECS_PER_SEC;

	/* The launcher is woken as each scout leaves. */
	if (unscouted != NIL)
		return DT_NOEND;

	bx_pool_lock(LW_EXCLUSIVE);
	if (pool->scout_all_at != 0)
		due = Min(due, pool->scout_all_at);
	if (due <= now)
		pool->scout_all_at = 0;
	bx_pool_unlock();
	if (due > now)
		return due;

	(void) list_databases(true);
	round_at = now;
	return now + gap * USECS_PER_SEC;
}

static int
scouts_asked_for(TimestampTz now)
{
	BxPool *pool = bx_pool();
	int asked = 0;

	bx_pool_lock(LW_SHARED);
	for (BxDemand *demand = pool->demands; demand < pool->demands + BX_MAX_DEMANDS; demand++)
		asked += OidIsValid(demand->database) && !OidIsValid(demand->role) && demand->due <= now;
	bx_pool_unlock();
	return asked;
}

TimestampTz
bx_databases_scout(void)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz again = begin_round(now);

	if (closed != NIL && TimestampDifferenceExceeds(listed_at, now, WATCH_CLOSED_MS))
		(void) list_databases(false);
	for (int asked = scouts_asked_for(now); asked < SCOUTS_AT_ONCE && unscouted != NIL; asked++)
	{
		bx_pool_demand(linitial_oid(unscouted), InvalidOid, now);
		unscouted = list_delete_first(unscouted);
	}
	if (closed != NIL)
		again = Min(again, TimestampTzPlusMilliseconds(listed_at, WATCH_CLOSED_MS));
	return again;
}

bool
bx_databases_check(Oid database)
{
	bool open = list_member_oid(list_databases(false), database);

	/* For bx_databases_scout(), which may now have more to do. */
	if (!open || unscouted != NIL)
		bx_pool_wake_launcher();
	return open;
}
