/*
 * send.c
 *		Send a chunk's staged requests, and note in the ledger what came of each.
 *
 * After a failure that will end the step, nothing more goes out, but the answers
 * to what has gone out are awaited, so that none of it need be sent again.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "io/http/send.h"

/* The longest pause for which the chunk's transaction, with its locks, stays open. */
constexpr int MAX_PAUSE_MS = 500;

constexpr int LOOK_MS = 100;

typedef struct Sending
{
	BxClient *client;
	const BxEndpoint *endpoint;
	bool stopping;
} Sending;

/* A refusal of a resend shows that no copy was applied only if it blames the content. */
static bool
is_unapplied(const BxEntry *entry)
{
	const BxRequest *request = &entry->request;
	BxOutcome outcome = bx_request_outcome(request);

	if (outcome == BX_OUTCOME_REFUSED && request->sends > 1)
		return ERRCODE_TO_CATEGORY(entry->error->sqlerrcode) == ERRCODE_DATA_EXCEPTION;
	return outcome == BX_OUTCOME_REFUSED;
}

static void
note_end(Sending *sending, BxEntry *entry)
{
	BxRequest *request = &entry->request;
	MemoryContext caller;

	if (bx_request_outcome(request) == BX_OUTCOME_ACCEPTED)
	{
		bx_ledger_set_state(entry, BX_ENTRY_ACCEPTED);
		return;
	}
	caller = MemoryContextSwitchTo(request->context);
	entry->error = bx_request_error(sending->endpoint, request, entry->members == 1);
	MemoryContextSwitchTo(caller);

	if (is_unapplied(entry))
		request->sends = request->declines = 0;
	request->tries = 0;
	if (!sending->endpoint->scope->skipping ||
		ERRCODE_TO_CATEGORY(entry->error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)
	{
		sending->stopping = true;
		bx_client_wind_down(sending->client);
	}
}

static void
pause_if_long(Sending *sending, BxChunk *chunk)
{
	const char *reason;
	TimestampTz until = bx_client_idle_until(sending->client, &reason);

	if (until == DT_NOEND ||
		until <= TimestampTzPlusMilliseconds(GetCurrentTimestamp(), MAX_PAUSE_MS))
		return;
	chunk->idle = reason;
	chunk->idle_until = until;
	sending->stopping = true;
	bx_client_wind_down(sending->client);
}

/* Returns whether all were accepted. */
static bool
reopen_unsent(List *entries)
{
	bool all = true;
	ListCell *cell;

	foreach(cell, entries)
	{
		BxEntry *entry = lfirst(cell);

		if (entry->state == BX_ENTRY_ACCEPTED)
			continue;
		bx_ledger_set_state(entry, entry->request.sends == 0 ? BX_ENTRY_OPEN : BX_ENTRY_SENT);
		entry->resting = true;
		all = false;
	}
	return all;
}

bool
bx_send_all(BxClient *client, const BxEndpoint *endpoint, List *entries, BxChunk *chunk)
{
	Sending sending = {client, endpoint};
	int next = 0;

	for (;;)
	{
		BxRequest *ended;

		while (!sending.stopping && next < list_length(entries) &&
			   bx_client_count(client) < endpoint->concurrency)
		{
			BxEntry *entry = list_nth(entries, next++);

			if (entry->state != BX_ENTRY_ACCEPTED)
				bx_client_add(client, &entry->request);
		}
		if (bx_client_count(client) == 0)
			break;
		ended = bx_client_wait(client, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LOOK_MS));
		if (ended != nullptr)
			note_end(&sending, (BxEntry *) ended);
		else
			pause_if_long(&sending, chunk);
	}
	bx_client_show_busy(client);
	return reopen_unsent(entries);
}
