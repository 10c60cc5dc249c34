/*
 * keywords.c
 *		Stand in for the server's table of date words.
 *
 * This is apart from server.c because the function's signature differs, in a
 * const, between versions.
 */
constexpr int MONTH_TOKEN = 1;

extern int DecodeSpecial(int field, const char *word, int *value);

int
DecodeSpecial(int field, const char *word, int *value)
{
	return word[0] == 'm' ? MONTH_TOKEN : 0;
}
