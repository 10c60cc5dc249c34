/*
 * probe.c
 *		Expose a service that ignores paging although its answers differ.
 *
 * If each item bears the time of the answer, no two pages are the same.  Yet
 * pages may rightly look alike, so a likeness only raises a doubt.  The service
 * settles it: far beyond any end, one that pages has no such items.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "io/http/probe.h"
#include "io/http/utf8.h"

/* An offset beyond any end, which a service can still hold in 32 bits. */
#define FAR_OFFSET 1000000000

/* So many pages raise a doubt whatever they look like. */
#define MANY_PAGES 1000

static void
find_ends(const BxPage *page, Jsonb **ends)
{
	bool converting = bx_utf8_begin();

	ends[0] = bx_slice_parse(page->items[0]);
	ends[1] = bx_slice_parse(page->items[page->count - 1]);
	bx_utf8_end(converting);
}

static bool
agree(Jsonb *one, Jsonb *other, const char *key)
{
	return bx_json_equal(bx_json_member(one, key), bx_json_member(other, key));
}

/* Whether a key that tells a page's ends apart, as an id would, has the same values in both. */
static bool
looks_like(const BxPage *page, Jsonb *const *before)
{
	Jsonb *after[2];
	List *keys = bx_json_keys(before[0]);
	ListCell *cell;

	find_ends(page, after);
	foreach(cell, keys)
	{
		const char *key = lfirst(cell);

		if (!agree(before[0], before[1], key) && agree(before[0], after[0], key) &&
			agree(before[1], after[1], key))
			return true;
	}
	return false;
}

bool
bx_probe_doubts(BxProbe *probe, const BxPaging *paging, const BxPage *page)
{
	MemoryContext caller;

	if (paging->kind > BX_PAGING_PAGE || page->last)
		return false;
	if (page->place.number == MANY_PAGES || probe->pages == 2)
		return page->place.number == MANY_PAGES;
	if (probe->pages++ > 0)
		return looks_like(page, probe->ends);
	caller = MemoryContextSwitchTo(paging->endpoint->scope->context);
	find_ends(page, probe->ends);
	MemoryContextSwitchTo(caller);
	return false;
}

/* The page far beyond this one, or NULL if it has no items. */
static BxPage *
ask_far_beyond(const BxPaging *paging, BxClient *client, const BxPage *page)
{
	BxPage *far = palloc0(sizeof(BxPage));
	bool converting;

	far->place.at =
		page->place.at +
		FAR_OFFSET / (paging->kind == BX_PAGING_PAGE ? Max(page->count, paging->page_size) : 1);
	far->request = bx_paging_request(paging, &far->place);
	far->request.probes = true;
	bx_client_add(client, &far->request);
	(void) bx_client_wait(client, DT_NOEND);
	if (bx_request_outcome(&far->request) != BX_OUTCOME_ACCEPTED)
		return NULL;

	converting = bx_utf8_begin();
	bx_page_parse(far, paging->endpoint, &paging->items_path, &paging->next_path);
	bx_utf8_end(converting);
	return far->error == NULL && far->count > 0 && far->listed == page->listed ? far : NULL;
}

void
bx_probe_check(const BxPaging *paging, BxClient *client, const BxPage *page)
{
	BxPage *far = ask_far_beyond(paging, client, page);
	BxPage *again = far ? ask_far_beyond(paging, client, page) : NULL;
	Jsonb *ends[2];

	if (again == NULL)
		return;
	find_ends(page, ends);
	if (again->digest != far->digest || looks_like(far, ends))
		bx_paging_refuse_ignored(paging, page, "it has items far beyond any last page");
}
