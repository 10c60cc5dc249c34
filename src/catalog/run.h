/*
 * run.h
 *		The rows of runs.  They change only under bx_lock_run().
 */
#ifndef BX_RUN_H
#define BX_RUN_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "catalog/status.h"

typedef struct BxRun
{
	int64 id;
	char *job;
	int64 definition_id;
	Oid owner;
	Jsonb *params;
	BxStatus status;
	int attempt;
	bool copied;   /* it was started in the database of which this is a dump or clone */
	int64 root_id; /* its own id, unless it is a child run */
	int64 parent_step_id;
	char *entry_step; /* where restarts begin, or NULL */
	int64 entry_step_id;
	Jsonb *tuning;
	TimestampTz queued_at;
	TimestampTz start_at;
	int steps;
	BxFailure failure;
} BxRun;

/* Returns NULL if there is no such run. */
extern BxRun *bx_run_find(int64 id);

/* Raises the error for that. */
extern void bx_run_missing(int64 id);

/* These return 0 if there is none. */
extern int64 bx_run_root(int64 id);
extern int64 bx_run_latest(const char *job);

/* Both record a new status as an event, and tell listeners and waiters of it. */
extern void bx_run_insert(BxRun *run);
extern void bx_run_set_status(BxRun *run, BxStatus status, const char *event, const char *detail);

extern void bx_run_save(const BxRun *run);

/* Clears its error, without saving it, unless on_failure has yet to read that. */
extern void bx_run_forget_failure(BxRun *run);

/* Runs neither completed nor abandoned, with these parameters or with NULL any, newest first. */
extern List *bx_runs_unfinished(const char *job, Jsonb *params);

/* The newest active run before "id" of those, or 0. */
extern int64 bx_run_active_before(const char *job, Jsonb *params, int64 id);

/* Whether it or a child run holds the only copy of consumed input. */
extern bool bx_run_holds_input(int64 id);

/* A line that says how far it has come. */
extern char *bx_run_progress(int64 id);

#endif
