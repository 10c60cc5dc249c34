/*
 * send.h
 *		Send a chunk's staged requests, and note in the ledger what came of each.
 */
#ifndef BX_HTTP_SEND_H
#define BX_HTTP_SEND_H

#include "io/chunk.h"
#include "io/http/client.h"
#include "io/http/ledger.h"

/*
 * Returns whether all were accepted.  If not, some have an error, or the chunk
 * is marked idle for a wait that is too long for its transaction.
 */
extern bool bx_send_all(BxClient *client, const BxEndpoint *endpoint, List *entries,
						BxChunk *chunk);

#endif
