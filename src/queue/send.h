/*
 * send.h
 *		Add messages to a queue.
 */
#ifndef BX_SEND_H
#define BX_SEND_H

#include "queue/store.h"

/*
 * Returns the new message's id or, if a message that is not dead has the
 * dedupe key, that one's.  "delay" is in microseconds; the key may be NULL.
 */
extern int64 bx_send(BxStore *store, Datum payload, int64 delay, text *dedupe_key);

#endif
