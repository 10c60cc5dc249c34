/*
 * pool.h
 *		The worker processes, and the demand for them.
 *
 * A worker serves one database and one role.  Demand says when such a pair
 * may next have work that nobody has claimed; without a role, it asks for a
 * scout.  A worker takes the demand away before it looks at the tables and
 * puts back what it leaves, so work that commits meanwhile is never missed.
 */
#ifndef BX_POOL_H
#define BX_POOL_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

constexpr int BX_MAX_SLOTS = 64;
constexpr int BX_MAX_DEMANDS = 256;
constexpr int BX_WAITING_BYTES = 128;

/* A worker that gets nothing done for this long leaves: DROP DATABASE waits only 5 seconds. */
constexpr int BX_LINGER_MS = 2000;

typedef enum BxSlotState
{
	BX_SLOT_FREE,
	BX_SLOT_STARTING, /* asked of the postmaster, and not yet connected */
	BX_SLOT_LOOKING,  /* about to take its demand */
	BX_SLOT_BUSY,
	BX_SLOT_IDLE,
	BX_SLOT_LEAVING, /* on its way out, with nothing left undone */
} BxSlotState;

typedef struct BxSlot
{
	BxSlotState state;
	Oid database;
	Oid role;
	int pid; /* 0 until the process is there */
	Latch *latch;
	int64 token; /* random; the high bits of each epoch that it claims a unit with */
	int failures;
	bool proven; /* it has got something done */

	/* The unit being worked, if any; see slot.h. */
	int64 epoch;
	int64 run_id;
	int64 step_id;
	volatile bool recalled;
	bool cancellable;
	volatile bool on_trial; /* it may be what keeps crashing the server */
	char waiting[BX_WAITING_BYTES];
	TimestampTz waiting_until;
} BxSlot;

typedef struct BxDemand
{
	Oid database; /* InvalidOid in a free entry */
	Oid role;
	TimestampTz due;
	int failures; /* workers in a row that ended before they got anything done */
} BxDemand;

typedef struct BxPool
{
	LWLock lock;
	TimestampTz created_at; /* when the server last started or crashed, or later */
	int launcher_pid;
	Latch *launcher_latch;
	TimestampTz launcher_asked_at;
	TimestampTz scout_all_at; /* set when a hint had to be dropped; else 0 */
	bool full;				  /* demand is waiting for a slot */
	XLogRecPtr lag_lsn;		  /* a point in the WAL that standbys are timed against */
	TimestampTz lag_at;
	BxSlot slots[BX_MAX_SLOTS];
	BxDemand demands[BX_MAX_DEMANDS];
} BxPool;

extern BxPool *bx_pool(void);
extern void bx_pool_lock(LWLockMode mode);
extern void bx_pool_unlock(void);

/* For any process. */
extern void bx_pool_demand(Oid database, Oid role, TimestampTz due);
extern void bx_pool_drop_demand(Oid database, Oid role);
extern void bx_pool_scout_all(TimestampTz due);
extern void bx_pool_wake_launcher(void);
extern void bx_pool_sleep(TimestampTz until);

/* For the launcher, which holds the lock. */
extern bool bx_pool_rouse(const BxDemand *demand);
extern void bx_pool_free(BxSlot *slot);

/* For a worker or a scout, about itself. */
extern BxSlot *bx_my_slot;
extern bool bx_pool_attach(int number, int64 token);
extern void bx_pool_set_state(BxSlotState state);
extern void bx_pool_take_demand(void);
extern bool bx_pool_rest(bool leave);

typedef enum BxContention
{
	BX_UNCONTENDED,
	BX_WANTED_HERE,		 /* other work of this database and role has no worker */
	BX_WANTED_ELSEWHERE, /* another pair has waited longest for a slot */
} BxContention;

extern BxContention bx_pool_contention(void);

#endif
