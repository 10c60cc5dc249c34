/*
 * client.c
 *		Run requests side by side, within the rate, trying again what may pass.
 *
 * Requests go out in the order in which they were added, and one that waits
 * for another try keeps its place.  With one place, order is thus kept.
 */
#include "postgres.h"

#include "libpq/pqsignal.h"
#include "miscadmin.h"
#include "storage/latch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "io/http/client.h"
#include "io/http/retry.h"
#include "io/http/transfer.h"
#include "shared/pace.h"

/* A signal ends libcurl's wait, unless it comes just before.  This bounds the delay then. */
#define MAX_POLL_MS 100

/*
 * A late wake-up may be made up for by this many microseconds.  The rate is
 * lowered to pay for that, and for some unevenness in the network.
 */
#define RATE_SLACK 3000
#define RATE_MARGIN 0.97

typedef struct Slot
{
	BxTransfer transfer; /* first; its request is NULL in a free slot */
	bool running;
	bool neglected;		  /* its time ran while the caller was away */
	TimestampTz paced_at; /* when it was charged to the rate, until it has gone out */
} Slot;

struct BxClient
{
	const BxEndpoint *endpoint;
	int part;
	CURLM *multi;
	Slot *slots;
	List *due; /* the slots that have a request and are not running, oldest first */
	int count;
	bool winding_down;

	BxPaceNews news;
	TimestampTz next_start; /* as last worked out, with its reason */
	const char *reason;
	const char *shown;
	TimestampTz driven_at;
	TimestampTz answered_at;

	MemoryContext scratch;
	MemoryContextCallback cleanup;
};

static const char waiting_for_rate[] = "its turn under request_rate";
static const char waiting_for_retry[] = "backoff before an HTTP request is tried again";
static const char waiting_for_service[] = "the time that an HTTP service gave in Retry-After";
static const char waiting_for_answer[] = "an HTTP answer";

static void
show_waiting(BxClient *client, const char *reason)
{
	if (reason != client->shown)
		bx_scope_waiting(client->endpoint->scope, reason);
	client->shown = reason;
}

void
bx_client_show_busy(BxClient *client)
{
	show_waiting(client, NULL);
}

static void
free_client(void *arg)
{
	BxClient *client = arg;

	for (int i = 0; i < client->endpoint->concurrency; i++)
	{
		if (client->slots[i].running)
			(void) curl_multi_remove_handle(client->multi, client->slots[i].transfer.handle);
		bx_transfer_free(&client->slots[i].transfer);
	}
	(void) curl_multi_cleanup(client->multi);
}

BxClient *
bx_client_create(const BxEndpoint *endpoint, int part)
{
	static bool initialized = false;
	MemoryContext context = endpoint->scope->context;
	BxClient *client = MemoryContextAllocZero(context, sizeof(BxClient));

	client->endpoint = endpoint;
	client->part = part;
	client->slots = MemoryContextAllocZero(context, sizeof(Slot) * endpoint->concurrency);
	client->scratch = AllocSetContextCreate(context, "batchx HTTP client", ALLOCSET_DEFAULT_SIZES);

	initialized = initialized || curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
	if (!initialized || (client->multi = curl_multi_init()) == NULL)
		bx_transfer_out_of_memory();
	client->cleanup = (MemoryContextCallback){.func = free_client, .arg = client};
	MemoryContextRegisterResetCallback(context, &client->cleanup);
	(void) curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long) endpoint->concurrency);
	return client;
}

int
bx_client_count(const BxClient *client)
{
	return client->count;
}

static void
make_due(BxClient *client, Slot *slot, bool first)
{
	MemoryContext caller = MemoryContextSwitchTo(client->endpoint->scope->context);

	client->due = first ? lcons(slot, client->due) : lappend(client->due, slot);
	MemoryContextSwitchTo(caller);
}

void
bx_client_add(BxClient *client, BxRequest *request)
{
	Slot *slot = client->slots;

	Assert(client->count < client->endpoint->concurrency);
	while (slot->transfer.request != NULL)
		slot++;
	slot->transfer.request = request;
	if (request->judged_at == 0)
		request->judged_at = GetCurrentTimestamp();
	if (client->count++ == 0)
		client->answered_at = GetCurrentTimestamp();
	client->winding_down = false;
	make_due(client, slot, false);
}

static void
stop(BxClient *client, Slot *slot)
{
	if (slot->running)
		(void) curl_multi_remove_handle(client->multi, slot->transfer.handle);
	slot->running = slot->neglected = false;
	slot->paced_at = 0;
}

