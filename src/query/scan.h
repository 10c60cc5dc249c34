/*
 * scan.h
 *		Show an array of rows to the executor as the relation "items".
 */
#ifndef BX_SCAN_H
#define BX_SCAN_H

#include "executor/execdesc.h"

#include "query/items.h"

typedef struct BxScan
{
	const BxItems *items; /* or NULL */

	/*
	 * The node, if any, each of whose rows goes all the way through the plan
	 * before the next is read, and the last row that it read.
	 */
	PlanState *leader;
	int row;

	struct BxPages *pages; /* if the statement reads a page at a time */
} BxScan;

/* What batchx.items() returns while a statement runs, and what the planner takes its size for. */
extern BxScan *bx_scan_active;
extern double bx_scan_estimate;

extern bool bx_scan_is_function(Oid function);

/*
 * Points the statement's calls of batchx.items() straight at the active rows.
 * There is no leader unless "may_lead".
 */
extern void bx_scan_attach(QueryDesc *desc, bool may_lead);

#endif
