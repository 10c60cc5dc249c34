/*
 * pipeline.h
 *		A chunk step's reader, processor and writer, put together.
 */
#ifndef BX_PIPELINE_H
#define BX_PIPELINE_H

#include "catalog/run.h"
#include "catalog/visit.h"
#include "io/reader.h"
#include "io/writer.h"
#include "job/definition.h"
#include "query/processor.h"

typedef struct BxPipeline
{
	BxScope *scope;
	BxReader *reader;
	BxProcessor *processor; /* or NULL */
	BxWriter *writer;		/* NULL until connected, and in a preview */
	TupleDesc columns;		/* the reader's, as they were when it was connected */
	int reader_parts;
	bool changes_source;
} BxPipeline;

/* A scope in the current memory context. */
extern BxScope *bx_pipeline_scope(BxMode mode, const char *job, const BxStep *step,
								  const BxItems *params);

/* Adds what a scope needs in BX_MODE_RUN. */
extern void bx_pipeline_place(BxScope *scope, const BxRun *run, const BxVisit *visit);

/* Makes the reader. */
extern BxPipeline *bx_pipeline_create(BxScope *scope, const BxStep *step);

/* Makes the processor and the writer, unless they fit the reader's columns already. */
extern void bx_pipeline_connect(BxPipeline *pipeline);

/* Opens the reader at a position, and connects. */
extern void bx_pipeline_open(BxPipeline *pipeline, Jsonb *shared, Jsonb *position);

/* Reads a chunk whose "context", "limit" and "admit" are set. */
extern void bx_pipeline_read(BxPipeline *pipeline, Jsonb *position, BxChunk *chunk);

#endif
