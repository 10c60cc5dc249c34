/*
 * skip.h
 *		Which errors mean that an item is bad.
 */
#ifndef BX_SKIP_H
#define BX_SKIP_H

#include "nodes/pg_list.h"

/* Reads skip_on, or NULL for the default, into a list of error codes and classes. */
extern List *bx_skip_parse(const char *skip_on);

extern bool bx_skip_matches(const List *codes, int sqlerrcode);

#endif
