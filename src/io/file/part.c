/*
 * part.c
 *		Append to one part of a file, in a way that can be undone.
 *
 * Whatever lies past a part's size does not count, so going back is just going
 * back to an offset.  The disk is kept at work meanwhile, so that a sync has
 * little left to wait for.
 */
#include "postgres.h"

#include <fcntl.h>
#include <unistd.h>

#include "miscadmin.h"

#include "io/file/part.h"

constexpr int64 COPY_SIZE = (int64) 1 << 20;

BxPart *
bx_part_open(const BxOutput *output, BxSink *sink, int partition, int64 size)
{
	BxPart *part = palloc(sizeof(BxPart));

	*part = (BxPart) {output, sink, partition, bx_output_part(output, partition, size)};
	initStringInfo(&part->buffer);
	return part;
}

void
bx_part_rewind(BxPart *part, BxProgress checkpoint)
{
	part->kept = checkpoint;
	bx_part_undo(part);
}

void
bx_part_keep(BxPart *part)
{
	part->kept = part->now;
	part->kept.buffered = part->buffer.len;
}

void
bx_part_undo(BxPart *part)
{
	part->now = part->kept;
	part->buffer.len = part->kept.buffered;
}

/* Takes in what has been written up to this offset. */
static void
grow(BxPart *part, int64 size)
{
#ifdef HAVE_SYNC_FILE_RANGE
	/* Not pg_flush_data(), which panics on an error.  The next sync reports any. */
	if (enableFsync && size > part->now.size)
		(void) sync_file_range(part->handle->fd, part->now.size, size - part->now.size,
							   SYNC_FILE_RANGE_WRITE);
#endif
	part->now.size = size;
}

static void
write_piece(BxPart *part, int from, int to)
{
	part->durable = false;
	grow(part, bx_sink_write(part->sink, part->handle->fd, part->output->name, part->now.size,
							 part->buffer.data + from, to - from));
}

/* What has been kept goes out as a piece of its own, so that the rest can still be undone. */
void
bx_part_spill(BxPart *part)
{
	int kept = part->kept.buffered;

	if (kept > 0)
	{
		write_piece(part, 0, kept);
		part->kept = (BxProgress) {part->now.size, 0, part->kept.rows};
	}
	if (part->buffer.len > kept)
		write_piece(part, kept, part->buffer.len);
	resetStringInfo(&part->buffer);
}

/* What has been copied gives its memory to the copy, which would otherwise double the cache. */
static void
release(const BxHandle *part, int64 size)
{
#ifdef USE_POSIX_FADVISE
	(void) posix_fadvise(part->fd, 0, size, POSIX_FADV_DONTNEED);
#endif
}

void
bx_part_append(BxPart *part, int partition, int64 size)
{
	const BxOutput *output = part->output;
	BxHandle *other = bx_output_part(output, partition, size);
	char *buffer = palloc(COPY_SIZE);

	bx_part_spill(part);
	part->durable = false;
	for (int64 done = 0; done < size;)
	{
		ssize_t count = pread(other->fd, buffer, Min(COPY_SIZE, size - done), done);

		if (count == 0)
			errno = EIO;
		if (count <= 0)
			bx_output_fail(output, "read a part of");
		grow(part,
			 bx_sink_write_raw(part->handle->fd, output->name, part->now.size, buffer, count));
		done += count;
		release(other, done);
	}
	pfree(buffer);
	bx_path_close(other, output->name);
}

void
bx_part_sync(BxPart *part, bool last)
{
	bx_part_spill(part);
	if (last && bx_output_fit(part->output, part->handle, part->now.size))
		part->durable = false;
	if (!part->durable)
		bx_output_sync(part->output, part->handle);
	part->durable = true;
}

void
bx_part_publish(BxPart *part)
{
	/* Even an empty file is a gzip member. */
	if (part->now.size + part->buffer.len == 0)
		write_piece(part, 0, 0);
	bx_part_sync(part, true);
	bx_path_close(part->handle, part->output->name);
	bx_output_publish(part->output, part->now.size);
}
