/*
 * target.h
 *		Notice that a table has lost what a half-done step wrote to it.
 *
 * Only catalogs and tuple headers are read, so no user's code runs.
 */
#ifndef BX_TARGET_H
#define BX_TARGET_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/*
 * Adds to a mark, which may be NULL, those of the tables and their partitions
 * that this transaction has written to; with "renew", also if it has them
 * already.  Returns "old" itself if there is nothing new.
 */
extern Jsonb *bx_target_mark(Jsonb *old, const List *relids, bool renew);

/* Whether a table has another name or file than at the mark.  Cheap enough for each chunk. */
extern bool bx_target_changed(Jsonb *mark);

typedef enum BxSince
{
	BX_SINCE_CHUNK, /* the server has been up since the marks were last checked */
	BX_SINCE_GAP,	/* it may have crashed */
	BX_SINCE_COPY,	/* this is a restored dump or a clone of the database */
} BxSince;

/*
 * Returns a sentence that says which table was truncated, recreated or emptied
 * by a crash since the marks of a step's partitions were made, or NULL.
 */
extern char *bx_target_undone(const List *marks, BxSince since);

#endif
