/*
 * pages.c
 *		Make a scan by index or by TIDs visit each page once for all its rows.
 *
 * The executor's own scans lock the page anew for each row, and one by TIDs
 * also looks it up.  Here, as in a sequential scan, one lock tells which of a
 * page's rows are visible, and a pin then keeps them in place.  The rows and
 * their order are the same, and the node still filters and projects them.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "lib/qunique.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/array.h"
#include "utils/rel.h"

#include "compat.h"
#include "query/pages.h"
#include "query/scan.h"

struct BxPages
{
	ScanState *node;	  /* the scan under way; those of an Append take turns */
	ItemPointer next;	  /* the first TID that is for another page, or NULL at the end */
	ItemPointer tids_end; /* of the list, in a scan by TIDs */

	Buffer buffer;
	Buffer ahead; /* the next page, if it is pinned already */
	bool all_visible;
	int count;
	int returned;
	HeapTupleData rows[MaxHeapTuplesPerPage];
};

static ItemPointer
next_in_index(IndexScanState *node)
{
	return index_getnext_tid(node->iss_ScanDesc, ((IndexScan *) node->ss.ps.plan)->indexorderdir);
}

/* The line pointer of a TID on this page, if it points straight at a row. */
static inline ItemId
find_item(Page page, ItemPointer tid)
{
	OffsetNumber offset = ItemPointerGetOffsetNumberNoCheck(tid);

	if (offset < FirstOffsetNumber || offset > PageGetMaxOffsetNumber(page) ||
		!ItemIdIsNormal(PageGetItemId(page, offset)))
		return nullptr;
	return PageGetItemId(page, offset);
}

static inline bool
find_row(const BxPages *pages, Page page, ItemPointer tid, HeapTuple row)
{
	ItemId item = find_item(page, tid);

	if (item != nullptr)
		*row = (HeapTupleData) {ItemIdGetLength(item), *tid,
								RelationGetRelid(pages->node->ss_currentRelation),
								(HeapTupleHeader) PageGetItem(page, item)};
	return item != nullptr;
}

static Buffer
pin_page(Relation table, ItemPointer tid)
{
	Buffer buffer = ReadBuffer(table, ItemPointerGetBlockNumberNoCheck(tid));
	Page page = BufferGetPage(buffer);

	__builtin_prefetch(page);
	__builtin_prefetch(PageGetItemId(page, ItemPointerGetOffsetNumberNoCheck(tid)));
	return buffer;
}

/* Locks the page that these TIDs share.  pages->next must be beyond them. */
static Page
open_page(BxPages *pages, ItemPointer tids, int count)
{
	Relation table = pages->node->ss_currentRelation;
	Page page;

	if (BufferIsValid(pages->buffer))
		ReleaseBuffer(pages->buffer);
	pages->buffer = BufferIsValid(pages->ahead) ? pages->ahead : pin_page(table, tids);
	pages->ahead = pages->next != nullptr ? pin_page(table, pages->next) : InvalidBuffer;
	heap_page_prune_opt(table, pages->buffer);
	LockBuffer(pages->buffer, BUFFER_LOCK_SHARE);
	page = BufferGetPage(pages->buffer);
	pages->all_visible = PageIsAllVisible(page);

	/* Waiting for memory, row after row, would take longer than all the rest. */
	for (int i = 0; i < count; i++)
	{
		ItemId item = find_item(page, &tids[i]);

		if (item != nullptr)
		{
			__builtin_prefetch(PageGetItem(page, item));
			__builtin_prefetch((char *) PageGetItem(page, item) + 64);
		}
	}
	return page;
}

/* The index is read before the page is locked, as it may have to wait for the disk. */
static void
read_indexed_page(BxPages *pages)
{
	IndexScanState *node = (IndexScanState *) pages->node;
	ItemPointerData tids[MaxHeapTuplesPerPage];
	ItemPointer beyond = pages->next;
	int count = 0;
	Page page;

	do
	{
		tids[count++] = *beyond;
		beyond = next_in_index(node);
	} while (beyond != nullptr && count < MaxHeapTuplesPerPage &&
			 BlockIdEquals(&beyond->ip_blkid, &tids[0].ip_blkid));

	pages->next = beyond;
	page = open_page(pages, tids, count);
	for (int i = 0; i < count; i++)
	{
		HeapTuple row = &pages->rows[pages->count];

		if ((pages->all_visible && find_row(pages, page, &tids[i], row)) ||
			heap_hot_search_buffer(&tids[i], node->ss.ss_currentRelation, pages->buffer,
								   node->ss.ps.state->es_snapshot, row, nullptr, true))
		{
			pgstat_count_heap_fetch(node->iss_RelationDesc);
			pages->count++;
		}
	}
	LockBuffer(pages->buffer, BUFFER_LOCK_UNLOCK);
}

static void
read_listed_page(BxPages *pages)
{
	ItemPointer tid = pages->next;
	ItemPointer beyond = tid + 1;
	Page page;

	while (beyond < pages->tids_end && BlockIdEquals(&beyond->ip_blkid, &tid->ip_blkid))
		beyond++;
	pages->next = beyond < pages->tids_end ? beyond : nullptr;
	page = open_page(pages, tid, (int) (beyond - tid));
	for (; tid < beyond; tid++)
	{
		HeapTuple row = &pages->rows[pages->count];

		pages->count +=
			find_row(pages, page, tid, row) &&
			(pages->all_visible ||
			 HeapTupleSatisfiesVisibility(row, pages->node->ps.state->es_snapshot, pages->buffer));
	}
	LockBuffer(pages->buffer, BUFFER_LOCK_UNLOCK);
}