static void
vacate(BxClient *client, Slot *slot)
{
	stop(client, slot);
	client->due = list_delete_ptr(client->due, slot);
	slot->transfer.request = NULL;
	client->count--;
}

void
bx_client_cancel(BxClient *client, const BxRequest *request)
{
	for (Slot *slot = client->slots; slot < client->slots + client->endpoint->concurrency; slot++)
		if (slot->transfer.request != NULL &&
			(request == NULL || slot->transfer.request == request))
			vacate(client, slot);
	show_waiting(client, NULL);
}

void
bx_client_wind_down(BxClient *client)
{
	client->winding_down = true;
	while (client->due != NIL)
		vacate(client, linitial(client->due));
}

static bool
put_off(BxClient *client, TimestampTz until, const char *reason)
{
	if (until < client->next_start)
	{
		client->next_start = until;
		client->reason = reason;
	}
	return false;
}

/*
 * The rate is about when requests arrive.  The time that one spends connecting
 * is charged too, and no other starts meanwhile, lest they arrive together.
 */
static bool
is_connecting(BxClient *client)
{
	double rate = client->endpoint->rate;
	bool connecting = false;

	for (int i = 0; rate > 0 && i < client->endpoint->concurrency; i++)
	{
		Slot *slot = &client->slots[i];
		int64 late = slot->transfer.sent_at - slot->paced_at - RATE_SLACK;

		if (!slot->running || slot->paced_at == 0)
			continue;
		if (slot->transfer.sent_at == 0)
			connecting = true;
		else
			slot->paced_at = 0;
		if (late > 0)
			bx_pace_refund(client->endpoint->scope->step_id, client->part,
						   -rate * (double) late / USECS_PER_SEC);
	}
	return connecting;
}

static bool
may_start(BxClient *client, Slot *slot, TimestampTz now)
{
	const BxEndpoint *endpoint = client->endpoint;
	TimestampTz again;

	if (client->news.held_until > now)
		return put_off(client, client->news.held_until, waiting_for_service);
	if (slot->transfer.request->not_before > now)
		return put_off(client, slot->transfer.request->not_before, waiting_for_retry);
	if (endpoint->rate == 0 || slot->paced_at != 0)
		return true;
	if (is_connecting(client))
		return false;

	again = bx_pace_take(endpoint->scope->step_id, client->part, endpoint->rate * RATE_MARGIN, 1,
						 RATE_SLACK);
	if (again != 0)
		return put_off(client, again, waiting_for_rate);
	slot->paced_at = now;
	return true;
}

/* libcurl looks names up in threads, which must be born deaf to the server's signals. */
static void
perform(BxClient *client)
{
	sigset_t saved;
	int running;
	CURLMcode code;

	sigprocmask(SIG_BLOCK, &BlockSig, &saved);
	code = curl_multi_perform(client->multi, &running);
	sigprocmask(SIG_SETMASK, &saved, NULL);
	if (code != CURLM_OK)
		elog(ERROR, "libcurl failed: %s", curl_multi_strerror(code));
	(void) is_connecting(client);
}

/* What a service tells one of the step's workers holds for them all. */
static void
exchange_news(BxClient *client)
{
	const BxScope *scope = client->endpoint->scope;

	if (scope->mode == BX_MODE_RUN)
		bx_pace_exchange(scope->step_id, client->part, &client->news);
}

static void
start_due(BxClient *client, TimestampTz now)
{
	ListCell *cell;

	client->next_start = DT_NOEND;
	client->reason = NULL;
	if (client->due != NIL)
		exchange_news(client);
	foreach(cell, client->due)
	{
		Slot *slot = lfirst(cell);
		MemoryContext caller;

		if (!may_start(client, slot, now))
			continue;
		MemoryContextReset(client->scratch);
		caller = MemoryContextSwitchTo(client->scratch);
		bx_transfer_prepare(&slot->transfer, client->endpoint);
		MemoryContextSwitchTo(caller);
		if (curl_multi_add_handle(client->multi, slot->transfer.handle) != CURLM_OK)
			bx_transfer_out_of_memory();
		slot->running = true;
		client->due = foreach_delete_current(client->due, cell);
		if (client->endpoint->rate > 0)
			perform(client);
	}
}

