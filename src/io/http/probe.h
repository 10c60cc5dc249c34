/*
 * probe.h
 *		Expose a service that ignores paging although its answers differ.
 */
#ifndef BX_HTTP_PROBE_H
#define BX_HTTP_PROBE_H

#include "io/http/client.h"
#include "io/http/paging.h"

typedef struct BxProbe
{
	int pages;		/* how many it has been shown, up to the two that it compares */
	Jsonb *ends[2]; /* the first and the last item of the first of them */
} BxProbe;

/* It is shown each page in order, and says whether paging is in doubt at that one. */
extern bool bx_probe_doubts(BxProbe *probe, const BxPaging *paging, const BxPage *page);

/* Asks the service, and raises if it ignores paging.  The client must have no request. */
extern void bx_probe_check(const BxPaging *paging, BxClient *client, const BxPage *page);

#endif
