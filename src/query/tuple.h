/*
 * tuple.h
 *		Form a group of heap tuples, side by side in memory that is used again.
 */
#ifndef BX_TUPLE_H
#define BX_TUPLE_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "nodes/pg_list.h"

typedef struct BxTuples
{
	Size bytes; /* of all that have been formed */

	/* private */
	MemoryContext context;
	char *block;
	Size size;
	Size used;
	List *full; /* earlier blocks */
} BxTuples;

extern void bx_tuples_init(BxTuples *tuples);

/* Frees all that have been formed. */
extern void bx_tuples_reset(BxTuples *tuples);

/* What heap_form_tuple() makes, except that it cannot be freed by itself. */
extern HeapTuple bx_tuples_form(BxTuples *tuples, TupleDesc desc, Datum *values, bool *nulls);

#endif
