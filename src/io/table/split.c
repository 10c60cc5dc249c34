/*
 * split.c
 *		Choose how a source will be read, and cut it into partitions.
 *
 * The partitions of a walk adjoin, from the first key to the last as they are
 * now.  Only their balance rests on estimates.
 */
#include "postgres.h"

#include "io/table/sample.h"
#include "io/table/served.h"
#include "io/table/split.h"
#include "io/table/stage.h"

/* Fewer rows than this are not worth more partitions than workers. */
constexpr int SMALL_ROWS = 100000;

/* A filter that leaves fewer rows a page than this passes over most. */
constexpr int SPARSE_ROWS = 4;

/* A sample is too thin with fewer keys than this for each worker. */
constexpr int KEYS_PER_WORKER = 16;

/* Where each chunk has to scan the whole source: how often, and how much, at most. */
constexpr int MAX_SCANS = 100;
constexpr int MAX_SCANNED_MB = 64;

/*
 * The share of the rows that lies before the end of a partition.  Each worker
 * gets a large one, and then smaller ones, so that all finish at about the same
 * time even if the estimates are wrong or some rows cost more than others.
 */
static double
share_through(int partition, int workers, double rows)
{
	static const double rounds[] = {0, 0.7, 0.92, 1};
	int round = partition / workers;
	double within = (partition % workers + 1.0) / workers;

	if (workers == 1 || rows < SMALL_ROWS)
		return round == 0 ? within : 1;
	if (round + 1 >= (int) lengthof(rounds))
		return 1;
	return rounds[round] * (1 - within) + rounds[round + 1] * within;
}

static void
add_partition(BxSource *source, BxSplit *split, BxPosition *position, double rows)
{
	position->expected = Max(rows, 1);
	bx_split_add(split, bx_position_save(source->key, position), position->expected);
}

static void
limit_scans(BxSource *source, double rows)
{
	if (rows > MAX_SCANS * MAX_SCANS)
		source->least = Min(rows / MAX_SCANS, PG_INT32_MAX);
}

static void
split_staged(BxSource *source, BxSplit *split)
{
	BxPosition position = {};
	int64 rows;

	bx_stage_all(source, &position);
	rows = position.end;
	if (position.identity && !bx_key_is_served(source, source->identity, nullptr))
		limit_scans(source, rows);

	for (int i = 0; position.row < rows; i++, position.row = position.end)
	{
		position.end = rows * share_through(i, source->reader.scope->workers, rows);
		if (position.end > position.row)
			add_partition(source, split, &position, position.end - position.row);
	}
}

/* The first or last key among the rows that meet a condition, if there are any. */
static bool
find_end(BxSource *source, const char *condition, bool last, bool served, BxKeyValue *result)
{
	BxItems *found = bx_items_create(source->key->desc);
	char *sql = psprintf("%s%s LIMIT 1", bx_source_select(source, source->key, condition),
						 bx_key_order_by(source->key, last));

	if (bx_query_run(
			bx_source_prepare(source, sql, 0, nullptr, served ? BX_PLAN_WALK : BX_PLAN_USUAL),
			nullptr, found) == 0)
		return false;
	bx_key_from_row(source->key, found, 0, result);
	return true;
}

static List *
add_range(List *ranges, BxSource *source, const char *condition, bool served)
{
	BxRange *range = palloc(sizeof(BxRange));

	range->includes_low = true;
	if (find_end(source, condition, false, served, &range->low) &&
		find_end(source, condition, true, served, &range->high))
		ranges = lappend(ranges, range);
	return ranges;
}

/* A range that ended at NULL would take in all higher keys to come, so NULL gets its own. */
static List *
find_ranges(BxSource *source, bool served)
{
	const BxKeyColumn *first = &source->key->columns[0];
	List *ranges = add_range(NIL, source, "true", served);
	BxRange *whole = ranges ? linitial(ranges) : nullptr;

	if (!whole || source->key->count == 0 || !whole->high.nulls[0] || whole->low.nulls[0])
		return ranges;
	ranges = add_range(NIL, source, psprintf("%s IS DISTINCT FROM NULL", first->sql), served);
	return add_range(ranges, source, psprintf("%s IS NOT DISTINCT FROM NULL", first->sql), served);
}

/* How many of the sample's keys come before a value, or also equal it. */
static int
rank(BxKey *key, const BxItems *keys, const BxKeyValue *value, bool or_equal)
{
	int count = 0;

	for (; count < keys->count; count++)
	{
		BxKeyValue sampled;
		int order;

		bx_key_from_row(key, keys, count, &sampled);
		order = bx_key_compare(key, &sampled, value, nullptr);
		if (order > 0 || (order == 0 && !or_equal))
			break;
	}
	return count;
}

static BxSample
clip_sample(BxSource *source, BxSample sample, List *ranges)
{
	int first = rank(source->key, sample.keys, &((BxRange *) linitial(ranges))->low, false);
	int end = Max(first, rank(source->key, sample.keys, &((BxRange *) llast(ranges))->high, true));

	sample.rows *= (double) (end - first) / Max(sample.keys->count, 1);
	*sample.keys = bx_items_slice(sample.keys, first, end);
	return sample;
}

