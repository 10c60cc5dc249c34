/*
 * match.h
 *		Find again the rows of a table or view that items were read from.
 */
#ifndef BX_TABLE_MATCH_H
#define BX_TABLE_MATCH_H

#include "io/table/source.h"

constexpr int BX_MATCH_COLUMNS = BX_KEY_COLUMNS + 2;

/* Rows are matched by a key, and perhaps by the place where they are stored. */
typedef struct BxMatch
{
	BxSource *source;
	const BxKey *key; /* beside a place, it only tells the partition */
	bool by_place;
	bool is_exact; /* an item matches its own row only */
	int width;	   /* the columns that it takes to match a row */
} BxMatch;

/* Chooses the way, and has the reader keep what it needs. */
extern void bx_match_init(BxMatch *match, BxSource *source);

/* Describes those columns, in "desc" from "first" on. */
extern void bx_match_describe(const BxMatch *match, TupleDesc desc, int first);

/* If it is by place: each row's place.  "follow" finds it even if this transaction has updated it.
 */
extern BxPlace *bx_match_places(const BxMatch *match, const BxItems *items, bool follow);

/* If it is by place: whether all the rows have been deleted. */
extern bool bx_match_are_gone(const BxMatch *match, const BxItems *items);

/* The values of those columns for one row. */
extern void bx_match_values(const BxMatch *match, const BxItems *items, const BxPlace *places,
							int row, Datum *values, bool *nulls);

/* The condition for joining "alias" to the source, for rows with NULL in just these columns. */
extern char *bx_match_condition(const BxMatch *match, const char *alias, const bool *nulls);

#endif
