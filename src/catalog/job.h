/*
 * job.h
 *		Jobs, their definitions and their grants.
 */
#ifndef BX_JOB_H
#define BX_JOB_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

typedef struct BxJob
{
	char *name;
	Oid owner;
	int64 definition_id;
	Jsonb *body; /* only bx_job_hold() reads it */
	char *comment;
} BxJob;

/* The first returns NULL if there is no such job, and the second raises an error. */
extern BxJob *bx_job_find(const char *name);
extern BxJob *bx_job_get(const char *name);

/* Locks the job against being redefined, and gets it with its body. */
extern BxJob *bx_job_hold(const char *name);

/* Deletes those of a job's definitions that no unfinished run uses, before it gets a new one. */
extern void bx_job_forget_definitions(const char *name);

extern void bx_job_store(const BxJob *job);
extern void bx_job_delete(const char *name);

/* A definition that an unfinished run uses. */
extern Jsonb *bx_job_body(int64 definition_id);

/* These raise an error unless the current user owns the job, or may start and stop it. */
extern void bx_job_require_owner(const BxJob *job);
extern void bx_job_require_use(const BxJob *job);

extern void bx_job_set_grant(const char *name, Oid role, bool granted);

/* For jobs that may complete once: the run that did so with these parameters, or 0. */
extern int64 bx_job_completion(const char *name, Jsonb *params);
extern void bx_job_add_completion(int64 run_id);
extern void bx_job_add_past_completions(const char *name);

#endif
