/*
 * insert.h
 *		Insert rows into a table, by the fastest way that gives the same result.
 */
#ifndef BX_INSERT_H
#define BX_INSERT_H

#include "query/query.h"

typedef enum BxOnConflict
{
	BX_CONFLICT_ERROR,
	BX_CONFLICT_IGNORE,
	BX_CONFLICT_UPDATE,
} BxOnConflict;

typedef struct BxInsertSpec
{
	Oid relid;
	const AttrNumber *columns; /* the table's column for each of env->items, or 0 for none */
	BxOnConflict on_conflict;
	const char *conflict_key; /* or NULL */
	bool needs_codes;		  /* an error must have its true SQLSTATE, to be skipped by */
} BxInsertSpec;

/* Is offered a row that repeats a unique key.  Returns false to have the error raised. */
typedef bool (*BxInsertReject)(const BxItems *rows, int row, ErrorData *error);

typedef struct BxInsert BxInsert;

/* For when the columns are not known yet: raises unless the user may insert into some. */
extern void bx_insert_check_privilege(Oid relid);

extern BxInsert *bx_insert_prepare(const BxInsertSpec *spec, const BxQueryEnv *env);

/*
 * Returns how many rows the table now holds, as new, changed or unchanged rows.
 * If "stored" is given, it gets that for each row.  "reject" may be NULL.
 */
extern int bx_insert_run(BxInsert *insert, const BxItems *rows, bool *stored,
						 BxInsertReject reject);

/* Runs any statement over the rows, in bulk if it is an INSERT that allows that. */
extern void bx_insert_run_statement(BxQuery *query, const BxItems *rows);

#endif
