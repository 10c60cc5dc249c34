/*
 * partition.c
 *		The chunk loop: read, process, write and checkpoint in one transaction.
 *
 * A chunk's writes, rejects, counts and position commit together.  The commit
 * need not wait for the disk when all of that is in this database, as a crash
 * then loses the work and the checkpoint alike.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "engine/control.h"
#include "engine/isolate.h"
#include "engine/pacing.h"
#include "job/skip.h"
#include "query/target.h"
#include "shared/lock.h"
#include "shared/pace.h"
#include "shared/pool.h"
#include "shared/slot.h"

constexpr int MARK_EVERY_MS = 1000;

/* A step that follows its source never becomes history, so it forgets its old rejects. */
constexpr int FOLLOW_REJECTS = 10000;
constexpr int TRIM_EVERY_REJECTS = 1000;

typedef struct BxPartitionWork
{
	MemoryContext context;
	BxPipeline *pipeline;
	bool open;
	BxPacing pacing;
	BxTolerance tolerance;
	int staged; /* the size of the chunk that is to be read again, or 0 */
	TimestampTz marked_at;
} BxPartitionWork;

static BxPhase
phase_after_last_chunk(const BxPipeline *pipeline)
{
	return pipeline->writer && pipeline->writer->flushes ? BX_PHASE_WRITTEN : BX_PHASE_DONE;
}

/* Makes the step's other units.  This one becomes the first partition. */
static void
add_partitions(const BxTurn *turn, List *partitions)
{
	ListCell *cell;

	for_each_from(cell, partitions, 1)
	{
		const BxPartition *partition = lfirst(cell);
		int number = foreach_current_index(cell);

		bx_unit_insert(&(BxUnit) {.run_id = turn->run->id,
								  .step_id = turn->visit->id,
								  .partition = number,
								  .owner = turn->run->owner,
								  .status = number < turn->step->workers ? BX_QUEUED : BX_HELD,
								  .due_at = GetCurrentTimestamp(),
								  .weight = partition->weight,
								  .phase = BX_PHASE_WORK,
								  .position = partition->position,
								  .uptime = bx_pool()->created_at});
	}
}

static void
split_step(BxTurn *turn, BxUnit *next)
{
	BxPipeline *pipeline = turn->work->pipeline;
	BxSplit split = {};

	bx_pace_forget(turn->visit->id);
	bx_pipeline_connect(pipeline);
	pipeline->reader->routine->split(pipeline->reader, &split);
	if (split.partitions != NIL)
	{
		next->position = ((BxPartition *) linitial(split.partitions))->position;
		next->weight = ((BxPartition *) linitial(split.partitions))->weight;
	}
	bx_pipeline_open(pipeline, split.shared, next->position);
	if (pipeline->writer && pipeline->writer->routine->start)
		pipeline->writer->routine->start(pipeline->writer);

	next->phase = split.partitions ? BX_PHASE_WORK : phase_after_last_chunk(pipeline);
	add_partitions(turn, split.partitions);
	bx_visit_set_source(turn->visit->id, split.shared, pipeline->scope->consumes_source,
						Min(Max(list_length(split.partitions), 1), turn->step->workers));
}

static void
open_partition(BxTurn *turn)
{
	BxPartitionWork *work = turn->work;
	MemoryContext caller = MemoryContextSwitchTo(work->context);
	BxUnit next = *turn->unit;
	BxScope *scope;

	MemoryContextReset(work->context);
	bx_turn_begin(turn, XACT_READ_COMMITTED, false);
	PushActiveSnapshot(GetTransactionSnapshot());
	scope = bx_pipeline_scope(BX_MODE_RUN, turn->run->job, turn->step, turn->params);
	bx_pipeline_place(scope, turn->run, turn->visit);
	scope->partition = next.partition;
	scope->interruptions = next.interruptions;
	work->pipeline = bx_pipeline_create(scope, turn->step);
	turn->takes_back = work->pipeline->reader->takes_back;
	turn->follows = work->pipeline->reader->follows;

	if (next.phase == BX_PHASE_START)
		split_step(turn, &next);
	else
		bx_pipeline_open(work->pipeline, turn->visit->source,
						 next.phase == BX_PHASE_WORK ? bx_json_copy(next.position, work->context)
													 : nullptr);
	bx_pacing_init(&work->pacing, turn, scope);
	if (work->pipeline->writer != nullptr)
		bx_pacing_suit(&work->pacing, work->pipeline->writer);
	work->tolerance = (BxTolerance) {
		.pipeline = work->pipeline,
		.codes = bx_skip_parse(bx_json_text(turn->step->spec, "skip_on", nullptr)),
		.limit = turn->step->skip_limit,
	};
	PopActiveSnapshot();
	MemoryContextSwitchTo(caller);

	if (next.phase != turn->unit->phase)
		bx_turn_commit(turn, &next, scope->effects.nonlocal || scope->consumes_source);
	else
		bx_turn_end(false);
	work->open = true;
}

