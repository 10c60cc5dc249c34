/*
 * composite.h
 *		What writers that hold other writers have in common.
 */
#ifndef BX_COMPOSITE_H
#define BX_COMPOSITE_H

#include "io/writer.h"

typedef struct BxChild
{
	BxWriter *writer;
	bool changes_source; /* it is, or holds, batch_update or batch_delete */
	bool deletes_source;
	bool deletes_all; /* it has a batch_delete under no condition, and stores nothing */
	bool stores;	  /* it is, or holds, any other kind of writer that is no composite */
	bool undecided;	  /* it has written, and awaits "keep" or "undo" */
} BxChild;

typedef struct BxComposite
{
	BxWriter base;
	BxChild *children;
	int count;
	BxChild *staging; /* whose flush asked for "stage" */
} BxComposite;

/* The specs of a composite's children; NIL for any other writer. */
extern List *bx_composite_specs(Jsonb *spec);

extern void bx_composite_init(BxComposite *composite, BxScope *scope, Jsonb *spec, TupleDesc desc);

/*
 * Gives a child the rows for which chosen[row] is true, or all if it is NULL,
 * and returns how many it stored.  Rows not chosen have BX_FATE_PASSED.
 */
extern int bx_composite_write(BxChild *child, const BxItems *items, const bool *chosen,
							  BxFate *fates);

extern void bx_composite_announce(BxScope *scope, Jsonb *spec);
extern void bx_composite_start(BxWriter *writer);
extern void bx_composite_begin(BxWriter *writer, Jsonb *state);
extern void bx_composite_keep(BxWriter *writer);
extern void bx_composite_undo(BxWriter *writer);
extern BxFlush bx_composite_flush(BxWriter *writer, BxChunk *chunk);
extern void bx_composite_stage(BxWriter *writer);
extern Jsonb *bx_composite_save(BxWriter *writer);
extern void bx_composite_finish(BxWriter *writer, List *states);

/* The members of a BxWriterRoutine that only pass the call on. */
#define BX_COMPOSITE_HOOKS                                                                         \
	.start = bx_composite_start, .begin = bx_composite_begin, .keep = bx_composite_keep,           \
	.undo = bx_composite_undo, .flush = bx_composite_flush, .stage = bx_composite_stage,           \
	.save = bx_composite_save, .finish = bx_composite_finish

#endif
