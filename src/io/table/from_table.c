/*
 * from_table.c
 *		batch_from_table and batch_from_query.
 *
 * Every row that is there throughout the step with an unchanged key is read
 * exactly once.  source.h tells the ways in which that is done.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "io/table/split.h"
#include "io/table/stage.h"
#include "io/table/walk.h"
#include "query/syntax.h"
#include "util/json.h"

/* A walk's progress rests on an estimate, so it stops short of this until the end. */
constexpr double NEARLY_DONE = 0.99;

constexpr int PREVIEW_ROWS = 10000;

/* A smaller table is read whole sooner than the step is prepared again for fewer columns. */
constexpr int FEW_PAGES = 16;

static Oid
find_relation(const char *name)
{
	Oid relid = RangeVarGetRelid(bx_syntax_relation(name), AccessShareLock, false);
	char kind = get_rel_relkind(relid);

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_VIEW &&
		kind != RELKIND_MATVIEW && kind != RELKIND_FOREIGN_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a table or view", name));
	if (get_rel_persistence(relid) == RELPERSISTENCE_TEMP)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot read temporary table \"%s\"", name),
				errdetail("A job runs in sessions of its own."), errhint("Use an ordinary table."));
	return relid;
}

static BxReader *
table_create(BxScope *scope, Jsonb *spec)
{
	char *filter = bx_json_text(spec, "filter", nullptr);

	if (filter)
		bx_query_check_expression(filter);
	return &bx_source_of_relation(scope, find_relation(bx_json_text(spec, "relation", nullptr)),
								  filter, bx_json_text(spec, "key", nullptr))
				->reader;
}

static BxReader *
query_create(BxScope *scope, Jsonb *spec)
{
	return &bx_source_of_query(scope, bx_json_text(spec, "sql", nullptr),
							   bx_json_text(spec, "key", nullptr))
				->reader;
}

static void
source_split(BxReader *reader, BxSplit *split)
{
	BxSource *source = (BxSource *) reader;
	BxJsonBuilder shared;

	if (reader->scope->mode == BX_MODE_PREVIEW)
		bx_split_add(split, bx_position_save(source->key, &(BxPosition) {}), 1);
	else
		bx_source_split(source, split);

	bx_json_begin(&shared);
	bx_json_put_text(&shared, "key", source->key->text);
	bx_json_put_int(&shared, "signature", bx_codec_signature(source->key->codec));
	bx_json_put_int(&shared, "least", source->least);
	split->shared = bx_json_end(&shared);
}

static void
source_open(BxReader *reader, Jsonb *shared, Jsonb *saved)
{
	BxSource *source = (BxSource *) reader;
	char *key = bx_json_text(shared, "key", "");
	BxPosition position;

	/* A better index may have come since the step started. */
	if (strcmp(key, source->key->text) != 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(reader->scope->context);

		source->key = bx_key_parse(key, reader->desc);
		MemoryContextSwitchTo(caller);
	}
	bx_codec_check(source->key->codec, bx_json_int(shared, "signature", 0));
	source->least = bx_json_int(shared, "least", 0);
	bx_position_load(source->key, saved, &position);
	source->has_copies = position.row < position.end && position.identity == nullptr;
}

/* Rows that may be staged keep all their columns, which a mended processor could want. */
static void
table_narrow(BxReader *reader, const Bitmapset *columns)
{
	BxSource *source = (BxSource *) reader;

	if (bx_source_is_table(source) && !source->has_copies && bx_source_pages(source) >= FEW_PAGES &&
		(bx_source_is_changed(source) || bx_stage_uses_identity(source)))
		bx_source_narrow(source, columns);
}

/*
 * A preview stages nothing, so it runs the query anew for each chunk.  Each is
 * as large as all before it, lest a processor that drops rows make that slow.
 */
static void
read_preview(BxSource *source, BxPosition *position, BxChunk *chunk)
{
	int64 limit = Max(chunk->limit, Min(position->read, PREVIEW_ROWS));
	char *sql = psprintf("%s%s OFFSET " INT64_FORMAT " LIMIT " INT64_FORMAT,
						 bx_source_select(source, nullptr, "true"),
						 bx_key_order_by(source->key, false), position->read, limit);

	source->first_row = position->read;
	bx_query_run(bx_source_prepare(source, sql, 0, nullptr, BX_PLAN_USUAL), nullptr, chunk->items);
	chunk->last = chunk->items->count < limit;
}

static void
source_read(BxReader *reader, Jsonb *saved, BxChunk *chunk)
{
	BxSource *source = (BxSource *) reader;
	int limit = Max(chunk->limit, source->least);
	BxPosition position;

	bx_position_load(source->key, saved, &position);
	if (reader->scope->mode == BX_MODE_PREVIEW)
		read_preview(source, &position, chunk);
	else
	{
		if (position.row < position.end)
			bx_stage_read(source, &position, limit, chunk);
		else if (position.walks)
			bx_walk_read(source, &position, limit, chunk);
		chunk->last = position.row == position.end && !position.walks;
	}

	position.read += chunk->items->count;
	chunk->next = bx_position_save(source->key, &position);
	chunk->done =
		chunk->last ? 1 : Min((double) position.read / Max(position.expected, 1), NEARLY_DONE);
}

static char *
source_locate(BxReader *reader, const BxChunk *chunk, int item)
{
	BxSource *source = (BxSource *) reader;
	BxKeyValue value;

	if (source->key->count == 0)
		return psprintf("row " INT64_FORMAT, source->first_row + item + 1);
	bx_key_of_item(source->key, chunk->items, item, &value);
	return bx_key_show(source->key, &value);
}

const BxReaderRoutine bx_table_reader = {
	.kind = "from_table",
	.identity = (const char *const[]) {"relation", "filter", "key", nullptr},
	.create = table_create,
	.split = source_split,
	.open = source_open,
	.narrow = table_narrow,
	.read = source_read,
	.locate = source_locate,
};

const BxReaderRoutine bx_query_reader = {
	.kind = "from_query",
	.identity = (const char *const[]) {"sql", "key", nullptr},
	.create = query_create,
	.split = source_split,
	.open = source_open,
	.read = source_read,
	.locate = source_locate,
};
