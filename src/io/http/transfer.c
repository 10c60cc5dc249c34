/*
 * transfer.c
 *		One try of a request, on a libcurl handle that is used again and again.
 *
 * libcurl's callbacks must not raise an error, so they call nothing of
 * PostgreSQL's that might.  Nothing in the server's environment has a say.
 */
#include "postgres.h"

#include "storage/fd.h"
#include "utils/timestamp.h"

#include "io/http/transfer.h"

/* How much of an unwanted answer is kept: so much more than is quoted that no secret is cut. */
constexpr size_t KEPT_BYTES = (size_t) 64 * 1024;

#define SET(transfer, option, value)                                                               \
	check_option(curl_easy_setopt((transfer)->handle, option, value))

void
bx_transfer_out_of_memory(void)
{
	ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory in libcurl"));
}

static void
check_option(CURLcode code)
{
	if (code != CURLE_OK)
		ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
				errmsg("could not prepare an HTTP request: %s", curl_easy_strerror(code)));
}

static bool
append(BxBuffer *buffer, const char *bytes, size_t length)
{
	if (length == 0)
		return true;
	if (length > buffer->capacity - buffer->length)
	{
		size_t capacity = Max(buffer->capacity * 2, buffer->length + length);
		char *data = realloc(buffer->data, capacity);

		if (data == nullptr)
			return false;
		buffer->data = data;
		buffer->capacity = capacity;
	}
	memcpy(buffer->data + buffer->length, bytes, length);
	buffer->length += length;
	return true;
}

static void
release(BxBuffer *buffer)
{
	free(buffer->data);
	*buffer = (BxBuffer) {};
}

/* It gets the bytes after decompression, so the limit is on those. */
static size_t
on_body(char *bytes, size_t size, size_t count, void *arg)
{
	BxTransfer *transfer = arg;
	size_t room =
		(transfer->request->wants_body ? BX_MAX_ANSWER_BYTES : KEPT_BYTES) - transfer->body.length;

	transfer->too_large = count > room && transfer->request->wants_body;
	return !transfer->too_large && append(&transfer->body, bytes, Min(count, room)) ? count : 0;
}

static size_t
on_header(char *line, size_t size, size_t count, void *arg)
{
	static const char name[] = "Link:";
	BxTransfer *transfer = arg;
	size_t start = strlen(name);
	size_t end = count;

	/* A status line ends what an interim answer said. */
	if (count > start && strncmp(line, "HTTP/", start) == 0)
		transfer->links.length = 0;
	if (count <= start || pg_strncasecmp(line, name, start) != 0)
		return count;

	while (line[end - 1] == '\r' || line[end - 1] == '\n')
		end--;
	return transfer->links.length < KEPT_BYTES &&
				   append(&transfer->links, line + start, end - start) &&
				   append(&transfer->links, ",", 1)
			   ? count
			   : 0;
}

/*
 * When a reused connection closes without an answer, libcurl sends the request
 * again unasked.  That would escape the rate and the count of sends.
 */
static int
on_connected(void *arg, char *remote_address, char *local_address, int remote_port, int local_port)
{
	BxTransfer *transfer = arg;

	transfer->stale = transfer->sent_at != 0;
	if (transfer->stale)
		return CURL_PREREQFUNC_ABORT;
	transfer->sent_at = GetCurrentTimestamp();
	transfer->request->sends++;
	return CURL_PREREQFUNC_OK;
}

