/*
 * inputs.h
 *		Which columns of "items" a statement reads.
 */
#ifndef BX_INPUTS_H
#define BX_INPUTS_H

#include "query/query.h"

/* Of a query that has been analysed, and not yet reshaped or rewritten. */
extern BxInputs bx_inputs_find(Query *query);

#endif
