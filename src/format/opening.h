/*
 * opening.h
 *		Read a file's opening rows under each likely delimiter.
 */
#ifndef BX_FORMAT_OPENING_H
#define BX_FORMAT_OPENING_H

#include "format/header.h"
#include "format/name.h"

constexpr int BX_MAX_OPENING_ROWS = 100;

/* One of the opening rows that hold something. */
typedef struct BxOpeningRow
{
	BxPosition start;
	char delimiter;
	int titles; /* such rows before it */
	int empty_rows;
	int nfields;
	int width;	 /* up to the last field that holds something */
	int filled;	 /* the fields that hold something */
	int figures; /* those that are numbers or dates */
	int quoted;
	int matches; /* the expected names among them */
} BxOpeningRow;

typedef struct BxOpening
{
	BxOpeningRow rows[BX_MAX_OPENING_ROWS];
	int count;
} BxOpening;

typedef struct BxSearch
{
	BxSource *source;
	const BxFormatOptions *options;
	const BxExpected *expected;
	BxNames *index;
	BxPosition start;
	BxOpening openings[4]; /* under each delimiter */
	int nopenings;
} BxSearch;

/* Fills in the openings.  It stops early at a header that no other row could beat. */
extern void bx_opening_read(BxSearch *search);

extern bool bx_opening_next(const BxSearch *search, char delimiter);
extern char *bx_opening_name(const BxSearch *search, BxField field);

#endif
