/*
 * query.h
 *		A user's SQL statement, planned once and run once a chunk.
 *
 * It runs as the current user, under the job's search_path.  It may read the
 * run's parameters as params.name, and the chunk as the relation "items".
 */
#ifndef BX_QUERY_H
#define BX_QUERY_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
#include "tcop/dest.h"

#include "query/items.h"

/* What statements may do, as far as can be told without running them. */
typedef struct BxEffects
{
	List *inserts; /* the tables, by OID */
	List *updates;
	List *deletes;
	List *assigned; /* the names of the columns that are updated, in whichever table */
	bool ordered;	/* the rows' order can matter: to a sequence, a clock or a table's own key */
	bool opaque;	/* calls code that may change any table */
	bool nonlocal;	/* may have effects that a crash does not undo, so commit durably */
} BxEffects;

/* The names that a statement may use. */
typedef struct BxQueryEnv
{
	const BxItems *params; /* one row; all NULL while a definition is checked */
	TupleDesc items;	   /* the columns of "items", or NULL for no such relation */
	TupleDesc item;		   /* the fields of item.name, or NULL */
	int nargs;			   /* $1 and so on, for SQL that batchx builds around a user's */
	const Oid *argtypes;
	BxEffects *effects; /* if not NULL, is added to whenever it is analysed or planned */
	bool generic;		/* one plan will do for all arguments and any number of items */
	bool walks;			/* and it should follow an index in order, so as to start at once */
	bool parallel;		/* it may use parallel workers, so its rows' receiver must not write */

	/* Whether the items' text is a file's or a service's, and then the fields of its BxSpelling. */
	bool spelled;
	int date_order;
	char decimal_mark;
} BxQueryEnv;

/* What those names stand for in one execution. */
typedef struct BxQueryInput
{
	const BxItems *items;
	int row; /* the one of "items" that item.name reads */
	const Datum *args;
	const bool *argnulls;
	bool by_pages; /* rows that follow each other are likely to share a page */
} BxQueryInput;

/* The columns of the items that something reads. */
typedef struct BxInputs
{
	bool some;			/* else it may read all */
	Bitmapset *columns; /* then these, from 0 */
} BxInputs;

typedef struct BxQuery BxQuery;

/*
 * Parses and analyses one statement and checks privileges, but neither plans
 * nor runs it.  The result belongs to the current memory context, outlives
 * transactions, and is planned again when what it uses changes.
 */
extern BxQuery *bx_query_prepare(const char *sql, const BxQueryEnv *env);

/* The columns that it returns, or NULL. */
extern TupleDesc bx_query_columns(const BxQuery *query);

extern BxInputs bx_query_inputs(const BxQuery *query);

/* Raises unless it begins with columns of these types, learned in an earlier transaction. */
extern void bx_query_expect_columns(const BxQuery *query, TupleDesc first);

/*
 * Runs it, and returns the number of rows returned or changed.  Returned rows
 * are added to "out".  "input" and "out" may be NULL.
 */
extern uint64 bx_query_run(BxQuery *query, const BxQueryInput *input, BxItems *out);

/* The same, with the rows sent to "dest". */
extern uint64 bx_query_send(BxQuery *query, const BxQueryInput *input, DestReceiver *dest);

/* The same, with each row shown to "take" until it returns false. */
typedef bool (*BxTake)(TupleTableSlot *slot, void *arg);
extern void bx_query_each(BxQuery *query, const BxQueryInput *input, BxTake take, void *arg);

/* A copy of the plan.  "input" may be NULL if the query is generic or has no arguments. */
extern PlannedStmt *bx_query_plan(BxQuery *query, const BxQueryInput *input);

/* Raises an error unless "sql" is one well-formed statement. */
extern void bx_query_check_syntax(const char *sql);

/* Raises an error unless "sql" is one expression, which can safely stand in parentheses. */
extern void bx_query_check_expression(const char *sql);

/* The column names (C strings) that "sql" seems to want of "items", by its text alone. */
extern List *bx_query_item_names(const char *sql);

/* Whether "sql" is an INSERT ... SELECT ... FROM that never reads "items". */
extern bool bx_query_copies_without_items(const char *sql);

/* For callers that run a statement by themselves: analysis, privileges, values, effects. */
extern Query *bx_query_analyze(RawStmt *statement, const char *sql, const BxQueryEnv *env);
extern ParamListInfo bx_query_bind(const BxQueryEnv *env, const BxQueryInput *input);
extern void bx_query_add_effects(PlannedStmt *plan, BxEffects *effects);

#endif
