/*
 * part.h
 *		Append to one part of a file, in a way that can be undone.
 */
#ifndef BX_FILE_PART_H
#define BX_FILE_PART_H

#include "format/sink.h"
#include "io/file/output.h"

/* How far a part has got. */
typedef struct BxProgress
{
	int64 size;	  /* bytes in the file */
	int buffered; /* and after those, in the buffer */
	bool rows;	  /* they hold a row */
} BxProgress;

typedef struct BxPart
{
	const BxOutput *output;
	BxSink *sink;
	int partition;
	BxHandle *handle;
	StringInfoData buffer; /* callers append to it, in the file's encoding */
	BxProgress now;
	BxProgress kept;
	bool durable; /* it has not changed since it was synced */
} BxPart;

/* Opens a partition's part, of which so many bytes have been committed. */
extern BxPart *bx_part_open(const BxOutput *output, BxSink *sink, int partition, int64 size);

/* Forgets all that came after a checkpoint. */
extern void bx_part_rewind(BxPart *part, BxProgress checkpoint);

/* As a writer's "keep" and "undo". */
extern void bx_part_keep(BxPart *part);
extern void bx_part_undo(BxPart *part);

/* Writes out the buffer. */
extern void bx_part_spill(BxPart *part);

/* Appends so many bytes of another partition's part. */
extern void bx_part_append(BxPart *part, int partition, int64 size);

/* Writes out the buffer, and makes all durable.  With "last", it is also made fit to publish. */
extern void bx_part_sync(BxPart *part, bool last);

/* Gives the first part, which is now the whole file, its name. */
extern void bx_part_publish(BxPart *part);

#endif
