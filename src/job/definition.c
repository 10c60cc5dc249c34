/*
 * definition.c
 *		A job's definition as checked structs.
 */
#include "postgres.h"

#include <limits.h>

#include "job/definition.h"
#include "job/route.h"
#include "job/spec.h"
#include "util/attempt.h"

constexpr int MAX_STEPS = 10000;
constexpr int MAX_DEPTH = 32;
constexpr int MAX_WORKERS = 64;
constexpr int MAX_ATTEMPTS = 1000000;

const char *const bx_step_kinds[] = {"chunk", "task", "subjob", "sequence", "parallel", nullptr};

static List *parse_steps(BxDefinition *definition, List *specs, BxStep *parent, int depth);

void
bx_check_name(const char *what, const char *name)
{
	if (name == nullptr || name[0] == '\0')
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("a %s needs a name", what));
	if (strlen(name) > BX_MAX_NAME)
		ereport(ERROR, errcode(ERRCODE_NAME_TOO_LONG), errmsg("the name of a %s is too long", what),
				errhint("It may have up to %d bytes.", BX_MAX_NAME));
}

static BxStepKind
step_kind(Jsonb *spec)
{
	const char *kind = bx_spec_kind(spec);

	for (int i = 0; bx_step_kinds[i] != nullptr; i++)
	{
		if (strcmp(bx_step_kinds[i], kind) == 0)
			return i;
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("batch_%s() is not a step", kind),
			errhint("Use batch_chunk(), batch_task(), batch_sequence(), batch_parallel() or "
					"batch_subjob()."));
}

static void
parse_options(void *arg)
{
	BxStep *step = arg;
	Jsonb *spec = step->spec;
	int64 timeout = bx_spec_millis(spec, "timeout", 0);

	step->rerun = bx_json_bool(spec, "rerun", false);
	step->max_attempts = (int) bx_spec_number(spec, "max_attempts", 5, 1, MAX_ATTEMPTS);
	step->timeout = (int) Min(timeout, INT_MAX);
	step->chunk_size = (int) bx_spec_number(spec, "chunk_size", 0, 1, BX_MAX_CHUNK_SIZE);
	step->workers = (int) bx_spec_number(spec, "workers", 1, 1, MAX_WORKERS);
	(void) bx_spec_number(spec, "skip_limit", 0, 0, (double) PG_INT64_MAX);
	step->skip_limit = bx_json_int(spec, "skip_limit", 0);
	step->rate = bx_spec_number(spec, "rate", 0, BX_MIN_RATE, BX_MAX_RATE);
	step->max_lag = bx_spec_millis(spec, "max_lag", 0);
}

static BxStep *
parse_step(BxDefinition *definition, Jsonb *spec, BxStep *parent, int depth)
{
	BxStep *step = palloc0(sizeof(BxStep));

	step->number = list_length(definition->all_steps);
	step->kind = step_kind(spec);
	step->name = bx_json_text(spec, "name", nullptr);
	step->spec = spec;
	step->parent = parent;
	bx_check_name("step", step->name);
	bx_name_errors(parse_options, step, psprintf("step \"%s\"", step->name));

	definition->all_steps = lappend(definition->all_steps, step);
	if (list_length(definition->all_steps) > MAX_STEPS || depth > MAX_DEPTH)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("step \"%s\": the job has too many steps, or nests them too deeply", step->name),
			errhint("A job may have %d steps, nested %d deep.  Use batch_subjob().", MAX_STEPS,
					MAX_DEPTH));

	if (step->kind == BX_STEP_SEQUENCE || step->kind == BX_STEP_PARALLEL)
		step->children = parse_steps(definition, bx_json_list(spec, "steps"), step, depth + 1);
	else
	{
		definition->leaves++;
		step->leaves = 1;
	}
	if (parent != nullptr)
	{
		parent->rerun |= step->rerun;
		parent->leaves += step->leaves;
	}
	return step;
}

