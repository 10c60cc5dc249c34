/*
 * pacing.c
 *		How large the next chunk is, and when it may begin.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "utils/pg_lsn.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "catalog/sql.h"
#include "engine/pacing.h"
#include "shared/pace.h"
#include "shared/pool.h"

constexpr int FIRST_SIZE = 16;
constexpr int LARGEST_SIZE = 100000; /* more is no faster, and lets a worker's memory creep */
constexpr double CHUNK_SECONDS = 0.1;
constexpr double GROWTH = 8.0;
constexpr double WARY_GROWTH = 1.25;
constexpr int WARY_CHUNKS = 16;

/* Chunks shrink so as to keep about this many subtransactions. */
constexpr int USUAL_SUBTRANSACTIONS = 40;

/* Conflicts in a row after which rows are locked, and after which even a fixed size gives. */
constexpr int CONFLICTS_TO_LOCK = 2;
constexpr int CONFLICTS_TO_SHRINK = 4;

constexpr int PAUSE_POLL_MS = 200;
constexpr int LAG_CHECK_MS = 50;
constexpr int RATE_SLACK_US = 20000;

BxQuery *
bx_pacing_condition(BxScope *scope, const BxStep *step)
{
	char *condition = bx_json_text(step->spec, "pause_when", nullptr);
	BxQueryEnv env = {.params = scope->params};

	if (condition == nullptr)
		return nullptr;
	bx_query_check_expression(condition);
	return bx_query_prepare(psprintf("SELECT WHERE (%s\n)", condition), &env);
}

void
bx_pacing_init(BxPacing *pacing, const BxTurn *turn, BxScope *scope)
{
	Jsonb *tuned = bx_json_member(turn->run->tuning, turn->step->name);

	*pacing = (BxPacing) {
		.fixed_size = (int) bx_json_int(tuned, "chunk_size", turn->step->chunk_size),
		.rate = bx_json_float(tuned, "rate", turn->step->rate),
		.seconds = CHUNK_SECONDS,
		.pause_when = bx_pacing_condition(scope, turn->step),
	};
}

void
bx_pacing_suit(BxPacing *pacing, const BxWriter *writer)
{
	if (writer->chunk_seconds > 0)
		pacing->seconds = writer->chunk_seconds;
	pacing->least_items = writer->least_items;
	pacing->most_items = writer->most_items;
}

static bool
condition_holds(const BxPacing *pacing, const BxTurn *turn)
{
	bool holds;

	bx_turn_begin(turn, XACT_READ_COMMITTED, true);
	PushActiveSnapshot(GetTransactionSnapshot());
	holds = bx_query_run(pacing->pause_when, nullptr, nullptr) > 0;
	PopActiveSnapshot();
	bx_turn_end(false);
	return holds;
}

/*
 * How far the slowest standby's replay is behind, in milliseconds.  The
 * server's own figure stands still while a standby says nothing, so standbys
 * are also timed against a point in the WAL that they have yet to pass.
 */
static int64
standby_lag(void)
{
	BxPool *pool = bx_pool();
	XLogRecPtr flushed = GetFlushRecPtr(nullptr);
	TimestampTz now = GetCurrentTimestamp();
	int64 lag = 0;
	BxRows *rows;

	bx_transaction_begin();
	rows = bx_sql("SELECT min(w.replay_lsn), (max(extract(epoch FROM w.replay_lag)) * 1000)::bigint"
				  " FROM pg_stat_get_wal_senders() w, pg_stat_get_activity(w.pid) a"
				  " WHERE a.datid IS NULL AND w.replay_lsn < $1",
				  BX_ARG(PG_LSNOID, LSNGetDatum(flushed), false));
	bx_transaction_commit(false);

	bx_pool_lock(LW_EXCLUSIVE);
	if (!bx_rows_isnull(rows, 0, 0) && DatumGetLSN(bx_rows_datum(rows, 0, 0)) < pool->lag_lsn)
		lag = (now - pool->lag_at) / 1000;
	else
	{
		pool->lag_lsn = flushed;
		pool->lag_at = now;
	}
	bx_pool_unlock();
	return Max(lag, bx_rows_int(rows, 0, 1));
}