static void
finish_step(BxTurn *turn)
{
	BxWriter *writer = turn->work->pipeline->writer;
	BxUnit next = *turn->unit;
	List *states = NIL;
	List *units;
	ListCell *cell;

	bx_turn_begin(turn, XACT_READ_COMMITTED, false);
	PushActiveSnapshot(GetTransactionSnapshot());
	units = bx_units_of_step(turn->visit->id);
	foreach(cell, units)
		states = lappend(states, ((BxUnit *) lfirst(cell))->state);
	if (writer && writer->routine->finish)
		writer->routine->finish(writer, states);
	PopActiveSnapshot();
	next.phase = BX_PHASE_DONE;

	/* Finishing is safe to repeat, and the hand-back that follows waits for the disk. */
	bx_turn_commit(turn, &next, false);
}

/*
 * A step that changes its source must not overwrite what it has not read, so
 * it either fails on a concurrent change or has locked its rows.  The tables
 * are locked first, or the snapshot could be older than a rewrite of one.
 */
static void
begin_chunk(BxTurn *turn, BxChunk *chunk)
{
	const BxPipeline *pipeline = turn->work->pipeline;
	int isolation = turn->takes_back ? XACT_READ_COMMITTED : DefaultXactIsoLevel;
	ListCell *cell;

	chunk->lock_rows = pipeline->changes_source && pipeline->reader->can_lock_rows &&
					   turn->work->pacing.locking > 0;
	if (pipeline->changes_source && !chunk->lock_rows)
		isolation = Max(isolation, XACT_REPEATABLE_READ);
	bx_turn_begin(turn, isolation, true);
	foreach(cell, pipeline->reader->relations)
		LockRelationOid(lfirst_oid(cell), AccessShareLock);
	PushActiveSnapshot(GetTransactionSnapshot());
}

static void
store_rejects(BxTurn *turn, const BxChunk *chunk)
{
	if (chunk->rejects == NIL)
		return;
	bx_rejects_add(turn->run->id, turn->visit->id, turn->step->name, chunk->rejects);
	if (turn->follows && turn->takes_back &&
		turn->unit->counts.skipped % TRIM_EVERY_REJECTS + list_length(chunk->rejects) >=
			TRIM_EVERY_REJECTS)
		bx_rejects_trim(turn->run->id, turn->visit->id, FOLLOW_REJECTS);
	if (turn->takes_back)
		return;

	/* The lock lasts until commit, so partitions cannot pass the limit together. */
	bx_lock_step(turn->visit->id);
	turn->work->tolerance.skipped =
		turn->unit->counts.skipped + bx_unit_siblings_skipped(turn->unit);
	bx_isolate_check_limit(chunk);
}

/*
 * Fails the step if a table has lost what it wrote.  This comes after the write,
 * whose lock keeps the table as it is.  A last chunk answers for the other
 * partitions too, as they may have ended before the loss.
 */
static void
watch_targets(BxTurn *turn, const BxChunk *chunk, const BxTally *tally, BxUnit *next)
{
	BxPartitionWork *work = turn->work;
	List *targets = work->pipeline->scope->effects.inserts;
	TimestampTz now = GetCurrentTimestamp();
	bool changed = bx_target_changed(next->targets);
	bool has_siblings = next->partition > 0 || turn->step->workers > 1;
	bool renew = changed || TimestampDifferenceExceeds(work->marked_at, now, MARK_EVERY_MS);
	char *lost = nullptr;

	if (changed || (chunk->last && has_siblings && targets != NIL))
		lost = bx_resume_lost_work(bx_units_of_step(turn->visit->id), BX_SINCE_CHUNK);
	if (lost != nullptr)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("its target has lost rows that it had written"), errdetail("%s", lost),
				errhint(BX_HINT_FROM_STEP_OR_FORCE));
	next->targets = bx_target_mark(next->targets, tally->written > 0 ? targets : NIL, renew);
	if (renew)
		work->marked_at = now;
}

