/*
 * nested.h
 *		Find the dates in the text of an array, a range or a composite.
 */
#ifndef BX_FORMAT_NESTED_H
#define BX_FORMAT_NESTED_H

#include "nodes/pg_list.h"

typedef struct BxNest BxNest;

/* Where a type has its dates, in CurrentMemoryContext.  NULL if it has none. */
extern BxNest *bx_nested_create(Oid type);

/* The dates in a literal or in JSON, as C strings.  Raises an error if it cannot be taken apart. */
extern List *bx_nested_dates(BxNest *nest, char *input);

#endif
