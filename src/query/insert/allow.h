/*
 * allow.h
 *		Which inserts may be done in bulk.
 */
#ifndef BX_INSERT_ALLOW_H
#define BX_INSERT_ALLOW_H

#include "nodes/execnodes.h"

extern bool bx_allow_statement(ModifyTableState *modify);

/* For the table or partition that a row goes to. */
extern bool bx_allow_table(ResultRelInfo *table);

/* May a row be stored on trial, and deleted again if it conflicts? */
extern bool bx_allow_trial(ResultRelInfo *table, OnConflictAction on_conflict);

#endif
