/*
 * guard.c
 *		Decide whether a request comes from the person who started the console.
 *
 * The token travels in each URL and never in a cookie: a browser would send a
 * cookie to every other port of this host, and with requests that other local
 * pages make.
 */
#include "console/guard.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#include "console/memory.h"

bool
bx_guard_make_token(char token[BX_TOKEN_LENGTH + 1])
{
	unsigned char bytes[BX_TOKEN_LENGTH / 2];

	if (getentropy(bytes, sizeof(bytes)) != 0)
		return false;
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(token + 2 * i, 3, "%02x", bytes[i]);
	return true;
}

/* The time that this takes says nothing about how much of a guess was right. */
static bool
is_token(const char *given, const char *token)
{
	int difference = 0;

	if (given == nullptr || strlen(given) != BX_TOKEN_LENGTH)
		return false;
	for (int i = 0; i < BX_TOKEN_LENGTH; i++)
		difference |= given[i] ^ token[i];
	return difference == 0;
}

/* Any port will do, since a tunnel may have another than ours. */
static bool
is_loopback(const char *host)
{
	static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};

	for (size_t i = 0; host != nullptr && i < lengthof(names); i++)
	{
		size_t length = strlen(names[i]);

		if (strncasecmp(host, names[i], length) == 0)
		{
			const char *rest = host + length;

			return *rest == '\0' ||
				   (*rest == ':' && rest[1 + strspn(rest + 1, "0123456789")] == '\0');
		}
	}
	return false;
}

static const char *
header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* A browser names the page that sent a form.  Other clients send neither header. */
static bool
is_cross_site(struct MHD_Connection *connection, const char *host)
{
	static const char scheme[] = "http://";
	const char *origin = header(connection, "Origin");
	const char *site = header(connection, "Sec-Fetch-Site");

	if (site != nullptr && strcmp(site, "same-origin") != 0)
		return true;
	return origin != nullptr && (strncmp(origin, scheme, strlen(scheme)) != 0 ||
								 strcasecmp(origin + strlen(scheme), host) != 0);
}

/* Why a request must be refused, or NULL. */
const char *
bx_guard_refusal(struct MHD_Connection *connection, const char *token, bool changing)
{
	const char *host = header(connection, MHD_HTTP_HEADER_HOST);

	if (!is_loopback(host))
		return "The console answers only as 127.0.0.1 or localhost.\n";
	if (!is_token(MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token"), token))
		return "Open the address that batchx-console printed when it started.\n";
	if (changing && is_cross_site(connection, host))
		return "Only the console's own pages may ask for a change.\n";
	return nullptr;
}
