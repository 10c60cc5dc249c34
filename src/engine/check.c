/*
 * check.c
 *		Find the mistakes in a job as it is defined.
 *
 * SQL is parsed and analysed, and readers and writers are made, but nothing
 * is run.  Where a task may come first, an unknown object is only a warning.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"

#include "engine/check.h"
#include "engine/control.h"
#include "engine/pacing.h"
#include "engine/pipeline.h"
#include "engine/task.h"
#include "job/owner.h"
#include "job/params.h"
#include "job/route.h"
#include "job/skip.h"
#include "job/spec.h"
#include "shared/lock.h"
#include "util/attempt.h"

typedef struct Check
{
	const BxJob *job;
	BxDefinition *definition;
	BxItems *params;
	List *after_tasks; /* the top-level steps that a task can come before */
	const BxStep *step;
	bool lenient;
} Check;

static bool
is_unknown_object(const ErrorData *error)
{
	switch (error->sqlerrcode)
	{
		case ERRCODE_UNDEFINED_TABLE:
		case ERRCODE_UNDEFINED_COLUMN:
		case ERRCODE_UNDEFINED_FUNCTION:
		case ERRCODE_UNDEFINED_OBJECT:
		case ERRCODE_UNDEFINED_SCHEMA:
		case ERRCODE_INVALID_COLUMN_REFERENCE: /* no index fits a conflict key */
			return true;
		default:
			return false;
	}
}

/* Whether one of these steps runs, or holds a step that runs, SQL that may create objects. */
static bool
may_create(const List *steps)
{
	ListCell *cell;

	foreach(cell, steps)
	{
		const BxStep *step = lfirst(cell);

		if (step->kind == BX_STEP_TASK || step->kind == BX_STEP_SUBJOB ||
			may_create(step->children))
			return true;
	}
	return false;
}

static List *
steps_after_tasks(const BxDefinition *definition)
{
	List *after = NIL;
	ListCell *cell;

	/* All that follows a step follows whatever that step follows. */
	foreach(cell, definition->steps)
	{
		if (may_create(list_make1(lfirst(cell))) && !list_member_ptr(after, lfirst(cell)))
			after = list_concat(after, bx_routes_reach(definition, lfirst(cell)));
	}
	return after;
}

static bool
comes_after_task(const Check *check, const BxStep *step)
{
	for (; step->parent != nullptr; step = step->parent)
	{
		List *siblings = step->parent->kind == BX_STEP_SEQUENCE ? step->parent->children : NIL;

		for (int i = 0; i < list_length(siblings) && list_nth(siblings, i) != step; i++)
		{
			if (may_create(list_make1(list_nth(siblings, i))))
				return true;
		}
	}
	return list_member_ptr(check->after_tasks, step);
}

static void
check_task(Check *check)
{
	const char *sql = bx_json_text(check->step->spec, "sql", "");
	List *statements = bx_task_parse(sql);
	BxQueryEnv env = {.params = check->params};
	ListCell *cell;

	foreach(cell, statements)
	{
		(void) bx_query_analyze(lfirst(cell), sql, &env);
		check->lenient = true;
	}
}

static void
connect_pipeline(void *pipeline)
{
	bx_pipeline_connect(pipeline);
}

/*
 * A file's columns are not known until it is read.  But they will be text, so
 * the names that the SQL uses are enough to find most of what is wrong with it.
 */
static void
check_with_likely_columns(BxPipeline *pipeline)
{
	List *names = lappend(list_copy(pipeline->scope->needed), "batchx other");
	TupleDesc desc = CreateTemplateTupleDesc(list_length(names));
	bool all_text = true;
	ErrorData *error;
	ListCell *cell;
	int count = 0;

	foreach(cell, names)
	{
		all_text &= strcmp(lfirst(cell), "item") != 0; /* which may be a whole JSON record */
		TupleDescInitEntry(desc, (AttrNumber) ++count, lfirst(cell), TEXTOID, -1, 0);
	}
	pipeline->reader->desc = desc;
	error = bx_attempt(connect_pipeline, pipeline, false);
	if (error != nullptr && (error->sqlerrcode == ERRCODE_UNDEFINED_TABLE ||
							 error->sqlerrcode == ERRCODE_UNDEFINED_SCHEMA ||
							 error->sqlerrcode == ERRCODE_UNDEFINED_PARAMETER ||
							 error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE ||
							 error->sqlerrcode == ERRCODE_FEATURE_NOT_SUPPORTED ||
							 error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
							 (error->sqlerrcode == ERRCODE_UNDEFINED_FUNCTION && all_text)))
		ReThrowError(error);
}

static void
check_chunk(const Check *check)
{
	const BxStep *step = check->step;
	BxScope *scope = bx_pipeline_scope(BX_MODE_CHECK, check->job->name, step, check->params);
	BxPipeline *pipeline;

	/* First what cannot be put down to an object that does not exist yet. */
	(void) bx_skip_parse(bx_json_text(step->spec, "skip_on", nullptr));
	if (scope->processor != nullptr)
	{
		BxQueryEnv env = bx_scope_env(scope, nullptr);

		(void) bx_processor_create(scope->processor, &env);
	}
	scope->closed_names = step == linitial(check->definition->steps) && !check->lenient;
	pipeline = bx_pipeline_create(scope, step);
	bx_pipeline_connect(pipeline);
	(void) bx_pacing_condition(scope, step);
	if (pipeline->reader->desc == nullptr && !OidIsValid(scope->target))
		check_with_likely_columns(pipeline);
}

