/*
 * probe.c
 *		Settle a doubt about a service's paging, by asking the service.
 *
 * A service may ignore paging although its answers differ, and would be read for
 * ever.  A first page may seem to be the last because the way on was looked for
 * in the wrong place, and the rest would never be read.  Sound services can look
 * like either, so a doubt is an error only once the service has confirmed it.
 *
 * No cursor is sent that the reader has sent or will send: it may work only once.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "io/http/envelope.h"
#include "io/http/link.h"
#include "io/http/probe.h"
#include "io/http/secret.h"

/* An offset beyond any end, which a service can still hold in 32 bits. */
constexpr int FAR_OFFSET = 1000000000;

/* So many pages raise a doubt where their looks could not. */
constexpr int MANY_PAGES = 1000;

/* The page at this place, or NULL unless it has items of the same form as the doubted one's. */
static BxPage *
ask(const BxProbe *probe, const BxPage *doubted, BxPageMark place)
{
	const BxPaging *paging = probe->paging;
	BxPage *page = palloc0(sizeof(BxPage));

	page->request = bx_paging_request(paging, &place);
	page->request.probes = true;
	bx_client_add(probe->client, &page->request);
	(void) bx_client_wait(probe->client, DT_NOEND);
	if (bx_request_outcome(&page->request) != BX_OUTCOME_ACCEPTED)
		return nullptr;

	bx_page_parse(page, paging->endpoint, &paging->items_path, &paging->next_path);
	return page->error == nullptr && page->count > 0 && page->listed == doubted->listed ? page
																						: nullptr;
}

static bool
are_alike(const BxPage *one, const BxPage *other)
{
	BxSample samples[] = {bx_sample_take(one), bx_sample_take(other)};

	return one->digest == other->digest || bx_sample_resembles(&samples[0], &samples[1]);
}

/* A service that pages has nothing there, or else always its last page. */
static bool
has_items_far_beyond(const BxProbe *probe, const BxPage *page)
{
	const BxPaging *paging = probe->paging;
	int size = paging->kind == BX_PAGING_PAGE ? Max(page->count, paging->page_size) : 1;
	BxPageMark place = {.at = page->place.at + FAR_OFFSET / size};
	BxPage *far = ask(probe, page, place);
	BxPage *again = far ? ask(probe, page, place) : nullptr;

	return again != nullptr &&
		   (again->digest != far->digest || (far->count > 1 && are_alike(far, page)));
}

/* Asking for the first page twice shows which members change by themselves. */
static bool
repeats_first_page(const BxProbe *probe, const BxPage *page)
{
	BxPage *first = ask(probe, page, (BxPageMark) {});
	BxPage *again = first ? ask(probe, page, (BxPageMark) {}) : nullptr;
	BxSample samples[3];

	if (again == nullptr)
		return false;
	samples[0] = bx_sample_take(page);
	samples[1] = bx_sample_take(first);
	samples[2] = bx_sample_take(again);
	return bx_sample_repeats(&samples[0], &samples[1], &samples[2]);
}

static bool
cursor_leads_on(const BxProbe *probe, const BxPage *page, char *cursor)
{
	BxPage *next = probe->paging->kind == BX_PAGING_CURSOR
					   ? ask(probe, page, (BxPageMark) {.token = cursor})
					   : nullptr;

	return next != nullptr && next->digest != page->digest &&
		   (page->count == 1 || !are_alike(page, next));
}

/* Items may just fill their only page.  But then a smaller one has a way on. */
static bool
is_cut_off(const BxProbe *probe, const BxPage *page)
{
	BxPaging resized = *probe->paging;
	BxPage *other;

	if (*resized.size_param == '\0' || page->count < resized.page_size)
		return false;
	resized.page_size = page->count > 1 ? page->count - 1 : 2;
	resized.size_stated = true;
	other = ask(&(BxProbe) {&resized, probe->client}, page, (BxPageMark) {});
	return other != nullptr && (other->count > page->count ||
								(other->count < page->count && bx_paging_lack(&resized, other)));
}

static void
refuse_end(const BxPaging *paging, const BxPage *page, const char *sign, const char *path,
		   const char *hint)
{
	const char *lack = bx_paging_lack(paging, page);

	lack = lack ? lack : psprintf("no value at next_path %s", paging->next_path.text);
	path = path ? bx_secret_excerpt(NIL, path, strlen(path)) : "";
	bx_paging_refuse(paging, page,
					 psprintf("the first page has %s, although %s%s", lack, sign, path), hint);
}

static void
check_only_page(const BxProbe *probe, const BxPage *page)
{
	const char *hint = "Give next_path the place of the next cursor or link.  If the service has "
					   "none, choose another paging.";
	const BxPaging *paging = probe->paging;
	const char *links = page->request.answer.links;
	BxClues clues = bx_envelope_clues(page->envelope);

	if (links != nullptr && bx_link_next(links) != nullptr)
		refuse_end(paging, page, "its Link header has a next page", nullptr,
				   "Use paging => 'link' without next_path.");
	if (clues.no_more != nullptr && clues.more == nullptr)
		return;
	if (clues.next != nullptr)
		refuse_end(paging, page, "it names a next page at ", clues.next, hint);
	if (clues.cursor != nullptr && cursor_leads_on(probe, page, clues.cursor_value))
		refuse_end(paging, page, "more items follow the cursor at ", clues.cursor, hint);
	if (clues.more != nullptr)
		refuse_end(paging, page, "it tells of more pages at ", clues.more, hint);
	if (is_cut_off(probe, page))
		refuse_end(paging, page, "it is full", nullptr, hint);
}

/* A path may also be there and be the wrong one, such as that of the way back. */
static bool
may_have_missed_next(const BxPaging *paging, const BxPage *page)
{
	const char *path = paging->next_path.text;

	return bx_paging_lack(paging, page) != nullptr ||
		   (path != nullptr && !bx_envelope_names_next(path) &&
			bx_envelope_clues(page->envelope).next != nullptr);
}

static bool
resembles_first(BxProbe *probe, const BxPage *page)
{
	MemoryContext caller;
	BxSample sample;

	if (probe->pages == 2 || page->count < 2)
		return false;
	if (probe->pages++ > 0)
	{
		sample = bx_sample_take(page);
		return bx_sample_resembles(&probe->first, &sample);
	}
	caller = MemoryContextSwitchTo(probe->paging->endpoint->scope->context);
	probe->first = bx_sample_take(page);
	MemoryContextSwitchTo(caller);
	return false;
}

bool
bx_probe_doubts(BxProbe *probe, const BxPage *page)
{
	const BxPaging *paging = probe->paging;

	if (paging->kind == BX_PAGING_NONE)
		return false;
	if (page->last)
		return page->place.number == 0 && !page->stashed && !paging->next_path.lax &&
			   may_have_missed_next(paging, page);
	if (page->place.number == MANY_PAGES && (bx_paging_counts(paging) || page->count == 1))
		return true;
	return resembles_first(probe, page);
}

void
bx_probe_settle(const BxProbe *probe, const BxPage *page)
{
	const BxPaging *paging = probe->paging;

	if (page->last)
		check_only_page(probe, page);
	else if (bx_paging_counts(paging) && has_items_far_beyond(probe, page))
		bx_paging_refuse_ignored(paging, page, "it has items far beyond any last page");
	else if (!bx_paging_counts(paging) && repeats_first_page(probe, page))
		bx_paging_refuse_ignored(paging, page, "it gave the items of its first page again");
}
