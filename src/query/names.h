/*
 * names.h
 *		Give params.name, item.name and $1 their meanings.
 */
#ifndef BX_NAMES_H
#define BX_NAMES_H

#include "parser/parse_node.h"

#include "query/query.h"

/* A ParserSetupHook, whose argument is a BxQueryEnv. */
extern void bx_names_setup(ParseState *state, void *env);

/* Analyses a copy of the statement, in which "items" must have been replaced. */
extern Query *bx_names_analyze(RawStmt *statement, const char *sql, const BxQueryEnv *env);

#endif
