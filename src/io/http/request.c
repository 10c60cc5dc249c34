/*
 * request.c
 *		Judge what came of a request, and say so without secrets.
 *
 * An SQLSTATE is a class and, where there was an answer, its status: class 08
 * for what may pass, 22 for a fault of one item, and 38 for the rest.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "io/http/request.h"
#include "io/http/secret.h"
#include "io/http/url.h"
#include "util/attempt.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct Parsing
{
	const BxAnswer *answer;
	char *text;
	Jsonb *json;
} Parsing;

static bool
is_passing_code(CURLcode code)
{
	switch (code)
	{
		case CURLE_COULDNT_RESOLVE_PROXY:
		case CURLE_COULDNT_RESOLVE_HOST:
		case CURLE_COULDNT_CONNECT:
		case CURLE_SSL_CONNECT_ERROR:
		case CURLE_OPERATION_TIMEDOUT:
		case CURLE_SEND_ERROR:
		case CURLE_SEND_FAIL_REWIND:
		case CURLE_RECV_ERROR:
		case CURLE_GOT_NOTHING:
		case CURLE_PARTIAL_FILE:
		case CURLE_HTTP2:
		case CURLE_HTTP2_STREAM:
		case CURLE_PROXY:
			return true;
		default:
			return false;
	}
}

/* The service may still be at work on an earlier copy. */
static bool
is_conflict_with_itself(const BxRequest *request)
{
	return request->answer.status == BX_HTTP_CONFLICT && request->key != nullptr &&
		   request->sends > 1;
}

BxOutcome
bx_request_outcome(const BxRequest *request)
{
	int status = request->answer.status;

	if (request->answer.code != CURLE_OK)
		return is_passing_code(request->answer.code) ? BX_OUTCOME_PASSING : BX_OUTCOME_BROKEN;
	if (bx_status_class(status) == 2)
		return BX_OUTCOME_ACCEPTED;
	if (bx_status_class(status) == 5 || status == BX_HTTP_REQUEST_TIMEOUT ||
		status == BX_HTTP_TOO_MANY_REQUESTS || is_conflict_with_itself(request))
		return BX_OUTCOME_PASSING;
	return bx_status_class(status) == 4 ? BX_OUTCOME_REFUSED : BX_OUTCOME_BROKEN;
}

static char *
scrub(const BxEndpoint *endpoint, const char *text)
{
	return bx_secret_excerpt(endpoint->secrets, text, strlen(text));
}

char *
bx_request_name(const BxEndpoint *endpoint, const BxRequest *request)
{
	return psprintf("%s %s%s", endpoint->method, endpoint->root,
					bx_url_mask(request->target, endpoint->shown_fields));
}

static char *
quote_answer(const BxEndpoint *endpoint, const BxAnswer *answer)
{
	if (answer->length == 0)
		return nullptr;
	return psprintf("The answer was: %s",
					bx_secret_excerpt(endpoint->secrets, answer->body, answer->length));
}

static ErrorData *
transfer_error(const BxEndpoint *endpoint, const BxRequest *request)
{
	const BxAnswer *answer = &request->answer;
	int sqlstate = ERRCODE_EXTERNAL_ROUTINE_EXCEPTION;
	const char *what = "failed";
	const char *hint = nullptr;

	if (is_passing_code(answer->code))
	{
		sqlstate = answer->sent ? ERRCODE_CONNECTION_FAILURE
								: ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION;
		what = answer->sent ? "lost its connection" : "could not connect";
	}
	if (answer->code == CURLE_OPERATION_TIMEDOUT)
	{
		what = "timed out";
		hint = "If the service is this slow, raise request_timeout.";
	}
	else if (answer->code == CURLE_PEER_FAILED_VERIFICATION)
	{
		what = "could not verify the service's certificate";
		hint = "For a private certificate authority, give the server the option ca_file.";
	}
	else if (answer->code == CURLE_FILESIZE_EXCEEDED)
	{
		sqlstate = ERRCODE_PROGRAM_LIMIT_EXCEEDED;
		what = "got an answer that is too large";
		hint = "An answer may have " CppAsString2(BX_MAX_ANSWER_MB) " MB.  Ask for less at a time.";
	}
	if (answer->status != 0)
		what = psprintf("%s, with status %d", what, answer->status);
	return bx_error_make(sqlstate, psprintf("%s %s", bx_request_name(endpoint, request), what),
						 psprintf("%s.", scrub(endpoint, answer->problem)), hint);
}

static bool
blames_content(int status)
{
	return status == BX_HTTP_BAD_REQUEST || status == BX_HTTP_NOT_FOUND ||
		   status == BX_HTTP_CONFLICT || status == BX_HTTP_GONE || status == BX_HTTP_UNPROCESSABLE;
}

