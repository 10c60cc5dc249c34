/*
 * turn.h
 *		One worker's turn at one unit, from claiming it to handing it back.
 *
 * A turn is a series of rounds, each a chunk or a task.  Between rounds the
 * worker holds no snapshot and no lock but the unit's own.
 */
#ifndef BX_TURN_H
#define BX_TURN_H

#include "engine/flow.h"
#include "query/items.h"
#include "shared/topic.h"

typedef struct BxWait
{
	const char *reason; /* NULL when there is nothing to wait for */
	TimestampTz until;
	BxTopic topic; /* if any, its signal ends the wait too */
	uint32 version;
} BxWait;

typedef struct BxTurn
{
	MemoryContext context;
	BxUnit *unit; /* as last committed, but for the counts of troubles */
	BxRun *run;
	BxDefinition *definition;
	BxVisit *visit;		/* NULL for on_failure */
	const BxStep *step; /* which gets a made-up task here */
	BxItems *params;
	bool after_gap; /* a crash or a restart may have come since the unit's last turn */
	TimestampTz began_at;
	TimestampTz progressed_at;

	struct BxPartitionWork *work; /* of a chunk step */
	bool takes_back;			  /* these two are its reader's */
	bool follows;
	bool gave_up; /* the error has had all its attempts already */
	int singly;	  /* chunks of one item to go, in which any fault is the item's */

	BxWait wait;
	ErrorData *error; /* that fails the unit */
} BxTurn;

/* What batch_run_id() and its kin see: the turn, a preview's stand-in for one, or NULL. */
extern BxTurn *bx_current_turn;

/*
 * claim.c.  Claims a due unit of this worker's role, in the current
 * memory context, and renews the demand for the rest.  It may return NULL.
 */
extern BxTurn *bx_turn_claim(void);

/* Fails a unit, in the caller's transaction, unless a worker has it. */
extern bool bx_unit_fail_unclaimed(const BxCandidate *candidate, const ErrorData *error);

/* outcome.c.  The first ends a turn, in a transaction of its own. */
extern void bx_turn_hand_back(BxTurn *turn);
extern void bx_unit_fail(BxFlow *flow, BxUnit *unit, const ErrorData *error);

/* Queues a unit, for at once or for the end of a wait. */
extern void bx_unit_queue(BxUnit *unit, const BxWait *wait);

/* turn.c.  Works until the unit is done, has failed, or should be handed back. */
extern void bx_turn_work(BxTurn *turn, TimestampTz progressed_at);

/* Begins a transaction for a user's SQL.  It waits only briefly for locks. */
extern void bx_turn_begin(const BxTurn *turn, int isolation, bool timed);

/* These commit it: as it is, or with "next" as the checkpoint. */
extern void bx_turn_end(bool durable);
extern void bx_turn_commit(BxTurn *turn, BxUnit *next, bool durable);

/* The rounds of each kind of step. */
extern void bx_partition_round(BxTurn *turn);
extern void bx_task_round(BxTurn *turn);
extern void bx_subjob_round(BxTurn *turn);

/* Makes an error say that a task was cut off after it had committed. */
extern void bx_task_explain_cut_off(const BxTurn *turn, ErrorData *error);

/* trouble.c: what an error means for a unit. */
typedef enum BxTrouble
{
	BX_TROUBLE_LOCK,	/* another transaction's lock */
	BX_TROUBLE_CHANGE,	/* another transaction's change */
	BX_TROUBLE_PASSING, /* may not happen again */
	BX_TROUBLE_OUTAGE,	/* of the server or a service, not of any item */
	BX_TROUBLE_TIMEOUT,
	BX_TROUBLE_OTHER,
} BxTrouble;

extern BxTrouble bx_trouble_of(const ErrorData *error);

/* Arranges another try and returns true, unless the error must fail the unit. */
extern bool bx_trouble_retry(BxTurn *turn, ErrorData *error);

#endif
