/*
 * served.h
 *		Ask the planner whether an index serves a key.
 */
#ifndef BX_TABLE_SERVED_H
#define BX_TABLE_SERVED_H

#include "io/table/source.h"

/*
 * Whether a range of this key can be read at a cost that follows the range,
 * not the source.  If so, and "tables" is given, it gets those that are walked.
 */
extern bool bx_key_is_served(BxSource *source, const BxKey *key, List **tables);

#endif
