/*
 * retry.h
 *		Decide whether, when and where a request goes out again.
 */
#ifndef BX_HTTP_RETRY_H
#define BX_HTTP_RETRY_H

#include "io/http/request.h"

/* Counts a failed try, and returns whether another is in order; "not_before" says when. */
extern bool bx_retry_plan(BxScope *scope, BxRequest *request);

/* If its answer is a redirect that it may follow, gives it the new target and returns true. */
extern bool bx_retry_redirect(const BxEndpoint *endpoint, BxRequest *request);

#endif
