/*
 * endpoint.c
 *		Where a reader's or writer's requests go, and what they all carry.
 *
 * The root is fixed before any item is seen, and values only ever go into the
 * target, encoded.  No message repeats the URL or a header's value.
 */
#include "postgres.h"

#include "io/http/endpoint.h"
#include "io/http/secret.h"
#include "io/http/url.h"
#include "io/http/utf8.h"
#include "job/spec.h"

constexpr int DEFAULT_TIMEOUT_MS = 30000;

/* Stands for a value while a definition is checked; it suits a host, a port and a path. */
#define SAMPLE_VALUE "1"

typedef struct Filling
{
	BxLookup lookup;
	void *arg;
} Filling;

static void
refuse_url(const char *detail, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("invalid value for url"),
			errdetail("%s.", detail), hint ? errhint("%s", hint) : 0);
}

const char *
bx_endpoint_run_value(const char *name, void *arg)
{
	const char *value = bx_scope_value(arg, name);

	return value ? value : SAMPLE_VALUE;
}

static const char *
sample_value(const char *name, void *arg)
{
	return SAMPLE_VALUE;
}

static bool
fill_url(StringInfo out, const char *name, void *arg)
{
	const Filling *filling = arg;
	const char *value = filling->lookup(name, filling->arg);

	if (value == nullptr)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("the value for {%s} in the URL is NULL", name));

	/* Without its last segment, the URL of one thing is the URL of them all. */
	if (*value == '\0' && strchr(out->data, '?') == nullptr)
		ereport(ERROR, errcode(ERRCODE_ZERO_LENGTH_CHARACTER_STRING),
				errmsg("the value for {%s} in the URL's path is empty", name));
	bx_url_append_value(out, value);
	return true;
}

static char *
expand_url(const char *template, BxLookup lookup, void *arg)
{
	Filling filling = {lookup, arg};
	char *text = bx_template_expand(template, fill_url, &filling);

	return bx_url_tidy(bx_utf8(text));
}

char *
bx_endpoint_target(const BxEndpoint *endpoint, BxLookup lookup, void *arg)
{
	char *target = expand_url(endpoint->template, lookup, arg);

	if (bx_url_climbs(target, false))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a value in the URL's path cannot be \".\" or \"..\""));
	return target;
}

char *
bx_endpoint_url(const BxEndpoint *endpoint, const char *target)
{
	Jsonb *query = endpoint->service.query;
	List *names = bx_json_keys(query);
	ListCell *cell;

	foreach(cell, names)
		if (bx_json_has(query, lfirst(cell)))
			target = bx_url_set_field(target, lfirst(cell),
									  bx_json_as_text(bx_json_member(query, lfirst(cell))));
	return psprintf("%s%s", endpoint->root, target);
}

char *
bx_endpoint_follow(const BxEndpoint *endpoint, const char *from, const char *reference)
{
	Jsonb *query = endpoint->service.query;
	List *names = bx_json_keys(query);
	ListCell *cell;
	char *target;
	BxUrl url;

	if (bx_url_parse(psprintf("%s%s", endpoint->root, from), bx_url_tidy(reference), &url) !=
		nullptr)
		return nullptr;
	target = bx_url_target(endpoint->root, &url);

	/* A link often repeats the user mapping's fields, and a target is stored. */
	foreach(cell, names)
		if (target != nullptr && bx_json_has(query, lfirst(cell)))
			target = bx_url_set_field(target, lfirst(cell), "");
	return target;
}

/* Where the path begins in an absolute URL; NULL in any other. */
static const char *
path_start(const char *url)
{
	const char *at = url + strcspn(url, ":/?");

	return strncmp(at, "://", 3) == 0 ? at + 3 + strcspn(at + 3, "/?") : nullptr;
}

static void
locate_alone(BxEndpoint *endpoint, const char *text)
{
	const char *path = path_start(text);
	Filling filling = {bx_endpoint_run_value, endpoint->scope};
	const char *problem;
	BxUrl url;

	if (path == nullptr)
		refuse_url("It must begin with http:// or https://", "A relative URL needs a server.");
	problem = bx_url_parse(
		nullptr, bx_template_expand(pnstrdup(text, path - text), fill_url, &filling), &url);
	if (problem != nullptr)
		refuse_url(problem, nullptr);

	endpoint->root = url.origin;
	endpoint->template = *path == '/' ? path : psprintf("/%s", path);
	endpoint->service.user = url.user;
	endpoint->service.password = url.password;
}

static void
locate_on_server(BxEndpoint *endpoint, const char *text)
{
	bool bare = *text == '\0' || *text == '?';
	const char *problem;
	BxUrl url;
	char *root;
	char *last;

	if ((problem = bx_url_parse(nullptr, endpoint->service.url, &url)) != nullptr)
		refuse_url(problem, "Mend the server's url.");
	if (path_start(text) != nullptr || strncmp(text, "//", 2) == 0)
		refuse_url("With a server, it must be relative to the server's url", nullptr);

	root = psprintf("%s%s", url.origin, url.path);
	last = root + strlen(root) - 1;
	endpoint->template = *text == '/' || (bare && *last != '/') ? text : psprintf("/%s", text);
	if (*last == '/')
		*last = '\0';
	endpoint->root = root;
}

static void
locate(BxEndpoint *endpoint, const char *url)
{
	const char *text = pnstrdup(url, strcspn(url, "#"));

	if (endpoint->service.url != nullptr)
		locate_on_server(endpoint, text);
	else
		locate_alone(endpoint, text);
	if (bx_url_climbs(expand_url(endpoint->template, sample_value, nullptr), true))
		refuse_url("Its path cannot hold \".\" or \"..\"", nullptr);
}

static void
refuse_header(const char *message, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", message),
			errhint("%s", hint));
}

