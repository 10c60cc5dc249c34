/*
 * journal.h
 *		What a run records beside its progress: events, rejects and its context.
 */
#ifndef BX_JOURNAL_H
#define BX_JOURNAL_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* "step" and "detail" may be NULL. */
extern void bx_event_add(int64 run_id, const char *step, const char *event, const char *detail);

typedef struct BxReject
{
	int item;		   /* its number in the chunk, or -1 if it never became an item */
	const char *phase; /* "read", "process" or "write" */
	const char *location;
	Jsonb *content;
	ErrorData *error;
} BxReject;

extern void bx_rejects_add(int64 run_id, int64 step_id, const char *step, List *rejects);

/* Deletes all but a step's latest rejects. */
extern void bx_rejects_trim(int64 run_id, int64 step_id, int keep);

extern void bx_context_set(int64 run_id, const char *name, const char *value);
extern char *bx_context_get(int64 run_id, const char *name);

#endif
