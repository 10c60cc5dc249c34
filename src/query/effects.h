/*
 * effects.h
 *		What a statement needs and may do, told without running it.
 */
#ifndef BX_EFFECTS_H
#define BX_EFFECTS_H

#include "query/query.h"

/* Both take a list of rewritten queries. */
extern void bx_effects_check_privileges(List *queries);
extern void bx_effects_add_queries(List *queries, BxEffects *effects);

/* Does it hand work to an extension, such as Citus, or write to a foreign table? */
extern bool bx_effects_is_remote(PlannedStmt *plan);

/* Does it call a volatile function that is not known to leave all tables alone? */
extern bool bx_effects_calls_unknown(Node *expression);

#endif