char *
bx_endpoint_header(const BxEndpoint *endpoint, const char *name)
{
	size_t length = strlen(name);
	ListCell *cell;

	foreach(cell, endpoint->headers)
		if (strcspn(lfirst(cell), ":;") == length &&
			pg_strncasecmp(lfirst(cell), name, length) == 0)
			return lfirst(cell);
	return nullptr;
}

/* Adds a header, in place of any with that name. */
static void
set_header(BxEndpoint *endpoint, const char *name, const char *value)
{
	for (const char *c = value; *c != '\0'; c++)
		if (((unsigned char) *c < ' ' && *c != '\t') || *c == '\x7f')
			refuse_header(psprintf("invalid value for header \"%s\"", name),
						  "It cannot hold a line break or another control character.");
	endpoint->headers = list_delete_ptr(endpoint->headers, bx_endpoint_header(endpoint, name));

	/* A semicolon is libcurl's way to say that a header is empty. */
	value += strspn(value, " \t");
	value = bx_utf8(value);
	endpoint->headers = lappend(endpoint->headers,
								*value ? psprintf("%s: %s", name, value) : psprintf("%s;", name));
}

static void
check_header_name(const char *name)
{
	static const char *const reserved[] = {"Host", "Content-Length", "Transfer-Encoding",
										   "Idempotency-Key"};

	if (*name == '\0' || name[strspn(name, BX_WORD_CHARS "!#$%&'*+-.^`|~")] != '\0')
		refuse_header("invalid name of a header",
					  "A name cannot hold spaces, colons or control characters.");
	for (int i = 0; i < (int) lengthof(reserved); i++)
		if (pg_strcasecmp(name, reserved[i]) == 0)
			refuse_header(psprintf("header \"%s\" cannot be set", name),
						  "batchx sets it for each request.");
}

static bool
fill_header(StringInfo out, const char *name, void *arg)
{
	appendStringInfoString(out, bx_endpoint_run_value(name, arg));
	return true;
}

/* Other braces, such as those of JSON, do not make a header a template. */
static bool
has_placeholder(const char *value)
{
	for (const char *at = value; (at = strchr(at, '{')) != nullptr;)
	{
		size_t length = strspn(++at, BX_WORD_CHARS);

		if (length > 0 && at[length] == '}')
			return true;
	}
	return false;
}

static void
add_headers(BxEndpoint *endpoint, Jsonb *headers, bool templates)
{
	List *names;
	ListCell *cell;

	if (headers != nullptr && !JB_ROOT_IS_OBJECT(headers))
		refuse_header("headers must be a JSON object", "Write it as '{\"Name\": \"value\"}'.");
	names = bx_json_keys(headers);
	foreach(cell, names)
	{
		char *value = bx_json_as_text(bx_json_member(headers, lfirst(cell)));

		check_header_name(lfirst(cell));
		if (value == nullptr)
			continue;
		if (templates && has_placeholder(value))
			value = bx_template_expand(value, fill_header, endpoint->scope);
		set_header(endpoint, lfirst(cell), value);
		endpoint->secrets = bx_secret_add(endpoint->secrets, value);
	}
}

/* What the user mapping says comes last, so that it stands. */
static void
choose_headers(BxEndpoint *endpoint, Jsonb *spec)
{
	const BxService *service = &endpoint->service;
	char *credentials = nullptr;

	set_header(endpoint, "User-Agent", "batchx/" BX_VERSION);
	set_header(endpoint, "Accept", "application/json, */*;q=0.5");
	add_headers(endpoint, bx_json_member(spec, "headers"), true);
	add_headers(endpoint, service->headers, false);

	if (service->bearer != nullptr)
		credentials = psprintf("Bearer %s", service->bearer);
	else if (service->user != nullptr || service->password != nullptr)
		credentials = psprintf("Basic %s", bx_secret_basic(service->user, service->password));
	if (credentials != nullptr)
		set_header(endpoint, "Authorization", credentials);
	endpoint->secrets = bx_secret_add(endpoint->secrets, credentials);
}

static void
list_secrets(BxEndpoint *endpoint)
{
	const BxService *service = &endpoint->service;
	List *fields = bx_url_fields(endpoint->template);
	List *names = bx_json_keys(service->query);
	List *secrets = bx_secret_add(endpoint->secrets, service->password);
	ListCell *cell;

	secrets = bx_secret_add(secrets, service->user);
	foreach(cell, fields)
	{
		const char *value = bx_url_field_value(lfirst(cell));

		secrets = bx_secret_add(bx_secret_add(secrets, value), bx_url_decode(value));
	}
	foreach(cell, names)
		secrets =
			bx_secret_add(secrets, bx_json_as_text(bx_json_member(service->query, lfirst(cell))));
	endpoint->secrets = secrets;
}

BxEndpoint *
bx_endpoint_create(BxScope *scope, Jsonb *spec, const char *const *methods)
{
	BxEndpoint *endpoint = palloc0(sizeof(BxEndpoint));

	endpoint->scope = scope;
	endpoint->service = bx_server_service(bx_json_text(spec, "server", nullptr));
	endpoint->method = methods[bx_spec_choice(spec, "method", methods, 0)];
	endpoint->timeout =
		Min(bx_spec_millis(spec, "request_timeout", DEFAULT_TIMEOUT_MS), PG_INT32_MAX);
	endpoint->rate = bx_spec_number(spec, "request_rate", 0, 1e-5, 1e9);
	endpoint->concurrency = (int) bx_spec_number(spec, "concurrency", 1, 1, BX_MAX_CONCURRENCY);

	locate(endpoint, bx_json_text(spec, "url", ""));
	choose_headers(endpoint, spec);
	list_secrets(endpoint);
	return endpoint;
}
