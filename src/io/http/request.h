/*
 * request.h
 *		One request, what came of it, and how to say so.
 */
#ifndef BX_HTTP_REQUEST_H
#define BX_HTTP_REQUEST_H

#include <curl/curl.h>

#include "datatype/timestamp.h"

#include "format/fault.h"
#include "io/http/endpoint.h"

#define BX_MAX_ANSWER_MB 64
constexpr size_t BX_MAX_ANSWER_BYTES = (size_t) BX_MAX_ANSWER_MB << 20;

/* A service that asks for a longer wait is not waited for. */
constexpr int BX_MAX_RETRY_AFTER = SECS_PER_DAY;

typedef enum BxStatus
{
	BX_HTTP_NO_CONTENT = 204,
	BX_HTTP_TEMPORARY_REDIRECT = 307,
	BX_HTTP_PERMANENT_REDIRECT = 308,
	BX_HTTP_BAD_REQUEST = 400,
	BX_HTTP_UNAUTHORIZED = 401,
	BX_HTTP_FORBIDDEN = 403,
	BX_HTTP_NOT_FOUND = 404,
	BX_HTTP_REQUEST_TIMEOUT = 408,
	BX_HTTP_CONFLICT = 409,
	BX_HTTP_GONE = 410,
	BX_HTTP_UNPROCESSABLE = 422,
	BX_HTTP_TOO_MANY_REQUESTS = 429,
	BX_HTTP_BAD_GATEWAY = 502,
	BX_HTTP_UNAVAILABLE = 503,
	BX_HTTP_GATEWAY_TIMEOUT = 504,
} BxStatus;

typedef enum BxOutcome
{
	BX_OUTCOME_ACCEPTED,
	BX_OUTCOME_PASSING, /* another try may do better */
	BX_OUTCOME_REFUSED, /* the service said no, and did nothing */
	BX_OUTCOME_BROKEN,	/* no usable answer, nor hope of one */
} BxOutcome;

typedef struct BxAnswer
{
	CURLcode code;
	int status; /* or 0 */
	char *body; /* never NULL once the request has finished; ends in a zero byte */
	size_t length;
	char *links;	/* these three may be NULL */
	char *location; /* of a redirect */
	char *problem;	/* libcurl's words for "code" */
	int64 retry_after;
	bool sent; /* this try may have reached the service */
} BxAnswer;

typedef struct BxRequest
{
	/* Set by its maker. */
	MemoryContext context; /* for the answer */
	const char *target;
	const char *body; /* in UTF-8, or NULL */
	const char *key;  /* the idempotency key, or NULL */
	bool wants_body;  /* else only the start of the answer is kept, for an error */
	bool follows;	  /* redirects within the root */
	bool consumes;	  /* the client must not send it a second time */
	bool probes;	  /* it is not worth a second try */

	/* Kept up by the client. */
	int sends;	  /* how often it may have reached the service */
	int declines; /* how often of those the service said that it did nothing */
	int tries;	  /* those that failed, and count against max_attempts */
	int redirects;
	TimestampTz judged_at; /* when it was first added, or last failed */
	TimestampTz not_before;
	BxAnswer answer;
} BxRequest;

static inline int
bx_status_class(int status)
{
	return status / 100;
}

extern BxOutcome bx_request_outcome(const BxRequest *request);

/* Method and URL, without secrets. */
extern char *bx_request_name(const BxEndpoint *endpoint, const BxRequest *request);

/*
 * The error for a request that was not accepted.  With "one_item", a status
 * that blames the request's content gives class 22.
 */
extern ErrorData *bx_request_error(const BxEndpoint *endpoint, const BxRequest *request,
								   bool one_item);

/* The error for an accepted request whose answer is of no use, as "problem" goes on to say. */
extern ErrorData *bx_request_bad_answer(const BxEndpoint *endpoint, const BxRequest *request,
										int sqlstate, const char *problem, const char *hint);

/* Raises one of these errors, so that the engine does not try again what has been tried enough. */
extern void bx_request_raise(const BxEndpoint *endpoint, const ErrorData *error);

/* The answer's body in the server's encoding, or NULL if it is not valid text. */
extern char *bx_request_text(const BxRequest *request);

/* Parses the answer's body.  Returns NULL, with the error, if it is not JSON. */
extern Jsonb *bx_request_json(const BxEndpoint *endpoint, const BxRequest *request,
							  ErrorData **error);

#endif
