/*
 * formula.c
 *		Tell which CSV text a spreadsheet would evaluate.
 */
#include "postgres.h"

#include "format/formula.h"
#include "format/number.h"

/* After a sign: a number, or after a plus sign a phone number too.  Neither can call anything. */
static bool
is_harmless(char sign, const char *p, const char *end)
{
	const char *marks = sign == '+' ? ".,' ()-/" : ".,' ";

	for (const char *start = p; p < end; p++)
	{
		if ((*p == 'e' || *p == 'E') && p > start && bx_is_digit(p[-1]) && p + 1 < end)
			p += p[1] == '+' || p[1] == '-';
		else if (!bx_is_digit(*p) && strchr(marks, *p) == nullptr)
			return false;
	}
	return true;
}

bool
bx_formula_check(const char *text, int len)
{
	const char *end = text + len;

	while (text < end && *text == '\'')
		text++;
	if (text < end && (*text == '\t' || *text == '\r'))
		return true;
	while (text < end && isspace((unsigned char) *text))
		text++;
	if (text == end)
		return false;
	if (*text == '+' || *text == '-')
		return !is_harmless(*text, text + 1, end);
	return *text == '=' || *text == '@';
}
