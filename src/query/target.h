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

/* Describes the tables as they are now, just after a write.  NULL if there is nothing to say. */
extern Jsonb *bx_target_mark(List *relids);

/*
 * Returns a sentence that says which table was truncated, recreated or emptied
 * by a crash since the mark, or NULL.  "copied" says that the mark was made in
 * a database of which this is a restored dump or a clone.
 */
extern char *bx_target_undone(Jsonb *mark, bool copied);

#endif
