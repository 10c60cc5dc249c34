/*
 * throttle.h
 *		Decide when a request may go out.
 */
#ifndef BX_HTTP_THROTTLE_H
#define BX_HTTP_THROTTLE_H

#include "io/http/transfer.h"
#include "shared/pace.h"

typedef struct BxThrottle
{
	const BxEndpoint *endpoint;
	int part; /* the rate is kept under this number */

	/* When the first request that was held back in this round may go out, and why not before. */
	TimestampTz next_start;
	const char *reason;

	/* private */
	BxPaceNews news;
	const BxTransfer *charged; /* to the rate, and yet to go out; or NULL */
	TimestampTz charged_at;
} BxThrottle;

/* The reason of a request that is held back by nothing but the rate. */
extern const char bx_waiting_for_rate[];

/* Begins a round of asking.  "any" says whether a request is waiting to go out. */
extern void bx_throttle_begin(BxThrottle *throttle, bool any);

/* Whether the transfer may start now.  If so, it has been charged to the rate. */
extern bool bx_throttle_admits(BxThrottle *throttle, const BxTransfer *transfer, TimestampTz now);

/* Whether all others must wait until the transfer that was last admitted has gone out. */
extern bool bx_throttle_is_connecting(BxThrottle *throttle);

/* For a transfer that has ended or been cancelled. */
extern void bx_throttle_forget(BxThrottle *throttle, const BxTransfer *transfer);

/* Learns from an answer, and tells the step's other workers. */
extern void bx_throttle_hear(BxThrottle *throttle, const BxRequest *request);

/* When the service last accepted a request from any of the step's workers. */
static inline TimestampTz
bx_throttle_accepted_at(const BxThrottle *throttle)
{
	return throttle->news.accepted_at;
}

#endif
