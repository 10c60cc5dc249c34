/*
 * spool.h
 *		Staged rows, numbered from 0, in blocks.
 */
#ifndef BX_TABLE_SPOOL_H
#define BX_TABLE_SPOOL_H

#include "catalog/staged.h"
#include "io/table/codec.h"
#include "query/query.h"

typedef struct BxSpool BxSpool;

/* Replaces what is on the shelf with a query's result, and returns the number of rows. */
extern int64 bx_spool_write(const BxShelf *shelf, TupleDesc desc, BxQuery *query,
							const BxQueryInput *input);

/* For reading.  It remembers a block, so make another after writing to the shelf. */
extern BxSpool *bx_spool_open(const BxShelf *shelf, TupleDesc desc);
extern void bx_spool_close(BxSpool *spool);

/* Adds "count" rows to "items", from number "first" on, or fewer if they fill a chunk. */
extern void bx_spool_read(BxSpool *spool, int64 first, int count, BxItems *items);

#endif