static const char *
reason_to_pause(BxPacing *pacing, const BxTurn *turn)
{
	TimestampTz now = GetCurrentTimestamp();

	if (pacing->pause_when != nullptr && condition_holds(pacing, turn))
		return "pause_when to be false";
	if (turn->step->max_lag > 0 &&
		TimestampDifferenceExceeds(pacing->lag_checked_at, now, LAG_CHECK_MS))
	{
		if (standby_lag() > turn->step->max_lag)
			return "a standby's lag to fall below max_lag";
		pacing->lag_checked_at = now;
	}
	return nullptr;
}

/* A smaller chunk meets fewer transactions, and one that locks its rows cannot be overtaken. */
static void
heed_conflicts(BxPacing *pacing, BxUnit *unit)
{
	if (unit->conflicts > pacing->conflicts)
	{
		unit->chunk_size = Max(unit->chunk_size / 2, 1);
		pacing->wary = WARY_CHUNKS;
		if (unit->conflicts >= CONFLICTS_TO_LOCK)
			pacing->locking = WARY_CHUNKS;
	}
	pacing->conflicts = unit->conflicts;
}

static int
choose_size(const BxPacing *pacing, const BxTurn *turn)
{
	const BxUnit *unit = turn->unit;
	int size = unit->chunk_size;

	if (turn->singly > 0)
		return 1;
	if (pacing->wary == 0)
		size = Max(size, pacing->least_items);
	if (pacing->most_items > 0)
		size = Min(size, pacing->most_items);
	if (pacing->fixed_size > 0)
		size = pacing->fixed_size >> Min(Max(unit->conflicts - CONFLICTS_TO_SHRINK, 0), 30);
	else if (pacing->rate > 0)
		size = (int) Min(size, pacing->rate * CHUNK_SECONDS);
	return Max(size, 1);
}

int
bx_pacing_admit(BxPacing *pacing, BxTurn *turn)
{
	const char *pause = reason_to_pause(pacing, turn);
	TimestampTz again = 0;
	int size;

	if (pause != nullptr)
	{
		turn->wait =
			(BxWait) {pause, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PAUSE_POLL_MS)};
		return 0;
	}
	if (turn->unit->chunk_size == 0)
		turn->unit->chunk_size = FIRST_SIZE;
	heed_conflicts(pacing, turn->unit);
	size = choose_size(pacing, turn);
	if (pacing->rate > 0)
		again = bx_pace_take(turn->visit->id, BX_PACE_ITEMS, pacing->rate, size, RATE_SLACK_US);
	if (again == 0)
		return size;
	turn->wait = (BxWait) {"the step's rate limit", again};
	return 0;
}

int
bx_pacing_learn(BxPacing *pacing, const BxTurn *turn, int limit, int count, int subtransactions,
				TimestampTz began_at)
{
	double seconds = (double) Max(GetCurrentTimestamp() - began_at, 1) / USECS_PER_SEC;
	double factor = Min(pacing->seconds / seconds, pacing->wary > 0 ? WARY_GROWTH : GROWTH);
	double size = turn->unit->chunk_size;

	if (pacing->rate > 0)
		bx_pace_refund(turn->visit->id, BX_PACE_ITEMS, limit - count);
	pacing->wary = Max(pacing->wary - 1, 0);
	pacing->locking = Max(pacing->locking - 1, 0);
	if (pacing->fixed_size > 0)
		return pacing->fixed_size;

	/* A short chunk that was quick says nothing against the size. */
	factor = Min(factor, (double) USUAL_SUBTRANSACTIONS / Max(subtransactions, 1));
	if (count > 0)
		size = factor < 1 ? count * factor : Max(size * (count < limit), count * factor + 1);
	return (int) Min(Max(size, 1), LARGEST_SIZE);
}
