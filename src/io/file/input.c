/*
 * input.c
 *		One file, open for reading.
 */
#include "postgres.h"

#include "port/pg_crc32c.h"
#include "utils/memutils.h"

#include "io/file/input.h"

static void
identify(const BxHandle *handle, BxFile *file)
{
	struct stat status;

	if (fstat(handle->fd, &status) != 0)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not stat file \"%s\": %m", file->name));
	if (!S_ISREG(status.st_mode))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a regular file", file->name),
				S_ISDIR(status.st_mode)
					? errhint("To read a folder's files, add a glob such as /*.csv.")
					: 0);
	bx_plan_identify(file, &status);
}

bool
bx_input_identify(const BxPlace *place, BxFile *file, bool missing_ok)
{
	BxHandle *handle = bx_path_open(place, file->name, missing_ok);

	if (handle == nullptr)
		return false;
	identify(handle, file);
	bx_path_close(handle, file->name);
	return true;
}

BxInput *
bx_input_open(const BxPlace *place, const BxFormatOptions *options, const char *name)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "batchx file", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	BxInput *input = palloc0(sizeof(BxInput));

	input->context = context;
	input->options = options;
	input->found.name = pstrdup(name);
	input->handle = bx_path_open(place, name, false);
	identify(input->handle, &input->found);
	input->source = bx_source_open(bx_stream_open(input->handle->fd, input->found.name,
												  bx_format_is_gzip(name), options->encoding),
								   input->found.name);
	MemoryContextSwitchTo(caller);
	return input;
}

void
bx_input_read_header(BxInput *input, const BxExpected *expected)
{
	MemoryContext caller = MemoryContextSwitchTo(input->context);

	input->header = bx_header_read(input->source, input->options, expected);
	MemoryContextSwitchTo(caller);
}

void
bx_input_close(BxInput *input)
{
	MemoryContextDelete(input->context);
}

void
bx_input_check(const BxInput *input, const BxFile *planned)
{
	BxFile now = input->found;

	identify(input->handle, &now);
	if (!bx_plan_is_same(&now, planned))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("file \"%s\" has changed since the step started", planned->name),
			errhint(
				"Restart the run, which goes on if only the unread part changed.  min_age passes over files that are still being written."));
}

bool
bx_input_holds(BxInput *input, BxPosition where, BxPosition start, BxPosition end)
{
	BxSource *source = input->source;
	int64 stop = where.offset + (end.offset - start.offset);
	BxPosition found;
	int last;
	int next;

	where.checksum = 0;
	if (!bx_source_seek(source, where) || stop == where.offset)
		return stop == where.offset;
	if (!bx_source_advance(source, stop - 1) || (last = bx_source_peek(source)) < 0)
		return false;
	bx_source_advance(source, stop);
	next = bx_source_peek(source);
	found = bx_source_position(source);
	found.line = where.line + (end.line - start.line);
	bx_source_seek(source, found);

	/* A last line that had no line end must not have grown. */
	return found.checksum == end.checksum &&
		   (last == '\n' || last == '\r' || next == '\n' || next == '\r' || next < 0 ||
			input->options->format == &bx_json_format);
}

uint32
bx_input_record_checksum(const BxInput *input)
{
	pg_crc32c checksum = 0;

	COMP_CRC32C(checksum, input->source->record.text, input->source->record.len);
	return checksum;
}
