/*
 * collect.h
 *		Gather a statement's rows in an array.
 */
#ifndef BX_COLLECT_H
#define BX_COLLECT_H

#include "tcop/dest.h"

#include "query/query.h"

typedef struct BxCollector
{
	DestReceiver dest;
	BxItems *out;
	const BxItems *source;
	Size bytes; /* so far, with toasted values at their full size */

	/* private */
	char *free; /* the rest of the block that values are copied to */
	Size room;
	struct BxCollected *columns;
	int ncolumns;
} BxCollector;

/*
 * If "source" is given, each row ends with one more column: the number of the
 * row of "source" that it came from.  It gets that row's origin, and shares
 * the values that it took from it.
 */
extern void bx_collect_init(BxCollector *collector, BxItems *out, const BxItems *source);

/* Adds the leading columns of a row that the caller has taken from the executor. */
extern void bx_collect_row(BxCollector *collector, TupleTableSlot *slot);

/* A destination that only shows each row to a function. */
typedef struct BxTaker
{
	DestReceiver dest;
	BxTake take;
	void *arg;
} BxTaker;

extern void bx_collect_taker(BxTaker *taker, BxTake take, void *arg);

#endif
