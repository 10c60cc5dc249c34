/*
 * pager.c
 *		Have the pages from a position on at hand, and ask ahead for more.
 *
 * A page asked for ahead is a guess.  It counts, and so does its failure, only
 * once the page before it has shown that the guess was right.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "io/chunk.h"
#include "io/http/pager.h"

/* How long pages are held back in the hope of a full chunk. */
constexpr int PATIENCE_MS = 1000;

constexpr int TEND_MS = 1;

/* Bounds on the pages that wait for the next chunk, beyond one round of requests. */
constexpr int AHEAD_PAGES = 256;
constexpr Size AHEAD_BYTES = (Size) 8 * 1024 * 1024;

BxPager *
bx_pager_create(BxPaging *paging, int part)
{
	const BxEndpoint *endpoint = paging->endpoint;
	BxPager *pager = MemoryContextAllocZero(endpoint->scope->context, sizeof(BxPager));

	pager->paging = paging;
	pager->stash = (BxStash) {endpoint, bx_scope_shelf(endpoint->scope, part, BX_ALL_PARTITIONS)};
	pager->client = bx_client_create(endpoint, part);
	pager->probe = (BxProbe) {.paging = paging, .client = pager->client};
	pager->stride = paging->page_size;
	return pager;
}

static void
forget(BxPager *pager, int index)
{
	BxPage *page = list_nth(pager->pages, index);

	if (index < pager->ready)
	{
		pager->ready--;
		pager->items -= page->count;
		pager->bytes -= page->request.answer.length;
	}
	if (!page->answered)
		bx_client_cancel(pager->client, &page->request);
	else if (page == pager->short_page)
		pager->short_page = nullptr;
	pager->pages = list_delete_nth_cell(pager->pages, index);
	MemoryContextDelete(page->request.context);
}

static void
forget_guesses(BxPager *pager)
{
	while (list_length(pager->pages) > pager->ready)
		forget(pager, list_length(pager->pages) - 1);
}

static BxPage *
add_page(BxPager *pager, const BxPageMark *place)
{
	const BxPaging *paging = pager->paging;
	MemoryContext parent = paging->endpoint->scope->context;
	MemoryContext context = AllocSetContextCreate(parent, "batchx HTTP page", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	BxPage *page = palloc0(sizeof(BxPage));

	page->place = *place;
	page->place.token = place->token ? pstrdup(place->token) : nullptr;
	page->request = bx_paging_request(paging, &page->place);
	MemoryContextSwitchTo(parent);
	pager->pages = lappend(pager->pages, page);
	MemoryContextSwitchTo(caller);
	return page;
}

/* "begun" says that some of its items have been delivered. */
static void
ask(BxPager *pager, const BxPageMark *place, bool begun)
{
	BxPage *page = add_page(pager, place);
	MemoryContext caller = MemoryContextSwitchTo(page->request.context);
	bool kept = (begun || pager->paging->consumes) && bx_stash_load(&pager->stash, page);

	if (begun && !kept)
		elog(ERROR, "the page that was being read is missing from the staged data");
	if (!kept && pager->paging->consumes)
		bx_stash_consume(&pager->stash, pager->client, page);
	else if (!kept)
		bx_client_add(pager->client, &page->request);
	MemoryContextSwitchTo(caller);
}

static bool
has_ended(const BxPager *pager)
{
	return pager->ready > 0 && ((BxPage *) list_nth(pager->pages, pager->ready - 1))->last;
}

/* Enough for the next chunk, and to go on past a slow page. */
static int
most_guesses(const BxPager *pager)
{
	int concurrency = pager->paging->endpoint->concurrency;
	Size wanted = (Size) concurrency + pager->limit / Max(pager->stride, 1);
	Size room = Min(AHEAD_BYTES / Max(pager->page_bytes, 1), AHEAD_PAGES);

	if (!pager->steady || !bx_paging_counts(pager->paging) || concurrency == 1 ||
		pager->short_page != nullptr)
		return 0;
	return concurrency + (int) Min(wanted, room);
}

static void
ask_for_more(BxPager *pager)
{
	if (pager->ready == list_length(pager->pages))
		ask(pager, &((BxPage *) llast(pager->pages))->next, false);
	while (bx_client_count(pager->client) < pager->paging->endpoint->concurrency &&
		   list_length(pager->pages) - pager->ready < most_guesses(pager))
	{
		BxPageMark place =
			bx_paging_step(pager->paging, &((BxPage *) llast(pager->pages))->place, pager->stride);

		ask(pager, &place, false);
	}
}

/* Returns whether a page was answered by then. */
static bool
await_page(BxPager *pager, TimestampTz until)
{
	BxPage *page;

	ask_for_more(pager);
	if ((page = (BxPage *) bx_client_wait(pager->client, until)) == nullptr)
		return false;
	page->answered = true;
	if (page->request.answer.length < pager->page_bytes / 2 ||
		bx_request_outcome(&page->request) != BX_OUTCOME_ACCEPTED)
		pager->short_page = page;
	return true;
}

static bool
works_ahead(const BxPager *pager)
{
	const BxEndpoint *endpoint = pager->paging->endpoint;

	return endpoint->concurrency > 1 && !pager->paging->consumes &&
		   endpoint->scope->mode == BX_MODE_RUN && !has_ended(pager);
}

/* Under a rate, a request that it left connecting could go out together with the next. */
void
bx_pager_tend(BxPager *pager)
{
	if (!works_ahead(pager) || pager->paging->endpoint->rate > 0 ||
		GetCurrentTimestamp() < pager->tend_at)
		return;
	while (await_page(pager, 0))
		;
	pager->tend_at = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), TEND_MS);
}

