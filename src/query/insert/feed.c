/*
 * feed.c
 *		Stand between an INSERT and its rows.
 *
 * The feed takes the place of the node that the INSERT reads.  Rows that the
 * bulk path can take never come out of it; any other row is handed on, after
 * all earlier ones are in, and the executor treats it as it always does.  So
 * rows take effect in their order, and only the plain cases are handled here.
 *
 * A row stored in bulk that turns out to conflict is taken back, which leaves
 * a dead tuple.  So while conflicts are common, rows are looked up first.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "miscadmin.h"

#include "query/insert/bulk.h"
#include "query/insert/duplicate.h"
#include "query/insert/feed.h"
#include "query/insert/probe.h"

/* A conflict adds to the doubt and any other row takes 1 off, so it grows above one in nine. */
constexpr int CONFLICT_DOUBT = 8;
constexpr int MAX_DOUBT = 256;
constexpr int WARY_DOUBT = 32;

/* After this many probes in vain, only one row in so many is probed. */
constexpr int MAX_MISSES = 16;

typedef struct FeedState
{
	PlanState node; /* what the INSERT takes for its subplan's state */
	BxFeed *feed;
	BxScan *scan;
	ModifyTableState *modify;
	PlanState *source;
	BxBulk *bulk;	/* NULL if the statement does not allow it */
	bool conflicts; /* a conflict is not simply an error */

	List *probes;

	TupleTableSlot *waiting; /* read, and to be handed on once the group is in */
	BxBulkTable *waiting_table;
	bool draining;
	bool ended;

	int handed; /* the row that the executor is working on, or -1 */
	uint64 stores;
	double clashes;
} FeedState;

static inline void
note_stored(FeedState *state, int row)
{
	state->feed->count += !state->feed->stored[row];
	state->feed->stored[row] = true;
}

static inline void
note_conflict(FeedState *state, bool conflict)
{
	BxCaution *caution = state->feed->caution;

	if (conflict)
		caution->doubt = Min(caution->doubt + CONFLICT_DOUBT, MAX_DOUBT);
	else if (caution->doubt > 0)
		caution->doubt--;
}

/* The executor counts conflicts, and the rows that ON CONFLICT's condition left alone. */
static uint64
count_stores(const FeedState *state)
{
	const Instrumentation *counts = state->modify->ps.instrument;
	uint64 stores = state->node.state->es_processed;

	if (state->feed->on_conflict != BX_CONFLICT_UPDATE)
		return stores;
	if (((ModifyTable *) state->modify->ps.plan)->onConflictAction == ONCONFLICT_NOTHING)
		return stores + (uint64) counts->ntuples2;
	return stores + (uint64) counts->nfiltered1;
}

static TupleTableSlot *
hand_on(FeedState *state, TupleTableSlot *slot, int row)
{
	/* As a command of its own, it can update what an earlier item wrote. */
	if (state->feed->on_conflict == BX_CONFLICT_UPDATE)
	{
		CommandCounterIncrement();
		state->node.state->es_output_cid = GetCurrentCommandId(true);
	}
	state->handed = row;
	state->stores = count_stores(state);
	if (state->modify->ps.instrument != nullptr)
		state->clashes = state->modify->ps.instrument->ntuples2;
	bx_current_item = bx_items_origin(state->feed->rows, row);
	return slot;
}

static void
see_outcome(FeedState *state)
{
	const Instrumentation *counts = state->modify->ps.instrument;

	if (count_stores(state) > state->stores)
		note_stored(state, state->handed);
	note_conflict(state, counts != nullptr && counts->ntuples2 > state->clashes);
	state->handed = -1;
}

/* Sets the row aside if it repeats a key.  "slot" has the columns of "table". */
static bool
reject_duplicate(FeedState *state, BxBulkTable *table, TupleTableSlot *slot, int row)
{
	BxFeed *feed = state->feed;
	ErrorData *error;

	if (feed->on_conflict != BX_CONFLICT_ERROR)
		return false;
	error = bx_duplicate_find(table->info, slot, state->node.state);
	if (error == nullptr || !feed->reject(feed->rows, row, error))
		return false;
	note_conflict(state, true);
	return true;
}

/* Finishes the group's rows in order, and stops at one that the executor must see to. */
static TupleTableSlot *
drain(FeedState *state)
{
	BxCaution *caution = state->feed->caution;
	const BxBulkRow *next;

	while ((next = bx_bulk_next(state->bulk)) != nullptr)
	{
		bx_current_item = bx_items_origin(state->feed->rows, next->row);
		if (bx_bulk_finish(state->bulk, next))
		{
			note_stored(state, next->row);
			note_conflict(state, false);
		}
		else if (!reject_duplicate(state, next->table, next->table->stored, next->row))
			return hand_on(state, bx_bulk_as_given(state->bulk, next), next->row);
	}
	caution->group_rows = caution->doubt > WARY_DOUBT ? BX_CAUTION_AT_FIRST.group_rows
													  : Min(caution->group_rows * 2, BX_BULK_ROWS);
	state->draining = false;
	return nullptr;
}

static void
store_group(FeedState *state)
{
	if (state->bulk == nullptr)
		return;
	bx_current_item = -1;
	state->draining = bx_bulk_store(state->bulk);
}

