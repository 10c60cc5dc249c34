/*
 * encoding.h
 *		Convert between a file's encoding and the server's, with iconv.
 */
#ifndef BX_FORMAT_ENCODING_H
#define BX_FORMAT_ENCODING_H

#include <iconv.h>

#define BX_UTF8 "UTF-8"

/* iconv's name for an encoding that the user named, or for the default.  Raises if unknown. */
extern const char *bx_encoding_name(const char *stated);

/* NULL if no conversion is needed.  It is closed with CurrentMemoryContext. */
extern iconv_t bx_encoding_open(const char *encoding, bool reading);

/* The size of its smallest character: 1, 2 or 4. */
extern int bx_encoding_unit(const char *encoding);

#endif
