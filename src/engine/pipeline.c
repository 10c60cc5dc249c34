/*
 * pipeline.c
 *		A chunk step's reader, processor and writer, put together.
 *
 * Checking a definition, previewing and running all build them here, so what
 * batch_define accepts is what a worker runs.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"

#include "engine/pipeline.h"

BxScope *
bx_pipeline_scope(BxMode mode, const char *job, const BxStep *step, const BxItems *params)
{
	BxScope *scope = palloc0(sizeof(BxScope));

	scope->mode = mode;
	scope->context = CurrentMemoryContext;
	scope->job = job;
	scope->step = step->name;
	scope->token = "";
	scope->params = params;
	scope->workers = mode == BX_MODE_PREVIEW ? 1 : step->workers;
	scope->max_attempts = step->max_attempts;
	scope->skipping = step->skip_limit > 0;
	scope->writer_spec = bx_json_member(step->spec, "writer");
	scope->processor = bx_json_text(step->spec, "processor", nullptr);
	return scope;
}

void
bx_pipeline_place(BxScope *scope, const BxRun *run, const BxVisit *visit)
{
	scope->run_id = run->id;
	scope->param_values = run->params;
	scope->step_id = visit->id;
	scope->token = visit->token;
}

BxPipeline *
bx_pipeline_create(BxScope *scope, const BxStep *step)
{
	MemoryContext caller = MemoryContextSwitchTo(scope->context);
	BxPipeline *pipeline = palloc0(sizeof(BxPipeline));

	bx_writer_announce(scope, scope->writer_spec);
	if (scope->processor != nullptr)
	{
		scope->target = InvalidOid;
		scope->needed = bx_query_item_names(scope->processor);
	}
	pipeline->scope = scope;
	pipeline->reader = scope->reader =
		bx_reader_create(scope, bx_json_member(step->spec, "reader"));
	pipeline->reader_parts = scope->parts;
	scope->skipping |= pipeline->reader->takes_back;
	MemoryContextSwitchTo(caller);
	return pipeline;
}

/* Whether a table of the first list is, or has as a partition or child, one of the second. */
static bool
includes_any(const List *tables, const List *others)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		List *family = others ? find_all_inheritors(lfirst_oid(cell), NoLock, nullptr) : NIL;

		if (list_length(list_difference_oid(others, family)) < list_length(others))
			return true;
	}
	return false;
}

static bool
overlap(const List *a, const List *b)
{
	return includes_any(a, b) || includes_any(b, a);
}

static void
note_effects(BxPipeline *pipeline)
{
	BxScope *scope = pipeline->scope;
	const List *sources = pipeline->reader->relations;
	bool deletes = overlap(scope->effects.deletes, sources);

	scope->consumes_source = deletes || pipeline->reader->consumes;
	scope->any_order = pipeline->writer && pipeline->writer->any_order && !scope->effects.opaque &&
					   (scope->workers > 1 || !(scope->effects.ordered || scope->skipping));
	pipeline->changes_source = deletes || (sources != NIL && scope->effects.opaque) ||
							   overlap(scope->effects.updates, sources);
}

static void
create_stages(BxPipeline *pipeline)
{
	BxScope *scope = pipeline->scope;
	TupleDesc columns = pipeline->reader->desc;

	scope->parts = pipeline->reader_parts;

	/* A writer's placeholders may name columns. */
	scope->closed_names &= columns != nullptr;
	if (scope->processor != nullptr)
	{
		BxQueryEnv env = bx_scope_env(scope, columns);

		pipeline->processor = bx_processor_create(scope->processor, &env);
		columns = pipeline->processor ? bx_processor_columns(pipeline->processor) : nullptr;
	}
	if (scope->mode != BX_MODE_PREVIEW)
		pipeline->writer = bx_writer_create(scope, scope->writer_spec, columns);
	note_effects(pipeline);
	pipeline->columns = pipeline->reader->desc;
}

/* A reject keeps its whole item, and a writer that stages tells items apart by their content. */
static void
narrow_reader(BxPipeline *pipeline)
{
	BxReader *reader = pipeline->reader;
	BxInputs inputs;

	if (pipeline->scope->mode != BX_MODE_RUN || reader->routine->narrow == nullptr ||
		pipeline->scope->skipping || pipeline->writer->may_redo)
		return;
	inputs =
		pipeline->processor ? bx_processor_inputs(pipeline->processor) : pipeline->writer->inputs;
	if (inputs.some)
		reader->routine->narrow(reader, inputs.columns);
}

void
bx_pipeline_connect(BxPipeline *pipeline)
{
	MemoryContext caller;

	if (pipeline->reader->desc == pipeline->columns && pipeline->scope->mode != BX_MODE_CHECK)
		return;
	caller = MemoryContextSwitchTo(pipeline->scope->context);
	create_stages(pipeline);
	narrow_reader(pipeline);
	if (pipeline->reader->desc != pipeline->columns)
		create_stages(pipeline);
	MemoryContextSwitchTo(caller);
}

void
bx_pipeline_open(BxPipeline *pipeline, Jsonb *shared, Jsonb *position)
{
	BxReader *reader = pipeline->reader;
	MemoryContext caller = MemoryContextSwitchTo(pipeline->scope->context);

	if (reader->routine->open && (position != nullptr || reader->desc == nullptr))
		reader->routine->open(reader, shared, position);
	MemoryContextSwitchTo(caller);
	bx_pipeline_connect(pipeline);
}

void
bx_pipeline_read(BxPipeline *pipeline, Jsonb *position, BxChunk *chunk)
{
	BxReader *reader = pipeline->reader;
	MemoryContext caller;

	/* Fetching may have taught the reader its columns. */
	bx_pipeline_connect(pipeline);

	caller = MemoryContextSwitchTo(chunk->context);
	chunk->items = bx_items_create(reader->desc);
	chunk->items->chunk = chunk;
	chunk->next = position;
	chunk->done = -1;
	reader->routine->read(reader, position, chunk);
	MemoryContextSwitchTo(caller);
}