static List *
parse_steps(BxDefinition *definition, List *specs, BxStep *parent, int depth)
{
	List *steps = NIL;
	ListCell *cell;

	if (specs == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				parent ? errmsg("step \"%s\" has no steps in it", parent->name)
					   : errmsg("a job needs at least one step"));
	foreach(cell, specs)
		steps = lappend(steps, parse_step(definition, lfirst(cell), parent, depth));
	return steps;
}

BxDefinition *
bx_definition_parse(Jsonb *body)
{
	BxDefinition *definition = palloc0(sizeof(BxDefinition));

	definition->steps = parse_steps(definition, bx_json_list(body, "steps"), nullptr, 1);
	definition->routes = bx_routes_parse(definition, bx_json_list(body, "routes"));
	definition->params = bx_json_text(body, "params", nullptr);
	definition->once = bx_json_bool(body, "once", false);
	definition->exclusive = bx_json_bool(body, "exclusive", false);
	definition->on_failure = bx_json_text(body, "on_failure", nullptr);
	definition->settings = bx_json_member(body, "settings");
	return definition;
}

BxStep *
bx_definition_step(const BxDefinition *definition, const char *name)
{
	ListCell *cell;

	foreach(cell, definition->all_steps)
	{
		if (strcmp(((BxStep *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	}
	return nullptr;
}

BxStep *
bx_definition_require_step(const BxDefinition *definition, const char *name)
{
	BxStep *step = bx_definition_step(definition, name);

	if (step == nullptr)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("the job has no step \"%s\"", name),
				errhint("batch_describe() shows a job's steps."));
	return step;
}

List *
bx_definition_chunk_steps(const BxDefinition *definition, const char *name)
{
	List *steps =
		name ? list_make1(bx_definition_require_step(definition, name)) : definition->all_steps;
	List *chunks = NIL;
	ListCell *cell;

	foreach(cell, steps)
	{
		if (((BxStep *) lfirst(cell))->kind == BX_STEP_CHUNK)
			chunks = lappend(chunks, lfirst(cell));
	}
	if (chunks == NIL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				name ? errmsg("step \"%s\" is not a chunk step", name)
					 : errmsg("the job has no chunk step"),
				errhint("Only a chunk step has items to preview, and a pace to tune."));
	return chunks;
}

BxStep *
bx_definition_following(const BxDefinition *definition, const BxStep *step)
{
	List *siblings = step->parent ? step->parent->children : definition->steps;

	for (int i = 0; i + 1 < list_length(siblings); i++)
	{
		if (list_nth(siblings, i) == step)
			return list_nth(siblings, i + 1);
	}
	return nullptr;
}

static List *
outline_steps(List *steps)
{
	List *outline = NIL;
	ListCell *cell;

	foreach(cell, steps)
	{
		const BxStep *step = lfirst(cell);
		BxJsonBuilder entry;

		bx_json_begin(&entry);
		bx_json_put_text(&entry, "name", step->name);
		bx_json_put_text(&entry, "kind", bx_step_kinds[step->kind]);
		bx_json_put(&entry, "job", bx_json_member(step->spec, "job"));
		if (step->children != NIL)
			bx_json_put_list(&entry, "steps", outline_steps(step->children));
		outline = lappend(outline, bx_json_end(&entry));
	}
	return outline;
}

Jsonb *
bx_definition_outline(const BxDefinition *definition, Jsonb *body)
{
	BxJsonBuilder outline;

	bx_json_begin(&outline);
	bx_json_put_list(&outline, "steps", outline_steps(definition->steps));
	bx_json_put_list(&outline, "routes", bx_json_list(body, "routes"));
	return bx_json_end(&outline);
}

BxStep *
bx_definition_on_failure(const BxDefinition *definition)
{
	BxStep *step = palloc0(sizeof(BxStep));
	BxJsonBuilder spec;

	bx_json_begin(&spec);
	bx_json_put_text(&spec, "sql", definition->on_failure ? definition->on_failure : "SELECT");
	step->name = "on_failure";
	step->kind = BX_STEP_TASK;
	step->spec = bx_json_end(&spec);
	parse_options(step);
	return step;
}

const BxStep *
bx_step_outermost(const BxStep *step)
{
	while (step->parent != nullptr)
		step = step->parent;
	return step;
}
