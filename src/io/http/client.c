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
#include "io/http/throttle.h"

/* A signal ends libcurl's wait, unless it comes just before.  This bounds the delay then. */
constexpr int MAX_POLL_MS = 100;

typedef struct Slot
{
	BxTransfer transfer; /* first; its request is NULL in a free slot */
	bool running;
	bool neglected; /* its time ran while the caller was away */
} Slot;

struct BxClient
{
	const BxEndpoint *endpoint;
	BxThrottle throttle;
	CURLM *multi;
	Slot *slots;
	List *due; /* the slots that have a request and are not running, oldest first */
	int count;
	bool winding_down;

	const char *shown;		 /* the reason for waiting that the step shows */
	TimestampTz driven_at;	 /* when libcurl last had its turn */
	TimestampTz answered_at; /* when a transfer last ended, or the first began */

	MemoryContext scratch;
	MemoryContextCallback cleanup;
};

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
	show_waiting(client, nullptr);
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
	client->throttle = (BxThrottle) {.endpoint = endpoint, .part = part};
	client->slots = MemoryContextAllocZero(context, sizeof(Slot) * endpoint->concurrency);
	client->scratch = AllocSetContextCreate(context, "batchx HTTP client", ALLOCSET_DEFAULT_SIZES);

	initialized = initialized || curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
	if (!initialized || (client->multi = curl_multi_init()) == nullptr)
		bx_transfer_out_of_memory();
	client->cleanup = (MemoryContextCallback) {.func = free_client, .arg = client};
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
	while (slot->transfer.request != nullptr)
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
	bx_throttle_forget(&client->throttle, &slot->transfer);
}

static void
vacate(BxClient *client, Slot *slot)
{
	stop(client, slot);
	client->due = list_delete_ptr(client->due, slot);
	slot->transfer.request = nullptr;
	client->count--;
}

void
bx_client_cancel(BxClient *client, const BxRequest *request)
{
	for (Slot *slot = client->slots; slot < client->slots + client->endpoint->concurrency; slot++)
		if (slot->transfer.request != nullptr &&
			(request == nullptr || slot->transfer.request == request))
			vacate(client, slot);
	show_waiting(client, nullptr);
}

void
bx_client_wind_down(BxClient *client)
{
	client->winding_down = true;
	while (client->due != NIL)
		vacate(client, linitial(client->due));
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
	sigprocmask(SIG_SETMASK, &saved, nullptr);
	if (code != CURLM_OK)
		elog(ERROR, "libcurl failed: %s", curl_multi_strerror(code));
	(void) bx_throttle_is_connecting(&client->throttle);
}

static void
start_due(BxClient *client, TimestampTz now)
{
	ListCell *cell;

	bx_throttle_begin(&client->throttle, client->due != NIL);
	foreach(cell, client->due)
	{
		Slot *slot = lfirst(cell);
		MemoryContext caller;

		if (!bx_throttle_admits(&client->throttle, &slot->transfer, now))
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

	bx_throttle_hear(&client->throttle, request);
	if (bx_request_outcome(request) != BX_OUTCOME_PASSING)
		return bx_retry_redirect(client->endpoint, request);
	if (request->consumes || request->probes)
		return false;
	if (slot->neglected && request->answer.code != CURLE_OK)
		return true;

	/* While others get through, a request that is told to slow down has only had bad luck. */
	if (request->answer.status == BX_HTTP_TOO_MANY_REQUESTS &&
		request->judged_at < bx_throttle_accepted_at(&client->throttle))
		request->tries = 0;
	request->judged_at = GetCurrentTimestamp();
	return bx_retry_plan(client->endpoint->scope, request);
}

/* Deals with finished transfers, until one of them ends its request. */
static BxRequest *
collect(BxClient *client)
{
	CURLMsg *message;
	int left;

	while ((message = curl_multi_info_read(client->multi, &left)) != nullptr)
	{
		Slot *slot = nullptr;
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
			client->throttle.next_start = client->driven_at;
			continue;
		}
		vacate(client, slot);
		if (!again)
			return request;
	}
	return nullptr;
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
	TimestampTz end = Min(Min(until, client->throttle.next_start), now + USECS_PER_SEC);
	long timeout = TimestampDifferenceMilliseconds(now, end);
	bool slow = now - client->answered_at > USECS_PER_SEC;

	if (is_running(client))
	{
		if (slow || client->throttle.reason != bx_waiting_for_rate)
			show_waiting(client, slow ? "an HTTP answer" : nullptr);
		pgstat_report_wait_start(PG_WAIT_EXTENSION);
		(void) curl_multi_poll(client->multi, nullptr, 0, (int) Min(timeout, MAX_POLL_MS), nullptr);
		pgstat_report_wait_end();
		timeout = 0;
	}
	else
		show_waiting(client, client->throttle.reason);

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
	while (request == nullptr && client->count > 0)
	{
		drive(client);
		if ((request = collect(client)) != nullptr || client->count == 0 ||
			client->driven_at >= until)
			break;
		doze(client, until);
	}
	if (request != nullptr && client->shown != bx_waiting_for_rate)
		show_waiting(client, nullptr);
	return request;
}

void
bx_client_push(BxClient *client)
{
	drive(client);
	while (bx_throttle_is_connecting(&client->throttle))
	{
		doze(client, DT_NOEND);
		perform(client);
	}
}

TimestampTz
bx_client_idle_until(const BxClient *client, const char **reason)
{
	*reason = client->throttle.reason;
	return client->count == 0 || is_running(client) ? 0 : client->throttle.next_start;
}

void
bx_client_await_turn(BxClient *client)
{
	for (;;)
	{
		bx_throttle_begin(&client->throttle, true);
		if (bx_throttle_admits(&client->throttle, linitial(client->due), GetCurrentTimestamp()))
			break;
		doze(client, DT_NOEND);
	}
	show_waiting(client, nullptr);
}