/* Completes a sample that may have no keys yet. */
static void
complete_sample(BxSource *source, BxSample *sample, List *ranges)
{
	int workers = source->key->count > 0 ? source->reader.scope->workers : 1;

	if (sample->keys)
		*sample = clip_sample(source, *sample, ranges);
	else
	{
		BxSource *table = bx_sample_key_table(source);
		double planned = bx_source_plan(source)->planTree->plan_rows;

		*sample = table ? clip_sample(source, bx_sample_pages(table), ranges)
						: (BxSample) {bx_items_create(source->key->desc)};
		sample->rows = sample->rows > 0 ? Min(sample->rows, planned) : planned;
	}
	if (workers > 1 && sample->keys->count < KEYS_PER_WORKER * workers)
		*sample = bx_sample_rows(source);
}

static void
cut_range(BxSource *source, BxSplit *split, const BxRange *range, const BxSample *sample)
{
	BxKey *key = source->key;
	const BxItems *keys = sample->keys;
	BxPosition position = {.walks = true, .range = *range};
	int taken = rank(key, keys, &range->low, false);
	int end = rank(key, keys, &range->high, true);
	double weight = sample->rows / Max(keys->count, 1);

	for (int i = 0;; i++)
	{
		int cut = keys->count * share_through(i, source->reader.scope->workers, sample->rows);
		BxKeyValue *high = &position.range.high;

		if (cut >= end)
			break;
		if (cut <= taken)
			continue;
		bx_key_from_row(key, keys, cut - 1, high);
		if (bx_key_compare(key, high, &range->high, nullptr) >= 0)
			break;
		if (bx_key_compare(key, high, &position.range.low, nullptr) < 0)
			continue;

		cut = rank(key, keys, high, true);
		add_partition(source, split, &position, (cut - taken) * weight);
		position.range.low = *high;
		position.range.includes_low = false;
		taken = Max(taken, cut);
	}
	position.range.high = range->high;
	add_partition(source, split, &position, keys->count > 0 ? (end - taken) * weight : weight);
}

static void
split_walk(BxSource *source, BxSplit *split, BxSample *sample, bool served)
{
	List *ranges = find_ranges(source, served);
	ListCell *cell;

	if (ranges == NIL)
		return;
	complete_sample(source, sample, ranges);
	if (!served && !(source->distributed && source->identity))
		limit_scans(source, sample->rows);
	foreach(cell, ranges)
		cut_range(source, split, lfirst(cell), sample);
}

static void
check_small(const BxSource *source, double pages)
{
	if (pages * BLCKSZ > MAX_SCANNED_MB * 1024.0 * 1024.0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot change %s in chunks without an index", source->from),
				source->key->count > 0
					? errdetail("No index serves key \"%s\", and it is larger than %d MB.",
								source->key->text, MAX_SCANNED_MB)
					: errdetail("It has no key, and is larger than %d MB.", MAX_SCANNED_MB),
				errhint("Add a primary key, or a B-tree index on columns that the step does not "
						"change."));
}

/* A walk would come upon the rows that the step itself inserts. */
static bool
feeds_itself(const BxSource *source, List *walked)
{
	ListCell *cell;

	foreach(cell, source->reader.scope->effects.inserts)
		if (list_member_oid(walked, lfirst_oid(cell)))
			return true;
	return false;
}

/* It would also come again upon the rows whose key the step raises. */
static bool
moves_keys(const BxSource *source)
{
	for (int i = 0; i < source->key->count; i++)
		if (list_member(source->reader.scope->effects.assigned,
						makeString(NameStr(TupleDescAttr(source->key->desc, i)->attname))))
			return bx_source_is_changed(source);
	return false;
}

/*
 * A walk is slow if it goes to another page for each row, or passes over nearly
 * all rows.  Several workers share that, but not a scan that stages them.
 */
static bool
is_quicker_staged(BxSource *source, const BxSample *sample, double pages)
{
	if (!sample->keys)
		return false;
	if (!sample->scattered && source->reader.scope->workers > 1 &&
		IsA(bx_source_plan(source)->planTree, SeqScan))
		return false;
	if (source->filter && sample->rows < pages)
		return bx_stage_uses_identity(source);
	return (sample->scattered || (source->filter && sample->rows < SPARSE_ROWS * pages)) &&
		   bx_stage_may_reorder(source);
}

void
bx_source_split(BxSource *source, BxSplit *split)
{
	List *walked = NIL;
	bool served = bx_key_is_served(source, source->key, &walked);
	double pages = bx_source_pages(source);
	BxSample sample = {};

	if ((!served || feeds_itself(source, walked) || moves_keys(source)) &&
		bx_stage_is_possible(source))
	{
		split_staged(source, split);
		return;
	}
	if (!served)
		check_small(source, pages);

	if (bx_source_is_table(source))
		sample = bx_sample_pages(source);

	if (pages >= BX_LARGE_PAGES && is_quicker_staged(source, &sample, pages))
		split_staged(source, split);
	else
		split_walk(source, split, &sample, served);
}
