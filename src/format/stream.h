/*
 * stream.h
 *		A file's bytes, decompressed and in the server's encoding.
 */
#ifndef BX_FORMAT_STREAM_H
#define BX_FORMAT_STREAM_H

/* zlib's way to ask for the largest window and a gzip wrapper. */
constexpr int BX_GZIP_WINDOW = 15 + 16;

typedef struct BxStream BxStream;

/* A zlib stream, not yet initialized, whose memory goes with CurrentMemoryContext. */
extern struct z_stream_s *bx_stream_zlib(void);

/* The stream lives in CurrentMemoryContext.  The descriptor stays the caller's. */
extern BxStream *bx_stream_open(int fd, const char *name, bool gzip, const char *encoding);

/* Reads some bytes into room for at least a few characters.  Returns 0 only at the end. */
extern size_t bx_stream_read(BxStream *stream, char *out, size_t room);

/* Are these the file's own bytes, so that bx_stream_seek() can go anywhere? */
extern bool bx_stream_is_plain(const BxStream *stream);

/* Goes to the offset if it can, else to the start.  Returns where it is. */
extern int64 bx_stream_seek(BxStream *stream, int64 offset);

/* The bytes that it has given for each byte of the file that it has used. */
extern double bx_stream_expansion(const BxStream *stream);

#endif
