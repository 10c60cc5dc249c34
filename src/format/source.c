/*
 * source.c
 *		Read a stream record by record, from any position seen before.
 *
 * Records are scanned where they lie in one buffer, which is small enough to
 * stay in the processor's cache unless a record needs more.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "port/pg_crc32c.h"

#include "format/encoding.h"
#include "format/source.h"

#ifndef BX_READ_SIZE
#define BX_READ_SIZE ((size_t) 128 << 10)
#endif

/* A little more than a chunk, so that trying one again does not decompress all before it. */
constexpr int64 MAX_HELD = (int64) 20 << 20;

/* Small, because the check runs to the end of the stretch even if its first byte is bad. */
constexpr int VERIFY_SIZE = 2048;

static void
sum_to_next(BxSource *source)
{
	COMP_CRC32C(source->checksum, source->summed, source->next - source->summed);
	source->summed = source->next;
}

/* Drop what is done with, and grow the buffer if that leaves less than this much room. */
static void
make_room(BxSource *source, size_t room)
{
	int64 offset = bx_source_offset(source);
	size_t behind = 0;
	size_t kept;

	if (source->held >= source->buffer_offset && source->held <= offset &&
		offset - source->held <= MAX_HELD)
		behind = offset - source->held;
	kept = behind + (source->end - source->next);

	sum_to_next(source);
	memmove(source->buffer, source->next - behind, kept);
	if (kept + room > source->capacity)
	{
		source->capacity = kept + room + behind / 2;
		source->buffer = repalloc(source->buffer, source->capacity + BX_MATCH_PADDING);
	}
	source->buffer_offset = offset - (int64) behind;
	source->valid = source->summed = source->next = source->buffer + behind;
	source->end = source->buffer + kept;
}

/* Read on.  An unfinished record doubles, so scanning it again takes linear time in all. */
static void
fill(BxSource *source)
{
	size_t unread = source->end - source->next;
	size_t wanted = Max(Min(unread, BX_MAX_RECORD_SIZE - unread), BX_READ_SIZE);
	size_t room = wanted + BX_MATCH_PADDING;
	size_t count = 0;

	if (source->end + room > source->buffer + source->capacity)
		make_room(source, room);
	while (count < wanted && !source->last)
	{
		size_t more = bx_stream_read(source->stream, source->end + count, room - count);

		source->last = more == 0;
		count += more;
	}
	source->end += count;
	memset(source->end, 0, BX_MATCH_PADDING);
}

BxSource *
bx_source_open(BxStream *stream, const char *name)
{
	BxSource *source = palloc0(sizeof(BxSource));

	source->name = name;
	source->stream = stream;
	source->record.fields = palloc(sizeof(BxField) * (BX_MAX_FIELDS + 1));
	source->buffer = palloc(BX_MATCH_PADDING);
	source->valid = source->summed = source->next = source->end = source->buffer;
	source->held = -1;

	fill(source);
	if (bx_encoding_has_mark(source->next, source->end - source->next))
		source->next += BX_UTF8_MARK_LEN;
	return source;
}

/* Only a quote that never closes can be passed over without finding the record's end. */
static void
scan_oversized(BxSource *source, BxScanner scan, const BxDialect *dialect)
{
	scan(dialect, source->next, source->next + BX_MAX_RECORD_SIZE, true, &source->record);
	if (source->record.flaw != BX_FLAW_UNCLOSED_QUOTE || source->record.size == BX_MAX_RECORD_SIZE)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("%s:" INT64_FORMAT ": the record is longer than %d MB", source->name,
				   source->line + source->record.lines_before + 1, BX_MAX_RECORD_MB),
			errhint(
				"Check the format and the encoding, and look for an unclosed quote or bracket."));
}

bool
bx_source_next(BxSource *source, BxScanner scan, const BxDialect *dialect)
{
	BxRecord *record = &source->record;

	for (;; fill(source))
	{
		ptrdiff_t unread = source->end - source->next;

		if (unread > 0 &&
			scan(dialect, source->next, source->next + Min(unread, BX_MAX_RECORD_SIZE),
				 source->last && unread < BX_MAX_RECORD_SIZE, record))
			break;
		if (unread >= BX_MAX_RECORD_SIZE)
		{
			scan_oversized(source, scan, dialect);
			break;
		}
		if (source->last)
			return false;
	}

	source->record_line = source->line + record->lines_before + 1;
	if (unlikely(record->flaw == BX_FLAW_BROKEN_ARRAY))
		ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
				errmsg("%s:" INT64_FORMAT ": the file is not one whole JSON array", source->name,
					   source->record_line),
				errhint("It may be cut short.  For a value on each line, set format => 'jsonl'."));
	source->next += record->size;
	source->line += record->lines;
	return true;
}

const char *
bx_source_invalid_byte(BxSource *source)
{
	const char *text = source->record.text;
	const char *stop = text + source->record.len;
	ptrdiff_t stretch;

	if (likely(stop <= source->valid))
		return nullptr;
	stretch = Min(source->record.len + VERIFY_SIZE, source->end - text);
	source->valid = source->buffer + (text - source->buffer) +
					pg_encoding_verifymbstr(GetDatabaseEncoding(), text, (int) stretch);
	return stop <= source->valid ? nullptr : source->valid;
}

bool
bx_source_encoding_fault(const char *byte, BxFault *fault)
{
	return bx_fault_set(
		fault, ERRCODE_CHARACTER_NOT_IN_REPERTOIRE,
		"%s is not text in the file's encoding; set encoding, for example to WIN1252 or UTF-16",
		*byte == '\0' ? "a byte" : psprintf("byte 0x%02x", (unsigned char) *byte));
}

int
bx_source_peek(BxSource *source)
{
	if (source->next == source->end && !source->last)
		fill(source);
	return source->next < source->end ? (unsigned char) *source->next : -1;
}

BxPosition
bx_source_position(BxSource *source)
{
	sum_to_next(source);
	source->held = bx_stream_is_plain(source->stream) ? -1 : bx_source_offset(source);
	return (BxPosition) {bx_source_offset(source), source->line, source->checksum};
}

bool
bx_source_advance(BxSource *source, int64 offset)
{
	source->held = -1;
	while (source->buffer_offset + (source->end - source->buffer) < offset)
	{
		source->next = source->end;
		if (source->last)
			return false;
		fill(source);
	}
	source->valid = source->next = source->buffer + (offset - source->buffer_offset);
	return true;
}

bool
bx_source_seek(BxSource *source, BxPosition position)
{
	bool found;

	if (position.offset < source->buffer_offset ||
		(position.offset > source->buffer_offset + (source->end - source->buffer) &&
		 bx_stream_is_plain(source->stream)))
	{
		source->buffer_offset = bx_stream_seek(source->stream, position.offset);
		source->summed = source->next = source->end = source->buffer;
		source->last = false;
	}
	found = bx_source_advance(source, position.offset);
	source->summed = source->next;
	source->line = position.line;
	source->checksum = position.checksum;
	bx_source_position(source);
	return found;
}
