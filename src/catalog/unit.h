/*
 * unit.h
 *		The rows of units: tasks, partitions and on_failure calls.
 *
 * A unit's status changes only under bx_lock_run().  While it is running, the
 * rest of its row is written by the worker with the right epoch, and nobody else.
 */
#ifndef BX_UNIT_H
#define BX_UNIT_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "catalog/status.h"

typedef enum BxPhase
{
	BX_PHASE_START,	  /* nothing is committed; a chunk step has yet to be split */
	BX_PHASE_BEGAN,	  /* a task has committed part of its work */
	BX_PHASE_WORK,	  /* a partition has chunks to go */
	BX_PHASE_WRITTEN, /* it has none, but the writer has a finish to do */
	BX_PHASE_FINISH,  /* it was the last one, and does that finish */
	BX_PHASE_DONE,
} BxPhase;

typedef struct BxCounts
{
	int64 read;
	int64 written;
	int64 filtered;
	int64 skipped;
	int64 chunks;
	int64 retries;
} BxCounts;

typedef struct BxUnit
{
	int64 id;
	int64 run_id;
	int64 step_id; /* 0 for on_failure */
	int partition;
	Oid owner;
	BxStatus status;
	TimestampTz due_at;
	const char *waiting;
	bool parked;
	int64 epoch;
	double weight;
	char *exit_status;

	/* The checkpoint. */
	BxPhase phase;
	Jsonb *position;
	Jsonb *state;
	Jsonb *targets;
	TimestampTz uptime; /* the server start under which the targets were last seen */
	double done;		/* or -1 */
	BxCounts counts;
	int failures; /* these three count what happened in a row */
	int conflicts;
	int interruptions;
	int chunk_size;
	bool unreadable; /* the checkpoint has a newer version's format */
} BxUnit;

extern BxUnit *bx_unit_find(int64 id);

/* In partition order. */
extern List *bx_units_of_step(int64 step_id);

/* How many of them have not completed. */
extern int64 bx_units_unfinished(int64 step_id);

/* Takes the run, step, partition, owner, status, due time, weight, phase, position and uptime. */
extern void bx_unit_insert(const BxUnit *unit);

/* Writes the whole row, and wakes a worker for a queued unit. */
extern void bx_unit_save(const BxUnit *unit);

/* Writes the checkpoint, or raises an error if the unit has been claimed anew. */
extern void bx_unit_checkpoint(const BxUnit *unit);

extern void bx_unit_delete(int64 id);
extern void bx_unit_set_exit_status(int64 id, const char *exit_status);

/* The items that the step's other units have skipped. */
extern int64 bx_unit_siblings_skipped(const BxUnit *unit);

/* Ends the waits of a run's queued units, though not before a time.  Returns whether it has any. */
extern bool bx_units_hurry(int64 run_id, TimestampTz not_before);

extern bool bx_unit_on_failure_pending(int64 run_id);

typedef struct BxCandidate
{
	int64 id;
	int64 run_id;
	Oid owner;
	bool running;
	int64 epoch;
	TimestampTz due_at;
} BxCandidate;

/* The first units of a role that are queued or running, but not parked, by due time. */
extern List *bx_units_due(Oid owner, Datum parked_epochs, int limit);

/* The first such unit of each role. */
extern List *bx_units_first_due(void);

#endif
