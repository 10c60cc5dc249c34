/*
 * stream.c
 *		A file's bytes, decompressed and in the server's encoding.
 *
 * Bytes that are not the stated encoding come out as a zero byte, which is
 * valid in no text, so that just their record is refused.
 */
#include "postgres.h"

#include <unistd.h>
#include <zlib.h>

#include "miscadmin.h"

#include "format/encoding.h"
#include "format/stream.h"

constexpr int STAGE_SIZE = 65536;

struct BxStream
{
	int fd;
	const char *name;
	int64 file_offset;
	int64 given;

	z_stream *inflater; /* NULL unless compressed */
	Bytef *compressed;
	bool in_member;

	iconv_t converter; /* NULL unless in another encoding */
	const char *encoding;
	char *encoded;
	char *encoded_next;
	size_t encoded_left;
	bool encoded_any;
};

static voidpf
zlib_alloc(voidpf context, uInt count, uInt size)
{
	return MemoryContextAlloc(context, (Size) count * size);
}

static void
zlib_free(voidpf context, voidpf memory)
{
	pfree(memory);
}

z_stream *
bx_stream_zlib(void)
{
	z_stream *z = palloc(sizeof(z_stream));

	*z = (z_stream) {.zalloc = zlib_alloc, .zfree = zlib_free, .opaque = CurrentMemoryContext};
	return z;
}

BxStream *
bx_stream_open(int fd, const char *name, bool gzip, const char *encoding)
{
	BxStream *stream = palloc0(sizeof(BxStream));

	stream->fd = fd;
	stream->name = name;
	stream->encoding = encoding;
	if ((stream->converter = bx_encoding_open(encoding, true)) != nullptr)
		stream->encoded_next = stream->encoded = palloc(STAGE_SIZE);
	if (gzip)
	{
		stream->compressed = palloc(STAGE_SIZE);
		stream->inflater = bx_stream_zlib();
		if (inflateInit2(stream->inflater, BX_GZIP_WINDOW) != Z_OK)
			elog(ERROR, "could not initialize zlib");
	}
	return stream;
}

static size_t
read_file(BxStream *stream, void *out, size_t room)
{
	ssize_t count;

	do
	{
		CHECK_FOR_INTERRUPTS();
		count = pread(stream->fd, out, room, stream->file_offset);
	} while (count < 0 && errno == EINTR);
	if (count < 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not read file \"%s\": %m", stream->name));
	stream->file_offset += count;
	return count;
}

static void
report_bad_gzip(const BxStream *stream, const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("could not decompress file \"%s\": %s", stream->name, reason),
			errhint("A file whose name ends in .gz must be whole gzip data."));
}

/* gzread() would do, but it takes a damaged member for the end of the file. */
static size_t
read_inflated(BxStream *stream, char *out, size_t room)
{
	z_stream *z = stream->inflater;

	if (z == nullptr)
		return read_file(stream, out, room);

	z->next_out = (Bytef *) out;
	z->avail_out = room;
	while (z->avail_out == room)
	{
		int status;

		if (z->avail_in == 0)
		{
			z->next_in = stream->compressed;
			z->avail_in = read_file(stream, stream->compressed, STAGE_SIZE);
		}
		if (z->avail_in == 0 && !stream->in_member)
			break;
		status = inflate(z, Z_NO_FLUSH);
		stream->in_member = status != Z_STREAM_END;
		if (status == Z_STREAM_END)
			inflateReset(z);
		else if (status != Z_OK)
			report_bad_gzip(stream, z->msg != nullptr ? z->msg : "it is cut short");
	}
	return room - z->avail_out;
}

/* The server's encoding may have no byte order mark, so it cannot wait until later. */
static void
skip_utf8_bom(BxStream *stream)
{
	if (!bx_encoding_has_mark(stream->encoded, stream->encoded_left))
		return;
	if (strcmp(stream->encoding, BX_UTF8) != 0)
		ereport(ERROR, errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
				errmsg("file \"%s\" is marked as UTF-8, but its stated encoding is %s",
					   stream->name, stream->encoding),
				errhint("Leave out the encoding option."));
	stream->encoded_next += BX_UTF8_MARK_LEN;
	stream->encoded_left -= BX_UTF8_MARK_LEN;
}

static bool
read_more_encoded(BxStream *stream)
{
	size_t count;

	memmove(stream->encoded, stream->encoded_next, stream->encoded_left);
	count = read_inflated(stream, stream->encoded + stream->encoded_left,
						  STAGE_SIZE - stream->encoded_left);
	stream->encoded_next = stream->encoded;
	stream->encoded_left += count;
	if (!stream->encoded_any)
		skip_utf8_bom(stream);
	stream->encoded_any = true;
	return count > 0;
}

static size_t
read_converted(BxStream *stream, char *out, size_t room)
{
	size_t left = room;

	while (left == room)
	{
		size_t result =
			iconv(stream->converter, &stream->encoded_next, &stream->encoded_left, &out, &left);
		bool invalid = result == (size_t) -1 && errno == EILSEQ;
		size_t unit;

		if (left < room || (!invalid && read_more_encoded(stream)))
			continue;
		if (stream->encoded_left == 0)
		{
			/* Some converters hold a character back, in case an accent follows. */
			iconv(stream->converter, nullptr, nullptr, &out, &left);
			break;
		}
		unit = Min((size_t) bx_encoding_unit(stream->encoding), stream->encoded_left);
		stream->encoded_next += unit;
		stream->encoded_left -= unit;
		*out = '\0';
		left--;
	}
	return room - left;
}

size_t
bx_stream_read(BxStream *stream, char *out, size_t room)
{
	size_t count = stream->converter != nullptr ? read_converted(stream, out, room)
												: read_inflated(stream, out, room);

	stream->given += (int64) count;
	return count;
}

bool
bx_stream_is_plain(const BxStream *stream)
{
	return stream->inflater == nullptr && stream->converter == nullptr;
}

int64
bx_stream_seek(BxStream *stream, int64 offset)
{
	stream->given = stream->file_offset = bx_stream_is_plain(stream) ? offset : 0;
	if (stream->inflater != nullptr)
	{
		inflateReset(stream->inflater);
		stream->inflater->avail_in = 0;
		stream->in_member = false;
	}
	if (stream->converter != nullptr)
	{
		iconv(stream->converter, nullptr, nullptr, nullptr, nullptr);
		stream->encoded_left = 0;
		stream->encoded_any = false;
	}
	return stream->given;
}

double
bx_stream_expansion(const BxStream *stream)
{
	int64 unused =
		stream->inflater != nullptr ? stream->inflater->avail_in : (int64) stream->encoded_left;

	return stream->given > 0
			   ? (double) stream->given / (double) Max(stream->file_offset - unused, 1)
			   : 1;
}
