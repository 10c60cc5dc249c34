/*
 * throttle.c
 *		Decide when a request may go out: by its backoff, Retry-After and request_rate.
 *
 * The last two hold for all of a step's workers.  The rate is about when
 * requests arrive, so the time that one spends connecting is charged too, and no
 * other starts meanwhile, lest they arrive together.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "io/http/throttle.h"

/*
 * A late wake-up may be made up for by this many microseconds.  The rate is
 * lowered to pay for that, and for some unevenness in the network.
 */
constexpr int RATE_SLACK = 3000;
constexpr double RATE_MARGIN = 0.97;

const char bx_waiting_for_rate[] = "its turn under request_rate";

static void
exchange_news(BxThrottle *throttle)
{
	const BxScope *scope = throttle->endpoint->scope;

	if (scope->mode == BX_MODE_RUN)
		bx_pace_exchange(scope->step_id, throttle->part, &throttle->news);
}

void
bx_throttle_begin(BxThrottle *throttle, bool any)
{
	throttle->next_start = DT_NOEND;
	throttle->reason = nullptr;
	if (any)
		exchange_news(throttle);
}

static bool
put_off(BxThrottle *throttle, TimestampTz until, const char *reason)
{
	if (until < throttle->next_start)
	{
		throttle->next_start = until;
		throttle->reason = reason;
	}
	return false;
}

bool
bx_throttle_is_connecting(BxThrottle *throttle)
{
	const BxEndpoint *endpoint = throttle->endpoint;
	int64 late;

	if (throttle->charged == nullptr)
		return false;
	if (throttle->charged->sent_at == 0)
		return true;

	late = throttle->charged->sent_at - throttle->charged_at - RATE_SLACK;
	if (late > 0)
		bx_pace_refund(endpoint->scope->step_id, throttle->part,
					   -endpoint->rate * (double) late / USECS_PER_SEC);
	throttle->charged = nullptr;
	return false;
}

bool
bx_throttle_admits(BxThrottle *throttle, const BxTransfer *transfer, TimestampTz now)
{
	const BxEndpoint *endpoint = throttle->endpoint;
	TimestampTz again;

	if (throttle->news.held_until > now)
		return put_off(throttle, throttle->news.held_until,
					   "the time that an HTTP service gave in Retry-After");
	if (transfer->request->not_before > now)
		return put_off(throttle, transfer->request->not_before,
					   "backoff before an HTTP request is tried again");
	if (endpoint->rate == 0 || transfer == throttle->charged)
		return true;
	if (bx_throttle_is_connecting(throttle))
		return false;

	again = bx_pace_take(endpoint->scope->step_id, throttle->part, endpoint->rate * RATE_MARGIN, 1,
						 RATE_SLACK);
	if (again != 0)
		return put_off(throttle, again, bx_waiting_for_rate);
	throttle->charged = transfer;
	throttle->charged_at = now;
	return true;
}

void
bx_throttle_forget(BxThrottle *throttle, const BxTransfer *transfer)
{
	if (transfer == throttle->charged)
		throttle->charged = nullptr;
}

void
bx_throttle_hear(BxThrottle *throttle, const BxRequest *request)
{
	BxOutcome outcome = bx_request_outcome(request);
	TimestampTz now = GetCurrentTimestamp();
	int64 wait = request->answer.retry_after;

	if (outcome == BX_OUTCOME_ACCEPTED)
		throttle->news.accepted_at = now;
	if (outcome == BX_OUTCOME_PASSING && wait > 0 && wait <= BX_MAX_RETRY_AFTER)
		throttle->news.held_until = Max(throttle->news.held_until, now + wait * USECS_PER_SEC);
	exchange_news(throttle);
}
