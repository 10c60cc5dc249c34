/*
 * queue_call.h
 *		What the SQL functions on queues have in common.
 */
#ifndef BX_QUEUE_CALL_H
#define BX_QUEUE_CALL_H

#include "fmgr.h"
#include "miscadmin.h"
#include "tcop/utility.h"

#include "api/call.h"
#include "shared/topic.h"

/* Begins a call that changes the queue named by its first argument, and returns that name. */
static inline char *
bx_queue_call_begin(FunctionCallInfo fcinfo, const char *function)
{
	PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
	return bx_call_required(fcinfo, 0, "queue");
}

/* An optional integer, which must be positive if given. */
static inline int
bx_queue_call_count(FunctionCallInfo fcinfo, int argument, const char *name, int fallback)
{
	if (PG_ARGISNULL(argument))
		return fallback;
	if (PG_GETARG_INT32(argument) < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be at least 1", name));
	return PG_GETARG_INT32(argument);
}

/* bx_topic_wait() for a set-returning function, if possible without the statement's snapshot. */
extern void bx_queue_call_sleep(FunctionCallInfo fcinfo, BxTopic topic, uint32 version,
								TimestampTz until);

#endif
