/*
 * probe.h
 *		Find that ON CONFLICT would do nothing with a row.
 */
#ifndef BX_INSERT_PROBE_H
#define BX_INSERT_PROBE_H

#include "nodes/execnodes.h"

typedef struct BxProbe BxProbe;

/* The table's indexes must be open. */
extern BxProbe *bx_probe_begin(ModifyTableState *modify, ResultRelInfo *table);

/* Is the key taken, by a row that would stay as it is?  False also where that is not certain. */
extern bool bx_probe_is_redundant(BxProbe *probe, TupleTableSlot *slot);

extern void bx_probe_end(BxProbe *probe);

#endif
