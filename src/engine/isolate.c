/*
 * isolate.c
 *		Write a chunk, and set its bad items aside.
 *
 * Items are tried in ranges, in order, each range in a subtransaction.  A
 * range that fails is narrowed, starting from the item at which the error
 * struck.  An item is rejected only when it fails alone, after all good items
 * before it are written, so the rejects do not depend on where ranges fall.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "engine/isolate.h"
#include "engine/turn.h"
#include "job/skip.h"
#include "util/attempt.h"

/* With more, a transaction overflows its cache of subtransaction ids and slows every session. */
constexpr int MAX_KEPT = 56;

typedef struct Attempt
{
	BxTolerance *tolerance;
	BxChunk *chunk;
	BxItems items;
	MemoryContext scratch;
	const char *phase;
	int suspect; /* the item that its error struck, or -1 */
	BxTally tally;
} Attempt;

static bool
is_items_fault(const BxTolerance *tolerance, const ErrorData *error)
{
	BxTrouble trouble = bx_trouble_of(error);

	if (trouble == BX_TROUBLE_LOCK || trouble == BX_TROUBLE_CHANGE ||
		(error->sqlerrcode == ERRCODE_QUERY_CANCELED && trouble != BX_TROUBLE_TIMEOUT))
		return false;
	if (tolerance->pipeline->reader->takes_back)
		return trouble == BX_TROUBLE_OTHER || (tolerance->singly && trouble != BX_TROUBLE_OUTAGE);
	return trouble != BX_TROUBLE_TIMEOUT && bx_skip_matches(tolerance->codes, error->sqlerrcode);
}

static void
raise_at(ErrorData *error, const char *location)
{
	ErrorData placed = *error;

	if (location != nullptr && strstr(error->message, location) == nullptr)
		placed.message = psprintf("%s (at %s)", error->message, location);

	/* Only an error that was really raised has all that raising it again needs. */
	if (error->message_id != nullptr)
		ReThrowError(&placed);
	bx_error_report(ERROR, &placed, nullptr);
}

static void
raise_past_limit(const BxChunk *chunk, const BxReject *reject)
{
	const BxTolerance *tolerance = chunk->admit_arg;
	ErrorData error = *reject->error;

	if (tolerance->limit > 0)
		error.message = psprintf("skip_limit of " INT64_FORMAT " is exceeded: %s", tolerance->limit,
								 error.message);
	if (error.hint == nullptr && tolerance->pipeline->scope->mode == BX_MODE_RUN)
		error.hint =
			chunk->copied
				? "Mend the step or raise its skip_limit, and call batch_restart().  "
				  "The item is a staged copy, so a mended source needs from_step."
				: "Mend the item or raise the step's skip_limit, and call batch_restart().";
	raise_at(&error, reject->location);
}

static bool
is_within_limit(const BxTolerance *tolerance, int64 rejects)
{
	return tolerance->pipeline->reader->takes_back ||
		   rejects <= tolerance->limit - tolerance->skipped;
}

bool
bx_isolate_tolerates(const BxChunk *chunk, const ErrorData *error)
{
	return is_items_fault(chunk->admit_arg, error) &&
		   is_within_limit(chunk->admit_arg, list_length(chunk->rejects) + 1);
}

void
bx_isolate_admit(BxChunk *chunk, BxReject *reject)
{
	BxTolerance *tolerance = chunk->admit_arg;
	BxReader *reader = tolerance->pipeline->reader;

	if (reject->item >= 0)
		reject->location = reader->routine->locate(reader, chunk, reject->item);
	if (!is_items_fault(tolerance, reject->error))
		raise_at(reject->error, reject->location);
	if (!is_within_limit(tolerance, list_length(chunk->rejects) + 1))
		raise_past_limit(chunk, reject);
	if (reject->item >= 0)
		reject->content = bx_items_json(chunk->items, reject->item);
}

void
bx_isolate_check_limit(const BxChunk *chunk)
{
	const BxTolerance *tolerance = chunk->admit_arg;

	if (!is_within_limit(tolerance, list_length(chunk->rejects)))
		raise_past_limit(
			chunk, list_nth(chunk->rejects, (int) Max(tolerance->limit - tolerance->skipped, 0)));
}

static int
count_origins(const BxItems *rows)
{
	int count = 0;

	for (int row = 0; row < rows->count; row++)
		count += row == 0 || bx_items_origin(rows, row) != bx_items_origin(rows, row - 1);
	return count;
}

