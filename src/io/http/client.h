/*
 * client.h
 *		Run requests side by side, within the rate, trying again what may pass.
 */
#ifndef BX_HTTP_CLIENT_H
#define BX_HTTP_CLIENT_H

#include "io/http/request.h"

typedef struct BxClient BxClient;

/* It belongs to the scope's memory context.  The rate is kept under the part number. */
extern BxClient *bx_client_create(const BxEndpoint *endpoint, int part);

/* How many requests it has; it may have as many as the endpoint's concurrency. */
extern int bx_client_count(const BxClient *client);

/* The request must last until it has been returned or cancelled. */
extern void bx_client_add(BxClient *client, BxRequest *request);

/* Forgets a request or, given NULL, all of them, even if they have been freed. */
extern void bx_client_cancel(BxClient *client, const BxRequest *request);

/* Forgets the requests that are not under way, and tries none of the others again. */
extern void bx_client_wind_down(BxClient *client);

/*
 * Returns a request that was accepted or has failed for good.  Returns NULL if
 * it has none, or "until" has come.  It checks for interrupts.
 */
extern BxRequest *bx_client_wait(BxClient *client, TimestampTz until);

/* Sends what is due, before the caller turns to other work for a while. */
extern void bx_client_push(BxClient *client);

/* Takes back the reason for waiting that it last showed. */
extern void bx_client_show_busy(BxClient *client);

/* If no request is under way: when the next may go out, and why not before.  Else 0. */
extern TimestampTz bx_client_idle_until(const BxClient *client, const char **reason);

/* Waits until its only request may go out, so that bx_client_wait() sends it at once. */
extern void bx_client_await_turn(BxClient *client);

#endif
