/*
 * pager.h
 *		Have the pages from a position on at hand, and ask ahead for more.
 */
#ifndef BX_HTTP_PAGER_H
#define BX_HTTP_PAGER_H

#include "io/http/probe.h"
#include "io/http/stash.h"

typedef struct BxPager
{
	BxPaging *paging;
	BxStash stash;
	List *pages; /* in order, from the position's on */
	int ready;	 /* how many of them have been parsed and followed */

	/* private */
	BxClient *client;
	BxProbe probe;
	int64 items; /* in the ready pages */
	Size bytes;
	int stride;	 /* the size of the last page */
	bool steady; /* the next pages are likely to have that size too */
	Size page_bytes;
	BxPage *short_page; /* a guess whose answer suggests that the end is near, or NULL */
	int limit;
	TimestampTz tend_at;
	bool sound; /* no error has cut the last call short */
} BxPager;

/* It belongs to the scope's memory context. */
extern BxPager *bx_pager_create(BxPaging *paging, int part);

/*
 * Waits until the ready pages hold "limit" items after the first "skip" of the
 * page at "place", or all that there are.  If the service is slow, any page will do.
 */
extern void bx_pager_fetch(BxPager *pager, const BxPageMark *place, int skip, int limit);

/* Keeps the requests for later pages going, without waiting.  Cheap to call often. */
extern void bx_pager_tend(BxPager *pager);

#endif