/* Fires deferred constraints now, and leaves later ranges as free as they were. */
static void
check_constraints(void)
{
	AfterTriggerSetState(&(ConstraintsSetStmt) {T_ConstraintsSetStmt, NIL, false});
	AfterTriggerSetState(&(ConstraintsSetStmt) {T_ConstraintsSetStmt, NIL, true});
}

static void
write_range(void *arg)
{
	Attempt *attempt = arg;
	BxPipeline *pipeline = attempt->tolerance->pipeline;
	BxWriter *writer = pipeline->writer;
	MemoryContext caller = MemoryContextSwitchTo(attempt->scratch);
	const BxItems *rows = &attempt->items;
	int rejects = list_length(attempt->chunk->rejects);
	int stored = 0;

	bx_current_item = -1;
	attempt->phase = "process";
	attempt->tally.filtered = 0;
	if (pipeline->processor != nullptr)
	{
		rows = bx_processor_run(pipeline->processor, rows);
		attempt->tally.filtered = attempt->items.count - count_origins(rows);
	}
	bx_current_item = -1;
	attempt->phase = "write";
	if (rows->count > 0)
		stored = writer->routine->write(writer, rows, nullptr);
	bx_current_item = -1;
	if (pipeline->scope->skipping || writer->flushes)
		check_constraints();

	attempt->tally.written = stored;
	attempt->tally.filtered +=
		rows->count - stored - (list_length(attempt->chunk->rejects) - rejects);
	MemoryContextSwitchTo(caller);
}

static void
conclude(Attempt *attempt, int rejects, bool keep)
{
	BxWriter *writer = attempt->tolerance->pipeline->writer;
	void (*hook)(BxWriter *) = keep ? writer->routine->keep : writer->routine->undo;

	if (hook != nullptr)
		hook(writer);
	if (!keep)
		attempt->chunk->rejects = list_truncate(attempt->chunk->rejects, rejects);
	MemoryContextReset(attempt->scratch);
}

/*
 * Writes a range that has just proved good, with no subtransaction.  If it fails
 * after all, as when another partition has taken a key, the chunk must give way.
 */
static void
write_proven_range(Attempt *attempt)
{
	ErrorData *error = bx_catch(write_range, attempt);

	if (error != nullptr && is_items_fault(attempt->tolerance, error))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("could not write the chunk due to concurrent changes"));
	if (error != nullptr)
		ReThrowError(error);
}

/* Writes rows "first" up to "end" of the items, or returns the error and writes nothing. */
static ErrorData *
try_range(Attempt *attempt, const BxItems *items, int first, int end, BxTally *total)
{
	int rejects = list_length(attempt->chunk->rejects);
	bool keep = total->subtransactions < MAX_KEPT;
	ErrorData *error;
	int spared;

	attempt->items = bx_items_slice(items, first, end);
	bms_free(attempt->chunk->spared);
	attempt->chunk->spared = nullptr;
	do
	{
		spared = bms_num_members(attempt->chunk->spared);
		error = bx_attempt(write_range, attempt, keep);
		attempt->suspect = bx_current_item;
		conclude(attempt, rejects, keep && error == nullptr);
	} while (error != nullptr && bms_num_members(attempt->chunk->spared) > spared);
	if (error != nullptr)
		return error;

	if (!keep)
	{
		write_proven_range(attempt);
		conclude(attempt, rejects, true);
	}
	total->written += attempt->tally.written;
	total->filtered += attempt->tally.filtered;
	total->subtransactions++;
	return nullptr;
}

/* The row of a range that is this item, or -1. */
static int
row_of(const BxItems *items, int first, int end, int item)
{
	for (int row = first; item >= 0 && row < end; row++)
	{
		if (bx_items_origin(items, row) == item)
			return row;
	}
	return -1;
}

static bool
fails_with(Attempt *attempt, const BxItems *items, int first, int end, const ErrorData *error)
{
	int rejects = list_length(attempt->chunk->rejects);
	ErrorData *again;

	attempt->items = bx_items_slice(items, first, end);
	again = bx_attempt(write_range, attempt, false);
	conclude(attempt, rejects, false);
	return again != nullptr && again->sqlerrcode == error->sqlerrcode &&
		   strcmp(again->message, error->message) == 0;
}

/*
 * The row that gives a range's error by itself, or -1.  A join or a foreign key
 * does not tell.  The step is about to fail, so nothing that is tried is kept.
 */
static int
find_culprit(Attempt *attempt, const BxItems *items, int first, int end, const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	if ((category != ERRCODE_DATA_EXCEPTION &&
		 category != ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION) ||
		attempt->tolerance->pipeline->scope->effects.nonlocal)
		return -1;
	while (end - first > 1)
	{
		int middle = first + ((end - first) / 2);

		if (fails_with(attempt, items, first, middle, error))
			end = middle;
		else
			first = middle;
	}
	return fails_with(attempt, items, first, end, error) ? first : -1;
}