static TupleTableSlot *
next_row(ScanState *node)
{
	BxPages *pages = bx_scan_active->pages;

	while (pages->returned == pages->count)
	{
		if (pages->next == nullptr)
			return ExecClearTuple(node->ss_ScanTupleSlot);
		CHECK_FOR_INTERRUPTS();
		pages->returned = pages->count = 0;
		if (IsA(node, IndexScanState))
			read_indexed_page(pages);
		else
			read_listed_page(pages);
	}
	return ExecStoreBufferHeapTuple(&pages->rows[pages->returned++], node->ss_ScanTupleSlot,
									pages->buffer);
}

/* The node ends the scan, as if it had begun it. */
static void
begin_index_scan(BxPages *pages, IndexScanState *node)
{
	node->iss_ScanDesc = bx_index_beginscan(node->ss.ss_currentRelation, node->iss_RelationDesc,
											node->ss.ps.state->es_snapshot, node->iss_NumScanKeys);
	ExecReScan(&node->ss.ps);
	pages->next = next_in_index(node);
}

/* The parameter in a lone condition "ctid = ANY ($n)", or NULL. */
static const Param *
tid_parameter(const TidScan *plan)
{
	ScalarArrayOpExpr *condition = linitial(plan->tidquals);
	Param *list;

	if (list_length(plan->tidquals) != 1 || !IsA(condition, ScalarArrayOpExpr))
		return nullptr;
	list = lsecond(condition->args);
	return IsA(list, Param) && list->paramkind == PARAM_EXTERN ? list : nullptr;
}

static int
compare_tids(const void *a, const void *b)
{
	return ItemPointerCompare((ItemPointer) a, (ItemPointer) b);
}

static bool
ascends(const ItemPointerData *tids, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (bx_tid_rank(&tids[i - 1]) >= bx_tid_rank(&tids[i]))
			return false;
	return true;
}

static void
begin_tid_scan(BxPages *pages, ScanState *node)
{
	int number = tid_parameter((TidScan *) node->ps.plan)->paramid;
	ArrayType *list =
		DatumGetArrayTypePCopy(node->ps.state->es_param_list_info->params[number - 1].value);
	BlockNumber blocks = RelationGetNumberOfBlocks(node->ss_currentRelation);
	ItemPointer tids = (ItemPointer) ARR_DATA_PTR(list);
	size_t count = ArrayGetNItems(ARR_NDIM(list), ARR_DIMS(list));

	Assert(!ARR_HASNULL(list));
	if (!ascends(tids, count))
	{
		qsort(tids, count, sizeof(ItemPointerData), compare_tids);
		count = qunique(tids, count, sizeof(ItemPointerData), compare_tids);
	}
	while (count > 0 && ItemPointerGetBlockNumberNoCheck(&tids[count - 1]) >= blocks)
		count--;
	pages->next = count > 0 ? tids : nullptr;
	pages->tids_end = tids + count;
}

static TupleTableSlot *
scan_pages(PlanState *state)
{
	BxPages *pages = bx_scan_active->pages;
	ScanState *node = (ScanState *) state;

	if (unlikely(pages->node != node))
	{
		pages->node = node;
		if (IsA(node, IndexScanState))
			begin_index_scan(pages, (IndexScanState *) node);
		else
			begin_tid_scan(pages, node);
	}

	/* Rows are checked again by a copy of the plan, which is left as it is. */
	return ExecScan(node, next_row, nullptr);
}

static bool
is_plain_scan(PlanState *state)
{
	if (IsA(state, IndexScanState))
	{
		if (((IndexScanState *) state)->iss_RelationDesc->rd_rel->relam != BTREE_AM_OID)
			return false;
	}
	else if (!IsA(state, TidScanState) || tid_parameter((TidScan *) state->plan) == nullptr)
		return false;
	return ((ScanState *) state)->ss_currentRelation->rd_tableam == GetHeapamTableAmRoutine();
}

/* Goes down through the nodes that read each child once, and to its end before the next. */
static void
attach(PlanState *state)
{
	if (IsA(state, ModifyTableState))
		attach(outerPlanState(state));
	else if (IsA(state, AppendState) && ((AppendState *) state)->as_nasyncplans == 0)
	{
		for (int i = 0; i < ((AppendState *) state)->as_nplans; i++)
			attach(((AppendState *) state)->appendplans[i]);
	}
	else if (is_plain_scan(state))
		ExecSetExecProcNode(state, scan_pages);
}

BxPages *
bx_pages_attach(QueryDesc *desc)
{
	BxPages *pages = MemoryContextAlloc(desc->estate->es_query_cxt, sizeof(BxPages));

	memset(pages, 0, offsetof(BxPages, rows));

	/* Each row would need a predicate lock. */
	if (!IsolationIsSerializable())
		attach(desc->planstate);
	return pages;
}

void
bx_pages_release(BxPages *pages)
{
	if (BufferIsValid(pages->buffer))
		ReleaseBuffer(pages->buffer);
	if (BufferIsValid(pages->ahead))
		ReleaseBuffer(pages->ahead);
}

Datum
bx_tid_array(int count, ItemPointer *tids)
{
	Size size = ARR_OVERHEAD_NONULLS(1) + count * sizeof(ItemPointerData);
	ArrayType *array = palloc(size);

	*array = (ArrayType) {.ndim = 1, .elemtype = TIDOID};
	SET_VARSIZE(array, size);
	ARR_DIMS(array)[0] = count;
	ARR_LBOUND(array)[0] = 1;
	*tids = (ItemPointer) ARR_DATA_PTR(array);
	return PointerGetDatum(array);
}
