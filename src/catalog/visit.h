/*
 * visit.h
 *		The rows of steps, one for each time that a run comes by a step.  They
 *		change only under bx_lock_run(), but for what a reader's split stores.
 */
#ifndef BX_VISIT_H
#define BX_VISIT_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "catalog/status.h"

typedef struct BxVisit
{
	int64 id;
	int64 run_id;
	int64 parent_id;
	char *name;
	char *kind;
	BxStatus status;
	char *exit_status;
	bool replay; /* a restart has yet to come by it */
	bool passed; /* and will not run it again */
	bool gated;	 /* its route has stopped the run once */
	int64 child_run_id;
	int64 seq; /* its place in the order in which the flow came by, when it was read */
	char *token;
	Jsonb *spec; /* of an unfinished chunk or subjob step, when it was last opened */
	Jsonb *source;
	BxFailure failure;
} BxVisit;

/* These return NULL if there is none. */
extern BxVisit *bx_visit_find(int64 id);
extern BxVisit *bx_visit_child(int64 parent_id, const char *name);
extern BxVisit *bx_visit_next_replay(int64 run_id, const char *name, int64 after);

/* These are in the order in which the flow came by. */
extern List *bx_visits_of_run(int64 run_id);
extern List *bx_visits_active(int64 run_id);
extern List *bx_visits_unfinished(int64 run_id); /* failed or stopped */
extern List *bx_visit_children(int64 parent_id);

extern bool bx_visit_has_active_child(const BxVisit *visit);

extern BxVisit *bx_visit_insert(int64 run_id, int64 parent_id, const char *name, const char *kind,
								int leaves, Jsonb *spec);
extern void bx_visit_save(const BxVisit *visit);

/* The same, and puts it last in that order. */
extern void bx_visit_save_last(const BxVisit *visit);

/* Marks it and the steps around it running, and returns whether it was not yet. */
extern bool bx_visit_begin(BxVisit *visit);

/* Stores what the reader's split made, apart from the partitions. */
extern void bx_visit_set_source(int64 id, Jsonb *source, bool consumes, int workers);

/* Keeps its units' counts, and frees the units and what it staged. */
extern void bx_visit_fold(int64 id);

/* Forgets all that it did: it is as new, or with "delete" gone. */
extern void bx_visit_clear(BxVisit *visit, bool delete);

/* One of its counts so far, by the name of the column, or NULL for another name. */
extern char *bx_visit_count(int64 id, const char *name);

#endif
