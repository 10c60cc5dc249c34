/*
 * definition.h
 *		A job's definition as checked structs.
 */
#ifndef BX_DEFINITION_H
#define BX_DEFINITION_H

#include "util/json.h"

constexpr int BX_MAX_NAME = 200;
constexpr int BX_MAX_CHUNK_SIZE = 100000000;
constexpr double BX_MIN_RATE = 0.0001;
constexpr double BX_MAX_RATE = 1e12;

typedef enum BxStepKind
{
	BX_STEP_CHUNK,
	BX_STEP_TASK,
	BX_STEP_SUBJOB,
	BX_STEP_SEQUENCE,
	BX_STEP_PARALLEL,
} BxStepKind;

extern const char *const bx_step_kinds[];

typedef struct BxStep
{
	int number; /* its place in all_steps */
	char *name;
	BxStepKind kind;
	Jsonb *spec;
	struct BxStep *parent;
	List *children;
	int leaves; /* how many chunk, task and subjob steps it is or holds */

	bool rerun; /* of a sequence or parallel step: some step in it has that */
	int max_attempts;
	int timeout; /* milliseconds, or 0 */

	int chunk_size; /* 0 for adaptive */
	int workers;
	int64 skip_limit;
	double rate;   /* 0 for none */
	int64 max_lag; /* milliseconds, or 0 */
} BxStep;

typedef struct BxDefinition
{
	List *steps;	 /* the top-level ones */
	List *all_steps; /* nested ones too, in written order */
	int leaves;
	List *routes; /* of BxRoute */
	char *params;
	bool once;
	bool exclusive;
	char *on_failure;
	Jsonb *settings;
} BxDefinition;

/* Raises an error for a bad option; looks at no table and parses no SQL. */
extern BxDefinition *bx_definition_parse(Jsonb *body);

/* Returns NULL if there is no such step. */
extern BxStep *bx_definition_step(const BxDefinition *definition, const char *name);

/* The same for a name that a user gave, with an error if there is none. */
extern BxStep *bx_definition_require_step(const BxDefinition *definition, const char *name);

/* The chunk step with this name, or with NULL all of them; raises an error if there is none. */
extern List *bx_definition_chunk_steps(const BxDefinition *definition, const char *name);

/* The step written after this one in the same list, or NULL. */
extern BxStep *bx_definition_following(const BxDefinition *definition, const BxStep *step);

/* The steps' names and kinds and the routes, as the view batch_jobs shows them. */
extern Jsonb *bx_definition_outline(const BxDefinition *definition, Jsonb *body);

/* on_failure, as a task. */
extern BxStep *bx_definition_on_failure(const BxDefinition *definition);

/* The top-level step that is or holds this one. */
extern const BxStep *bx_step_outermost(const BxStep *step);

/* Raises an error unless a job or step may have this name. */
extern void bx_check_name(const char *what, const char *name);

#endif
