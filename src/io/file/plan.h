/*
 * plan.h
 *		What a step stores about the files that it reads.
 */
#ifndef BX_FILE_PLAN_H
#define BX_FILE_PLAN_H

#include <sys/stat.h>

#include "format/source.h"
#include "io/reader.h"

/* A file as it was when the step started. */
typedef struct BxFile
{
	char *name;
	char *tail; /* for file_column */
	int64 size;
	int64 modified; /* in nanoseconds */
	int64 touched;	/* its status last changed, which no program can set back */

	/* With only_new: what earlier runs loaded of it, and the record that said so. */
	BxPosition loaded;
	int64 seen_step;
	int64 seen_offset;
} BxFile;

/* What the files hold, from which the items' columns follow. */
typedef struct BxContents
{
	List *names;		  /* in the headers, or the keys of the JSON objects */
	bool partial;		  /* later JSON objects may have other keys */
	int width;			  /* the fields of a record; 0 if the files hold nothing */
	const char *encoding; /* what they are read as */
} BxContents;

/*
 * A partition is a run of whole files, or a piece of one.  A piece is the
 * records that start from one offset up to another, so cutting a file takes no
 * reading: each worker finds its own first record.
 */
typedef struct BxCursor
{
	int first_file;
	int file;
	int last_file;
	int64 from;
	int64 to;

	/* In the current file, once started. */
	bool started;
	BxPosition start; /* the checksum runs from here; 0 in a file's first piece */
	BxPosition at;
	uint32 header;		 /* the checksum of what comes before the file's first record */
	uint32 first_record; /* its checksum, to find the piece again in a mended file */
	int64 empty_rows;
} BxCursor;

extern void bx_plan_identify(BxFile *file, const struct stat *status);
extern bool bx_plan_is_same(const BxFile *one, const BxFile *other);

extern Jsonb *bx_plan_save(List *files, const BxContents *contents);
extern List *bx_plan_files(Jsonb *plan);
extern BxContents bx_plan_contents(Jsonb *plan);

extern Jsonb *bx_plan_save_cursor(const BxCursor *cursor);
extern BxCursor bx_plan_cursor(Jsonb *position);

#endif
