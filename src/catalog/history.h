/*
 * history.h
 *		Delete old runs.
 */
#ifndef BX_HISTORY_H
#define BX_HISTORY_H

#include "datatype/timestamp.h"

/*
 * Deletes up to "limit" completed or abandoned runs that ended before a time,
 * of one job or with NULL of all, that "role" owns.  It passes by those that
 * hold consumed input or belong to an unfinished run.  Returns how many.
 */
extern int64 bx_history_purge(TimestampTz before, const char *job, Oid role, int64 limit);

/* Deletes all runs of a job, none of which may be active. */
extern void bx_history_drop(const char *job);

/* A run of the job that holds the only copy of consumed input, or 0. */
extern int64 bx_history_holder(const char *job);

#endif
