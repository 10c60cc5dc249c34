/*
 * pages.h
 *		Make a scan by index or by TIDs visit each page once for all its rows.
 */
#ifndef BX_PAGES_H
#define BX_PAGES_H

#include "executor/execdesc.h"
#include "storage/itemptr.h"

typedef struct BxPages BxPages;

/*
 * Takes over those scans that the statement's rows come straight from.  The
 * result must be in bx_scan_active->pages while the statement runs.
 */
extern BxPages *bx_pages_attach(QueryDesc *desc);

/* After the run, unless it raised an error. */
extern void bx_pages_release(BxPages *pages);

/* An argument for "ctid = ANY ($n)", and in "tids" the place where the caller puts its elements. */
extern Datum bx_tid_array(int count, ItemPointer *tids);

/* A number that sorts as the TID does. */
static inline uint64
bx_tid_rank(const ItemPointerData *tid)
{
	return (uint64) ItemPointerGetBlockNumberNoCheck(tid) << 16 | tid->ip_posid;
}

#endif
