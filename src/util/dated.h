/*
 * dated.h
 *		Tell which types hold dates, at any depth.
 */
#ifndef BX_DATED_H
#define BX_DATED_H

#include "catalog/pg_type_d.h"

static inline bool
bx_type_is_date(Oid type)
{
	return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

/* What is inside all the domains, arrays, ranges and multiranges. */
extern Oid bx_type_innermost(Oid type);

/* Is that a date or a timestamp, or a composite with a field that holds one? */
extern bool bx_type_holds_dates(Oid type);

#endif
