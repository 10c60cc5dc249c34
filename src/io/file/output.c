/*
 * output.c
 *		A file that is made in hidden parts, and takes its name when whole.
 *
 * Renaming cannot join a commit.  So a marker is made durable first, and stays
 * until the step has completed: with it, a missing first part was published,
 * even if the file has since been fetched; without it, the part was lost.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "miscadmin.h"
#include "storage/fd.h"

#include "format/sink.h"
#include "io/file/output.h"

/* In place of a partition's number. */
#define MARKER BX_ALL_PARTITIONS

#define PART_FLAGS (O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
#define COPY_SIZE ((int64) 1 << 20)

/* As COPY TO makes its files. */
#define NEW_FILE_MODE (S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH)

static char *
part_name(const BxOutput *output, int partition)
{
	return psprintf(".batchx-%s-%d.%s", output->scope->token, output->writer,
					partition == MARKER ? "whole" : psprintf("%d", partition));
}

static void
fail(const BxOutput *output, const char *action)
{
	ereport(ERROR, errcode_for_file_access(),
			errmsg("could not %s file \"%s\": %m", action, output->name));
}

static bool
look_at(const BxOutput *output, const char *name, struct stat *status)
{
	if (fstatat(output->folder->fd, name, status, AT_SYMLINK_NOFOLLOW) == 0)
		return true;
	if (errno != ENOENT)
		fail(output, "stat");
	return false;
}

static void
remove_unsaved(void *arg)
{
	const BxOutput *output = arg;

	if (output->unsaved != NULL)
		(void) unlinkat(output->folder->fd, output->unsaved, 0);
}

BxOutput *
bx_output_open(const BxScope *scope, const BxPlace *place, int writer, const char *name,
			   bool replace)
{
	BxOutput *output = palloc(sizeof(BxOutput));
	const char *slash = strrchr(name, '/');

	*output = (BxOutput){scope, place, writer, replace, name};
	output->folder_name = slash != NULL ? pnstrdup(name, slash + 1 - name) : "./";
	output->base_name = slash != NULL ? slash + 1 : name;
	output->folder = bx_path_open(place, output->folder_name, false);

	/* Callbacks run latest first, so the folder is still open for this one. */
	output->remover = (MemoryContextCallback){remove_unsaved, output};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &output->remover);
	return output;
}

static void
refuse_existing(const BxOutput *output)
{
	ereport(
		ERROR, errcode(ERRCODE_DUPLICATE_FILE), errmsg("file \"%s\" already exists", output->name),
		output->scope->consumes_source
			? errdetail("It may hold the only copy of what an earlier run took out of its source.")
			: 0,
		errhint(
			"Move it away and restart the run, put {run_id} in the path, or set if_exists => 'replace'."));
}

void
bx_output_check_name(const BxOutput *output)
{
	struct stat status;

	if (!look_at(output, output->base_name, &status))
		return;
	if (!S_ISREG(status.st_mode))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a regular file", output->name),
				errhint("A folder, a device or a symbolic link is never replaced."));
	if (!output->replace)
		refuse_existing(output);
}

void
bx_output_hasten(const BxHandle *part, int64 from, int64 to)
{
#ifdef HAVE_SYNC_FILE_RANGE
	/* Not pg_flush_data(), which panics on an error.  The next sync reports any. */
	if (enableFsync && to > from)
		(void) sync_file_range(part->fd, from, to - from, SYNC_FILE_RANGE_WRITE);
#endif
}

/* Some file systems cannot sync a folder. */
void
bx_output_sync(const BxOutput *output, const BxHandle *handle)
{
	if (pg_fsync(handle->fd) != 0 &&
		!(handle == output->folder && (errno == EINVAL || errno == EBADF)))
		fail(output, "sync");
}

