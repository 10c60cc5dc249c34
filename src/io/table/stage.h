/*
 * stage.h
 *		Stage a source, or a part of it, and read chunks from what was staged.
 */
#ifndef BX_TABLE_STAGE_H
#define BX_TABLE_STAGE_H

#include "io/table/position.h"
#include "io/table/source.h"

/* A smaller table is likely to be in memory, and quick to read in any way. */
constexpr int BX_LARGE_PAGES = 2048;

/* A step that changes a table must not work from copies of its rows. */
extern bool bx_stage_is_possible(const BxSource *source);

/* Whether it would stage identities rather than rows. */
extern bool bx_stage_uses_identity(BxSource *source);

/* Whether nothing could tell if the rows were read as they are stored. */
extern bool bx_stage_may_reorder(BxSource *source);

/*
 * These make "position" begin with what they staged: the whole source, for all
 * partitions, or the rows with one key value, for this one.
 */
extern void bx_stage_all(BxSource *source, BxPosition *position);
extern void bx_stage_value(BxSource *source, const BxKeyValue *value, BxPosition *position);

/* Fills the chunk from the position's staged rows, and moves it on. */
extern void bx_stage_read(BxSource *source, BxPosition *position, int limit, BxChunk *chunk);

#endif