/* Records what a written chunk did, and commits.  "count" has the malformed records too. */
static void
commit_chunk(BxTurn *turn, BxChunk *chunk, int count, const BxTally *tally, TimestampTz began_at)
{
	BxPartitionWork *work = turn->work;
	BxReader *reader = work->pipeline->reader;
	BxWriter *writer = work->pipeline->writer;
	BxUnit next = *turn->unit;

	if (reader->routine->settle)
		reader->routine->settle(reader, chunk);
	if (writer->routine->save)
		next.state = writer->routine->save(writer);

	/* A step that never ends has no result that emptying its target could spoil. */
	if (!turn->follows)
		watch_targets(turn, chunk, tally, &next);
	store_rejects(turn, chunk);
	PopActiveSnapshot();

	next.phase = chunk->last ? phase_after_last_chunk(work->pipeline) : BX_PHASE_WORK;
	if (next.phase == BX_PHASE_WRITTEN && bx_units_unfinished(next.step_id) == 1)
		next.phase = BX_PHASE_FINISH;
	next.position = chunk->next;
	next.done = chunk->last ? 1 : chunk->done;
	next.counts.read += count;
	next.counts.written += tally->written;
	next.counts.filtered += tally->filtered;
	next.counts.skipped += list_length(chunk->rejects);
	next.counts.chunks += count > 0;
	next.chunk_size =
		bx_pacing_learn(&work->pacing, turn, chunk->limit, count, tally->subtransactions, began_at);

	/* A file that is ahead of its checkpoint is cut back, until it is about to be published. */
	bx_turn_commit(turn, &next,
				   (chunk->last && writer->flushes) || work->pipeline->scope->effects.nonlocal);
	turn->singly = Max(turn->singly - 1, 0);
	work->staged = 0;
	bx_slot_set_waiting(nullptr);
}

/* Ends the transaction of a chunk that moves no checkpoint. */
static void
commit_nothing(BxTurn *turn, const BxChunk *chunk, uint32 version, bool durable)
{
	BxPartitionWork *work = turn->work;
	BxUnit *unit = turn->unit;

	PopActiveSnapshot();
	if (chunk->idle != nullptr)
		turn->wait = (BxWait) {MemoryContextStrdup(chunk->context, chunk->idle), chunk->idle_until,
							   durable ? BX_NO_TOPIC : work->pipeline->reader->topic, version};
	if (work->pacing.rate > 0)
		bx_pace_refund(turn->visit->id, BX_PACE_ITEMS, chunk->limit);
	if (!durable && unit->interruptions + unit->failures + turn->singly > 0)
	{
		unit->interruptions = unit->failures = turn->singly = 0;
		bx_unit_checkpoint(unit);
	}
	bx_turn_end(durable);
}

static void
do_chunk(BxTurn *turn, int limit)
{
	BxPartitionWork *work = turn->work;
	BxReader *reader = work->pipeline->reader;
	TimestampTz began_at = GetCurrentTimestamp();
	BxChunk chunk = {.context = CurrentMemoryContext,
					 .limit = work->staged > 0 ? work->staged : limit,
					 .admit = bx_isolate_admit,
					 .tolerates = bx_isolate_tolerates,
					 .admit_arg = &work->tolerance};
	uint32 version = reader->topic != BX_NO_TOPIC ? bx_topic_version(reader->topic) : 0;
	BxTally tally;
	int count;

	work->tolerance.skipped = turn->unit->counts.skipped;
	work->tolerance.singly = turn->singly > 0;
	if (reader->routine->fetch)
		reader->routine->fetch(reader, turn->unit->position, chunk.limit);
	begin_chunk(turn, &chunk);
	bx_pipeline_read(work->pipeline, turn->unit->position, &chunk);
	count = chunk.items->count + list_length(chunk.rejects);

	if (chunk.idle != nullptr)
		commit_nothing(turn, &chunk, version, false);
	else if (bx_isolate_write(&chunk, turn->unit->state, &tally) == BX_FLUSH_DONE)
		commit_chunk(turn, &chunk, count, &tally, began_at);
	else
	{
		work->pipeline->writer->routine->stage(work->pipeline->writer);
		commit_nothing(turn, &chunk, version, true);
		work->staged = count;
	}
}

/* Takes over what a reader or writer has counted of its own retries. */
static void
collect_retries(BxTurn *turn)
{
	BxScope *scope = turn->work->pipeline->scope;

	turn->unit->counts.retries += scope->retries;
	turn->gave_up = scope->gave_up;
	scope->retries = 0;
	scope->gave_up = false;
}

void
bx_partition_round(BxTurn *turn)
{
	int limit;

	if (turn->work == nullptr)
	{
		turn->work = MemoryContextAllocZero(turn->context, sizeof(BxPartitionWork));
		turn->work->context =
			AllocSetContextCreate(turn->context, "batchx pipeline", ALLOCSET_DEFAULT_SIZES);
	}
	if (!turn->work->open)
		open_partition(turn);
	else if (turn->unit->phase == BX_PHASE_FINISH)
		finish_step(turn);
	else if ((limit = bx_pacing_admit(&turn->work->pacing, turn)) > 0)
	{
		PG_TRY();
		{
			do_chunk(turn, limit);
		}
		PG_FINALLY();
		{
			collect_retries(turn);
		}
		PG_END_TRY();
	}
}
