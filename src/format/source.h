/*
 * source.h
 *		Read a stream record by record, from any position seen before.
 */
#ifndef BX_FORMAT_SOURCE_H
#define BX_FORMAT_SOURCE_H

#include "format/fault.h"
#include "format/record.h"
#include "format/stream.h"

/* A place between two records. */
typedef struct BxPosition
{
	int64 offset;	 /* in the stream, which may be longer than the file */
	int64 line;		 /* the line ends before it */
	uint32 checksum; /* of the bytes since a position whose checksum was 0 */
} BxPosition;

typedef struct BxSource
{
	const char *name;
	BxStream *stream;
	BxRecord record;   /* good until the source is next used */
	int64 record_line; /* where it starts, from 1 */

	/* private */
	char *buffer;
	size_t capacity;
	int64 buffer_offset;
	char *next;
	char *end;
	bool last;	  /* the stream ends at end */
	char *summed; /* the checksum goes up to here */
	char *valid;  /* from next to here is valid text */
	int64 held;	  /* an offset to keep in the buffer, or -1 */
	int64 line;
	uint32 checksum;
} BxSource;

/* The source lives in CurrentMemoryContext, and starts after any byte order mark. */
extern BxSource *bx_source_open(BxStream *stream, const char *name);

/* Scan the next record.  Returns false at the end, and raises if no more can be found. */
extern bool bx_source_next(BxSource *source, BxScanner scan, const BxDialect *dialect);

/* Is the record valid text?  If not, the first bad byte. */
extern const char *bx_source_invalid_byte(BxSource *source);

/* Says what is wrong with that byte, and returns false. */
extern bool bx_source_encoding_fault(const char *byte, BxFault *fault);

/* The next byte, or -1 at the end. */
extern int bx_source_peek(BxSource *source);

/* Coming back to the position last taken is cheap, even in a compressed file. */
extern BxPosition bx_source_position(BxSource *source);
extern bool bx_source_seek(BxSource *source, BxPosition position);

/* Go forward, summing but not counting lines.  Both return false if the stream ends first. */
extern bool bx_source_advance(BxSource *source, int64 offset);

static inline int64
bx_source_offset(const BxSource *source)
{
	return source->buffer_offset + (source->next - source->buffer);
}

#endif
