/*
 * steer.h
 *		A closer hold on a statement, for the processor and for inserts.
 */
#ifndef BX_STEER_H
#define BX_STEER_H

#include "query/query.h"
#include "query/scan.h"

/* Checks and changes the statement each time that it has been analysed. */
typedef Query *(*BxReshape)(Query *query);

extern BxQuery *bx_query_prepare_reshaped(const char *sql, const BxQueryEnv *env,
										  BxReshape reshape);

/* Is called between the executor's start and its run, unless rules add other statements. */
typedef void (*BxSteer)(QueryDesc *desc, BxScan *scan, void *arg);

extern uint64 bx_query_steer(BxQuery *query, const BxQueryInput *input, DestReceiver *dest,
							 BxSteer steer, void *arg);

typedef enum BxShape
{
	BX_SHAPE_LOCAL,	 /* one statement, all of it run by this server's executor */
	BX_SHAPE_REMOTE, /* one statement, with a foreign target or in an extension's hands */
	BX_SHAPE_RULES,	 /* rules have made it several statements, or none */
} BxShape;

/* Plans the statement for this input. */
extern BxShape bx_query_shape(BxQuery *query, const BxQueryInput *input);

#endif
