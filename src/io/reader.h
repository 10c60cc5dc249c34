/*
 * reader.h
 *		The interface between the chunk loop and a source of items.
 *
 * A reader keeps no position of its own that matters: each chunk is read from
 * the position given, so that a retry and a restart are one path.  Positions
 * are stored, dumped and upgraded, so they must not depend on settings or OIDs.
 *
 * The order of calls is create, split (once for the step), open, and then for
 * each chunk fetch, read and settle.  Other workers begin with create and open.
 */
#ifndef BX_READER_H
#define BX_READER_H

#include "io/chunk.h"
#include "io/scope.h"
#include "shared/topic.h"

typedef struct BxReader BxReader;

typedef struct BxPartition
{
	Jsonb *position; /* where it starts, and its bounds */
	double weight;	 /* its size, in any unit that the partitions share */
	bool done;		 /* for "resume", which may clear it */
} BxPartition;

typedef struct BxSplit
{
	Jsonb *shared; /* what all partitions need and never changes; may be NULL */

	/*
	 * In the reader's order.  There may be none, or more than the step has
	 * workers: no more than that many are worked at once, earliest first.
	 */
	List *partitions;
} BxSplit;

typedef struct BxReaderRoutine
{
	const char *kind; /* "from_table" for batch_from_table */

	/* The options that may not change under a half-done step; ends with NULL. */
	const char *const *identity;

	/* Checks options and privileges.  Allocates a struct that begins with BxReader. */
	BxReader *(*create)(BxScope *scope, Jsonb *spec);

	/* Fixes what the step will read.  Runs in the transaction that stores the result. */
	void (*split)(BxReader *reader, BxSplit *split);

	/* Optional.  Gets ready to read from a position, in a transaction; "desc" is known after. */
	void (*open)(BxReader *reader, Jsonb *shared, Jsonb *position);

	/*
	 * Optional.  Learns that only these columns (from 0) are of use, before any
	 * is read.  It may give "desc" a new value that leaves out others.
	 */
	void (*narrow)(BxReader *reader, const Bitmapset *columns);

	/*
	 * Optional.  Does the waiting for the next chunk, outside any transaction
	 * (except in a preview).  It may commit transactions of its own.
	 */
	void (*fetch)(BxReader *reader, Jsonb *position, int limit);

	/* Fills the chunk, in its transaction, with a snapshot that lasts until its end. */
	void (*read)(BxReader *reader, Jsonb *position, BxChunk *chunk);

	/* An item's line or key.  The same item has the same location in any chunk. */
	char *(*locate)(BxReader *reader, const BxChunk *chunk, int item);

	/*
	 * Optional, where mending the source may give an item another's location: a
	 * name that stays with the item.  Only for a step with nonlocal effects.
	 */
	char *(*identify)(BxReader *reader, const BxChunk *chunk, int item);

	/* Optional.  Learns what became of the items, just before the checkpoint. */
	void (*settle)(BxReader *reader, const BxChunk *chunk);

	/*
	 * Optional.  For batch_restart, with no reader made and no worker at work:
	 * "split" has the position that each partition has reached.  It raises an
	 * error if the source no longer fits them, and may replace them and
	 * "shared".  It runs as the job's owner, and runs none of the job's SQL.
	 */
	void (*resume)(BxScope *scope, Jsonb *spec, BxSplit *split);
} BxReaderRoutine;

struct BxReader
{
	const BxReaderRoutine *routine; /* these three are set when "create" has returned */
	BxScope *scope;
	int part;

	TupleDesc desc;					   /* the items' columns; NULL while unknown */
	const struct BxSpelling *spelling; /* how its text spells dates and numbers, or NULL */
	List *relations;				   /* the tables that each chunk reads anew, by OID */
	bool can_lock_rows;				   /* it obeys BxChunk.lock_rows */
	bool consumes;					   /* reading takes items out of the source */
	bool takes_back;				   /* rejects go back to the source, and never fail the step */
	bool follows;					   /* it never ends, and outages are waited out */
	BxTopic topic;					   /* signalled when an idle reader may have more */
};

extern const BxReaderRoutine *bx_reader_routine(Jsonb *spec);
extern BxReader *bx_reader_create(BxScope *scope, Jsonb *spec);
extern char *bx_reader_identify(BxReader *reader, const BxChunk *chunk, int item);
extern void bx_split_add(BxSplit *split, Jsonb *position, double weight);

#define BX_READER(name) extern const BxReaderRoutine bx_##name##_reader;
#define BX_WRITER(name)
#include "io/registry.def"

#endif
