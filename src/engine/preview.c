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
constexpr int LARGEST_CHUNK = 10000;

typedef struct Preview
{
	const BxJob *job;
	BxTurn turn; /* enough of one for batch_param() */
	Jsonb *params;
	int count;
	List *items;
} Preview;

typedef struct Processing
{
	BxProcessor *processor;
	const BxItems *rows; /* what it gets, and then what it gave */
} Processing;

static void
keep_rows(Preview *preview, const BxItems *rows)
{
	for (int row = 0; row < rows->count && list_length(preview->items) < preview->count; row++)
	{
		Jsonb *item = bx_json_copy(bx_items_json(rows, row), preview->turn.context);
		MemoryContext caller = MemoryContextSwitchTo(preview->turn.context);

		preview->items = lappend(preview->items, item);
		MemoryContextSwitchTo(caller);
	}
}

static void
process(void *arg)
{
	Processing *processing = arg;

	if (processing->processor != nullptr && processing->rows->count > 0)
		processing->rows = bx_processor_run(processing->processor, processing->rows);
}

/* Keeps what the processor makes of items "first" up to "end", or returns its error. */
static ErrorData *
take_range(Preview *preview, const BxChunk *chunk, int first, int end)
{
	const BxTolerance *tolerance = chunk->admit_arg;
	BxItems items = bx_items_slice(chunk->items, first, end);
	Processing processing = {tolerance->pipeline->processor, &items};
	ErrorData *error = bx_attempt(process, &processing, true);

	if (error == nullptr)
		keep_rows(preview, processing.rows);
	return error;
}

/* An item that the step would skip never reaches the writer. */
static void
take_items(Preview *preview, BxChunk *chunk)
{
	if (take_range(preview, chunk, 0, chunk->items->count) == nullptr)
		return;
	for (int i = 0; i < chunk->items->count && list_length(preview->items) < preview->count; i++)
	{
		ErrorData *error = take_range(preview, chunk, i, i + 1);

		if (error != nullptr)
			bx_chunk_reject_item(chunk, i, "process", error);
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
		take_items(preview, &chunk);
		if (chunk.last || chunk.idle != nullptr)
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
								 bx_skip_parse(bx_json_text(turn->step->spec, "skip_on", nullptr)),
							 .limit = turn->step->skip_limit};
	BxSplit split = {};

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
	preview.turn.step = linitial(bx_definition_chunk_steps(preview.turn.definition, step));

	caller = bx_owner_enter(job->owner, preview.turn.definition->settings);
	MemoryContextSwitchTo(pipelines);
	bx_current_turn = &preview.turn;
	error = bx_attempt(read_step, &preview, false);
	bx_current_turn = outer;
	MemoryContextSwitchTo(preview.turn.context);
	if (error != nullptr)
		bx_error_report(ERROR, error, psprintf("step \"%s\"", preview.turn.step->name));
	MemoryContextDelete(pipelines);
	bx_owner_leave(caller);
	return preview.items;
}
