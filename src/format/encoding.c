/*
 * encoding.c
 *		Convert between a file's encoding and the server's, with iconv.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "format/encoding.h"

/* ICU's names for PostgreSQL's encodings are iconv's too. */
static const char *
standard_name(int encoding)
{
	const char *name =
		PG_VALID_BE_ENCODING(encoding) ? get_encoding_name_for_icu(encoding) : nullptr;

	if (name != nullptr)
		return name;
	if (encoding == PG_WIN874)
		return "CP874";
	return encoding == PG_SQL_ASCII ? BX_UTF8 : pg_encoding_to_char(encoding);
}

static void
close_converter(void *converter)
{
	iconv_close(converter);
}

iconv_t
bx_encoding_open(const char *encoding, bool reading)
{
	const char *server = standard_name(GetDatabaseEncoding());
	MemoryContextCallback *callback;

	if (strcmp(encoding, server) == 0)
		return nullptr;

	callback = palloc(sizeof(MemoryContextCallback));
	callback->func = close_converter;
	callback->arg = reading ? iconv_open(server, encoding) : iconv_open(encoding, server);
	if ((intptr_t) callback->arg == -1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot convert between encodings \"%s\" and \"%s\"", encoding, server),
				errhint("Use a name that PostgreSQL or iconv knows, such as WIN1252 or UTF-16."));
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	return callback->arg;
}

const char *
bx_encoding_name(const char *stated)
{
	const char *name = stated;

	if (stated == nullptr)
		return BX_UTF8;

	/* After a slash iconv takes orders to drop or replace characters. */
	if (*stated == '\0' || strchr(stated, '/') != nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid encoding \"%s\"", stated));
	if (pg_char_to_encoding(stated) >= 0)
		name = standard_name(pg_char_to_encoding(stated));
	bx_encoding_open(name, true);
	return name;
}

int
bx_encoding_unit(const char *encoding)
{
	const char *bits = encoding + strcspn(encoding, "0123456789");

	if (pg_strncasecmp(encoding, "UTF", 3) == 0)
		return strncmp(bits, "16", 2) == 0 ? 2 : (strncmp(bits, "32", 2) == 0 ? 4 : 1);
	if (pg_strncasecmp(encoding, "UCS", 3) == 0)
		return *bits == '4' ? 4 : 2;
	return 1;
}
