/*
 * fetch.h
 *		Fetch a table's rows by their staged identities.
 */
#ifndef BX_TABLE_FETCH_H
#define BX_TABLE_FETCH_H

#include "io/table/source.h"

extern bool bx_fetch_is_possible(const BxSource *source);

/*
 * Adds to the chunk the rows that are still there and still pass the filter,
 * and returns how many of the identities it dealt with.  Those may have one
 * more column, the row's TID when it was staged; their order is then not kept.
 */
extern int bx_fetch_rows(BxSource *source, const BxItems *identities, BxChunk *chunk);

#endif
