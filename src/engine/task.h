/*
 * task.h
 *		Check a task's SQL when its job is defined.
 */
#ifndef BX_TASK_H
#define BX_TASK_H

#include "query/query.h"

/* Parses a task's SQL into RawStmts, and refuses what no task can do. */
extern List *bx_task_parse(const char *sql);

#endif
