/*
 * url.c
 *		Take URLs apart, put values into them, and keep them inside a service.
 *
 * libcurl does the parsing, so a URL is checked as it will be used.
 */
#include "postgres.h"

#include <curl/curl.h>

#include "io/http/url.h"
#include "io/http/utf8.h"

static char *
get_part(CURLU *handle, CURLUPart part, unsigned int flags)
{
	char *text = nullptr;
	char *copy;

	if (curl_url_get(handle, part, &text, flags) != CURLUE_OK)
		return nullptr;
	copy = pstrdup(text);
	curl_free(text);
	return copy;
}

static const char *
take_apart(CURLU *handle, BxUrl *url)
{
	char *scheme = get_part(handle, CURLUPART_SCHEME, 0);
	char *host = get_part(handle, CURLUPART_HOST, 0);
	char *port = get_part(handle, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);

	if (scheme == nullptr || host == nullptr ||
		(strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0))
		return "It must begin with http:// or https://";
	for (char *c = host; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower(*c);

	url->origin = psprintf("%s://%s%s%s", scheme, host, port ? ":" : "", port ? port : "");
	url->path = get_part(handle, CURLUPART_PATH, 0);
	url->query = get_part(handle, CURLUPART_QUERY, 0);
	url->user = get_part(handle, CURLUPART_USER, CURLU_URLDECODE);
	url->password = get_part(handle, CURLUPART_PASSWORD, CURLU_URLDECODE);
	return nullptr;
}

const char *
bx_url_parse(const char *base, const char *reference, BxUrl *url)
{
	CURLU *handle = curl_url();
	CURLUcode code = handle ? CURLUE_OK : CURLUE_OUT_OF_MEMORY;
	const char *problem;

	if (code == CURLUE_OK && base != nullptr)
		code = curl_url_set(handle, CURLUPART_URL, base, 0);
	if (code == CURLUE_OK)
		code = curl_url_set(handle, CURLUPART_URL, reference, 0);
	problem = code == CURLUE_OK ? take_apart(handle, url) : curl_url_strerror(code);
	curl_url_cleanup(handle);
	return problem;
}

char *
bx_url_target(const char *root, const BxUrl *url)
{
	char *whole = psprintf("%s%s%s%s", url->origin, url->path, url->query ? "?" : "",
						   url->query ? url->query : "");
	size_t length = strlen(root);

	if (strncmp(whole, root, length) != 0 || strcspn(whole + length, "/?") > 0)
		return nullptr;

	/* No path leads out of a whole origin. */
	if (length > strlen(url->origin) && bx_url_climbs(whole + length, true))
		return nullptr;
	return whole + length;
}

bool
bx_url_climbs(const char *target, bool decoded)
{
	const char *path = pnstrdup(target, strcspn(target, "?"));
	const char *ends = decoded ? "/\\;" : "/";

	if (decoded)
		path = bx_url_decode(path);
	for (; *path != '\0'; path += strspn(path, ends))
	{
		size_t length = strcspn(path, ends);

		if (length > 0 && length <= 2 && strspn(path, ".") == length)
			return true;
		path += length;
	}
	return false;
}

static void
append_encoded(StringInfo out, const char *text, const char *kept)
{
	for (; *text != '\0'; text++)
	{
		unsigned char c = *text;

		if ((!IS_HIGHBIT_SET(c) && isalnum(c)) || strchr(kept, c) != nullptr)
			appendStringInfoChar(out, *text);
		else
			appendStringInfo(out, "%%%02X", c);
	}
}

void
bx_url_append_value(StringInfo out, const char *value)
{
	append_encoded(out, bx_utf8(value), "-._~");
}

char *
bx_url_tidy(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	append_encoded(&out, text, "-._~:/?#[]@!$&'()*+,;=%");
	return out.data;
}

char *
bx_url_decode(const char *text)
{
	char *decoded = curl_easy_unescape(nullptr, text, 0, nullptr);
	char *copy = pstrdup(decoded ? decoded : text);

	curl_free(decoded);
	return copy;
}

List *
bx_url_fields(const char *target)
{
	List *fields = NIL;

	for (const char *at = strchr(target, '?'); at != nullptr; at = strchr(at, '&'))
	{
		size_t length = strcspn(++at, "&");

		if (length > 0)
			fields = lappend(fields, pnstrdup(at, length));
	}
	return fields;
}

static bool
is_named(const char *field, const char *name)
{
	return strcmp(bx_url_decode(pnstrdup(field, strcspn(field, "="))), name) == 0;
}

const char *
bx_url_field(const char *target, const char *name)
{
	List *fields = bx_url_fields(target);
	ListCell *cell;

	foreach(cell, fields)
		if (is_named(lfirst(cell), name))
			return bx_url_field_value(lfirst(cell));
	return nullptr;
}

const char *
bx_url_field_value(const char *field)
{
	const char *equals = strchr(field, '=');

	return equals ? equals + 1 : field;
}

char *
bx_url_set_field(const char *target, const char *name, const char *value)
{
	List *fields = bx_url_fields(target);
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	appendStringInfo(&out, "%.*s?", (int) strcspn(target, "?"), target);
	foreach(cell, fields)
		if (!is_named(lfirst(cell), name))
			appendStringInfo(&out, "%s&", (char *) lfirst(cell));
	append_encoded(&out, name, "-._~$");
	appendStringInfoChar(&out, '=');
	bx_url_append_value(&out, value);
	return out.data;
}

static bool
is_shown(const char *field, List *shown)
{
	ListCell *cell;

	foreach(cell, shown)
		if (is_named(field, lfirst(cell)))
			return true;
	return false;
}

char *
bx_url_mask(const char *target, List *shown)
{
	List *fields = bx_url_fields(target);
	StringInfoData out;
	ListCell *cell;

	initStringInfo(&out);
	appendBinaryStringInfo(&out, target, (int) strcspn(target, "?"));
	foreach(cell, fields)
	{
		const char *field = lfirst(cell);
		const char *equals = strchr(field, '=');

		appendStringInfoChar(&out, foreach_current_index(cell) == 0 ? '?' : '&');
		if (is_shown(field, shown))
			appendStringInfoString(&out, field);
		else
			appendStringInfo(&out, "%.*s***", equals ? (int) (equals - field + 1) : 0, field);
	}
	return out.data;
}
