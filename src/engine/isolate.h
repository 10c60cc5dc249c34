/*
 * isolate.h
 *		Write a chunk, and set its bad items aside.
 */
#ifndef BX_ISOLATE_H
#define BX_ISOLATE_H

#include "catalog/unit.h"
#include "engine/pipeline.h"

/* What the step may skip. */
typedef struct BxTolerance
{
	BxPipeline *pipeline;
	List *codes;
	int64 limit;
	int64 skipped; /* before this chunk, as far as is known */
	bool singly;   /* the chunk is one message, on its last chance */
} BxTolerance;

/* What became of a chunk's items. */
typedef struct BxTally
{
	int64 written;
	int64 filtered;
	int subtransactions; /* how many it kept, or would have */
} BxTally;

/* For BxChunk.admit, with a BxTolerance as the argument. */
extern void bx_isolate_admit(BxChunk *chunk, BxReject *reject);
extern bool bx_isolate_tolerates(const BxChunk *chunk, const ErrorData *error);

/* Raises the error of the first reject past the limit, if there is one. */
extern void bx_isolate_check_limit(const BxChunk *chunk);

/* Processes, writes and flushes.  After BX_FLUSH_STAGE nothing is written. */
extern BxFlush bx_isolate_write(BxChunk *chunk, Jsonb *state, BxTally *tally);

#endif
