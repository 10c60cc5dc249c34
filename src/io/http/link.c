/*
 * link.c
 *		Find the next page in a Link header, as RFC 8288 defines it.
 *
 * Commas and semicolons may stand in a reference or a quoted value, a link may
 * have several relations, and only its first "rel" counts.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "io/http/link.h"

#define SPACES " \t"

static char *
take_until(const char **at, const char *ends)
{
	size_t length = strcspn(*at, ends);

	*at += length;
	return pnstrdup(*at - length, length);
}

static bool
take_char(const char **at, char wanted)
{
	*at += strspn(*at, SPACES);
	if (**at != wanted)
		return false;
	*at += 1 + strspn(*at + 1, SPACES);
	return true;
}

static char *
take_value(const char **at)
{
	StringInfoData value;

	if (!take_char(at, '"'))
		return take_until(at, ";,");
	initStringInfo(&value);
	for (; **at != '\0' && **at != '"'; ++*at)
	{
		if (**at == '\\' && (*at)[1] != '\0')
			++*at;
		appendStringInfoChar(&value, **at);
	}
	(void) take_char(at, '"');
	return value.data;
}

static bool
has_next(const char *relations)
{
	for (; *relations != '\0'; relations += strspn(relations, SPACES))
	{
		if (pg_strcasecmp(take_until(&relations, SPACES), "next") == 0)
			return true;
	}
	return false;
}

char *
bx_link_next(const char *header)
{
	for (const char *at = header; (at = strchr(at, '<')) != nullptr;)
	{
		char *reference;
		char *relations = nullptr;
		bool anchored = false;

		at++;
		reference = take_until(&at, ">");
		(void) take_char(&at, '>');
		while (take_char(&at, ';'))
		{
			char *name = take_until(&at, SPACES "=;,");
			char *value = take_char(&at, '=') ? take_value(&at) : "";

			if (relations == nullptr && pg_strcasecmp(name, "rel") == 0)
				relations = value;

			/* Such a link says what follows something else. */
			anchored |= pg_strcasecmp(name, "anchor") == 0 && *value != '\0';
		}
		if (relations != nullptr && !anchored && has_next(relations))
			return reference;
	}
	return nullptr;
}
