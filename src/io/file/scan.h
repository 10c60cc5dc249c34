/*
 * scan.h
 *		Read a partition's files, a chunk at a time.
 */
#ifndef BX_FILE_SCAN_H
#define BX_FILE_SCAN_H

#include "io/file/columns.h"

typedef struct BxScan BxScan;

/* It lives in CurrentMemoryContext.  The columns have been chosen. */
extern BxScan *bx_scan_create(const BxPlace *place, const BxFileColumns *columns, List *files);

extern void bx_scan_read(BxScan *scan, BxCursor cursor, BxChunk *chunk);
extern char *bx_scan_locate(const BxChunk *chunk, int item);
extern char *bx_scan_identify(const BxChunk *chunk, int item);

/* What a chunk took from its file. */
typedef struct BxStretch
{
	const BxFile *file;
	BxPosition end;
	bool complete; /* the partition has no more of this file */

	/* If complete, what the partition passed over in it. */
	int64 titles;
	int64 empty_rows;
} BxStretch;

extern const BxStretch *bx_scan_stretch(const BxChunk *chunk);

#endif
