/*
 * pack.h
 *		Texts in staged data, byte for byte, whatever the encodings in force.
 *
 * Numbers are packed with pqformat.h, which makes them portable.
 */
#ifndef BX_HTTP_PACK_H
#define BX_HTTP_PACK_H

#include "libpq/pqformat.h"

#include "compat.h"

/* The bytes may be NULL. */
static inline void
bx_pack_bytes(StringInfo out, const char *bytes, size_t length)
{
	pq_sendint32(out, bytes ? length : -1);
	if (bytes != nullptr)
		pq_sendbytes(out, bytes, (int) length);
}

static inline void
bx_pack_text(StringInfo out, const char *text)
{
	bx_pack_bytes(out, text, text ? strlen(text) : 0);
}

static inline StringInfoData
bx_unpack_begin(bytea *data)
{
	return (StringInfoData) {.data = VARDATA(data), .len = (int) VARSIZE(data) - VARHDRSZ};
}

/* A copy that ends in a zero byte, or NULL.  "length" may be NULL. */
static inline char *
bx_unpack_bytes(StringInfo in, size_t *length)
{
	int size = (int) pq_getmsgint(in, 4);
	char *bytes = size >= 0 ? palloc0(size + 1) : nullptr;

	if (bytes != nullptr)
		pq_copymsgbytes(in, bytes, size);
	if (length != nullptr)
		*length = Max(size, 0);
	return bytes;
}

#endif
