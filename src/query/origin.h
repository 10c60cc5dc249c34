/*
 * origin.h
 *		Trace each row of a processor's output to one item.
 */
#ifndef BX_ORIGIN_H
#define BX_ORIGIN_H

#include "nodes/parsenodes.h"

/*
 * Gives an analysed SELECT a last column, the number of the row of "items"
 * that each output row came from.  Raises an error if there is no one such row.
 */
extern Query *bx_origin_trace(Query *query);

/* Raises the error for a processor that does this, as in "limits its rows". */
extern void bx_origin_refuse(const char *deed);

/* Whether this is the chunk itself. */
extern bool bx_origin_is_items(const RangeTblEntry *entry);

/* Finds the WITH query that "entry" reads, and makes "levels", innermost first, those around it. */
extern CommonTableExpr *bx_origin_find_cte(const RangeTblEntry *entry, List **levels);

#endif
