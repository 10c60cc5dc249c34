/*
 * walk.c
 *		Read the next chunk of a range, in key order.
 *
 * A position is a key value, so a chunk never ends between rows with the same
 * one.  It ends before them instead.  If they come first it takes them all, or,
 * if they are too many, stages them for the chunks that follow.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "io/table/stage.h"
#include "io/table/walk.h"

/* Rows with one key value are too many when they pass both of these, or fill a chunk. */
constexpr int MANY_ROWS = 1000;
constexpr int MANY_CHUNKS = 4;

/* What they may weigh when they cannot be staged. */
constexpr int MAX_VALUE_MB = 512;

typedef enum Ending
{
	AT_RANGE_END,
	AT_CHUNK_END,
	AT_LARGE_VALUE,
} Ending;

typedef struct Walk
{
	BxSource *source;
	BxCollector collector;
	int limit;
	bool extending; /* the chunk is full, and all its rows have the same key */
	Ending ending;
} Walk;

static bool
item_has_key(const Walk *walk, int row, const BxKeyValue *value)
{
	BxKeyValue item;

	bx_key_of_item(walk->source->key, walk->collector.out, row, &item);
	return bx_key_compare(walk->source->key, &item, value, nullptr) == 0;
}

/* The first item with this key, which the last item has. */
static int
first_with_key(const Walk *walk, const BxKeyValue *value)
{
	int low = 0;
	int high = walk->collector.out->count - 1;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (item_has_key(walk, middle, value))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static bool
should_stage(const Walk *walk, const BxKeyValue *value)
{
	int count = walk->collector.out->count;

	if (walk->collector.bytes < BX_CHUNK_BYTES &&
		(count < MANY_ROWS || count / MANY_CHUNKS < walk->limit))
		return false;
	if (bx_stage_is_possible(walk->source))
		return true;

	if (walk->collector.bytes > (Size) MAX_VALUE_MB * 1024 * 1024)
		ereport(
			ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			errmsg("the rows of %s with %s take more than %d MB", walk->source->from,
				   walk->source->key->count > 0 ? bx_key_show(walk->source->key, value) : "no key",
				   MAX_VALUE_MB),
			errdetail("The step changes them and nothing tells them apart, so they must all "
					  "be in one chunk."),
			errhint("Give the table a primary key and restart the run, or choose a key with "
					"more values."));
	return false;
}

/* Decides about a row that comes when the chunk is full.  Returns whether to take it. */
static bool
takes_extra_row(Walk *walk, TupleTableSlot *slot)
{
	BxItems *items = walk->collector.out;
	BxKeyValue value;

	slot_getallattrs(slot);
	bx_key_extract(walk->source->key, slot->tts_values, slot->tts_isnull, &value);
	if (!item_has_key(walk, items->count - 1, &value))
		walk->ending = AT_CHUNK_END;
	else if (!walk->extending && !item_has_key(walk, 0, &value))
	{
		items->count = first_with_key(walk, &value);
		walk->ending = AT_CHUNK_END;
	}
	else if (should_stage(walk, &value))
		walk->ending = AT_LARGE_VALUE;
	else
		walk->extending = true;
	return walk->ending == AT_RANGE_END;
}

static bool
take_until_full(TupleTableSlot *slot, void *arg)
{
	Walk *walk = arg;
	bool full =
		walk->collector.out->count >= walk->limit || walk->collector.bytes >= BX_CHUNK_BYTES;

	if (unlikely(full) && !takes_extra_row(walk, slot))
		return false;
	bx_source_collect(walk->source, &walk->collector, slot);
	return true;
}

static bool
take_all(TupleTableSlot *slot, void *arg)
{
	Walk *walk = arg;

	bx_source_collect(walk->source, &walk->collector, slot);
	return true;
}

static void
scan(Walk *walk, const BxRange *range, const char *tail, BxTake take)
{
	BxSource *source = walk->source;
	List *conditions = bx_range_conditions(source->key, range);
	BxRangeArgs args;
	ListCell *cell;

	bx_range_args(source->key, range, &args);
	walk->ending = AT_RANGE_END;
	foreach(cell, conditions)
	{
		char *sql = psprintf("%s%s%s", bx_source_select(source, nullptr, lfirst(cell)),
							 bx_key_order_by(source->key, false), tail);

		bx_query_each(
			bx_source_statement(source, sql, args.count, args.types),
			&(BxQueryInput) {.args = args.values, .argnulls = args.nulls, .by_pages = true}, take,
			walk);
		if (walk->ending != AT_RANGE_END)
			break;
	}
}

/*
 * Other servers send all that they are asked for, so they get a limit.  It is
 * a power of two, to need few statements, and will not do if the key repeats.
 */
static void
scan_chunk(Walk *walk, const BxRange *range)
{
	Walk fresh = *walk;

	if (walk->source->distributed)
	{
		scan(walk, range, psprintf(" LIMIT %u", pg_nextpower2_32(walk->limit + 1)),
			 take_until_full);
		if (walk->ending != AT_RANGE_END || !walk->extending)
			return;
		*walk = fresh;
		walk->collector.out->count = 0;
	}
	scan(walk, range, "", take_until_full);
}

void
bx_walk_read(BxSource *source, BxPosition *position, int limit, BxChunk *chunk)
{
	BxItems *items = chunk->items;
	Walk walk = {.source = source, .limit = limit};
	BxRange covered = position->range;
	Ending ending;

	bx_source_reserve(items, limit);
	bx_collect_init(&walk.collector, items, nullptr);
	scan_chunk(&walk, &position->range);
	ending = walk.ending;
	if (ending != AT_RANGE_END)
		bx_key_of_item(source->key, items, items->count - 1, &covered.high);

	if (ending == AT_LARGE_VALUE)
	{
		items->count = 0;
		bx_stage_value(source, &covered.high, position);
	}
	else if (chunk->lock_rows)
	{
		/*
		 * A locking scan returns the latest version of a row, whose key may
		 * have changed, so it must not be the one that finds the chunk's end.
		 */
		items->count = 0;
		scan(&walk, &covered, BX_SOURCE_LOCK, take_all);
	}

	position->walks = ending != AT_RANGE_END;
	position->range.low = covered.high;
	position->range.includes_low = false;
}