static void
drive(BxClient *client)
{
	TimestampTz now = GetCurrentTimestamp();

	if (TimestampDifferenceMilliseconds(client->driven_at, now) > client->endpoint->timeout / 2)
		for (int i = 0; i < client->endpoint->concurrency; i++)
			client->slots[i].neglected = client->slots[i].running;
	client->driven_at = now;
	start_due(client, now);
	perform(client);
}

/* Whether the request of a transfer that has just finished goes out again. */
static bool
goes_again(BxClient *client, Slot *slot)
{
	BxRequest *request = slot->transfer.request;
	BxOutcome outcome = bx_request_outcome(request);
	TimestampTz now = GetCurrentTimestamp();
	int64 wait = request->answer.retry_after;

	if (outcome == BX_OUTCOME_ACCEPTED)
		client->news.accepted_at = now;
	if (outcome == BX_OUTCOME_PASSING && wait > 0 && wait <= BX_MAX_RETRY_AFTER)
		client->news.held_until = Max(client->news.held_until, now + wait * USECS_PER_SEC);
	exchange_news(client);
	if (outcome != BX_OUTCOME_PASSING)
		return bx_retry_redirect(client->endpoint, request);
	if (request->consumes || request->probes)
		return false;
	if (slot->neglected && request->answer.code != CURLE_OK)
		return true;

	/* While others get through, a request that is told to slow down has only had bad luck. */
	if (request->answer.status == BX_HTTP_TOO_MANY_REQUESTS &&
		request->judged_at < client->news.accepted_at)
		request->tries = 0;
	request->judged_at = now;
	return bx_retry_plan(client->endpoint->scope, request);
}

/* Deals with finished transfers, until one of them ends its request. */
static BxRequest *
collect(BxClient *client)
{
	CURLMsg *message;
	int left;

	while ((message = curl_multi_info_read(client->multi, &left)) != NULL)
	{
		Slot *slot = NULL;
		BxRequest *request;
		bool again;

		(void) curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **) &slot);
		request = slot->transfer.request;
		bx_transfer_finish(&slot->transfer, message->data.result);
		client->answered_at = client->driven_at;
		again = goes_again(client, slot);
		if (again && !client->winding_down)
		{
			stop(client, slot);
			make_due(client, slot, true);
			client->next_start = client->driven_at;
			continue;
		}
		vacate(client, slot);
		if (!again)
			return request;
	}
	return NULL;
}

static bool
is_running(const BxClient *client)
{
	return client->count > list_length(client->due);
}

static void
doze(BxClient *client, TimestampTz until)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz end = Min(Min(until, client->next_start), now + USECS_PER_SEC);
	long timeout = TimestampDifferenceMilliseconds(now, end);
	bool slow = now - client->answered_at > USECS_PER_SEC;

	if (is_running(client))
	{
		if (slow || client->reason != waiting_for_rate)
			show_waiting(client, slow ? waiting_for_answer : NULL);
		pgstat_report_wait_start(PG_WAIT_EXTENSION);
		(void) curl_multi_poll(client->multi, NULL, 0, (int) Min(timeout, MAX_POLL_MS), NULL);
		pgstat_report_wait_end();
		timeout = 0;
	}
	else
		show_waiting(client, client->reason);

	if (timeout > 0 || slow)
	{
		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, timeout,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
	}
	client->driven_at = GetCurrentTimestamp();
	CHECK_FOR_INTERRUPTS();
}

BxRequest *
bx_client_wait(BxClient *client, TimestampTz until)
{
	BxRequest *request = collect(client);

	CHECK_FOR_INTERRUPTS();
	while (request == NULL && client->count > 0)
	{
		drive(client);
		if ((request = collect(client)) != NULL || client->count == 0 || client->driven_at >= until)
			break;
		doze(client, until);
	}
	if (request != NULL && client->shown != waiting_for_rate)
		show_waiting(client, NULL);
	return request;
}

void
bx_client_push(BxClient *client)
{
	drive(client);
	while (is_connecting(client))
	{
		doze(client, DT_NOEND);
		perform(client);
	}
}

TimestampTz
bx_client_idle_until(const BxClient *client, const char **reason)
{
	*reason = client->reason;
	return client->count == 0 || is_running(client) ? 0 : client->next_start;
}

void
bx_client_await_turn(BxClient *client)
{
	for (;;)
	{
		client->next_start = DT_NOEND;
		exchange_news(client);
		if (may_start(client, linitial(client->due), GetCurrentTimestamp()))
			break;
		doze(client, DT_NOEND);
	}
	show_waiting(client, NULL);
}
