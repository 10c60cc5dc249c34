/*
 * secret.c
 *		Keep credentials out of what is quoted from a service.
 *
 * An error page often repeats the request.  Secrets are hidden before the text
 * is cut short, so that no part of one is left.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/json.h"

#include "format/fault.h"
#include "io/http/secret.h"
#include "io/http/url.h"
#include "io/http/utf8.h"

constexpr int EXCERPT_BYTES = 300;

/* Anything shorter would be found all over an innocent text. */
constexpr int MIN_SECRET_BYTES = 3;

static char *
replace(const char *text, char from, const char *to)
{
	StringInfoData out;

	initStringInfo(&out);
	for (; *text != '\0'; text++)
	{
		if (*text == from)
			appendStringInfoString(&out, to);
		else
			appendStringInfoChar(&out, *text);
	}
	return out.data;
}

List *
bx_secret_add(List *secrets, const char *secret)
{
	StringInfoData in_url;
	StringInfoData quoted;
	char *in_json;

	if (secret == nullptr || strlen(secret) < MIN_SECRET_BYTES)
		return secrets;
	initStringInfo(&in_url);
	bx_url_append_value(&in_url, secret);
	initStringInfo(&quoted);
	escape_json(&quoted, secret);
	in_json = pnstrdup(quoted.data + 1, quoted.len - 2);
	secrets = list_concat(
		secrets, list_make4(pstrdup(secret), in_url.data, in_json, replace(in_json, '/', "\\/")));

	/* The token may come back without the "Bearer " or "name=" before it. */
	secret += strcspn(secret, " =");
	return *secret ? bx_secret_add(secrets, secret + 1) : secrets;
}

/* The length of the longest secret that the bytes begin with, or 0. */
static size_t
secret_at(List *secrets, const char *bytes, size_t length)
{
	size_t longest = 0;
	ListCell *cell;

	foreach(cell, secrets)
	{
		size_t size = strlen(lfirst(cell));

		if (size <= length && pg_strncasecmp(bytes, lfirst(cell), size) == 0)
			longest = Max(longest, size);
	}
	return longest;
}

char *
bx_secret_excerpt(List *secrets, const char *bytes, size_t length)
{
	const char *end = bytes + length;
	StringInfoData out;

	initStringInfo(&out);
	while (bytes < end && out.len < EXCERPT_BYTES)
	{
		size_t hidden = secret_at(secrets, bytes, end - bytes);

		if (hidden > 0)
			appendStringInfoString(&out, "***");
		else if ((unsigned char) *bytes > ' ')
			appendStringInfoChar(&out, *bytes);
		else if (out.len > 0 && out.data[out.len - 1] != ' ' && bytes + 1 < end)
			appendStringInfoChar(&out, ' ');
		bytes += Max(hidden, 1);
	}
	if (bytes < end)
		appendStringInfoString(&out, "...");
	return bx_fault_printable(out.data, out.len);
}

char *
bx_secret_basic(const char *user, const char *password)
{
	char *pair = psprintf("%s:%s", user ? user : "", password ? password : "");
	Datum bytes = CStringGetTextDatum(bx_utf8(pair));
	Datum encoded = DirectFunctionCall2(binary_encode, bytes, CStringGetTextDatum("base64"));

	return replace(TextDatumGetCString(encoded), '\n', "");
}
