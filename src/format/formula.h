/*
 * formula.h
 *		Tell which CSV text a spreadsheet would evaluate.
 */
#ifndef BX_FORMAT_FORMULA_H
#define BX_FORMAT_FORMULA_H

extern bool bx_formula_check(const char *text, int len);

/*
 * Is this text written with an apostrophe in front?  Text that is a formula
 * behind apostrophes of its own gets one too, so that reading undoes writing.
 */
static inline bool
bx_formula_needs_guard(const char *text, int len)
{
	return len > 0 && (*text == '=' || *text == '@' || (unsigned char) *text <= '-') &&
		   bx_formula_check(text, len);
}

/* Take that apostrophe off again. */
static inline void
bx_formula_unguard(const char **text, int *len)
{
	if (*len > 0 && **text == '\'' && bx_formula_check(*text, *len))
	{
		++*text;
		--*len;
	}
}

#endif
