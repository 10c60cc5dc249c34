/*
 * path.c
 *		Which files a step names, and whether its owner may use them.
 *
 * A placeholder's value is only ever part of one name.  Under a server, a file
 * is opened by its real path, one folder at a time and following no link, so
 * that nothing can lead outside between the check and the use.
 */
#include "postgres.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "catalog/pg_authid.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"

#include "io/file/path.h"
#include "io/server.h"
#include "util/json.h"

#define WILDCARDS "*?["

/* Opening a pipe must not wait for its other end. */
constexpr int OPEN_FLAGS = O_RDONLY | O_NONBLOCK | O_CLOEXEC;

/* Passing through a folder takes no right to list it, where the system can tell. */
#ifdef O_PATH
constexpr int PASS_FLAGS = O_PATH | O_DIRECTORY | O_CLOEXEC;
#else
constexpr int PASS_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
#endif

typedef struct Filling
{
	const BxScope *scope;
	bool for_glob;
} Filling;

static void
authorize_server(BxPlace *place, bool writing)
{
	place->root = bx_server_directory(place->server, writing).path;
	if (is_absolute_path(place->path) || strstr(psprintf("/%s/", place->path), "/../") != nullptr)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("path \"%s\" leads outside server \"%s\"", place->path, place->server),
				errhint("With a server, give a path relative to its directory, without \"..\"."));
}

BxPlace
bx_path_authorize(Jsonb *spec, bool writing)
{
	BxPlace place = {.server = bx_json_text(spec, "server", nullptr),
					 .path = bx_json_text(spec, "path", "")};

	if (place.server != nullptr)
		authorize_server(&place, writing);
	else if (!has_privs_of_role(GetUserId(),
								writing ? ROLE_PG_WRITE_SERVER_FILES : ROLE_PG_READ_SERVER_FILES))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to %s file \"%s\"", writing ? "write" : "read", place.path),
			errhint("Name a directory with the server option, or grant %s to the job's owner.",
					writing ? "pg_write_server_files" : "pg_read_server_files"));
	else if (!is_absolute_path(place.path))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("path \"%s\" is not absolute", place.path),
			errhint(
				"Give the whole path on the database server, or name a directory with the server option."));

	if (*place.path == '\0' || place.path[strlen(place.path) - 1] == '/')
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("path \"%s\" names no file", place.path));
	return place;
}

static void
append_literal(StringInfo out, const char *text)
{
	for (; *text != '\0'; text++)
	{
		if (strchr(WILDCARDS "]\\", *text) != nullptr)
			appendStringInfoChar(out, '\\');
		appendStringInfoChar(out, *text);
	}
}

static bool
fill_placeholder(StringInfo out, const char *name, void *arg)
{
	const Filling *filling = arg;
	const char *value = bx_scope_value(filling->scope, name);

	/* While a definition is checked, go on to the other placeholders. */
	if (value == nullptr)
		value = name;
	if (strchr(value, '/') != nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("value \"%s\" of {%s} cannot be part of a file's name", value, name),
				errhint("A value in a path cannot hold a slash."));
	if (filling->for_glob)
		append_literal(out, value);
	else
		appendStringInfoString(out, value);
	return true;
}

static bool
is_dots(const char *name)
{
	return *name == '\0' || strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* Name by name, to see that no value makes one vanish or lead up. */
static char *
expand(const BxScope *scope, const char *path, bool for_glob)
{
	Filling filling = {scope, for_glob};
	char *rest = pstrdup(path);
	StringInfoData out;

	initStringInfo(&out);
	while (rest != nullptr)
	{
		const char *template = strsep(&rest, "/");
		const char *name = bx_template_expand(template, fill_placeholder, &filling);

		if (is_dots(name) && !is_dots(template))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("\"%s\" in path \"%s\" cannot stand for \"%s\"", template, path, name),
					errhint("A value in a path must give a name."));
		appendStringInfo(&out, "%s%s", name, rest != nullptr ? "/" : "");
	}
	return out.data;
}

char *
bx_path_expand(const BxScope *scope, const BxPlace *place)
{
	char *name = expand(scope, place->path, false);

	return scope->mode == BX_MODE_CHECK ? nullptr : name;
}

char *
bx_path_full(const BxPlace *place, const char *name)
{
	return place->root != nullptr ? psprintf("%s/%s", place->root, name) : pstrdup(name);
}

/* A folder that cannot be listed may hold files, so it must not pass for an empty one. */
static int
on_glob_error(const char *path, int error)
{
	return error != ENOENT && error != ENOTDIR;
}

static void
free_glob(void *found)
{
	globfree(found);
}

static int
compare_matches(const ListCell *a, const ListCell *b)
{
	return strcmp(((BxMatch *) lfirst(a))->name, ((BxMatch *) lfirst(b))->name);
}

