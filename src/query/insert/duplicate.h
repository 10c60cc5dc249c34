/*
 * duplicate.h
 *		Find that a row repeats a unique key, without raising the error.
 */
#ifndef BX_INSERT_DUPLICATE_H
#define BX_INSERT_DUPLICATE_H

#include "nodes/execnodes.h"

/*
 * Returns the unique violation that inserting the row would raise, in per-tuple
 * memory.  NULL leaves open whether it would raise another error, or none.
 */
extern ErrorData *bx_duplicate_find(ResultRelInfo *table, TupleTableSlot *slot, EState *estate);

#endif
