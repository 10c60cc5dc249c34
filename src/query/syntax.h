/*
 * syntax.h
 *		What can be done with a user's SQL before any name is looked up.
 */
#ifndef BX_SYNTAX_H
#define BX_SYNTAX_H

#include "access/tupdesc.h"
#include "nodes/parsenodes.h"

/* Parses "sql" into a list of RawStmt. */
extern List *bx_syntax_parse_all(const char *sql);

/* Parses "sql", which must be one statement. */
extern RawStmt *bx_syntax_parse(const char *sql);

/* Parses the name of a table, with or without its schema. */
extern RangeVar *bx_syntax_relation(const char *name);

/* Makes each "items" in a FROM clause a call of batchx.items() with these columns. */
extern void bx_syntax_replace_items(RawStmt *statement, TupleDesc items);

/* Until it is popped from error_context_stack, an error's position refers to "sql". */
extern void bx_syntax_push_context(ErrorContextCallback *context, const char *sql);

#endif
