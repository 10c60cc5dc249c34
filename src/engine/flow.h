/*
 * flow.h
 *		Move a run from step to step.
 *
 * No process coordinates a run: whoever ends a step's last unit opens the next
 * step in the same transaction.  All of this happens under bx_lock_run(), and
 * none of it runs a user's code.
 */
#ifndef BX_FLOW_H
#define BX_FLOW_H

#include "catalog/run.h"
#include "catalog/unit.h"
#include "catalog/visit.h"
#include "job/definition.h"

typedef struct BxFlow
{
	BxRun *run;
	BxDefinition *definition; /* read when first needed */
	const BxStep *jump;		  /* from_step: sequences on the way to it begin there */
	int64 *replayed;		  /* by step number, the seq of the visit that was replayed last */
} BxFlow;

/* Locks and reads a run.  Returns NULL if there is none, as for 0. */
extern BxFlow *bx_flow_open(int64 run_id);

extern BxDefinition *bx_flow_definition(BxFlow *flow);

/* The newest active run, with an id below "before", that may not run beside this one; or 0. */
extern int64 bx_flow_rival(BxFlow *flow, int64 before);

/* Opens a queued run's first step, or the one that from_step has named. */
extern void bx_flow_begin(BxFlow *flow);

/* After a change to a step's units or its child run: ends it if it is over, and goes on. */
extern void bx_flow_review(BxFlow *flow, BxVisit *visit);

/* Frees what a run's unfinished steps hold, except consumed input unless "force". */
extern void bx_flow_free(BxFlow *flow, bool force);

/* leaf.c: the units of a chunk, task or subjob step. */

/* Queues new units, or those of a step that is resumed. */
extern void bx_leaf_open(BxFlow *flow, BxVisit *visit, bool fresh);

/* Starts or stops waiting units.  If the step is over, says how in "visit" and returns true. */
extern bool bx_leaf_review(BxFlow *flow, BxVisit *visit);

/* Whether the step, or any step in it, has committed work. */
extern bool bx_visit_has_progress(const BxVisit *visit);
extern bool bx_run_has_progress(int64 run_id);

static inline BxStepKind
bx_visit_kind(const BxVisit *visit)
{
	return bx_word_index(bx_step_kinds, visit->kind);
}

static inline bool
bx_visit_is_leaf(const BxVisit *visit)
{
	return bx_visit_kind(visit) != BX_STEP_SEQUENCE && bx_visit_kind(visit) != BX_STEP_PARALLEL;
}

#endif
