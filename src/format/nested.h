/*
 * nested.h
 *		Find the dates in the text of an array, a range or a composite.
 */
#ifndef BX_FORMAT_NESTED_H
#define BX_FORMAT_NESTED_H

#include "nodes/pg_list.h"

/*
 * The dates in a value of this type, as C strings.  The input is a literal or
 * JSON.  Raises an error if it cannot be taken apart.
 */
extern List *bx_nested_dates(Oid type, const char *input);

#endif
