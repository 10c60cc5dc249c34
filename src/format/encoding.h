/*
 * encoding.h
 *		Convert between a file's encoding and the server's, with iconv.
 */
#ifndef BX_FORMAT_ENCODING_H
#define BX_FORMAT_ENCODING_H

#include <iconv.h>

#define BX_UTF8 "UTF-8"
#define BX_UTF8_MARK "\xEF\xBB\xBF"
#define BX_UTF8_MARK_LEN 3

/* Do the bytes start with UTF-8's byte order mark? */
static inline bool
bx_encoding_has_mark(const char *bytes, size_t len)
{
	return len >= BX_UTF8_MARK_LEN && memcmp(bytes, BX_UTF8_MARK, BX_UTF8_MARK_LEN) == 0;
}

/* iconv's name for an encoding that the user named, or for the default.  Raises if unknown. */
extern const char *bx_encoding_name(const char *stated);

/* NULL if no conversion is needed.  It is closed with CurrentMemoryContext. */
extern iconv_t bx_encoding_open(const char *encoding, bool reading);

/* The size of its smallest character: 1, 2 or 4. */
extern int bx_encoding_unit(const char *encoding);

#endif
