/*
 * writer.h
 *		The interface between the chunk loop and a destination.
 *
 * For each chunk the calls are begin; write, followed by keep or undo, any
 * number of times; flush; and save.  After an error anywhere the next call is
 * begin, with the state of the last commit.  Only create and write are required.
 */
#ifndef BX_WRITER_H
#define BX_WRITER_H

#include "io/chunk.h"
#include "io/scope.h"

typedef struct BxWriter BxWriter;

/* What became of a row, in one byte. */
typedef enum BxFate : uint8
{
	BX_FATE_WRITTEN,
	BX_FATE_CHANGED, /* it was updated or deleted where it came from, but stored nowhere */
	BX_FATE_PASSED,	 /* it was not meant for this writer */
	BX_FATE_DROPPED, /* it was meant for this writer, which did not store it */
	BX_FATE_MIXED,	 /* one of several writers stored it, and another dropped it */
} BxFate;

typedef enum BxFlush
{
	BX_FLUSH_DONE,

	/* It rejected items.  The chunk's writes are undone, and done again without them. */
	BX_FLUSH_REJECTED,

	/*
	 * Something must be durable first.  The chunk's writes are undone, "stage"
	 * is called, the transaction commits, and the chunk is read again, with a
	 * limit of as many items as it had.
	 */
	BX_FLUSH_STAGE,
} BxFlush;

typedef struct BxWriterRoutine
{
	const char *kind; /* "to_table" for batch_to_table */

	/* The options that may not change under a half-done step; ends with NULL. */
	const char *const *identity;

	/* Before the reader is made: sets scope->target, or adds to scope->needed. */
	void (*announce)(BxScope *scope, Jsonb *spec);

	/*
	 * Checks options and privileges, and adds to scope->effects.  Allocates a
	 * struct that begins with BxWriter.  In BX_MODE_CHECK "desc" may be NULL,
	 * for columns that are not known yet.
	 */
	BxWriter *(*create)(BxScope *scope, Jsonb *spec, TupleDesc desc);

	/* Once for the step, in the transaction that splits it. */
	void (*start)(BxWriter *writer);

	/* Forgets whatever came after "state", which is NULL at first. */
	void (*begin)(BxWriter *writer, Jsonb *state);

	/*
	 * Writes one or more rows, in a way that a subtransaction's abort or "undo"
	 * takes back, and returns how many it stored.  "fates" is NULL unless the
	 * caller needs to know which; it has a BxFate for each row, preset to
	 * that of success.  The current memory context is reset afterwards.
	 */
	int (*write)(BxWriter *writer, const BxItems *items, BxFate *fates);
	void (*keep)(BxWriter *writer);
	void (*undo)(BxWriter *writer);

	/* Has its effects outside the database, after deferred constraints have been checked. */
	BxFlush (*flush)(BxWriter *writer, BxChunk *chunk);
	void (*stage)(BxWriter *writer);

	/* The state to commit with the checkpoint. */
	Jsonb *(*save)(BxWriter *writer);

	/*
	 * Joins and publishes, when all partitions are durably done.  "states" has
	 * the last state of each, or NULL, in order.  It must be safe to repeat.
	 */
	void (*finish)(BxWriter *writer, List *states);
} BxWriterRoutine;

struct BxWriter
{
	const BxWriterRoutine *routine; /* these three are set when "create" has returned */
	BxScope *scope;
	int part;

	BxInputs inputs; /* may be left as "all" */

	/* A composite sets these from its children. */
	bool any_order;		  /* what it writes does not depend on the order of the rows */
	bool flushes;		  /* "flush" and "finish" have work to do */
	bool may_redo;		  /* "flush" may return other than BX_FLUSH_DONE */
	double chunk_seconds; /* the time that adaptive chunks should take, if not the usual */
	int least_items;	  /* these bound the adaptive size, if they are not 0 */
	int most_items;
};

extern const BxWriterRoutine *bx_writer_routine(Jsonb *spec);
extern void bx_writer_announce(BxScope *scope, Jsonb *spec);
extern BxWriter *bx_writer_create(BxScope *scope, Jsonb *spec, TupleDesc desc);

#define BX_READER(name)
#define BX_WRITER(name) extern const BxWriterRoutine bx_##name##_writer;
#include "io/registry.def"

#endif
