/*
 * sink.h
 *		Text to a file's bytes: in its encoding, and compressed.
 */
#ifndef BX_FORMAT_SINK_H
#define BX_FORMAT_SINK_H

#include "lib/stringinfo.h"

typedef struct BxSink BxSink;

/* The sink lives in CurrentMemoryContext. */
extern BxSink *bx_sink_create(bool gzip, const char *encoding);

/* Append the byte order mark, if the encoding needs one. */
extern void bx_sink_mark(const BxSink *sink, StringInfo bytes);

/* Convert what is in the buffer from start on.  Raises if the encoding lacks a character. */
extern void bx_sink_encode(BxSink *sink, StringInfo bytes, int start);

/*
 * Write converted bytes at this offset, as a piece that can be joined to any
 * other, and return the offset after them.
 */
extern int64 bx_sink_write(BxSink *sink, int fd, const char *name, int64 offset, const char *bytes,
						   size_t len);

/* Write bytes just as they are. */
extern int64 bx_sink_write_raw(int fd, const char *name, int64 offset, const void *bytes,
							   size_t len);

#endif
