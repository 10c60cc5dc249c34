/*
 * trouble.c
 *		What an error means for a unit: give way, try again, or fail.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "utils/timestamp.h"

#include "engine/turn.h"
#include "shared/slot.h"

constexpr int RETRY_FIRST_MS = 200;
constexpr int RETRY_LONGEST_MS = 30000;
constexpr int FOLLOW_LONGEST_MS = 5000;
constexpr int LOCK_FIRST_MS = 50;
constexpr int LOCK_LONGEST_MS = 750;
constexpr int CHANGE_FIRST_MS = 1;
constexpr int CHANGE_LONGEST_MS = 100;

/* Goes by the untranslated format, which a RAISE or a remote server cannot imitate. */
static bool
says(const ErrorData *error, const char *words)
{
	return error->message_id != nullptr && strstr(error->message_id, words) != nullptr;
}

BxTrouble
bx_trouble_of(const ErrorData *error)
{
	int class = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		return says(error, "lock") ? BX_TROUBLE_LOCK : BX_TROUBLE_PASSING;
	if (error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE && says(error, "due to concurrent"))
		return BX_TROUBLE_CHANGE;
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED && says(error, "statement timeout"))
		return BX_TROUBLE_TIMEOUT;
	if (class == ERRCODE_TRANSACTION_ROLLBACK)
		return BX_TROUBLE_PASSING;
	if (class == ERRCODE_CONNECTION_EXCEPTION || class == ERRCODE_INSUFFICIENT_RESOURCES ||
		class == ERRCODE_OPERATOR_INTERVENTION || class == ERRCODE_SYSTEM_ERROR)
		return BX_TROUBLE_OUTAGE;
	return BX_TROUBLE_OTHER;
}

/* Doubles with each try, and is spread so that two workers do not meet again. */
static void
back_off(BxTurn *turn, const char *reason, int tries, int first_ms, int longest_ms)
{
	double ms = Min((double) first_ms * (double) (1 << Min(tries - 1, 20)), longest_ms);

	ms *= 0.75 + 0.5 * pg_prng_double(&pg_global_prng_state);
	turn->wait = (BxWait) {reason, GetCurrentTimestamp() + (int64) (ms * 1000)};
}

static bool
give_way(BxTurn *turn, const char *reason, int first_ms, int longest_ms)
{
	back_off(turn, reason, ++turn->unit->conflicts, first_ms, longest_ms);

	/* Another session is using the database, so the worker need not leave it free. */
	turn->progressed_at = GetCurrentTimestamp();
	return true;
}

static bool
try_again(BxTurn *turn, ErrorData *error, bool endless)
{
	BxUnit *unit = turn->unit;

	if (!endless && (turn->gave_up || unit->failures + 1 >= turn->step->max_attempts))
	{
		if (!turn->gave_up && unit->failures > 0)
			error->message = psprintf("%s (after %d attempts)", error->message, unit->failures + 1);
		return false;
	}
	unit->failures++;
	unit->counts.retries++;
	back_off(turn, "backoff before a retry", unit->failures, RETRY_FIRST_MS,
			 endless ? FOLLOW_LONGEST_MS : RETRY_LONGEST_MS);
	return true;
}

/* A message that keeps failing its whole chunk is found by taking them one at a time. */
static bool
go_singly(BxTurn *turn)
{
	if (!turn->takes_back || turn->singly > 0)
		return false;
	turn->singly = Max(turn->unit->chunk_size, 1);
	turn->unit->failures = 0;
	return true;
}

bool
bx_trouble_retry(BxTurn *turn, ErrorData *error)
{
	switch (bx_trouble_of(error))
	{
		case BX_TROUBLE_LOCK:
			return give_way(turn, BX_WAITING_FOR_LOCK, LOCK_FIRST_MS, LOCK_LONGEST_MS);
		case BX_TROUBLE_CHANGE:
			return give_way(turn, "rows that other transactions lock and change", CHANGE_FIRST_MS,
							CHANGE_LONGEST_MS);
		case BX_TROUBLE_PASSING:
			return try_again(turn, error, false) || go_singly(turn);
		case BX_TROUBLE_OUTAGE:
			if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_CONNECTION_EXCEPTION)
				return try_again(turn, error, turn->follows);
			return turn->follows && error->sqlerrcode != ERRCODE_QUERY_CANCELED &&
				   try_again(turn, error, true);
		case BX_TROUBLE_TIMEOUT:
			error->hint = "Raise the step's timeout, or give it less to do at once.";
			return go_singly(turn);
		case BX_TROUBLE_OTHER:
			break;
	}
	return false;
}
