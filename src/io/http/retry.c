/*
 * retry.c
 *		Decide whether, when and where a request goes out again.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "utils/timestamp.h"

#include "io/http/retry.h"

constexpr int MAX_REDIRECTS = 5;
constexpr int FIRST_BACKOFF_MS = 200;
constexpr int MAX_BACKOFF_MS = 30000;

bool
bx_retry_plan(BxScope *scope, BxRequest *request)
{
	int status = request->answer.status;
	int64 pause = Min((int64) FIRST_BACKOFF_MS << Min(request->tries, 16), MAX_BACKOFF_MS);

	request->tries++;
	request->declines += status == BX_HTTP_REQUEST_TIMEOUT || status == BX_HTTP_TOO_MANY_REQUESTS ||
						 status == BX_HTTP_UNAVAILABLE;
	if (request->answer.retry_after > BX_MAX_RETRY_AFTER)
		return false;

	/* Requests that failed together should not come back together. */
	pause += (int64) pg_prng_uint64_range(&pg_global_prng_state, 0, pause / 4);
	pause = Max(pause, request->answer.retry_after * 1000);
	request->not_before = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), pause);
	if (request->tries >= scope->max_attempts)
		return false;
	scope->retries++;
	return true;
}

bool
bx_retry_redirect(const BxEndpoint *endpoint, BxRequest *request)
{
	int status = request->answer.status;
	bool keeps_method = request->body == nullptr || status == BX_HTTP_TEMPORARY_REDIRECT ||
						status == BX_HTTP_PERMANENT_REDIRECT;
	MemoryContext caller;
	char *target;

	if (!request->follows || bx_status_class(status) != 3 || request->answer.location == nullptr ||
		!keeps_method || ++request->redirects > MAX_REDIRECTS)
		return false;
	caller = MemoryContextSwitchTo(request->context);
	target = bx_endpoint_follow(endpoint, request->target, request->answer.location);
	MemoryContextSwitchTo(caller);
	if (target != nullptr)
		request->target = target;
	return target != nullptr;
}
