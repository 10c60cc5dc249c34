/*
 * position.h
 *		How far a partition of a table or query has got.
 */
#ifndef BX_TABLE_POSITION_H
#define BX_TABLE_POSITION_H

#include "io/table/range.h"

/* What remains is the staged rows, if any, and then the range, if any. */
typedef struct BxPosition
{
	int64 row;
	int64 end;
	const char *identity; /* the key that was staged in place of the rows, or NULL */
	bool hinted;		  /* and it was staged with each row's TID */

	bool walks;
	BxRange range;

	int64 read;
	int64 expected;
} BxPosition;

extern Jsonb *bx_position_save(BxKey *key, const BxPosition *position);
extern void bx_position_load(BxKey *key, Jsonb *saved, BxPosition *position);

#endif
