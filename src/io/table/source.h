/*
 * source.h
 *		A table, view or query that a step reads, and statements over it.
 *
 * A source is read in one of two ways, chosen when the step starts.  It is
 * walked, a range of its key at a time, if an index serves that key.  Otherwise
 * it is staged once: a table as the identities of its rows, by which each chunk
 * then fetches them as they are now, and anything else as the rows themselves.
 * A walk also stages the rows of any one key value that are too many for a chunk.
 * Where order is free, identities are staged and fetched as the rows are stored.
 */
#ifndef BX_TABLE_SOURCE_H
#define BX_TABLE_SOURCE_H

#include "catalog/pg_class.h"
#include "storage/itemptr.h"

#include "io/reader.h"
#include "io/table/range.h"
#include "query/collect.h"

/* Where a row is stored. */
typedef struct BxPlace
{
	Oid table;
	ItemPointerData tid;
} BxPlace;

typedef struct BxSource
{
	BxReader reader;

	Oid relid; /* invalid for a query */
	char relkind;
	const char *from;	/* the relation's qualified name, or the query in parentheses */
	const char *filter; /* or NULL */
	bool filter_joins;	/* it has a subquery */
	TupleDesc columns;	/* all of them, though the items may have fewer */
	BxKey *key;
	BxKey *identity; /* columns that tell its rows apart, or NULL */

	PlannedStmt *plan; /* for reading all of it, once that has been asked for */

	/* Set by batch_update and batch_delete. */
	bool changed;
	bool keeps_places;
	bool distributed;
	const BxKey *match_key;

	/* Set when it is opened. */
	int least;		 /* items in a chunk, where each chunk has to scan the whole source */
	bool has_copies; /* whole rows have been staged */
	List *statements;
	struct BxSpool *spool;

	/* About the chunk last read. */
	BxPlace *places; /* of each item, if it keeps them */
	int places_room;
	int64 first_row; /* its number among the staged rows */
} BxSource;

/* A table or view, with the key that its indexes offer unless "key" names one. */
extern BxSource *bx_source_of_relation(BxScope *scope, Oid relid, const char *filter,
									   const char *key);
extern BxSource *bx_source_of_query(BxScope *scope, const char *sql, const char *key);

/* Leaves out of the items all columns but these and those of its keys. */
extern void bx_source_narrow(BxSource *source, const Bitmapset *columns);

/* Whether its rows are in tables of this database, rather than computed or remote. */
extern bool bx_source_is_table(const BxSource *source);

/* Whether an extension such as Citus runs its statements.  Known in a run only. */
extern bool bx_source_is_distributed(BxSource *source);

/* Whether it is a single table, whose TIDs may be read. */
extern bool bx_source_has_tids(const BxSource *source);

/* Whether the step updates or deletes rows of the relation, so that copies will not do. */
extern bool bx_source_is_changed(const BxSource *source);

/* The size of the tables that it reads. */
extern double bx_source_pages(const BxSource *source);

/* A select list: the columns of "only", or else all and then the place, if it keeps that. */
extern char *bx_source_columns(const BxSource *source, const BxKey *only);

typedef struct BxFrom
{
	const char *sampling; /* a TABLESAMPLE clause */
	bool places;		  /* bx_source_tid() can be used */
	bool rechecks;		  /* the rows are found by other means than the filter */
} BxFrom;

/* A FROM item, with the filter applied. */
extern char *bx_source_from(const BxSource *source, BxFrom options);
extern char *bx_source_tid(const BxSource *source);

/* The rows that meet a condition, in no particular order. */
extern char *bx_source_select(const BxSource *source, const BxKey *only, const char *condition);

typedef enum BxPlanning
{
	BX_PLAN_USUAL,
	BX_PLAN_WALK,	  /* one plan for all arguments, which follows an index */
	BX_PLAN_PARALLEL, /* with parallel workers, if that is quicker */
} BxPlanning;

/* For running once. */
extern BxQuery *bx_source_prepare(BxSource *source, const char *sql, int nargs, const Oid *types,
								  BxPlanning planning);

/* For running in each chunk: one that walks and selects all columns, prepared when first asked for.
 */
extern BxQuery *bx_source_statement(BxSource *source, const char *sql, int nargs, const Oid *types);

/* The plan for reading all of it. */
extern PlannedStmt *bx_source_plan(BxSource *source);

/* Makes room for so many items, as far as they could fit in a chunk. */
extern void bx_source_reserve(BxItems *items, int count);

/* Adds a row that was selected with all columns to the chunk. */
extern void bx_source_collect(BxSource *source, BxCollector *collector, TupleTableSlot *slot);

/* The clause that obeys BxChunk.lock_rows. */
#define BX_SOURCE_LOCK " FOR NO KEY UPDATE OF s"

#endif
