/*
 * name.h
 *		Match the names in a header or a JSON object to columns.
 */
#ifndef BX_FORMAT_NAME_H
#define BX_FORMAT_NAME_H

#include "nodes/pg_list.h"

/* A name without what does not count: case, outer spaces, and space against underscore. */
extern char *bx_name_fold(const char *name);

/* Does any of these C strings fold as the name does? */
extern bool bx_name_is_among(List *names, const char *name);

typedef struct BxNames BxNames;

extern BxNames *bx_name_index(char *const *names, int count);

/* The position of the name that is the same, else of one that folds the same, else -1. */
extern int bx_name_find(const BxNames *index, const char *name);

#endif
