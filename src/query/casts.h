/*
 * casts.h
 *		Make the casts of items' text read dates and numbers as the reader does.
 */
#ifndef BX_CASTS_H
#define BX_CASTS_H

#include "query/query.h"

/* Returns an analysed statement with each such cast made a call of batchx.read_as(). */
extern Query *bx_casts_respell(Query *query, const BxQueryEnv *env);

#endif
