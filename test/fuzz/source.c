/*
 * source.c
 *		Fuzz reading a file: gzip, encodings, the header and positions.
 *
 * Going back to any position must give the same record and the same checksum
 * again, and so must summing the bytes without scanning them.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "format/header.h"
#include "server.h"

constexpr int CHOICES = 3;
constexpr int MAX_POSITIONS = 50;

static const char *
get_option(void *arg, const char *name)
{
	static const char *const formats[] = {"csv", "csv", "csv", "fixed", "jsonl", "json", "lines"};
	static const char *const encodings[] = {nullptr, nullptr, "UTF-16", "WIN1252", "SJIS"};
	const uint8 *choices = arg;
	const char *format = formats[choices[0] % lengthof(formats)];

	if (strcmp(name, "format") == 0)
		return format;
	if (strcmp(name, "encoding") == 0)
		return encodings[choices[1] % lengthof(encodings)];
	if (strcmp(name, "widths") == 0 && strcmp(format, "fixed") == 0)
		return "[2, 4]";
	if (strcmp(name, "header") == 0 && choices[2] & 1)
		return choices[2] & 2 ? "true" : "false";
	return strcmp(name, "skip_lines") == 0 && choices[2] & 4 ? "1" : nullptr;
}

static int
make_file(const char *data, size_t size, bool compress)
{
	static int fd = -1;

	if (fd < 0)
		fd = memfd_create("input", 0);
	REQUIRE(ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0);
	if (compress)
	{
		gzFile file = gzdopen(dup(fd), "w1");

		gzwrite(file, data, size / 2);
		gzflush(file, Z_FINISH);
		gzwrite(file, data + size / 2, size - size / 2);
		REQUIRE(gzclose(file) == Z_OK);
	}
	else
		REQUIRE(write(fd, data, size) == (ssize_t) size);
	return fd;
}

static void
check_positions(BxSource *source, BxScanner scan, const BxDialect *dialect)
{
	BxPosition positions[MAX_POSITIONS];
	bool valid[MAX_POSITIONS];
	int count = 1;

	positions[0] = bx_source_position(source);
	for (; count < MAX_POSITIONS && bx_source_next(source, scan, dialect); count++)
	{
		valid[count] = bx_source_invalid_byte(source) == nullptr;
		positions[count] = bx_source_position(source);
	}

	REQUIRE(bx_source_seek(source, (BxPosition) {}));
	REQUIRE(bx_source_advance(source, positions[count - 1].offset));
	REQUIRE(bx_source_position(source).checksum == positions[count - 1].checksum);

	for (int i = count - 1; i > 0; i /= 2)
	{
		BxPosition after;

		REQUIRE(bx_source_seek(source, positions[i - 1]) && bx_source_next(source, scan, dialect));
		REQUIRE(valid[i] == (bx_source_invalid_byte(source) == nullptr));
		after = bx_source_position(source);
		REQUIRE(after.offset == positions[i].offset && after.line == positions[i].line &&
				after.checksum == positions[i].checksum);
	}
}

void
fuzz_input(const char *data, size_t size)
{
	char *names[] = {"id", "name"};
	BxExpected expected = {.names = names, .count = lengthof(names)};
	BxFormatOptions options;
	BxSource *source;
	BxHeader header;
	int fd;

	if (size < CHOICES)
		return;
	options = bx_format_options("input", get_option, unconstify(char *, data));
	expected.required = Min((uint8) data[2] >> 6, expected.count);
	expected.complete = expected.required > 0;
	fd = make_file(data + CHOICES, size - CHOICES, (data[2] & 56) == 56);
	source = bx_source_open(bx_stream_open(fd, "input", (data[2] & 24) == 24, options.encoding),
							"input");
	header = bx_header_read(source, &options, &expected);
	check_positions(source, options.format->scan, &header.dialect);
}
