/*
 * skip.c
 *		Which errors mean that an item is bad.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "utils/varlena.h"

#include "job/skip.h"
#include "util/attempt.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

/* Only PL/pgSQL knows the names of conditions, so have it raise one. */
static void
raise_condition(void *name)
{
	SPI_connect();
	SPI_execute(psprintf("DO 'BEGIN RAISE \"%s\"; END'", (char *) name), false, 0);
	SPI_finish();
}

static int
condition_code(char *name)
{
	ErrorData *error = bx_attempt(raise_condition, name, false);

	return error && strcmp(error->message, name) == 0 ? error->sqlerrcode : 0;
}

static int
error_code(char *word)
{
	size_t length = strlen(word);
	char code[] = "00000";

	if (strspn(word, DIGITS LETTERS "_") != length)
		return 0;
	if ((length != 2 && length != 5) || strchr(word, '_') ||
		(strpbrk(word, DIGITS) == nullptr && strcmp(word, "xx") != 0 && strcmp(word, "hv") != 0))
		return condition_code(word);
	for (size_t i = 0; i < length; i++)
		code[i] = (char) pg_ascii_toupper((unsigned char) word[i]);
	return MAKE_SQLSTATE(code[0], code[1], code[2], code[3], code[4]);
}

static void
refuse(const char *word)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value in skip_on: \"%s\"", word),
			errhint("List SQLSTATEs, classes or condition names, such as "
					"'22, 23505, raise_exception'."));
}

List *
bx_skip_parse(const char *skip_on)
{
	List *words;
	List *codes = NIL;
	ListCell *cell;

	if (skip_on == nullptr)
		return list_make3_int(ERRCODE_DATA_EXCEPTION, ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION,
							  ERRCODE_RAISE_EXCEPTION);
	if (!SplitIdentifierString(pstrdup(skip_on), ',', &words) || words == NIL)
		refuse(skip_on);
	foreach(cell, words)
	{
		int code = error_code(lfirst(cell));

		if (code == 0)
			refuse(lfirst(cell));
		codes = lappend_int(codes, code);
	}
	return codes;
}

bool
bx_skip_matches(const List *codes, int sqlerrcode)
{
	return list_member_int(codes, sqlerrcode) ||
		   list_member_int(codes, ERRCODE_TO_CATEGORY(sqlerrcode));
}
