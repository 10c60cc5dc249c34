/*
 * plan.h
 *		Keep a user's SQL statement analysed and planned from chunk to chunk.
 */
#ifndef BX_PLAN_H
#define BX_PLAN_H

#include "utils/plancache.h"

#include "query/steer.h"

/* A statement that is ready to run with one input. */
typedef struct BxPlan
{
	CachedPlan *cached; /* held by the current resource owner, until the caller releases it */
	BxShape shape;
	const char *sql;
	ParamListInfo params;
	const BxItems *items; /* NULL if the statement knows no "items" */
} BxPlan;

/* Without "input" the plan is one for any. */
extern BxPlan bx_plan_get(BxQuery *query, const BxQueryInput *input);

#endif
