/*
 * preview.c
 *		Show a step's first items as its writer would get them.
 *
 * It reads and processes in a subtransaction that is always rolled back.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "engine/check.h"
#include "engine/isolate.h"
#include "engine/turn.h"
#include "job/owner.h"
#include "job/params.h"
#include "job/skip.h"
#include "util/attempt.h"

/* Chunks grow to this while the processor lets nothing through. */
#define LARGEST_CHUNK 10000

typedef struct Preview
{
	const BxJob *job;
	BxTurn turn; /* enough of one for batch_param() */
	Jsonb *params;
	int count;
	List *items;
} Preview;

static void
take_items(Preview *preview, const BxPipeline *pipeline, const BxItems *rows)
{
	if (pipeline->processor != NULL && rows->count > 0)
		rows = bx_processor_run(pipeline->processor, rows);
	for (int row = 0; row < rows->count && list_length(preview->items) < preview->count; row++)
	{
		Jsonb *item = bx_json_copy(bx_items_json(rows, row), preview->turn.context);
		MemoryContext caller = MemoryContextSwitchTo(preview->turn.context);

		preview->items = lappend(preview->items, item);
		MemoryContextSwitchTo(caller);
	}
}

static void
read_partition(Preview *preview, BxTolerance *tolerance, Jsonb *position)
{
	BxPipeline *pipeline = tolerance->pipeline;
	BxReader *reader = pipeline->reader;
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "batchx chunk", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	int limit = Min(preview->count, LARGEST_CHUNK);

	while (list_length(preview->items) < preview->count)
	{
		BxChunk chunk = {
			.context = context, .limit = limit, .admit = bx_isolate_admit, .admit_arg = tolerance};

		CHECK_FOR_INTERRUPTS();
		MemoryContextReset(context);
		if (reader->routine->fetch)
			reader->routine->fetch(reader, position, limit);
		bx_pipeline_read(pipeline, position, &chunk);
		take_items(preview, pipeline, chunk.items);
		if (chunk.last || chunk.idle != NULL)
			break;
		position = bx_json_copy(chunk.next, caller);
		tolerance->skipped += list_length(chunk.rejects);
		limit = Min(limit * 2, LARGEST_CHUNK);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
}

static void
read_step(void *arg)
{
	Preview *preview = arg;
	BxTurn *turn = &preview->turn;
	Jsonb *values = bx_params_resolve(turn->definition->params, preview->params);
	BxTolerance tolerance = {.codes =
								 bx_skip_parse(bx_json_text(turn->step->spec, "skip_on", NULL)),
							 .limit = turn->step->skip_limit};
	BxSplit split = {0};

	turn->params = bx_params_bind(turn->definition->params, values);
	for (int i = 0; i == 0 || (i < list_length(split.partitions) &&
							   list_length(preview->items) < preview->count);
		 i++)
	{
		BxScope *scope =
			bx_pipeline_scope(BX_MODE_PREVIEW, preview->job->name, turn->step, turn->params);
		BxPartition *partition;

		scope->param_values = values;
		scope->partition = i;
		tolerance.pipeline = bx_pipeline_create(scope, turn->step);
		if (i == 0)
			scope->reader->routine->split(scope->reader, &split);
		if (split.partitions == NIL)
			return;
		partition = list_nth(split.partitions, i);
		bx_pipeline_open(tolerance.pipeline, split.shared, partition->position);
		read_partition(preview, &tolerance, partition->position);
	}
}

static const BxStep *
find_step(const BxDefinition *definition, const char *name)
{
	List *steps =
		name ? list_make1(bx_definition_require_step(definition, name)) : definition->all_steps;
	ListCell *cell;

	foreach(cell, steps)
	{
		if (((BxStep *) lfirst(cell))->kind == BX_STEP_CHUNK)
			return lfirst(cell);
	}
	ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			name ? errmsg("step \"%s\" is not a chunk step", name)
				 : errmsg("the job has no chunk step"),
			errhint("Only a chunk step has items to preview."));
}

List *
bx_preview(const BxJob *job, const char *step, Jsonb *params, int count)
{
	Preview preview = {.job = job, .params = params, .count = count};
	BxTurn *outer = bx_current_turn;
	MemoryContext pipelines =
		AllocSetContextCreate(CurrentMemoryContext, "batchx preview", ALLOCSET_DEFAULT_SIZES);
	BxCaller caller;
	ErrorData *error;

	preview.turn.context = CurrentMemoryContext;
	preview.turn.definition = bx_definition_parse(job->body);
	preview.turn.step = find_step(preview.turn.definition, step);

	caller = bx_owner_enter(job->owner, preview.turn.definition->settings);
	MemoryContextSwitchTo(pipelines);
	bx_current_turn = &preview.turn;
	error = bx_attempt(read_step, &preview, false);
	bx_current_turn = outer;
	MemoryContextSwitchTo(preview.turn.context);
	if (error != NULL)
		bx_error_report(ERROR, error, psprintf("step \"%s\"", preview.turn.step->name));
	MemoryContextDelete(pipelines);
	bx_owner_leave(caller);
	return preview.items;
}