/* Reads rows until the group is full, or one cannot join it, or there are no more. */
static void
fill(FeedState *state)
{
	BxCaution *caution = state->feed->caution;
	bool wary = state->conflicts && caution->doubt > WARY_DOUBT;
	int limit = state->conflicts ? caution->group_rows : BX_BULK_ROWS;

	for (;;)
	{
		TupleTableSlot *slot = ExecProcNode(state->source);
		BxBulkTable *table = nullptr;

		state->ended = TupIsNull(slot);
		if (state->ended)
			break;
		if (state->bulk != nullptr)
			table = bx_bulk_route(state->bulk, slot);
		if (table == nullptr || wary ||
			(state->feed->on_conflict != BX_CONFLICT_ERROR && !table->on_trial))
		{
			state->waiting = slot;
			state->waiting_table = table;
			break;
		}
		if (bx_bulk_add(state->bulk, table, slot, state->scan->row) >= limit)
			break;
	}
	store_group(state);
}

/* Is done with the row if ON CONFLICT would do nothing with it. */
static bool
pass_over(FeedState *state, BxBulkTable *table, TupleTableSlot *slot, int row)
{
	BxCaution *caution = state->feed->caution;

	if (caution->misses >= MAX_MISSES && row % MAX_MISSES != 0)
		return false;
	if (table->probe == nullptr)
	{
		table->probe = bx_probe_begin(state->modify, table->info);
		state->probes = lappend(state->probes, table->probe);
	}
	if (!bx_probe_is_redundant(table->probe, bx_bulk_check(state->bulk, table, slot)))
	{
		caution->misses = Min(caution->misses + 1, MAX_MISSES);
		return false;
	}
	caution->misses = Max(caution->misses - 2, 0);
	if (state->feed->on_conflict == BX_CONFLICT_UPDATE)
		note_stored(state, row);
	note_conflict(state, true);
	return true;
}

static TupleTableSlot *
release_waiting(FeedState *state)
{
	TupleTableSlot *slot = state->waiting;
	BxBulkTable *table = state->waiting_table;
	int row = state->scan->row;

	state->waiting = nullptr;
	bx_current_item = bx_items_origin(state->feed->rows, row);
	if (table != nullptr &&
		(state->feed->on_conflict == BX_CONFLICT_ERROR
			 ? reject_duplicate(state, table, bx_bulk_check(state->bulk, table, slot), row)
			 : pass_over(state, table, slot, row)))
		return nullptr;
	return hand_on(state, slot, row);
}

static void
step_aside(FeedState *state)
{
	ListCell *cell;

	foreach(cell, state->probes)
		bx_probe_end(lfirst(cell));
	if (state->bulk != nullptr)
		bx_bulk_end(state->bulk);
	outerPlanState(state->modify) = state->source;
	bx_current_item = -1;
}

static TupleTableSlot *
feed_next(PlanState *node)
{
	FeedState *state = (FeedState *) node;
	TupleTableSlot *slot = nullptr;

	if (state->handed >= 0)
		see_outcome(state);
	while (slot == nullptr)
	{
		CHECK_FOR_INTERRUPTS();
		if (state->draining)
			slot = drain(state);
		else if (state->waiting != nullptr)
			slot = release_waiting(state);
		else if (!state->ended)
			fill(state);
		else
		{
			step_aside(state);
			break;
		}
	}
	return slot;
}

void
bx_feed_attach(QueryDesc *desc, BxScan *scan, void *arg)
{
	ModifyTableState *modify = (ModifyTableState *) desc->planstate;
	BxFeed *feed = arg;
	FeedState *state;
	MemoryContext caller;

	if (!IsA(modify, ModifyTableState) || modify->operation != CMD_INSERT ||
		outerPlanState(modify) != scan->leader)
		return;

	/* A user's own ON CONFLICT or RETURNING keeps its usual meaning. */
	if (((ModifyTable *) modify->ps.plan)->returningLists != NIL ||
		(feed->on_conflict == BX_CONFLICT_ERROR &&
		 ((ModifyTable *) modify->ps.plan)->onConflictAction != ONCONFLICT_NONE))
		return;
	caller = MemoryContextSwitchTo(desc->estate->es_query_cxt);
	state = palloc(sizeof(FeedState));
	*state = (FeedState) {
		.feed = feed,
		.scan = scan,
		.modify = modify,
		.source = outerPlanState(modify),
		.conflicts = feed->on_conflict != BX_CONFLICT_ERROR || feed->reject != nullptr,
		.handed = -1,
	};
	state->bulk = bx_bulk_begin(modify, feed->rows->count, feed->reject != nullptr);

	/* To anything that walks the tree meanwhile, it is a Result over the real node. */
	state->node = (PlanState) {
		.type = T_ResultState,
		.plan = (Plan *) makeNode(Result),
		.state = desc->estate,
		.ExecProcNode = feed_next,
		.lefttree = state->source,
	};
	outerPlanState(modify) = &state->node;
	if (feed->on_conflict != BX_CONFLICT_ERROR && modify->ps.instrument == nullptr)
		modify->ps.instrument = InstrAlloc(1, 0, false);
	feed->attached = true;
	MemoryContextSwitchTo(caller);
}
