/*
 * items.h
 *		An array of rows: a chunk, a processor's output, or a part of either.
 *
 * Rows are never changed once added, so a slice or a selection shares its
 * values with the whole, and nothing is copied between reader and writer.
 */
#ifndef BX_ITEMS_H
#define BX_ITEMS_H

#include "access/tupdesc.h"
#include "utils/jsonb.h"

struct BxChunk;

typedef struct BxItems
{
	TupleDesc desc; /* has no dropped columns */
	int count;
	Datum *values; /* row after row, desc->natts to a row */
	bool *nulls;

	/*
	 * Which of the chunk's items each row came from, never descending.  With
	 * no array, row i is item first + i.
	 */
	int *origins;
	int first;
	struct BxChunk *chunk;

	MemoryContext context; /* holds the arrays, and is the place for values */
	int capacity;
} BxItems;

/*
 * The item of the chunk being worked on, or -1 when that is not known.  Code
 * that handles rows one at a time keeps it current, so that after an error it
 * tells which item was struck.
 */
extern int bx_current_item;

/* The place of the column with exactly this name, from 0, or -1. */
extern int bx_column_number(TupleDesc desc, const char *name);

/* The columns' names, quoted as needed, with commas between. */
extern char *bx_column_names(TupleDesc desc);

/* An empty array in the current memory context. */
extern BxItems *bx_items_create(TupleDesc desc);

/* An empty array for rows that come from those of "source", with their origins. */
extern BxItems *bx_items_derive(const BxItems *source, TupleDesc desc);

/* Makes room for "count" rows in all. */
extern void bx_items_reserve(BxItems *items, int count);

/* Rows "first" up to but not including "end". */
extern BxItems bx_items_slice(const BxItems *items, int first, int end);

/* The rows for which keep[row] is true. */
extern BxItems *bx_items_select(const BxItems *items, const bool *keep);

/* A row as an object, as to_jsonb() makes it. */
extern Jsonb *bx_items_json(const BxItems *items, int row);

/* A row's lone jsonb column (a JSON null for NULL), else the row as an object. */
extern Jsonb *bx_items_payload(const BxItems *items, int row);

static inline Datum *
bx_items_values(const BxItems *items, int row)
{
	return items->values + (size_t) row * items->desc->natts;
}

static inline bool *
bx_items_nulls(const BxItems *items, int row)
{
	return items->nulls + (size_t) row * items->desc->natts;
}

/* For the usual few columns, one loop is quicker than two calls of memcpy(). */
static inline void
bx_items_copy_row(Datum *values, bool *nulls, const Datum *from_values, const bool *from_nulls,
				  int natts)
{
	for (int i = 0; i < natts; i++)
	{
		values[i] = from_values[i];
		nulls[i] = from_nulls[i];
	}
}

static inline int
bx_items_origin(const BxItems *items, int row)
{
	return items->origins ? items->origins[row] : items->first + row;
}

/* Adds a row for the caller to fill in, and returns its number. */
static inline int
bx_items_add(BxItems *items)
{
	if (unlikely(items->count == items->capacity))
		bx_items_reserve(items, items->count * 2 + 16);
	return items->count++;
}

#endif
