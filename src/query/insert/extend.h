/*
 * extend.h
 *		Add empty pages to a table ahead of a large insert.
 */
#ifndef BX_INSERT_EXTEND_H
#define BX_INSERT_EXTEND_H

#include "utils/relcache.h"

/* Says that about this many bytes of tuples are to come.  It may do nothing. */
extern void bx_extend_for(Relation relation, double bytes);

#endif