static const char *
status_hint(const BxRequest *request, bool one_item)
{
	int status = request->answer.status;

	if (bx_status_class(status) == 3 && request->answer.location != nullptr)
		return request->follows
				   ? "A redirect is followed only a few times, and only within the server or the URL's origin."
				   : "This request follows no redirect.  Give the final URL.";
	if (status == BX_HTTP_UNAUTHORIZED || status == BX_HTTP_FORBIDDEN)
		return "Check the credentials in the user mapping of the job's owner.";
	if (request->answer.retry_after > BX_MAX_RETRY_AFTER)
		return "The service asks for a wait of more than a day.  Restart the run after it.";
	if (status == BX_HTTP_TOO_MANY_REQUESTS)
		return "Lower request_rate or concurrency.";
	if (is_conflict_with_itself(request))
		return "The request had been sent before, and the service may have applied that copy.";
	if (request->key != nullptr && !one_item && blames_content(status))
		return "The request held several items.  To skip bad ones, use per => 'item'.";
	return nullptr;
}

static char *
status_detail(const BxEndpoint *endpoint, const BxAnswer *answer)
{
	BxUrl url;

	/* Such an answer is the likeliest to hold a part of the credentials. */
	if (answer->status == BX_HTTP_UNAUTHORIZED)
		return nullptr;
	if (bx_status_class(answer->status) != 3)
		return quote_answer(endpoint, answer);
	if (answer->location == nullptr || bx_url_parse(nullptr, answer->location, &url) != nullptr)
		return nullptr;
	return psprintf("It is a redirect to %s%s.", url.origin, scrub(endpoint, url.path));
}

static ErrorData *
status_error(const BxEndpoint *endpoint, const BxRequest *request, bool one_item)
{
	int status = request->answer.status;
	const char *class = bx_request_outcome(request) == BX_OUTCOME_PASSING ? "08" : "38";
	char *code = psprintf("%s%03d", one_item && blames_content(status) ? "22" : class, status);

	return bx_error_make(MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4]),
						 psprintf("%s got status %d", bx_request_name(endpoint, request), status),
						 status_detail(endpoint, &request->answer), status_hint(request, one_item));
}

ErrorData *
bx_request_error(const BxEndpoint *endpoint, const BxRequest *request, bool one_item)
{
	ErrorData *error = request->answer.code == CURLE_OK ? status_error(endpoint, request, one_item)
														: transfer_error(endpoint, request);

	if (request->tries > 1)
		error->message = psprintf("%s (tried %d times)", error->message, request->tries);
	return error;
}

ErrorData *
bx_request_bad_answer(const BxEndpoint *endpoint, const BxRequest *request, int sqlstate,
					  const char *problem, const char *hint)
{
	return bx_error_make(sqlstate,
						 psprintf("%s got status %d, but %s", bx_request_name(endpoint, request),
								  request->answer.status, problem),
						 quote_answer(endpoint, &request->answer), hint);
}

void
bx_request_raise(const BxEndpoint *endpoint, const ErrorData *error)
{
	endpoint->scope->gave_up = true;
	bx_error_report(ERROR, error, nullptr);
}

static void
decode_body(void *arg)
{
	Parsing *parsing = arg;
	const BxAnswer *answer = parsing->answer;
	int skipped = strncmp(answer->body, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;

	parsing->text =
		pg_any_to_server(answer->body + skipped, (int) answer->length - skipped, PG_UTF8);
}

char *
bx_request_text(const BxRequest *request)
{
	Parsing parsing = {.answer = &request->answer};
	BxFault fault;

	return bx_fault_catch(decode_body, &parsing, true, &fault) ? parsing.text : nullptr;
}

static void
parse_body(void *arg)
{
	Parsing *parsing = arg;

	decode_body(parsing);
	parsing->json = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(parsing->text)));
}

Jsonb *
bx_request_json(const BxEndpoint *endpoint, const BxRequest *request, ErrorData **error)
{
	Parsing parsing = {.answer = &request->answer};
	BxFault fault;

	if (bx_fault_catch(parse_body, &parsing, true, &fault))
		return parsing.json;

	/* A syntax error quotes one word, which may be a piece of a secret. */
	*error = bx_request_bad_answer(
		endpoint, request, ERRCODE_INVALID_JSON_TEXT,
		fault.sqlstate == ERRCODE_INVALID_TEXT_REPRESENTATION
			? "the answer is not JSON"
			: psprintf("the answer is not usable JSON: %s", scrub(endpoint, fault.message)),
		nullptr);
	return nullptr;
}