static void
open_handle(BxTransfer *transfer, const BxEndpoint *endpoint)
{
	const BxService *service = &endpoint->service;

	if ((transfer->handle = curl_easy_init()) == nullptr)
		bx_transfer_out_of_memory();
	ReserveExternalFD();

	SET(transfer, CURLOPT_PRIVATE, transfer);
	SET(transfer, CURLOPT_ERRORBUFFER, transfer->problem);
	SET(transfer, CURLOPT_WRITEFUNCTION, on_body);
	SET(transfer, CURLOPT_WRITEDATA, transfer);
	SET(transfer, CURLOPT_HEADERFUNCTION, on_header);
	SET(transfer, CURLOPT_HEADERDATA, transfer);
	SET(transfer, CURLOPT_PREREQFUNCTION, on_connected);
	SET(transfer, CURLOPT_PREREQDATA, transfer);

	SET(transfer, CURLOPT_NOSIGNAL, 1L);
	SET(transfer, CURLOPT_NETRC, (long) CURL_NETRC_IGNORED);
	SET(transfer, CURLOPT_PROXY, service->proxy ? service->proxy : "");
	SET(transfer, CURLOPT_NOPROXY, "");
	SET(transfer, CURLOPT_PATH_AS_IS, 1L);
	SET(transfer, CURLOPT_ACCEPT_ENCODING, "");
	SET(transfer, CURLOPT_TCP_KEEPALIVE, 1L);
	SET(transfer, CURLOPT_TIMEOUT_MS, (long) endpoint->timeout);
	SET(transfer, CURLOPT_CUSTOMREQUEST, endpoint->method);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
	SET(transfer, CURLOPT_PROTOCOLS_STR, "http,https");

	/* Else cancelling a request waits for its name lookup. */
	SET(transfer, CURLOPT_QUICK_EXIT, 1L);
#else
	SET(transfer, CURLOPT_PROTOCOLS, (long) (CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif

	/* A private authority takes the place of the system's. */
	if (service->ca_file != nullptr)
	{
		SET(transfer, CURLOPT_CAINFO, service->ca_file);
		(void) curl_easy_setopt(transfer->handle, CURLOPT_CAPATH, NULL);
	}
}

static void
add_header(BxTransfer *transfer, const char *line)
{
	struct curl_slist *headers = curl_slist_append(transfer->headers, line);

	if (headers == nullptr)
		bx_transfer_out_of_memory();
	transfer->headers = headers;
}

static void
set_headers(BxTransfer *transfer, const BxEndpoint *endpoint)
{
	const BxRequest *request = transfer->request;
	ListCell *cell;

	curl_slist_free_all(transfer->headers);
	transfer->headers = nullptr;
	foreach(cell, endpoint->headers)
		add_header(transfer, lfirst(cell));
	if (request->body != nullptr && bx_endpoint_header(endpoint, "Content-Type") == nullptr)
		add_header(transfer, "Content-Type: application/json");
	if (request->key != nullptr)
		add_header(transfer, psprintf("Idempotency-Key: %s", request->key));

	/* This keeps libcurl from waiting for leave to send a large body. */
	add_header(transfer, "Expect:");
	SET(transfer, CURLOPT_HTTPHEADER, transfer->headers);
}

void
bx_transfer_prepare(BxTransfer *transfer, const BxEndpoint *endpoint)
{
	const BxRequest *request = transfer->request;

	if (transfer->handle == nullptr)
		open_handle(transfer, endpoint);
	SET(transfer, CURLOPT_URL, bx_endpoint_url(endpoint, request->target));
	if (request->body != nullptr)
		SET(transfer, CURLOPT_POSTFIELDS, request->body);
	else
		SET(transfer, CURLOPT_HTTPGET, 1L);
	set_headers(transfer, endpoint);

	/* A reused connection may close just as it is used, which looks like a lost answer. */
	SET(transfer, CURLOPT_FORBID_REUSE, (long) request->consumes);

	transfer->sent_at = 0;
	transfer->stale = transfer->too_large = false;
	transfer->body.length = transfer->links.length = 0;
	transfer->problem[0] = '\0';
}

static char *
take(BxBuffer *buffer, size_t length)
{
	char *copy = palloc(length + 1);

	if (length > 0)
		memcpy(copy, buffer->data, length);
	copy[length] = '\0';
	if (buffer->capacity > KEPT_BYTES)
		release(buffer);
	return copy;
}

void
bx_transfer_finish(BxTransfer *transfer, CURLcode code)
{
	BxRequest *request = transfer->request;
	BxAnswer *answer = &request->answer;
	MemoryContext caller = MemoryContextSwitchTo(request->context);
	long status = 0;
	curl_off_t retry_after = 0;
	char *location = nullptr;

	(void) curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status);
	(void) curl_easy_getinfo(transfer->handle, CURLINFO_RETRY_AFTER, &retry_after);
	(void) curl_easy_getinfo(transfer->handle, CURLINFO_REDIRECT_URL, &location);
	if (transfer->stale || transfer->too_large)
	{
		code = transfer->stale ? CURLE_GOT_NOTHING : CURLE_FILESIZE_EXCEEDED;
		transfer->problem[0] = '\0';
	}

	if (answer->body != nullptr)
		pfree(answer->body);
	*answer = (BxAnswer) {.code = code,
						  .status = (int) status,
						  .retry_after = retry_after,
						  .sent = transfer->sent_at != 0};
	if (code == CURLE_OK && (request->wants_body || bx_status_class(answer->status) != 2))
		answer->length = transfer->body.length;
	answer->body = take(&transfer->body, answer->length);
	if (transfer->links.length > 0 && request->wants_body)
		answer->links = take(&transfer->links, transfer->links.length);
	if (location != nullptr)
		answer->location = pstrdup(location);
	if (code != CURLE_OK)
		answer->problem =
			pstrdup(*transfer->problem ? transfer->problem : curl_easy_strerror(code));
	MemoryContextSwitchTo(caller);
}

void
bx_transfer_free(BxTransfer *transfer)
{
	if (transfer->handle == nullptr)
		return;
	curl_easy_cleanup(transfer->handle);
	ReleaseExternalFD();
	curl_slist_free_all(transfer->headers);
	release(&transfer->body);
	release(&transfer->links);
}
