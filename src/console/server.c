/*
 * server.c
 *		Answer HTTP requests on the loopback address.
 *
 * One thread serves them all, in turn.  Nothing about a request is looked at,
 * not even its path, until the guard has let it in.
 */
#include "console/server.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "console/assets.h"
#include "console/guard.h"
#include "console/page.h"

constexpr int MAX_BODY_BYTES = 1024 * 1024;
constexpr int FORM_BUFFER_BYTES = 4096;
constexpr int IDLE_SECONDS = 60;

/* A request whose body may still be arriving. */
typedef struct Exchange
{
	BxRequest request;
	struct MHD_PostProcessor *form;
	size_t body_bytes;
	bool unreadable;
} Exchange;

static const struct
{
	const char *path;
	const char *type;
	const char *text;
} assets[] = {
	{"/console.css", "text/css; charset=utf-8", bx_console_css},
	{"/console.js", "text/javascript; charset=utf-8", bx_console_js},
	{"/icon.svg", "image/svg+xml", bx_icon_svg},
};

static const char *const common_headers[][2] = {
	{"Content-Security-Policy",
	 "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
	 "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"},
	{"Referrer-Policy", "same-origin"},
	{"X-Content-Type-Options", "nosniff"},
	{"Cache-Control", "no-store"},
};

static struct MHD_Daemon *listener;
static char token[BX_TOKEN_LENGTH + 1];

