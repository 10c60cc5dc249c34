/*
 * scout.c
 *		Look into one database on the launcher's behalf.
 *
 * A scout reports which roles have work, fails the work of roles that no
 * worker could connect as, and purges old runs.  It runs no job's code.  If it
 * fails, as it does until an old schema is updated, another comes later.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/history.h"
#include "catalog/sql.h"
#include "engine/turn.h"
#include "job/owner.h"
#include "shared/pool.h"
#include "shared/shared.h"
#include "shared/wake.h"
#include "worker/process.h"

constexpr int PURGE_BATCH = 2000;

/* No worker will ever take the demand of such a role. */
static void
drop_unfit_demands(void)
{
	for (int i = 0; i < BX_MAX_DEMANDS; i++)
	{
		BxDemand demand = bx_pool()->demands[i];

		if (demand.database == MyDatabaseId && OidIsValid(demand.role) && demand.failures > 0 &&
			bx_owner_unfit(demand.role) != nullptr)
			bx_pool_drop_demand(MyDatabaseId, demand.role);
	}
}

/* First, so that one that ends while the tables are read is not missed. */
static void
watch_prepared_transactions(void)
{
	BxRows *rows =
		bx_sql("SELECT transaction FROM pg_prepared_xact() WHERE dbid = $1", BX_OID(MyDatabaseId));

	for (int i = 0; i < rows->count; i++)
		bx_wake_after_prepared(DatumGetTransactionId(bx_rows_datum(rows, i, 0)));
}

/* Returns whether it failed a unit, after which there may be more. */
static bool
report_work(void)
{
	List *firsts = bx_units_first_due();
	bool failed = false;
	ListCell *cell;

	foreach(cell, firsts)
	{
		const BxCandidate *first = lfirst(cell);
		ErrorData *unfit = bx_owner_unfit(first->owner);

		if (unfit == nullptr)
			bx_pool_demand(MyDatabaseId, first->owner, first->due_at);
		else if (first->due_at <= GetCurrentTimestamp() && bx_unit_fail_unclaimed(first, unfit))
			failed = true;
		else
			bx_pool_demand(
				MyDatabaseId, InvalidOid,
				Max(first->due_at, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), 1000)));
	}
	return failed;
}

static bool
purge_some(void)
{
	TimestampTz before = GetCurrentTimestamp() - bx_history * USECS_PER_SEC;

	return bx_history > 0 &&
		   bx_history_purge(before, nullptr, BOOTSTRAP_SUPERUSERID, PURGE_BATCH) == PURGE_BATCH;
}

void
bx_scout_main(Datum slot)
{
	MemoryContext context = bx_process_start();
	bool more = true;

	bx_process_connect(slot);
	bx_pool_take_demand();
	while (more &&
		   !TimestampDifferenceExceeds(MyStartTimestamp, GetCurrentTimestamp(), BX_LINGER_MS))
	{
		MemoryContextSwitchTo(context);
		MemoryContextReset(context);
		bx_transaction_begin();
		drop_unfit_demands();
		more = bx_extension_present();
		if (more)
		{
			watch_prepared_transactions();
			more = report_work() || purge_some();
		}
		bx_transaction_commit(true);
	}
	if (more)
		bx_pool_demand(MyDatabaseId, InvalidOid, 0);
	bx_pool_set_state(BX_SLOT_LEAVING);
	proc_exit(0);
}
