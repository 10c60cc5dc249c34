/*
 * transfer.h
 *		One try of a request, on a libcurl handle that is used again and again.
 */
#ifndef BX_HTTP_TRANSFER_H
#define BX_HTTP_TRANSFER_H

#include "io/http/request.h"

/* Memory from malloc(), which a callback can enlarge without raising an error. */
typedef struct BxBuffer
{
	char *data;
	size_t length;
	size_t capacity;
} BxBuffer;

/* All zeroes is a transfer that has not been used yet. */
typedef struct BxTransfer
{
	CURL *handle;
	BxRequest *request;
	TimestampTz sent_at; /* when the request went out, or 0 */

	/* private */
	bool stale; /* the connection that it reused turned out to be closed */
	bool too_large;
	BxBuffer body;
	BxBuffer links;
	struct curl_slist *headers;
	char problem[CURL_ERROR_SIZE];
} BxTransfer;

/* Makes the handle ready to be added to a multi handle. */
extern void bx_transfer_prepare(BxTransfer *transfer, const BxEndpoint *endpoint);

/* Fills in the request's answer. */
extern void bx_transfer_finish(BxTransfer *transfer, CURLcode code);

extern void bx_transfer_free(BxTransfer *transfer);

extern void bx_transfer_out_of_memory(void);

#endif
