/*
 * statement.h
 *		The INSERT statement that puts items into a table.
 */
#ifndef BX_INSERT_STATEMENT_H
#define BX_INSERT_STATEMENT_H

#include "query/insert/insert.h"

typedef struct BxStatement
{
	char *sql;

	/*
	 * For a table in another's hands.  To update, it passes on only the last
	 * item with each key.  Otherwise it returns a row for each that it stores.
	 */
	char *remote_sql;
} BxStatement;

extern BxStatement bx_statement_build(const BxInsertSpec *spec, TupleDesc items);

/* A BxReshape that makes sure that a unique index serves ON CONFLICT. */
extern Query *bx_statement_check_key(Query *query);

#endif
