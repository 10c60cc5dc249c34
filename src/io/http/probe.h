/*
 * probe.h
 *		Settle a doubt about a service's paging, by asking the service.
 */
#ifndef BX_HTTP_PROBE_H
#define BX_HTTP_PROBE_H

#include "io/http/client.h"
#include "io/http/paging.h"
#include "io/http/sample.h"

typedef struct BxProbe
{
	const BxPaging *paging;
	BxClient *client;

	/* private */
	int pages;		/* how many it has been shown, up to the two that it compares */
	BxSample first; /* of the first of them */
} BxProbe;

/* It is shown each page in order, once that is followed, and says whether that raises a doubt. */
extern bool bx_probe_doubts(BxProbe *probe, const BxPage *page);

/* Raises if the doubt proves right.  The client must have no request. */
extern void bx_probe_settle(const BxProbe *probe, const BxPage *page);

#endif