static void
raise_from_range(const Attempt *attempt, ErrorData *error, int item)
{
	BxReader *reader = attempt->tolerance->pipeline->reader;

	if (item >= 0 && bx_trouble_of(error) == BX_TROUBLE_OTHER)
		bx_chunk_reject_item(attempt->chunk, item, attempt->phase, error);
	raise_at(error, item >= 0 && bx_trouble_of(error) == BX_TROUBLE_TIMEOUT
						? reader->routine->locate(reader, attempt->chunk, item)
						: nullptr);
}

static void
write_items(Attempt *attempt, const BxItems *items, BxTally *total)
{
	int next = 0;			  /* all before this are written or rejected */
	int after_reject = 0;	  /* the row after the last reject */
	int width = items->count; /* how many to try while none is known to be bad */
	int bad_end = 0;		  /* else some row before this one is */
	int suspect = -1;

	while (next < items->count)
	{
		int end = Min(next + width, items->count);
		ErrorData *error;

		CHECK_FOR_INTERRUPTS();
		if (suspect >= next)
			end = Max(suspect, next + 1);
		else if (bad_end > next)
			end = next + Max((bad_end - next) / 2, 1);
		error = try_range(attempt, items, next, end, total);
		if (error == nullptr)
		{
			if (bad_end <= next)
				width = Min(width * 2, items->count);
			next = end;
			continue;
		}

		suspect = end - next == 1 ? next : row_of(items, next, end, attempt->suspect);
		if (!attempt->tolerance->pipeline->scope->skipping ||
			!is_items_fault(attempt->tolerance, error))
		{
			suspect = suspect >= 0 ? suspect : find_culprit(attempt, items, next, end, error);
			raise_from_range(attempt, error, suspect >= 0 ? bx_items_origin(items, suspect) : -1);
		}
		bad_end = end;
		if (end - next > 1)
			FreeErrorData(error);
		else
		{
			/* Expect the next bad item about as far off as this one was. */
			bx_chunk_reject_item(attempt->chunk, bx_items_origin(items, next), attempt->phase,
								 error);
			width = Max(next - after_reject, 1);
			after_reject = ++next;
		}
	}
}

static const BxItems *
items_not_rejected(const BxChunk *chunk)
{
	bool *keep = palloc(chunk->items->count);
	ListCell *cell;

	memset(keep, true, chunk->items->count);
	foreach(cell, chunk->rejects)
	{
		const BxReject *reject = lfirst(cell);

		if (reject->item >= 0)
			keep[reject->item] = false;
	}
	return bx_items_select(chunk->items, keep);
}

static BxFlush
write_and_flush(Attempt *attempt, const BxItems *items, Jsonb *state, BxTally *tally)
{
	BxWriter *writer = attempt->tolerance->pipeline->writer;

	*tally = (BxTally) {};
	if (writer->routine->begin)
		writer->routine->begin(writer, state);
	write_items(attempt, items, tally);
	return writer->routine->flush ? writer->routine->flush(writer, attempt->chunk) : BX_FLUSH_DONE;
}

BxFlush
bx_isolate_write(BxChunk *chunk, Jsonb *state, BxTally *tally)
{
	MemoryContext caller = MemoryContextSwitchTo(chunk->context);
	ResourceOwner owner = CurrentResourceOwner;
	Attempt attempt = {.tolerance = chunk->admit_arg, .chunk = chunk};
	bool may_redo = attempt.tolerance->pipeline->writer->may_redo;
	const BxItems *items = chunk->items;
	BxFlush verdict;

	attempt.scratch = AllocSetContextCreate(chunk->context, "batchx range", ALLOCSET_DEFAULT_SIZES);
	for (;;)
	{
		if (may_redo)
			BeginInternalSubTransaction(nullptr);
		MemoryContextSwitchTo(chunk->context);
		verdict = write_and_flush(&attempt, items, state, tally);
		if (may_redo && verdict == BX_FLUSH_DONE)
			ReleaseCurrentSubTransaction();
		else if (may_redo)
			RollbackAndReleaseCurrentSubTransaction();
		MemoryContextSwitchTo(chunk->context);
		CurrentResourceOwner = owner;
		if (verdict != BX_FLUSH_REJECTED)
			break;
		items = items_not_rejected(chunk);
	}
	MemoryContextSwitchTo(caller);
	return verdict;
}
