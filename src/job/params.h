/*
 * params.h
 *		A job's typed parameters.
 *
 * Converting a value can run the owner's code, such as a domain's check, so
 * all of these must be called as the owner.
 */
#ifndef BX_PARAMS_H
#define BX_PARAMS_H

#include "query/items.h"

/* Checks the values against a column list, and adds defaults.  Equal values come out equal. */
extern Jsonb *bx_params_resolve(const char *list, Jsonb *given);

/* Those of "values" that the list names, overlaid with "more", which may be NULL. */
extern Jsonb *bx_params_pass(const char *list, Jsonb *values, Jsonb *more);

/* Resolved values as one typed row; with no values, checks the defaults and gives NULLs. */
extern BxItems *bx_params_bind(const char *list, Jsonb *values);

/* Each parameter's name, type and default, as the view batch_jobs shows them. */
extern Jsonb *bx_params_outline(const char *list);

/* A parameter, or any value, as a cast to text gives it. */
extern char *bx_params_text(const BxItems *params, const char *name);
extern char *bx_value_text(Datum value, Oid type);

#endif
