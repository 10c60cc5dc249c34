/*
 * scan.c
 *		Show an array of rows to the executor as the relation "items".
 *
 * The plan calls batchx.items(), which would copy the rows to a tuple store.
 * So wherever the executor's state can be reached, the scan is made to read the
 * array instead.  The function serves executors that others start, as Citus
 * does.  A call that asks for one column more gets each row's number in it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "query/scan.h"

BxScan *bx_scan_active;
double bx_scan_estimate = 1000;

PG_FUNCTION_INFO_V1(bx_scan_items);
PG_FUNCTION_INFO_V1(bx_scan_support);

/* Users may call the function themselves, with any list of columns. */
static bool
fits(TupleDesc wanted)
{
	TupleDesc desc;

	if (bx_scan_active == nullptr || bx_scan_active->items == nullptr)
		return false;
	desc = bx_scan_active->items->desc;
	if (wanted->natts < desc->natts || wanted->natts > desc->natts + 1)
		return false;
	for (int i = 0; i < wanted->natts; i++)
		if (TupleDescAttr(wanted, i)->atttypid !=
			(i < desc->natts ? TupleDescAttr(desc, i)->atttypid : INT4OID))
			return false;
	return true;
}

static inline void
fill_row(const BxItems *items, int row, int width, Datum *values, bool *nulls)
{
	int natts = items->desc->natts;

	bx_items_copy_row(values, nulls, bx_items_values(items, row), bx_items_nulls(items, row),
					  natts);
	if (width > natts)
	{
		values[natts] = Int32GetDatum(row);
		nulls[natts] = false;
	}
}

Datum
bx_scan_items(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Datum *values;
	bool *nulls;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (!fits(result->setDesc))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("there are no such items here"),
				errhint("Write FROM items, in a step's processor or writer."));

	values = palloc(result->setDesc->natts * sizeof(Datum));
	nulls = palloc(result->setDesc->natts * sizeof(bool));
	for (int row = 0; row < bx_scan_active->items->count; row++)
	{
		fill_row(bx_scan_active->items, row, result->setDesc->natts, values, nulls);
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}

Datum
bx_scan_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestRows))
		PG_RETURN_POINTER(NULL);
	((SupportRequestRows *) request)->rows = bx_scan_estimate;
	PG_RETURN_POINTER(request);
}

bool
bx_scan_is_function(Oid function)
{
	FmgrInfo info;

	/* Its address tells it under any name and OID; few functions have a support function. */
	if (!OidIsValid(get_func_support(function)))
		return false;
	fmgr_info(function, &info);
	return info.fn_addr == bx_scan_items;
}

/* The cursor is the node's "ordinal", which a rescan sets back. */
static TupleTableSlot *
next_row(ScanState *state)
{
	FunctionScanState *node = (FunctionScanState *) state;
	TupleTableSlot *slot = state->ss_ScanTupleSlot;
	BxScan *scan = bx_scan_active;
	int row = (int) node->ordinal;
	bool more = row < scan->items->count;

	if (&state->ps == scan->leader)
	{
		scan->row = more ? row : -1;
		bx_current_item = more ? bx_items_origin(scan->items, row) : -1;
	}
	ExecClearTuple(slot);
	if (!more)
		return slot;
	node->ordinal++;
	fill_row(scan->items, row, slot->tts_tupleDescriptor->natts, slot->tts_values,
			 slot->tts_isnull);
	slot->tts_flags &= ~TTS_FLAG_EMPTY;
	slot->tts_nvalid = slot->tts_tupleDescriptor->natts;
	return slot;
}

static bool
recheck_row(ScanState *state, TupleTableSlot *slot)
{
	return true;
}

static TupleTableSlot *
scan_rows(PlanState *state)
{
	return ExecScan((ScanState *) state, next_row, recheck_row);
}

static bool
reads_items(PlanState *state)
{
	FunctionScanState *node = (FunctionScanState *) state;
	Node *call;

	if (!IsA(state, FunctionScanState) || !node->simple)
		return false;
	call = linitial_node(RangeTblFunction, ((FunctionScan *) state->plan)->functions)->funcexpr;
	return IsA(call, FuncExpr) && bx_scan_is_function(((FuncExpr *) call)->funcid) &&
		   fits(node->ss.ss_ScanTupleSlot->tts_tupleDescriptor);
}

static bool
attach(PlanState *state, void *arg)
{
	if (reads_items(state))
		ExecSetExecProcNode(state, scan_rows);
	return planstate_tree_walker(state, attach, arg);
}

/* Goes down through the nodes that finish with one row before they ask for the next. */
static PlanState *
find_leader(PlanState *state)
{
	while (state != nullptr)
	{
		switch (nodeTag(state))
		{
			case T_FunctionScanState:
				return state->ExecProcNodeReal == scan_rows ? state : nullptr;
			case T_SubqueryScanState:
				state = ((SubqueryScanState *) state)->subplan;
				break;
			case T_HashJoinState:
			case T_LockRowsState:
			case T_ModifyTableState:
			case T_NestLoopState:
			case T_ProjectSetState:
			case T_ResultState:
				state = outerPlanState(state);
				break;
			default:
				return nullptr;
		}
	}
	return nullptr;
}

void
bx_scan_attach(QueryDesc *desc, bool may_lead)
{
	attach(desc->planstate, nullptr);
	bx_scan_active->leader = may_lead ? find_leader(desc->planstate) : nullptr;
	bx_scan_active->row = -1;
}
