/*
 * stash.h
 *		Keep the pages that cannot be asked for again.
 */
#ifndef BX_HTTP_STASH_H
#define BX_HTTP_STASH_H

#include "io/http/client.h"
#include "io/http/page.h"

typedef struct BxStash
{
	const BxEndpoint *endpoint;
	BxShelf shelf;
} BxStash;

/* These two are part of the current transaction. */
extern void bx_stash_put(const BxStash *stash, const BxPage *page);
extern void bx_stash_drop(const BxStash *stash, int64 first, int64 last);

/* The rest commit transactions of their own. */

/* Gives the page its answer, if that was kept. */
extern bool bx_stash_load(const BxStash *stash, BxPage *page);

/* Sends the page's request, which takes it from the service, and keeps the answer. */
extern void bx_stash_consume(const BxStash *stash, BxClient *client, BxPage *page);

/* For a consumed page that turned out to be empty. */
extern void bx_stash_discard(const BxStash *stash, const BxPage *page);

#endif
