/*
 * query.c
 *		Run a user's SQL statement.
 *
 * As under SPI, a statement sees all that the transaction did before it.  But
 * the executor's state is ours, so "items" can be read in place.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "query/collect.h"
#include "query/pages.h"
#include "query/plan.h"

typedef struct Execution
{
	BxPlan plan;
	const BxQueryInput *input;
	DestReceiver *dest;
	BxSteer steer;
	void *arg;
} Execution;

static uint64
execute_plan(const Execution *execution, PlannedStmt *plan, DestReceiver *dest)
{
	QueryDesc *desc = CreateQueryDesc(plan, execution->plan.sql, GetActiveSnapshot(),
									  InvalidSnapshot, dest, execution->plan.params, nullptr, 0);
	int item = bx_current_item;
	uint64 count;

	ExecutorStart(desc, 0);
	if (bx_scan_active->items != nullptr)
		bx_scan_attach(desc, execution->plan.shape != BX_SHAPE_REMOTE);
	if (execution->steer != nullptr && execution->plan.shape != BX_SHAPE_RULES)
		execution->steer(desc, bx_scan_active, execution->arg);
	bx_scan_active->pages = execution->input->by_pages ? bx_pages_attach(desc) : nullptr;
	bx_executor_run(desc);
	if (bx_scan_active->pages != nullptr)
		bx_pages_release(bx_scan_active->pages);
	count = desc->estate->es_processed;

	/* The triggers that fire now are for any of the rows. */
	bx_current_item = item;
	ExecutorFinish(desc);
	ExecutorEnd(desc);
	FreeQueryDesc(desc);
	return count;
}

static uint64
execute(const Execution *execution)
{
	uint64 count = 0;
	ListCell *cell;

	foreach(cell, execution->plan.cached->stmt_list)
	{
		PlannedStmt *statement = lfirst_node(PlannedStmt, cell);
		DestReceiver *dest = statement->canSetTag ? execution->dest : None_Receiver;
		QueryCompletion completion = {};

		/* Taken only now that planning has locked the tables. */
		CommandCounterIncrement();
		PushActiveSnapshot(GetTransactionSnapshot());
		if (statement->commandType == CMD_UTILITY)
			ProcessUtility(statement, execution->plan.sql, true, PROCESS_UTILITY_QUERY,
						   execution->plan.params, nullptr, dest, &completion);
		else
			completion.nprocessed = execute_plan(execution, statement, dest);
		PopActiveSnapshot();
		if (statement->canSetTag)
			count = completion.nprocessed;
	}
	CommandCounterIncrement();
	return count;
}

uint64
bx_query_steer(BxQuery *query, const BxQueryInput *input, DestReceiver *dest, BxSteer steer,
			   void *arg)
{
	Execution execution = {bx_plan_get(query, input), input, dest, steer, arg};
	BxScan scan = {.items = execution.plan.items};
	BxScan *outer = bx_scan_active;
	volatile uint64 count = 0;

	bx_scan_active = &scan;
	PG_TRY();
	{
		count = execute(&execution);
	}
	PG_FINALLY();
	{
		bx_scan_active = outer;
	}
	PG_END_TRY();
	ReleaseCachedPlan(execution.plan.cached, CurrentResourceOwner);
	return count;
}

uint64
bx_query_send(BxQuery *query, const BxQueryInput *input, DestReceiver *dest)
{
	static const BxQueryInput nothing = {};

	return bx_query_steer(query, input != nullptr ? input : &nothing, dest, nullptr, nullptr);
}

uint64
bx_query_run(BxQuery *query, const BxQueryInput *input, BxItems *out)
{
	BxCollector collector;
	int before;

	if (out == nullptr || bx_query_columns(query) == nullptr)
		return bx_query_send(query, input, None_Receiver);
	before = out->count;
	bx_collect_init(&collector, out, nullptr);
	bx_query_send(query, input, &collector.dest);
	return out->count - before;
}

void
bx_query_each(BxQuery *query, const BxQueryInput *input, BxTake take, void *arg)
{
	BxTaker taker;

	bx_collect_taker(&taker, take, arg);
	bx_query_send(query, input, &taker.dest);
}
