/*
 * lockable.h
 *		Whether a source's rows can be locked as they are read.
 */
#ifndef BX_TABLE_LOCKABLE_H
#define BX_TABLE_LOCKABLE_H

#include "nodes/parsenodes.h"

extern bool bx_can_lock_relation(Oid relid);
extern bool bx_can_lock_query(Query *query);

#endif
