/*
 * queue_sleep.c
 *		Let batch_take() sleep without holding back vacuum.
 *
 * A statement's snapshot lasts as long as the statement, and on a quiet queue
 * that may be days.  But a statement that reads nothing except the function
 * has had no use of its snapshot yet, and can as well go on with a later one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/execdesc.h"
#include "tcop/pquery.h"
#include "utils/snapmgr.h"

#include "api/queue_call.h"

/* The running statement, if it is "SELECT ... FROM" this call and nothing else. */
static QueryDesc *
lone_caller(FunctionCallInfo fcinfo)
{
	QueryDesc *query = ActivePortal ? ActivePortal->queryDesc : nullptr;
	PlanState *top = query ? query->planstate : nullptr;

	if (top == nullptr || !IsA(top, FunctionScanState) ||
		((FunctionScanState *) top)->nfuncs != 1 ||
		top->ps_ExprContext != ((ReturnSetInfo *) fcinfo->resultinfo)->econtext ||
		query->plannedstmt->subplans != NIL)
		return nullptr;

	if (IsolationUsesXactSnapshot() || CurrentResourceOwner != ActivePortal->resowner ||
		query->snapshot != GetActiveSnapshot() || query->snapshot != query->estate->es_snapshot)
		return nullptr;
	return query;
}

void
bx_queue_call_sleep(FunctionCallInfo fcinfo, BxTopic topic, uint32 version, TimestampTz until)
{
	QueryDesc *query = lone_caller(fcinfo);

	/* After an error the portal has failed, and its executor is not touched again. */
	if (query != nullptr)
	{
		PopActiveSnapshot();
		UnregisterSnapshot(query->estate->es_snapshot);
		UnregisterSnapshot(query->snapshot);
		query->snapshot = query->estate->es_snapshot = InvalidSnapshot;
	}
	InvalidateCatalogSnapshot();

	bx_topic_wait(topic, version, until);

	if (query != nullptr)
	{
		query->snapshot = RegisterSnapshot(GetTransactionSnapshot());
		query->estate->es_snapshot = RegisterSnapshot(query->snapshot);
		PushActiveSnapshot(query->snapshot);
	}
}
