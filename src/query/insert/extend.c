/*
 * extend.c
 *		Add empty pages to a table ahead of a large insert.
 *
 * PostgreSQL 15 writes each new page while it holds the table's extension lock,
 * and workers then queue for that lock.  This does what later versions do: it
 * allocates many pages at once, and lists them as free.  They are all zeroes,
 * as the server's own spare pages are, so they need no WAL.
 */
#include "postgres.h"

#include <fcntl.h>

#include "access/htup_details.h"
#include "storage/fd.h"
#include "storage/freespace.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
#include "utils/rel.h"

#include "compat.h"
#include "query/insert/extend.h"

#if !BX_SERVER_EXTENDS_IN_BULK && defined(FALLOC_FL_KEEP_SIZE)

constexpr int FEWEST_PAGES = 32;
constexpr int MOST_PAGES = 512;

/* Reserves the disk space, so that writing the pages cannot fail for lack of it. */
static bool
allocate(SMgrRelation storage, BlockNumber first, BlockNumber count)
{
	char *path = relpath(storage->smgr_rnode, MAIN_FORKNUM);
	BlockNumber segment = first / RELSEG_SIZE;
	int file = OpenTransientFile(segment > 0 ? psprintf("%s.%u", path, segment) : path,
								 O_RDWR | PG_BINARY);
	bool done;

	if (file < 0)
		return false;
	done = fallocate(file, FALLOC_FL_KEEP_SIZE, (off_t) (first % RELSEG_SIZE) * BLCKSZ,
					 (off_t) count * BLCKSZ) == 0;
	return CloseTransientFile(file) == 0 && done;
}

static bool
has_empty_page(Relation relation)
{
	return GetPageWithFreeSpace(relation, BLCKSZ / 2) != InvalidBlockNumber;
}

/* Stays within the last file of the table.  Needs the extension lock. */
static void
add_pages(Relation relation, BlockNumber count)
{
	BlockNumber first = smgrnblocks(RelationGetSmgr(relation), MAIN_FORKNUM);
	PGAlignedBlock zeroes = {};

	count = Min(count, RELSEG_SIZE - first % RELSEG_SIZE);
	if (first > MaxBlockNumber - count || !allocate(RelationGetSmgr(relation), first, count))
		return;
	smgrextend(RelationGetSmgr(relation), MAIN_FORKNUM, first + count - 1, zeroes.data, false);
	for (BlockNumber block = first; block < first + count; block++)
		RecordPageWithFreeSpace(relation, block, BLCKSZ - SizeOfPageHeaderData);
	FreeSpaceMapVacuumRange(relation, first, first + count);
}

void
bx_extend_for(Relation relation, double bytes)
{
	if (bytes < FEWEST_PAGES * BLCKSZ || has_empty_page(relation))
		return;
	LockRelationForExtension(relation, ExclusiveLock);
	if (!has_empty_page(relation))
		add_pages(relation, (BlockNumber) Min(bytes / BLCKSZ, MOST_PAGES));
	UnlockRelationForExtension(relation, ExclusiveLock);
}

#else

void
bx_extend_for(Relation relation, double bytes)
{
}

#endif