static void
raise_failure(const BxPaging *paging, const BxPage *page)
{
	ErrorData *error = bx_request_error(paging->endpoint, &page->request, false);

	if (bx_paging_counts(paging) && page->place.number > 0 && error->hint == nullptr &&
		bx_request_outcome(&page->request) == BX_OUTCOME_REFUSED)
		error->hint = pstrdup(
			"If the service answers so after its last page, follow its next links with paging => 'link'.");
	bx_request_raise(paging->endpoint, error);
}

static void
parse(BxPager *pager, BxPage *page)
{
	BxPaging *paging = pager->paging;
	const BxEndpoint *endpoint = paging->endpoint;
	MemoryContext caller = MemoryContextSwitchTo(page->request.context);

	if (bx_request_outcome(&page->request) != BX_OUTCOME_ACCEPTED)
		raise_failure(paging, page);
	bx_page_parse(page, endpoint, &paging->items_path, &paging->next_path);

	/* A consumed page cannot be asked for again, so it is a bad record that may be skipped. */
	if (page->error != nullptr && !paging->consumes)
		bx_request_raise(endpoint, page->error);
	bx_paging_follow(paging, page);
	if (page->last && paging->consumes)
		bx_stash_discard(&pager->stash, page);
	MemoryContextSwitchTo(caller);
}

/* Makes the first page after the ready ones ready, if it has been answered. */
static bool
advance(BxPager *pager)
{
	BxPage *page;
	BxPage *guess;

	if (pager->ready == list_length(pager->pages) ||
		!(page = list_nth(pager->pages, pager->ready))->answered)
		return false;
	parse(pager, page);
	pager->ready++;
	pager->items += page->count;
	pager->bytes += page->request.answer.length;

	/* A short page is the last but one, or shows that the service caps the size. */
	pager->steady = page->count == pager->stride;
	pager->stride = page->count;
	pager->page_bytes = page->request.answer.length;
	if (page == pager->short_page)
		pager->short_page = nullptr;
	guess =
		pager->ready < list_length(pager->pages) ? list_nth(pager->pages, pager->ready) : nullptr;
	if (guess != nullptr && !page->last && guess->place.at == page->next.at)
		guess->place = page->next;
	else
		forget_guesses(pager);

	if (bx_probe_doubts(&pager->probe, page))
	{
		forget_guesses(pager);
		bx_probe_settle(&pager->probe, page);
	}
	return true;
}

static void
move_to(BxPager *pager, const BxPageMark *place, int skip)
{
	while (pager->pages != NIL &&
		   (!pager->sound || ((BxPage *) linitial(pager->pages))->place.number < place->number))
		forget(pager, 0);
	if (!pager->sound)
	{
		/* This takes with it a probe that an error cut short. */
		bx_client_cancel(pager->client, nullptr);
		bx_paging_forget(pager->paging);
		pager->probe.pages = 0;
	}
	pager->sound = false;
	if (pager->pages == NIL)
		ask(pager, place, skip > 0);
}

void
bx_pager_fetch(BxPager *pager, const BxPageMark *place, int skip, int limit)
{
	TimestampTz patience = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), PATIENCE_MS);

	pager->limit = limit;
	move_to(pager, place, skip);
	while (!has_ended(pager))
	{
		/* Even empty pages move the position on. */
		if (pager->ready > 0 && (pager->items - skip >= limit || pager->bytes >= BX_CHUNK_BYTES ||
								 GetCurrentTimestamp() >= patience))
			break;
		if (advance(pager))
			bx_pager_tend(pager);
		else
			(void) await_page(pager, pager->ready > 0 ? patience : DT_NOEND);
	}

	/* The service works on the next pages while these are written. */
	if (works_ahead(pager))
	{
		ask_for_more(pager);
		bx_client_push(pager->client);
	}
	bx_client_show_busy(pager->client);
	pager->sound = true;
}
