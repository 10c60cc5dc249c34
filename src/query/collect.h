/*
 * collect.h
 *		Gather a statement's rows in an array.
 */
#ifndef BX_COLLECT_H
#define BX_COLLECT_H

#include "tcop/dest.h"

#include "query/items.h"

typedef struct BxCollector
{
	DestReceiver dest;
	BxItems *out;
	const BxItems *source;
	Size max_bytes;

	/* private */
	Size bytes;
	char *free; /* the rest of the block that values are copied to */
	Size room;
	struct BxCollected *columns;
	int ncolumns;
} BxCollector;

/*
 * If "source" is given, each row ends with one more column: the number of the
 * row of "source" that it came from.  It gets that row's origin, and shares
 * the values that it took from it.  "max_bytes" is 0 for no limit.
 */
extern void bx_collect_init(BxCollector *collector, BxItems *out, const BxItems *source,
							Size max_bytes);

#endif
