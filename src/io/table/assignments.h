/*
 * assignments.h
 *		The SET list of batch_update.
 */
#ifndef BX_TABLE_ASSIGNMENTS_H
#define BX_TABLE_ASSIGNMENTS_H

#include "io/table/source.h"

/* What the statement that changes rows calls the items. */
#define BX_ITEM_ALIAS "\"batchx item\""

/* Refuses anything but a SET list, and returns the names (C strings) that it assigns. */
extern List *bx_assignments_parse(const char *assignments);

/* The first of the key's columns that assigning these names would change, or NULL. */
extern char *bx_assignments_touch(List *names, const BxSource *source, const BxKey *key);

/* What that statement calls a column of the items: its own name, unless the table has that too. */
extern const char *bx_assignments_alias(const BxSource *source, TupleDesc items, int column);

/* The list as that statement needs it.  "uses_items" is set if it reads them. */
extern char *bx_assignments_sql(const char *assignments, const BxSource *source, TupleDesc items,
								bool *uses_items);

#endif
