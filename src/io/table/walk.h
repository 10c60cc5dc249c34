/*
 * walk.h
 *		Read the next chunk of a range, in key order.
 */
#ifndef BX_TABLE_WALK_H
#define BX_TABLE_WALK_H

#include "io/table/position.h"
#include "io/table/source.h"

/* Fills the chunk from the position's range, and moves it on. */
extern void bx_walk_read(BxSource *source, BxPosition *position, int limit, BxChunk *chunk);

#endif
