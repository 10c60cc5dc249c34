/*
 * indexes.h
 *		The keys that a table's indexes offer.
 */
#ifndef BX_TABLE_INDEXES_H
#define BX_TABLE_INDEXES_H

#include "utils/relcache.h"

/*
 * The best key, as text for bx_key_parse(), or "" if no index is fit.
 * "identifies" is set if no two rows can share that key, and it is never NULL.
 */
extern char *bx_index_best_key(Relation relation, bool *identifies);

#endif
