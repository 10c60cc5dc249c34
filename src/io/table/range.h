/*
 * range.h
 *		A stretch of key values, as conditions that an index can serve.
 */
#ifndef BX_TABLE_RANGE_H
#define BX_TABLE_RANGE_H

#include "io/table/key.h"

/* "Low" is earlier in the key's order, whichever way its columns run. */
typedef struct BxRange
{
	BxKeyValue low;
	BxKeyValue high; /* always included */
	bool includes_low;
} BxRange;

/* The conditions' parameters: the columns of "low", then those of "high". */
typedef struct BxRangeArgs
{
	int count;
	Oid types[2 * BX_KEY_COLUMNS];
	Datum values[2 * BX_KEY_COLUMNS];
	bool nulls[2 * BX_KEY_COLUMNS];
} BxRangeArgs;

/* SQL conditions that between them match each row of the range once, in the key's order. */
extern List *bx_range_conditions(BxKey *key, const BxRange *range);

/* The commonest of them, for asking the planner: both ends, on the first column. */
extern char *bx_range_typical(const BxKey *key);

/* With no range, every value is NULL. */
extern void bx_range_args(const BxKey *key, const BxRange *range, BxRangeArgs *args);

#endif
