/*
 * header.h
 *		Find where a file's records start, and what their fields are called.
 */
#ifndef BX_FORMAT_HEADER_H
#define BX_FORMAT_HEADER_H

#include "nodes/pg_list.h"

#include "format/format.h"
#include "format/source.h"

typedef struct BxExpected
{
	char **names;
	int count;
	int required;  /* how many of them a header must hold */
	bool complete; /* they are all the columns, in order */
} BxExpected;

typedef struct BxHeader
{
	BxDialect dialect; /* with the delimiter found */
	char **names;	   /* NULL if fields go by position */
	int width;		   /* the fields of a record; 0 if the file has no record */
	int64 line;
	int titles;		/* lines passed over that hold something */
	int empty_rows; /* those that do not */
} BxHeader;

/* Reads from the start of the source up to the first record.  Raises if there is no header. */
extern BxHeader bx_header_read(BxSource *source, const BxFormatOptions *options,
							   const BxExpected *expected);

/* Names for a message: "a", "b", and so on. */
extern char *bx_header_list(char *const *names, int count);

#endif