BxHandle *
bx_output_part(const BxOutput *output, int partition, int64 size)
{
	char *name = part_name(output, partition);
	int fd =
		openat(output->folder->fd, name, PART_FLAGS | (size == 0 ? O_CREAT : 0), S_IRUSR | S_IWUSR);
	struct stat status;
	BxHandle *part;

	if (fd < 0 && (errno != ENOENT || size == 0))
		fail(output, "create");
	part = bx_path_adopt(fd);
	if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1 ||
		status.st_size < size)
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("what has been written of file \"%s\" is missing or cut short", output->name),
			errdetail("File \"%s%s\" should hold " INT64_FORMAT " bytes.", output->folder_name,
					  name, size),
			errhint("Restore it, or start the step afresh with from_step."));
	if (status.st_size > size && ftruncate(fd, size) != 0)
		fail(output, "truncate");
	if (size == 0)
		bx_output_sync(output, output->folder);
	return part;
}

void
bx_output_register(const BxOutput *output, int partition, bool has_rows)
{
	BxShelf shelf = bx_scope_shelf(output->scope, output->writer, partition);
	char *name = psprintf("%s%s", output->folder_name, part_name(output, partition));

	bx_staged_put_file(&shelf, 0, bx_path_full(output->place, name),
					   output->scope->consumes_source && has_rows);
}

void
bx_output_remove_unless_saved(BxOutput *output)
{
	output->unsaved =
		MemoryContextStrdup(output->scope->context, part_name(output, output->scope->partition));
}

void
bx_output_remove(const BxOutput *output, int partition)
{
	(void) unlinkat(output->folder->fd, part_name(output, partition), 0);
}

int64
bx_output_append(const BxOutput *output, const BxHandle *whole, int64 offset, int partition,
				 int64 size)
{
	BxHandle *part = bx_output_part(output, partition, size);
	char *buffer = palloc(COPY_SIZE);

	for (int64 done = 0; done < size;)
	{
		ssize_t count = pread(part->fd, buffer, Min(COPY_SIZE, size - done), done);

		if (count == 0)
			errno = EIO;
		if (count <= 0)
			fail(output, "read a part of");
		bx_sink_write_raw(whole->fd, output->name, offset + done, buffer, count);
		bx_output_hasten(whole, offset + done, offset + done + count);
		done += count;
	}
	pfree(buffer);
	bx_path_close(part, output->name);
	return offset + size;
}

/* Unlike a rename, a link cannot replace a file that has come at the last moment. */
static void
take_name(const BxOutput *output, const char *whole)
{
	int folder = output->folder->fd;

	if (!output->replace && linkat(folder, whole, folder, output->base_name, 0) == 0)
		return;
	bx_output_check_name(output);
	if (renameat(folder, whole, folder, output->base_name) != 0)
		fail(output, "publish");
}

void
bx_output_publish(const BxOutput *output, BxHandle *whole)
{
	struct stat old;
	bool replacing = look_at(output, output->base_name, &old) && S_ISREG(old.st_mode);

	/* Whoever could read the old file, and nobody else, can read the new.  Not all systems allow
	 * it. */
	if (replacing && fchown(whole->fd, -1, old.st_gid) != 0)
		old.st_mode &= ~S_IRWXG;
	(void) fchmod(whole->fd, replacing ? (old.st_mode & (S_IRWXG | S_IRWXO)) | S_IRUSR | S_IWUSR
									   : NEW_FILE_MODE);
	bx_output_sync(output, whole);
	bx_path_close(whole, output->name);

	bx_path_close(bx_output_part(output, MARKER, 0), output->name);
	take_name(output, part_name(output, 0));
	bx_output_sync(output, output->folder);
}

bool
bx_output_is_published(const BxOutput *output)
{
	struct stat status;

	if (!look_at(output, part_name(output, MARKER), &status) ||
		(look_at(output, part_name(output, 0), &status) && status.st_nlink == 1))
		return false;
	bx_output_sync(output, output->folder);
	return true;
}
