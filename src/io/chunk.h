/*
 * chunk.h
 *		The items handled in one transaction, and those set aside.
 *
 * A chunk lives outside subtransactions.  Isolating a bad item only varies
 * which of its items the processor and the writer are shown.
 */
#ifndef BX_CHUNK_H
#define BX_CHUNK_H

#include "datatype/timestamp.h"
#include "nodes/bitmapset.h"

#include "catalog/journal.h"
#include "query/items.h"

/* A reader closes a chunk at about this size. */
constexpr Size BX_CHUNK_BYTES = (Size) 16 * 1024 * 1024;

typedef struct BxChunk
{
	/* Set by the engine. */
	MemoryContext context; /* reset after the chunk, and current while it is read */
	int limit;			   /* items wanted, counting records that are rejected */

	/*
	 * A step that changes its source runs at REPEATABLE READ.  When other
	 * transactions keep getting in first, it runs at READ COMMITTED with this
	 * set, and the reader must lock the rows that it returns.
	 */
	bool lock_rows;

	/* Set by the reader. */
	BxItems *items; /* made by the engine, empty */
	Jsonb *next;	/* the position after this chunk */
	bool last;		/* the partition has no more */
	double done;	/* the share of the partition read so far, or -1 if unknown */
	bool copied;	/* its items were staged, so mending the source does not mend them */
	void *private;

	/* A reader with nothing for now says why, and when to look again at the latest. */
	const char *idle;
	TimestampTz idle_until;

	List *rejects; /* of BxReject */

	/* Items that batch_delete must pass over.  A write that adds some and fails is tried again. */
	Bitmapset *spared;

	/* Raises the reject's error unless the step may skip it. */
	void (*admit)(struct BxChunk *chunk, BxReject *reject);
	bool (*tolerates)(const struct BxChunk *chunk, const ErrorData *error); /* one more such */
	void *admit_arg;
} BxChunk;

/*
 * These set a bad item aside or, if the step may not skip it, raise its error
 * with its place.  They keep the pointers given, which must last as long as
 * the chunk.
 */

/* For a reader: a record that cannot become an item.  "content" is its fields or its text. */
extern void bx_chunk_reject_record(BxChunk *chunk, const char *location, Jsonb *content,
								   ErrorData *error);

/*
 * For a writer: an item of the chunk (an origin).  In "flush" it may always do
 * so.  In "write" it should raise the error instead, unless it is the step's
 * only writer, the item has just this row, and nothing of it stays written.
 */
extern void bx_chunk_reject_item(BxChunk *chunk, int item, const char *phase, ErrorData *error);

#endif
