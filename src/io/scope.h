/*
 * scope.h
 *		What the readers and writers of one step know about it and each other.
 *
 * They are made, in a transaction, in a memory context that lasts for one turn
 * at one partition, over many transactions.  Whatever else they hold belongs
 * to that context through a reset callback; there is no call to close them.
 */
#ifndef BX_SCOPE_H
#define BX_SCOPE_H

#include "lib/stringinfo.h"

#include "catalog/staged.h"
#include "query/query.h"

typedef enum BxMode
{
	BX_MODE_CHECK,	 /* batch_define: create and check, but run nothing */
	BX_MODE_PREVIEW, /* batch_preview: read a little, and consume nothing */
	BX_MODE_RUN,
} BxMode;

typedef struct BxScope
{
	BxMode mode;
	MemoryContext context;

	const char *job;
	const char *step;
	int64 run_id; /* these four mean something in BX_MODE_RUN only */
	int64 step_id;
	const char *token; /* random, and the same throughout this visit of the step */
	int partition;	   /* from 0, in the reader's order */

	const BxItems *params; /* one row */
	Jsonb *param_values;   /* the same as an object; NULL in BX_MODE_CHECK */
	int workers;
	int max_attempts;
	int interruptions; /* crashes in a row that this partition met without progress */
	bool skipping;	   /* bad items may be set aside */

	/* Set before the reader is made. */
	bool closed_names; /* no earlier step can have set a context value */
	Jsonb *writer_spec;
	const char *processor; /* or NULL */
	Oid target;			   /* the table that items go straight to, if any */
	List *needed;		   /* else the column names that the step's SQL seems to use */

	/* Set before the writer is made. */
	struct BxReader *reader;

	/* Each reader and writer adds its own. */
	BxEffects effects;
	int parts;

	/* Set once all are made: what has been read is no longer in the source. */
	bool consumes_source;
	bool any_order; /* and the result will not show in which order the items came */

	/* For those that try things again by themselves.  The engine takes these and zeroes them. */
	int retries;
	bool gave_up; /* the error being raised has had max_attempts tries already */
} BxScope;

/* For a statement of this step, over items with these columns, or NULL. */
extern BxQueryEnv bx_scope_env(BxScope *scope, TupleDesc items);

/* Where the reader or writer with this part number stages data. */
extern BxShelf bx_scope_shelf(const BxScope *scope, int part, int partition);

/* Adds to the run's events, with the transaction.  Does nothing outside a run. */
extern void bx_scope_event(const BxScope *scope, const char *event, const char *detail);

/* Says why nothing moves, at once and until called with NULL.  Must hold no data or secret. */
extern void bx_scope_waiting(const BxScope *scope, const char *reason);

/*
 * The text of a parameter, a context value or run_id, for a placeholder; needs
 * a transaction.  One that is unknown or NULL is an error, except that in
 * BX_MODE_CHECK the result is NULL for any name that may yet get a value.
 */
extern char *bx_scope_value(const BxScope *scope, const char *name);

/*
 * Copies a template, calling "fill" to append the value of each {name}.  Two
 * braces in a row stand for one.  Returns NULL if "fill" returned false.
 */
typedef bool (*BxFill)(StringInfo out, const char *name, void *arg);
extern char *bx_template_expand(const char *template, BxFill fill, void *arg);

#endif
