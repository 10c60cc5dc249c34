/*
 * call.h
 *		Read the arguments of the SQL-callable functions.
 */
#ifndef BX_CALL_H
#define BX_CALL_H

#include "fmgr.h"

#include "engine/control.h"

/* These give NULL for NULL. */
extern char *bx_call_text(FunctionCallInfo fcinfo, int argument);
extern Jsonb *bx_call_json(FunctionCallInfo fcinfo, int argument);

#define bx_call_flag(fcinfo, argument) (!PG_ARGISNULL(argument) && PG_GETARG_BOOL(argument))

/* These raise an error if it is NULL. */
extern void bx_call_require(FunctionCallInfo fcinfo, int argument, const char *name);
extern char *bx_call_required(FunctionCallInfo fcinfo, int argument, const char *name);

/* The job that the first argument names, locked against being redefined. */
extern BxJob *bx_call_job(FunctionCallInfo fcinfo);

/*
 * The run that the first argument names, by its id or its job.  The caller
 * must be able to use the job or, with "as_owner", own it.
 */
extern int64 bx_call_run(FunctionCallInfo fcinfo, bool as_owner);

/* Starts the job of the first two arguments, with if_running at this place and if_failed next. */
extern int64 bx_call_start(FunctionCallInfo fcinfo, TimestampTz at, int if_running);

#endif
