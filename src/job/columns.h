/*
 * columns.h
 *		Column lists such as 'id int, name text'.
 */
#ifndef BX_COLUMNS_H
#define BX_COLUMNS_H

#include "access/tupdesc.h"

/*
 * "option" names the list in errors.  Defaults are accepted only if "defaults"
 * is given; it gets each column's raw expression, or NULL.
 */
extern TupleDesc bx_columns_parse(const char *list, const char *option, List **defaults);

#endif