/* Follows child jobs from "name", which "path" leads to, looking for the job being defined. */
static void
check_no_cycle(const char *defined, const char *name, const char *path, List **seen)
{
	BxJob *job;
	List *steps;
	ListCell *cell;

	check_stack_depth();
	path = psprintf("%s -> %s", path, name);
	if (strcmp(name, defined) == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_RECURSION),
				errmsg("child jobs would form a cycle: %s", path));
	if (list_member(*seen, makeString(pstrdup(name))))
		return;
	*seen = lappend(*seen, makeString(pstrdup(name)));

	bx_lock_job_shared(name);
	job = bx_job_find(name);
	steps = job ? bx_definition_parse(bx_job_body(job->definition_id))->all_steps : NIL;
	foreach(cell, steps)
	{
		const BxStep *step = lfirst(cell);

		if (step->kind == BX_STEP_SUBJOB)
			check_no_cycle(defined, bx_json_text(step->spec, "job", ""), path, seen);
	}
}

static void
check_subjob(const Check *check)
{
	const char *name = bx_json_text(check->step->spec, "job", "");
	TupleDesc own = check->params->desc;
	BxJsonBuilder passed;
	BxDefinition *definition;
	List *seen = NIL;
	BxJob *child;

	check_no_cycle(check->job->name, name, check->job->name, &seen);
	child = bx_job_hold(name);
	bx_job_require_use(child);

	definition = bx_definition_parse(child->body);
	bx_json_begin(&passed);
	for (int i = 0; i < own->natts; i++)
		bx_json_put(&passed, NameStr(TupleDescAttr(own, i)->attname), bx_json_null());
	(void) bx_resolve_params(child, definition,
							 bx_params_pass(definition->params, bx_json_end(&passed),
											bx_json_member(check->step->spec, "params")));
}

static void
check_step(void *arg)
{
	Check *check = arg;

	if (bx_json_has(check->step->spec, "kind"))
		bx_spec_check(check->step->spec);
	if (check->step->kind == BX_STEP_TASK)
		check_task(check);
	else if (check->step->kind == BX_STEP_CHUNK)
		check_chunk(check);
	else if (check->step->kind == BX_STEP_SUBJOB)
		check_subjob(check);
}

static void
report_step(Check *check, const BxStep *step, bool lenient, const char *name)
{
	ErrorData *error;

	check->step = step;
	check->lenient = lenient;

	/* The locks on child jobs are kept; those on tables are not. */
	error = bx_attempt(check_step, check, step->kind == BX_STEP_SUBJOB);
	if (error == nullptr)
		return;
	if (!check->lenient || !is_unknown_object(error))
		bx_error_report(ERROR, error, name);
	error->hint = "That is fine if an earlier task creates it.";
	error->internalquery = nullptr;
	error->internalpos = 0;
	bx_error_report(WARNING, error, name);
}

static void
check_unique_name(const BxDefinition *definition, const BxStep *step)
{
	if (bx_definition_step(definition, step->name) != step)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("step \"%s\": the job has two steps with this name", step->name));
}

/* Whoever may watch a job sees this much of it, without anyone's code running. */
static Jsonb *
with_outline(Jsonb *body, const BxDefinition *definition)
{
	BxJsonBuilder outlined;

	bx_json_begin(&outlined);
	bx_json_put_all(&outlined, body);
	bx_json_put(&outlined, "parameters", bx_params_outline(definition->params));
	bx_json_put(&outlined, "flow", bx_definition_outline(definition, body));
	return bx_json_end(&outlined);
}

Jsonb *
bx_check_job(const BxJob *job)
{
	Check check = {.job = job, .definition = bx_definition_parse(job->body)};
	List *routes = bx_json_list(job->body, "routes");
	ErrorData *unfit = bx_owner_unfit(job->owner);
	BxCaller caller;
	Jsonb *body;
	ListCell *cell;

	if (unfit != nullptr)
		bx_error_report(ERROR, unfit, nullptr);
	foreach(cell, check.definition->all_steps)
		check_unique_name(check.definition, lfirst(cell));
	foreach(cell, routes)
		bx_spec_check(lfirst(cell));
	bx_routes_check(check.definition);
	check.after_tasks = steps_after_tasks(check.definition);

	caller = bx_owner_enter(job->owner, check.definition->settings);
	check.params = bx_params_bind(check.definition->params, nullptr);
	foreach(cell, check.definition->all_steps)
	{
		const BxStep *step = lfirst(cell);

		report_step(&check, step, comes_after_task(&check, step),
					psprintf("step \"%s\"", step->name));
	}
	if (check.definition->on_failure != nullptr)
		report_step(&check, bx_definition_on_failure(check.definition),
					may_create(check.definition->steps), "on_failure");
	body = with_outline(job->body, check.definition);
	bx_owner_leave(caller);
	return body;
}
