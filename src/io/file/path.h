/*
 * path.h
 *		Which files a step names, and whether its owner may use them.
 */
#ifndef BX_FILE_PATH_H
#define BX_FILE_PATH_H

#include "format/format.h"
#include "io/scope.h"

/* Where a reader's or a writer's paths lead. */
typedef struct BxPlace
{
	const char *server; /* NULL for absolute paths */
	const char *root;	/* the server's directory */
	const char *path;	/* as the user wrote it */
} BxPlace;

/* A file that a path matched. */
typedef struct BxMatch
{
	char *name;
	char *tail; /* the part of the name below the last folder that has no wildcard */
} BxMatch;

/* An open descriptor, which is closed with the memory context that it was opened in. */
typedef struct BxHandle
{
	int fd;
	MemoryContextCallback closer;
} BxHandle;

extern BxPlace bx_path_authorize(Jsonb *spec, bool writing);

/* The path with its placeholders filled in, or NULL while a definition is checked. */
extern char *bx_path_expand(const BxScope *scope, const BxPlace *place);

/* A name as an absolute path. */
extern char *bx_path_full(const BxPlace *place, const char *name);

/* What the path matches as a glob, as a list of BxMatch in name order. */
extern List *bx_path_match(const BxScope *scope, const BxPlace *place);

/* Opens a file or a folder that is in the place.  With missing_ok, NULL if there is none. */
extern BxHandle *bx_path_open(const BxPlace *place, const char *name, bool missing_ok);
extern BxHandle *bx_path_adopt(int fd);
extern void bx_path_close(BxHandle *handle, const char *name);

/* The format options of a spec, for a file of this name. */
extern BxFormatOptions bx_path_options(Jsonb *spec, const char *name);

#endif
