/*
 * widen.h
 *		Show a column that was added to a relation in the joins around it.
 */
#ifndef BX_WIDEN_H
#define BX_WIDEN_H

#include "nodes/parsenodes.h"

/* "column" is the last of its relation, which is on no nullable side in the query's FROM. */
extern void bx_widen_joins(Query *query, Var *column, char *name);

#endif
