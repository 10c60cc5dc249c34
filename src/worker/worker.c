/*
 * worker.c
 *		A worker's main loop: claim a unit, work it, hand it back.
 *
 * It is connected to one database as one role.  An error outside a unit's own
 * work ends the process, and the launcher starts another.
 */
#include "postgres.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "engine/turn.h"
#include "io/chunk.h"
#include "shared/pool.h"
#include "shared/shared.h"
#include "worker/process.h"

/* How long it keeps a slot that another database or role is waiting for. */
constexpr int SHARE_MS = 1000;

static TimestampTz progressed_at;

static bool
has_lingered(int extra_ms)
{
	return TimestampDifferenceExceeds(progressed_at, GetCurrentTimestamp(),
									  BX_LINGER_MS + extra_ms);
}

/* Waits for more work, and returns false if it is time to leave instead. */
static bool
rest(void)
{
	(void) pgstat_report_stat(true);
	for (;;)
	{
		bool leave = has_lingered(0) || bx_pool_contention() == BX_WANTED_ELSEWHERE;

		if (!bx_pool_rest(leave))
			return true;
		if (leave)
			return false;
		bx_pool_sleep(TimestampTzPlusMilliseconds(progressed_at, BX_LINGER_MS));
	}
}

/* Returns false if it is time to leave. */
static bool
take_turn(BxTurn *turn)
{
	bool waiting;

	pgstat_report_activity(STATE_RUNNING,
						   psprintf("batchx run " INT64_FORMAT ": job %s, step %s", turn->run->id,
									turn->run->job, turn->step->name));
	bx_turn_work(turn, progressed_at);
	bx_turn_hand_back(turn);
	pgstat_report_activity(STATE_IDLE, nullptr);

	waiting = turn->wait.reason != nullptr;
	progressed_at = waiting ? turn->progressed_at : GetCurrentTimestamp();
	if (bx_pool_contention() == BX_WANTED_ELSEWHERE &&
		(waiting || TimestampDifferenceExceeds(MyStartTimestamp, GetCurrentTimestamp(), SHARE_MS)))
		return false;

	/* A parked unit is due in the tables, so look once more, or a new worker would have to. */
	return !has_lingered(turn->wait.topic != BX_NO_TOPIC ? SHARE_MS : 0);
}

/* Otherwise glibc gives each chunk's memory back to the kernel, which must then clear it anew. */
static void
keep_freed_memory(void)
{
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, (int) BX_CHUNK_BYTES);
	mallopt(M_TRIM_THRESHOLD, (int) BX_CHUNK_BYTES * 4);
#endif
}

void
bx_worker_main(Datum slot)
{
	MemoryContext context = bx_process_start();
	bool staying = true;

	keep_freed_memory();
	bx_process_connect(slot);
	progressed_at = GetCurrentTimestamp();
	while (staying && bx_is_enabled())
	{
		BxTurn *turn;

		MemoryContextSwitchTo(context);
		MemoryContextReset(context);
		bx_pool_take_demand();
		turn = bx_turn_claim();
		staying = turn ? take_turn(turn) : rest();
		bx_my_slot->proven = true;
	}
	bx_pool_set_state(BX_SLOT_LEAVING);
	proc_exit(0);
}
