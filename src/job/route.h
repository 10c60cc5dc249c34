/*
 * route.h
 *		Where the flow goes after a top-level step.
 */
#ifndef BX_ROUTE_H
#define BX_ROUTE_H

#include "job/definition.h"

typedef enum BxFinish
{
	BX_FINISH_COMPLETED,
	BX_FINISH_FAILED,
	BX_FINISH_STOPPED,
	BX_FINISH_NONE,
} BxFinish;

typedef struct BxRoute
{
	const BxStep *from;
	char *pattern;
	const BxStep *to; /* or NULL */
	BxFinish finish;
} BxRoute;

extern List *bx_routes_parse(const BxDefinition *definition, List *specs);

/* Raises an error if a step or a route can never be reached. */
extern void bx_routes_check(const BxDefinition *definition);

/* The top-level steps that can come, at any distance, after this one. */
extern List *bx_routes_reach(const BxDefinition *definition, const BxStep *step);

/* The route that an exit status takes, written or implied, or NULL if none matches. */
extern const BxRoute *bx_route_find(const BxDefinition *definition, const BxStep *step,
									const char *exit_status);

static inline bool
bx_is_failure(const char *exit_status)
{
	return pg_strcasecmp(exit_status, "failed") == 0;
}

#endif
