/*
 * stash.c
 *		Keep the pages that cannot be asked for again.
 *
 * A page that is half delivered may have changed at the service, and one read
 * with DELETE is gone.  Before a DELETE goes out an empty entry is made durable,
 * and the answer replaces it.  So an entry that is still empty tells of a page
 * that may be lost, and no loss goes untold.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "catalog/sql.h"
#include "io/http/pack.h"
#include "io/http/retry.h"
#include "io/http/stash.h"
#include "util/attempt.h"

#define LOSS_HINT                                                                                  \
	"Check at the service whether that page is gone.  A restart goes on with the next."

/* How often to look for an interrupt while a request has not gone out. */
constexpr int LOOK_MS = 50;

void
bx_stash_put(const BxStash *stash, const BxPage *page)
{
	const BxAnswer *answer = &page->request.answer;
	StringInfoData out;
	bytea *data;

	pq_begintypsend(&out);
	pq_sendint32(&out, answer->status);
	bx_pack_text(&out, page->request.target);
	bx_pack_text(&out, answer->links);
	bx_pack_bytes(&out, answer->body, answer->length);
	data = pq_endtypsend(&out);
	bx_staged_put(&stash->shelf, page->place.number, data, page->request.consumes);
	pfree(data);
}

void
bx_stash_drop(const BxStash *stash, int64 first, int64 last)
{
	bx_staged_delete(&stash->shelf, first, last);
}

void
bx_stash_discard(const BxStash *stash, const BxPage *page)
{
	bx_transaction_begin();
	bx_stash_drop(stash, page->place.number, page->place.number);
	bx_transaction_commit(true);
}

/* The event outlasts a crash that comes before the run has failed. */
static void
report_loss(const BxStash *stash, const BxPage *page, const char *cause)
{
	ErrorData *error = bx_error_make(
		ERRCODE_EXTERNAL_ROUTINE_EXCEPTION,
		psprintf("a page may be lost: the answer to its DELETE never arrived: %s", cause), nullptr,
		LOSS_HINT);

	bx_transaction_begin();
	bx_stash_drop(stash, page->place.number, page->place.number);
	bx_scope_event(stash->endpoint->scope, "page_lost", error->message);
	bx_transaction_commit(true);
	bx_request_raise(stash->endpoint, error);
}

bool
bx_stash_load(const BxStash *stash, BxPage *page)
{
	BxAnswer *answer = &page->request.answer;
	List *found;
	StringInfoData in;

	bx_transaction_begin();
	found = bx_staged_get(&stash->shelf, page->place.number, 1);
	bx_transaction_commit(false);
	if (found == NIL || ((BxStaged *) linitial(found))->seq != page->place.number)
		return false;

	in = bx_unpack_begin(((BxStaged *) linitial(found))->data);
	if (in.len == 0)
		report_loss(stash, page,
					psprintf("%s was cut off", bx_request_name(stash->endpoint, &page->request)));
	answer->status = (int) pq_getmsgint(&in, 4);
	page->request.target = bx_unpack_bytes(&in, nullptr);
	answer->links = bx_unpack_bytes(&in, nullptr);
	answer->body = bx_unpack_bytes(&in, &answer->length);
	page->answered = page->stashed = true;
	return true;
}

/* A gateway that gave up has lost the answer just as a dropped connection has. */
static bool
may_be_lost(const BxAnswer *answer)
{
	if (answer->status == BX_HTTP_BAD_GATEWAY || answer->status == BX_HTTP_GATEWAY_TIMEOUT)
		return true;
	return answer->code != CURLE_OK && answer->sent && bx_status_class(answer->status) <= 2;
}

static bool
is_interrupted(void)
{
	return QueryCancelPending || ProcDiePending;
}

/* Returns false if an interrupt came before the request had gone out. */
static bool
await_answer(BxClient *client, BxRequest *request)
{
	int sends = request->sends;

	while (request->sends > sends || !is_interrupted())
		if (bx_client_wait(client, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LOOK_MS)))
			return true;
	bx_client_cancel(client, request);
	return false;
}

/* Interrupts wait from before the request goes out until what came of it is durable. */
static bool
try_to_consume(const BxStash *stash, BxClient *client, BxPage *page)
{
	BxRequest *request = &page->request;
	bool tried;

	bx_client_add(client, request);
	bx_client_await_turn(client);

	HOLD_INTERRUPTS();
	bx_transaction_begin();
	bx_staged_put(&stash->shelf, page->place.number, cstring_to_text(""), false);
	bx_transaction_commit(true);

	tried = await_answer(client, request);
	page->answered = tried && bx_request_outcome(request) == BX_OUTCOME_ACCEPTED;
	if (page->answered)
	{
		bx_transaction_begin();
		bx_stash_put(stash, page);
		bx_transaction_commit(true);
	}
	else if (!tried || !may_be_lost(&request->answer))
		bx_stash_discard(stash, page);
	RESUME_INTERRUPTS();

	/* If this ends the turn, the empty entry tells the next one. */
	CHECK_FOR_INTERRUPTS();
	return tried;
}

void
bx_stash_consume(const BxStash *stash, BxClient *client, BxPage *page)
{
	const BxEndpoint *endpoint = stash->endpoint;
	BxRequest *request = &page->request;

	while (!page->answered)
	{
		if (!try_to_consume(stash, client, page) || page->answered)
			continue;
		if (may_be_lost(&request->answer))
			report_loss(stash, page, bx_request_error(endpoint, request, false)->message);
		if (bx_request_outcome(request) != BX_OUTCOME_PASSING ||
			!bx_retry_plan(endpoint->scope, request))
			bx_request_raise(endpoint, bx_request_error(endpoint, request, false));
	}
}
