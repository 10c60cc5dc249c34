/*
 * sink.c
 *		Text to a file's bytes: in its encoding, and compressed.
 *
 * No state carries over from one write to the next.  Each is a whole gzip
 * member, so a file can be cut back to, or joined at, the end of any.
 */
#include "postgres.h"

#include <unistd.h>
#include <zlib.h>

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "format/encoding.h"
#include "format/sink.h"
#include "format/stream.h"

/* About twice as fast as gzip's usual 6, for files a tenth larger. */
constexpr int COMPRESSION_LEVEL = 3;
constexpr int STAGE_SIZE = 65536;

struct BxSink
{
	iconv_t converter;
	StringInfoData converted;
	int mark_len;
	z_stream *deflater;
	Bytef *compressed;
};

BxSink *
bx_sink_create(bool gzip, const char *encoding)
{
	BxSink *sink = palloc0(sizeof(BxSink));
	int unit = bx_encoding_unit(encoding);

	/* Left to choose the byte order, iconv would mark it at the start of every piece. */
	if (unit > 1 && isdigit((unsigned char) encoding[strlen(encoding) - 1]))
	{
		sink->mark_len = unit;
		encoding = psprintf("%sLE", encoding);
	}
	sink->converter = bx_encoding_open(encoding, false);
	initStringInfo(&sink->converted);
	if (gzip)
	{
		sink->compressed = palloc(STAGE_SIZE);
		sink->deflater = bx_stream_zlib();
		if (deflateInit2(sink->deflater, COMPRESSION_LEVEL, Z_DEFLATED, BX_GZIP_WINDOW, 8,
						 Z_DEFAULT_STRATEGY) != Z_OK)
			elog(ERROR, "could not initialize zlib");
	}
	return sink;
}

void
bx_sink_mark(const BxSink *sink, StringInfo bytes)
{
	appendBinaryStringInfo(bytes, "\xFF\xFE\0\0", sink->mark_len);
}

void
bx_sink_encode(BxSink *sink, StringInfo bytes, int start)
{
	char *from = bytes->data + start;
	size_t left = bytes->len - start;
	size_t room = (left + 4) * MAX_CONVERSION_GROWTH;
	char *to;

	if (sink->converter == nullptr)
		return;
	enlargeStringInfo(&sink->converted, (int) Min(room, (size_t) PG_INT32_MAX));
	to = sink->converted.data;
	iconv(sink->converter, nullptr, nullptr, nullptr, nullptr);
	if (iconv(sink->converter, &from, &left, &to, &room) != 0)
		ereport(ERROR, errcode(ERRCODE_UNTRANSLATABLE_CHARACTER),
				errmsg("the file's encoding has no character \"%.*s\"",
					   pg_mbcliplen(from, (int) left,
									left > 0 ? pg_encoding_mblen(GetDatabaseEncoding(), from) : 0),
					   from),
				errhint("Choose another encoding, or replace it in the processor."));
	iconv(sink->converter, nullptr, nullptr, &to, &room);
	bytes->len = start;
	appendBinaryStringInfo(bytes, sink->converted.data, (int) (to - sink->converted.data));
}

int64
bx_sink_write_raw(int fd, const char *name, int64 offset, const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;)
	{
		ssize_t count = pwrite(fd, (const char *) bytes + done, len - done, offset + (int64) done);

		if (count == 0)
			errno = ENOSPC;
		if (count <= 0 && errno != EINTR)
			ereport(ERROR, errcode_for_file_access(),
					errmsg("could not write to file \"%s\": %m", name));
		done += Max(count, 0);
		CHECK_FOR_INTERRUPTS();
	}
	return offset + (int64) len;
}

int64
bx_sink_write(BxSink *sink, int fd, const char *name, int64 offset, const char *bytes, size_t len)
{
	z_stream *z = sink->deflater;
	int status;

	if (z == nullptr)
		return bx_sink_write_raw(fd, name, offset, bytes, len);

	deflateReset(z);
	z->next_in = (Bytef *) bytes;
	z->avail_in = len;
	do
	{
		z->next_out = sink->compressed;
		z->avail_out = STAGE_SIZE;
		if ((status = deflate(z, Z_FINISH)) != Z_OK && status != Z_STREAM_END)
			elog(ERROR, "could not compress file \"%s\": zlib error %d", name, status);
		offset = bx_sink_write_raw(fd, name, offset, sink->compressed, STAGE_SIZE - z->avail_out);
	} while (status != Z_STREAM_END);
	return offset;
}
