/*
 * control.h
 *		Start, stop, restart, tune and abandon runs.  The callers check rights.
 */
#ifndef BX_CONTROL_H
#define BX_CONTROL_H

#include "catalog/job.h"
#include "engine/flow.h"
#include "query/target.h"

typedef enum BxIfRunning
{
	BX_RUNNING_ERROR,
	BX_RUNNING_SKIP,
	BX_RUNNING_QUEUE,
} BxIfRunning;

typedef enum BxIfFailed
{
	BX_FAILED_ERROR,
	BX_FAILED_RESUME,
	BX_FAILED_NEW,
} BxIfFailed;

typedef struct BxStart
{
	Jsonb *params; /* as given */
	TimestampTz at;
	BxIfRunning if_running;
	BxIfFailed if_failed;
	int64 root_id; /* for a child run, these two are its parent's */
	int64 parent_step_id;
} BxStart;

/* start.c.  The caller has had the job locked since before it read it. */
extern int64 bx_start(const BxJob *job, const BxStart *start);
extern Jsonb *bx_resolve_params(const BxJob *job, const BxDefinition *definition, Jsonb *given);
extern void bx_refuse_second_completion(const char *job, Jsonb *params);

/* stop.c.  The first is bx_flow_open(), and also stops a run that came with a dump or clone. */
extern BxFlow *bx_control_open(int64 run_id);
extern void bx_stop(BxFlow *flow);
extern void bx_abandon(BxFlow *flow, bool force);
extern void bx_tune(BxFlow *flow, const char *step, Jsonb *values);

/* Has the run's workers and waiting units look at the run again. */
extern void bx_reconsider(BxFlow *flow);

/* restart.c */
extern void bx_restart(int64 run_id, const char *from_step, bool force);

/*
 * A child run is prepared with its parent, and relaunched when its step comes.
 * The first leaves saving the run to the caller.  The second returns 0, or
 * the run that must end first.
 */
extern void bx_restart_prepare(BxFlow *flow, const char *from_step, bool force);
extern int64 bx_relaunch(int64 run_id);

/* resume.c: whether what a step has done still stands under a new definition. */
typedef struct BxResume
{
	BxFlow *flow; /* with the new definition */
	bool force;
} BxResume;

/* What keeps a step from going on under a definition, or NULL. */
extern char *bx_resume_obstacle(const BxDefinition *definition, const BxVisit *visit);

/* Checks the source and the targets of a half-done chunk step. */
extern void bx_resume_chunk_step(const BxResume *resume, BxVisit *visit);

/* Why the step's committed work is no longer in its targets, or NULL. */
extern char *bx_resume_lost_work(const List *units, BxSince since);

#define BX_HINT_FROM_STEP_OR_FORCE                                                                 \
	"Pass from_step to batch_restart() to start the step afresh, or force => true to go on all "   \
	"the same."

extern void bx_resume_refuse(int64 run_id, const char *step, const char *why, bool forcible);

/* replay.c.  The first marks the visits that a restart keeps, and the second deletes them all. */
extern void bx_replay_mark(const BxResume *resume, const BxStep *from_step);
extern void bx_replay_nothing(const BxResume *resume);

#endif