static BxMatch *
make_match(const char *name, int tail_names)
{
	BxMatch *match = palloc(sizeof(BxMatch));

	if (!pg_verifymbstr(name, (int) strlen(name), true))
		ereport(ERROR, errcode(ERRCODE_CHARACTER_NOT_IN_REPERTOIRE),
				errmsg("the name of file \"%s\" is not text in the database's encoding",
					   bx_fault_printable(name, (int) strlen(name))),
				errhint("Rename the file."));
	match->name = pstrdup(name);
	match->tail = match->name + strlen(name);
	while (match->tail > match->name && (match->tail[-1] != '/' || --tail_names > 0))
		match->tail--;
	return match;
}

/* The names "." and ".." in a path, which a wildcard after a dot would match. */
static int
count_dots(const char *path)
{
	char *rest = pstrdup(path);
	int count = 0;

	while (rest != nullptr)
	{
		const char *name = strsep(&rest, "/");

		count += *name != '\0' && is_dots(name);
	}
	return count;
}

static List *
match_glob(const BxScope *scope, const BxPlace *place, const char *wildcard)
{
	MemoryContextCallback *callback = palloc(sizeof(MemoryContextCallback));
	size_t root_len = strlen(bx_path_full(place, ""));
	glob_t *found = palloc0(sizeof(glob_t));
	List *matches = NIL;
	StringInfoData pattern;
	int tail_names = 1;
	int status;

	for (const char *p = wildcard; *p != '\0'; p++)
		tail_names += *p == '/';
	initStringInfo(&pattern);
	append_literal(&pattern, bx_path_full(place, ""));
	appendStringInfoString(&pattern, expand(scope, place->path, true));

	*callback = (MemoryContextCallback) {free_glob, found};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, callback);
	status = glob(pattern.data, GLOB_NOSORT | GLOB_MARK, on_glob_error, found);
	if (status != 0 && status != GLOB_NOMATCH)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not list the files of \"%s\": %m", place->path));

	for (size_t i = 0; i < found->gl_pathc; i++)
	{
		const char *path = found->gl_pathv[i];

		if (path[strlen(path) - 1] != '/' && count_dots(path) == count_dots(pattern.data))
			matches = lappend(matches, make_match(path + root_len, tail_names));
	}
	list_sort(matches, compare_matches);
	return matches;
}

List *
bx_path_match(const BxScope *scope, const BxPlace *place)
{
	const char *name = bx_path_expand(scope, place);
	const char *wildcard = strpbrk(place->path, WILDCARDS);
	struct stat status;

	/* "report [final].csv" is a name before it is a glob. */
	if (wildcard == nullptr ||
		(strpbrk(place->path, "*?") == nullptr && stat(bx_path_full(place, name), &status) == 0))
		return list_make1(make_match(name, 1));
	return match_glob(scope, place, wildcard);
}

static void
close_quietly(void *arg)
{
	BxHandle *handle = arg;

	if (handle->fd >= 0)
		close(handle->fd);
}

BxHandle *
bx_path_adopt(int fd)
{
	BxHandle *handle = palloc(sizeof(BxHandle));

	*handle = (BxHandle) {fd, {close_quietly, handle}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &handle->closer);
	return handle;
}

void
bx_path_close(BxHandle *handle, const char *name)
{
	int fd = handle->fd;

	handle->fd = -1;
	if (close(fd) != 0)
		ereport(ERROR, errcode_for_file_access(), errmsg("could not close file \"%s\": %m", name));
}

/* Returns -1 with errno set, as open() does. */
static int
open_beneath(const BxPlace *place, const char *name)
{
	char root[PATH_MAX];
	char real[PATH_MAX];
	char *rest;
	int fd;

	if (realpath(place->root, root) == nullptr)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open the directory of server \"%s\": %m", place->server));
	if (realpath(bx_path_full(place, name), real) == nullptr)
		return -1;
	if (strcmp(root, "/") != 0 && !path_is_prefix_of_path(root, real))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("path \"%s\" leads outside server \"%s\"", place->path, place->server),
				errhint("A symbolic link is followed only if it stays in the server's directory."));

	rest = real + strlen(root);
	rest += *rest == '/';
	fd = open(root, PASS_FLAGS);
	while (fd >= 0 && rest != nullptr)
	{
		const char *next = strsep(&rest, "/");
		int folder = fd;
		int error;

		fd = openat(folder, *next != '\0' ? next : ".",
					(rest != nullptr ? PASS_FLAGS : OPEN_FLAGS) | O_NOFOLLOW);
		error = errno;
		close(folder);
		errno = error;
	}
	return fd;
}

BxHandle *
bx_path_open(const BxPlace *place, const char *name, bool missing_ok)
{
	int fd = place->root != nullptr ? open_beneath(place, name) : open(name, OPEN_FLAGS);

	if (fd >= 0)
		return bx_path_adopt(fd);
	if (errno == ENOENT && missing_ok)
		return nullptr;
	ereport(ERROR, errcode_for_file_access(), errmsg("could not open \"%s\": %m", name),
			errhint("Paths are on the database server, and are opened as the server's own user."));
}

static const char *
get_option(void *spec, const char *name)
{
	Jsonb *value = bx_json_member(spec, name);

	return value != nullptr ? bx_json_as_text(value) : nullptr;
}

BxFormatOptions
bx_path_options(Jsonb *spec, const char *name)
{
	return bx_format_options(name, get_option, spec);
}