static enum MHD_Result
answer(struct MHD_Connection *connection, unsigned status, const char *header, const char *value,
	   const char *body)
{
	struct MHD_Response *response = bx_allocated(
		MHD_create_response_from_buffer(strlen(body), (void *) body, MHD_RESPMEM_MUST_COPY));
	enum MHD_Result result;

	MHD_add_response_header(response, header, value);
	for (size_t i = 0; i < lengthof(common_headers); i++)
		MHD_add_response_header(response, common_headers[i][0], common_headers[i][1]);
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result
refuse(struct MHD_Connection *connection, unsigned status, const char *reason)
{
	return answer(connection, status, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain", reason);
}

static enum MHD_Result
take_argument(void *request, enum MHD_ValueKind kind, const char *name, size_t name_size,
			  const char *value, size_t size)
{
	bx_request_add(request, name);
	bx_request_append(request, value, size);
	return MHD_YES;
}

static enum MHD_Result
take_form_data(void *request, enum MHD_ValueKind kind, const char *name, const char *filename,
			   const char *type, const char *encoding, const char *data, uint64_t offset,
			   size_t size)
{
	if (name == nullptr)
		return MHD_NO;
	if (offset == 0)
		bx_request_add(request, name);
	bx_request_append(request, data, size);
	return MHD_YES;
}

static Exchange *
open_exchange(struct MHD_Connection *connection, bool posted)
{
	Exchange *exchange = bx_allocated(calloc(1, sizeof(Exchange)));

	exchange->request.token = token;
	MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, take_argument,
								&exchange->request);
	if (posted)
		exchange->form = MHD_create_post_processor(connection, FORM_BUFFER_BYTES, take_form_data,
												   &exchange->request);
	return exchange;
}

/* No answer can be given in mid-body, so what cannot be used is passed over. */
static void
take_body(Exchange *exchange, const char *data, size_t size)
{
	exchange->body_bytes += size;
	if (exchange->body_bytes <= MAX_BODY_BYTES && !exchange->unreadable)
		exchange->unreadable =
			exchange->form == nullptr || MHD_post_process(exchange->form, data, size) != MHD_YES;
}

/* This is what hands over the end of the last field. */
static void
finish_body(Exchange *exchange)
{
	if (exchange->form != nullptr && MHD_destroy_post_processor(exchange->form) != MHD_YES)
		exchange->unreadable = true;
	exchange->form = nullptr;
}

static void
close_exchange(void *unused, struct MHD_Connection *connection, void **state,
			   enum MHD_RequestTerminationCode reason)
{
	Exchange *exchange = *state;

	if (exchange == nullptr)
		return;
	finish_body(exchange);
	bx_request_release(&exchange->request);
	free(exchange);
	*state = nullptr;
}

static enum MHD_Result
answer_page(struct MHD_Connection *connection, const BxPage *page, BxRequest *request, bool posted)
{
	char *text = bx_page_serve(page, request, posted);
	enum MHD_Result result;

	if (request->status == MHD_HTTP_SEE_OTHER)
		result = answer(connection, request->status, MHD_HTTP_HEADER_LOCATION, text, "");
	else
		result = answer(connection, request->status, MHD_HTTP_HEADER_CONTENT_TYPE,
						"text/html; charset=utf-8", text);
	free(text);
	return result;
}

static enum MHD_Result
route(struct MHD_Connection *connection, Exchange *exchange, const char *path, const char *method)
{
	const BxPage *page = bx_page_at(path);
	bool posted = strcmp(method, MHD_HTTP_METHOD_POST) == 0;
	bool can_change = page != nullptr && page->change != nullptr;

	if (posted
			? !can_change
			: strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return answer(connection, MHD_HTTP_METHOD_NOT_ALLOWED, MHD_HTTP_HEADER_ALLOW,
					  can_change ? "GET, HEAD, POST" : "GET, HEAD", "");
	if (exchange->body_bytes > MAX_BODY_BYTES)
		return refuse(connection, MHD_HTTP_CONTENT_TOO_LARGE, "A form may hold at most 1 MB.\n");
	if (exchange->unreadable || exchange->request.has_nul)
		return refuse(connection, MHD_HTTP_BAD_REQUEST, "The request is not a form of text.\n");
	if (page != nullptr)
		return answer_page(connection, page, &exchange->request, posted);

	for (size_t i = 0; i < lengthof(assets); i++)
	{
		if (strcmp(assets[i].path, path) == 0)
			return answer(connection, MHD_HTTP_OK, MHD_HTTP_HEADER_CONTENT_TYPE, assets[i].type,
						  assets[i].text);
	}
	return refuse(connection, MHD_HTTP_NOT_FOUND, "There is no such page.\n");
}

/* Called after the headers, then for each piece of the body, then at its end. */
static enum MHD_Result
handle(void *unused, struct MHD_Connection *connection, const char *path, const char *method,
	   const char *version, const char *data, size_t *size, void **state)
{
	if (*state == nullptr)
	{
		bool posted = strcmp(method, MHD_HTTP_METHOD_POST) == 0;
		const char *refusal = bx_guard_refusal(connection, token, posted);

		if (refusal != nullptr)
			return refuse(connection, MHD_HTTP_FORBIDDEN, refusal);
		*state = open_exchange(connection, posted);
		return MHD_YES;
	}
	if (*size > 0)
	{
		take_body(*state, data, *size);
		*size = 0;
		return MHD_YES;
	}
	finish_body(*state);
	return route(connection, *state, path, method);
}

/* Start to serve, and print the URL.  Otherwise prints why not. */
bool
bx_server_start(int port)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};

	if (!bx_guard_make_token(token))
	{
		perror("batchx-console: could not make a token");
		return false;
	}

	listener = MHD_start_daemon(
		MHD_USE_AUTO_INTERNAL_THREAD, port, nullptr, nullptr, handle, nullptr, MHD_OPTION_SOCK_ADDR,
		&address, MHD_OPTION_NOTIFY_COMPLETED, close_exchange, nullptr,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned) IDLE_SECONDS, MHD_OPTION_END);
	if (listener == nullptr)
	{
		fprintf(stderr,
				"batchx-console: could not listen on 127.0.0.1:%d: %s\n"
				"With --port 0 it picks a free port.\n",
				port, strerror(errno));
		return false;
	}

	printf("http://127.0.0.1:%d/?token=%s\n",
		   MHD_get_daemon_info(listener, MHD_DAEMON_INFO_BIND_PORT)->port, token);
	fflush(stdout);
	return true;
}

void
bx_server_stop(void)
{
	MHD_stop_daemon(listener);
}
