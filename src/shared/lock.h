/*
 * lock.h
 *		The engine's locks, in the order in which they are taken.
 *
 * They are advisory locks with tags that the SQL functions cannot make.  All
 * but a unit's last until the end of the transaction.
 */
#ifndef BX_LOCK_H
#define BX_LOCK_H

#include "utils/jsonb.h"

/* Owns a unit, until released or until the process ends. */
extern bool bx_lock_try_unit(int64 unit_id);

/* Also releases any advisory lock that the unit's SQL took for the session. */
extern void bx_unlock_unit(void);

/* For defining or dropping a job. */
extern void bx_lock_job(const char *job);

/* Keeps a job's definition as it is. */
extern void bx_lock_job_shared(const char *job);

/* For starting or restarting a run with these parameters, or with NULL any run. */
extern void bx_lock_start(const char *job, Jsonb *params);

/* For any change of status in a run and its child runs.  No chunk or task holds it. */
extern void bx_lock_run(int64 root_id);

/* For counting a step's rejects. */
extern void bx_lock_step(int64 step_id);

#endif
