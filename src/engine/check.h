/*
 * check.h
 *		Look at a job without running it.  Both act as the job's owner.
 */
#ifndef BX_CHECK_H
#define BX_CHECK_H

#include "catalog/job.h"

/* Raises an error for the first mistake in a job, or returns the body to store for it. */
extern Jsonb *bx_check_job(const BxJob *job);

/* The first items of a step, or with NULL of the first chunk step, as a list of Jsonb. */
extern List *bx_preview(const BxJob *job, const char *step, Jsonb *params, int count);

#endif
