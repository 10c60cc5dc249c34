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

#include "storage/fd.h"

#include "io/file/output.h"

/* In place of a partition's number. */
constexpr int MARKER = BX_ALL_PARTITIONS;

constexpr int PART_FLAGS = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

/* As COPY TO makes its files. */
constexpr int NEW_FILE_MODE = S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH;

static char *
part_name(const BxOutput *output, int partition)
{
	return psprintf(".batchx-%s-%d.%s", output->scope->token, output->writer,
					partition == MARKER ? "whole" : psprintf("%d", partition));
}

void
bx_output_fail(const BxOutput *output, const char *action)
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
		bx_output_fail(output, "stat");
	return false;
}

static void
remove_unsaved(void *arg)
{
	const BxOutput *output = arg;

	if (output->unsaved != nullptr)
		(void) unlinkat(output->folder->fd, output->unsaved, 0);
}

BxOutput *
bx_output_open(const BxScope *scope, const BxPlace *place, int writer, const char *name,
			   bool replace)
{
	BxOutput *output = palloc(sizeof(BxOutput));
	const char *slash = strrchr(name, '/');

	*output = (BxOutput) {scope, place, writer, replace, name};
	output->folder_name = slash != nullptr ? pnstrdup(name, slash + 1 - name) : "./";
	output->base_name = slash != nullptr ? slash + 1 : name;
	output->folder = bx_path_open(place, output->folder_name, false);

	/* Callbacks run latest first, so the folder is still open for this one. */
	output->remover = (MemoryContextCallback) {remove_unsaved, output};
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

/* Some file systems cannot sync a folder. */
void
bx_output_sync(const BxOutput *output, const BxHandle *handle)
{
	if (pg_fsync(handle->fd) != 0 &&
		!(handle == output->folder && (errno == EINVAL || errno == EBADF)))
		bx_output_fail(output, "sync");
}

static void
refuse_lost(const BxOutput *output, int partition, int64 size)
{
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("what has been written of file \"%s\" is missing or cut short", output->name),
			errdetail("File \"%s%s\" should hold " INT64_FORMAT " bytes.", output->folder_name,
					  part_name(output, partition), size),
			errhint("Restore it, or start the step afresh with from_step."));
}

/* Leaves the part with just so many bytes, and returns what it was like before. */
static struct stat
cut_back(const BxOutput *output, const BxHandle *part, int partition, int64 size)
{
	struct stat status;

	if (fstat(part->fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink != 1 ||
		status.st_size < size)
		refuse_lost(output, partition, size);
	if (status.st_size > size && ftruncate(part->fd, size) != 0)
		bx_output_fail(output, "truncate");
	return status;
}

BxHandle *
bx_output_part(const BxOutput *output, int partition, int64 size)
{
	int fd = openat(output->folder->fd, part_name(output, partition),
					PART_FLAGS | (size == 0 ? O_CREAT : 0), S_IRUSR | S_IWUSR);
	BxHandle *part;

	if (fd < 0 && errno == ENOENT && size > 0)
		refuse_lost(output, partition, size);
	if (fd < 0)
		bx_output_fail(output, size == 0 ? "create" : "open a part of");
	part = bx_path_adopt(fd);
	cut_back(output, part, partition, size);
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

/* Whoever could read the old file, and nobody else, can read the new.  Not all systems allow it. */
bool
bx_output_fit(const BxOutput *output, const BxHandle *whole, int64 size)
{
	struct stat was = cut_back(output, whole, 0, size);
	bool changed = was.st_size != size;
	mode_t mode = NEW_FILE_MODE;
	struct stat old;

	if (look_at(output, output->base_name, &old) && S_ISREG(old.st_mode))
	{
		mode = (old.st_mode & (S_IRWXG | S_IRWXO)) | S_IRUSR | S_IWUSR;
		changed |= old.st_gid != was.st_gid;
		if (old.st_gid != was.st_gid && fchown(whole->fd, -1, old.st_gid) != 0)
			mode &= ~S_IRWXG;
	}
	if ((was.st_mode & ~S_IFMT) == mode)
		return changed;
	(void) fchmod(whole->fd, mode);
	return true;
}

/* Takes the name only if it is free, even of a file that has come at the last moment. */
static bool
take_free_name(const BxOutput *output, const char *whole)
{
	int folder = output->folder->fd;

#ifdef RENAME_NOREPLACE
	if (renameat2(folder, whole, folder, output->base_name, RENAME_NOREPLACE) == 0)
		return true;
#endif
	return linkat(folder, whole, folder, output->base_name, 0) == 0;
}

void
bx_output_publish(const BxOutput *output, int64 size)
{
	const char *whole = part_name(output, 0);
	int folder = output->folder->fd;
	struct stat status;

	if (!look_at(output, whole, &status))
		refuse_lost(output, 0, size);

	/* A run that fails over the name must leave no marker: its part may be deleted meanwhile. */
	bx_output_check_name(output);
	bx_path_close(bx_output_part(output, MARKER, 0), output->name);
	if (output->replace || !take_free_name(output, whole))
	{
		bx_output_check_name(output);
		if (renameat(folder, whole, folder, output->base_name) != 0)
			bx_output_fail(output, "publish");
	}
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
