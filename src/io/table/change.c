/*
 * change.c
 *		batch_update and batch_delete.
 *
 * They change the rows that the items came from, each once however many rows
 * the processor made of it, and fail unless they changed exactly that many.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "io/table/assignments.h"
#include "io/table/cascade.h"
#include "io/table/match.h"
#include "io/writer.h"
#include "job/spec.h"
#include "query/pages.h"

/* The pages of so many rows are still in the processor's cache when they are changed. */
constexpr int MOST_ITEMS = 4096;

/* A statement for the rows whose keys have NULL in the same columns. */
typedef struct Variant
{
	bool nulls[BX_MATCH_COLUMNS];
	BxQuery *query;
} Variant;

typedef struct Change
{
	BxWriter writer;
	BxMatch match;
	bool deletes;
	const char *command; /* the statement, up to where it takes in other relations */
	const char *joiner;	 /* the word that does so */
	bool uses_items;
	bool is_alone;		/* nothing else in the step is known to change the rows */
	BxCascade *cascade; /* of a move, or NULL */

	TupleDesc desc; /* the items' columns if it uses them, then those to match by */
	int width;		/* of the former */
	List *variants;
	BxQuery *by_places; /* if not NULL, is preferred: it has no join to make */
} Change;

static BxSource *
changed_source(BxScope *scope, const char *writer)
{
	BxSource *source = (BxSource *) scope->reader;
	ListCell *cell;

	if (strcmp(scope->reader->routine->kind, "from_table") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s needs the reader batch_from_table", writer),
				errdetail("It changes the rows that were read, and this step's reader is batch_%s.",
						  scope->reader->routine->kind),
				errhint("To change other rows, use batch_to_sql."));
	foreach(cell, scope->reader->relations)
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("%s cannot change foreign table \"%s\"", writer,
						   get_rel_name(lfirst_oid(cell))),
					errdetail("Its changes do not commit with the chunk, so a crash could lose "
							  "rows or change them twice."),
					errhint("Run the job where the table is, or copy the rows first and change "
							"them in a later step."));
	if (source->relkind == RELKIND_MATVIEW)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("%s cannot change materialized view %s", writer, source->from));
	source->changed = true;
	return source;
}

static BxQuery *
prepare(Change *change, const char *sql, TupleDesc items)
{
	static const Oid places[] = {TIDARRAYOID};
	BxQueryEnv env = bx_scope_env(change->writer.scope, items);

	/* Shown how many rows there are, the planner might scan the table for each chunk. */
	env.generic = true;
	env.nargs = items ? 0 : 1;
	env.argtypes = places;
	return bx_query_prepare(change->cascade ? bx_cascade_statement(change->cascade, sql) : sql,
							&env);
}

static BxQuery *
variant_for(Change *change, const bool *nulls)
{
	const char *aliases = "";
	MemoryContext caller;
	Variant *variant;
	ListCell *cell;

	foreach(cell, change->variants)
	{
		variant = lfirst(cell);
		if (memcmp(variant->nulls, nulls, change->match.width) == 0)
			return variant->query;
	}

	for (int i = 0; i < change->width; i++)
		aliases = psprintf("%s%s%s%s", aliases, i == 0 ? "(" : ", ",
						   bx_assignments_alias(change->match.source, change->desc, i),
						   i == change->width - 1 ? ")" : "");

	caller = MemoryContextSwitchTo(change->writer.scope->context);
	variant = palloc(sizeof(Variant));
	memcpy(variant->nulls, nulls, change->match.width);
	variant->query = prepare(change,
							 psprintf("%s %s items AS " BX_ITEM_ALIAS " %s WHERE %s",
									  change->command, change->joiner, aliases,
									  bx_match_condition(&change->match, BX_ITEM_ALIAS, nulls)),
							 change->desc);
	change->variants = lappend(change->variants, variant);
	MemoryContextSwitchTo(caller);
	return variant->query;
}

static BxWriter *
complete(Change *change, BxSource *source, Jsonb *spec, TupleDesc desc)
{
	BxScope *scope = source->reader.scope;
	const bool no_nulls[BX_MATCH_COLUMNS] = {false};

	change->writer.scope = scope;
	change->is_alone = bx_json_equal(scope->writer_spec, spec);
	bx_match_init(&change->match, source);
	if (change->deletes && !change->is_alone && bx_source_is_table(source) && !source->distributed)
		change->cascade = bx_cascade_find(source);
	change->writer.any_order = change->cascade == nullptr;
	change->writer.most_items = MOST_ITEMS;

	change->writer.inputs.some = !change->uses_items;
	change->width = change->uses_items ? desc->natts : 0;
	change->desc = CreateTemplateTupleDesc(change->width + change->match.width);
	for (int i = 0; i < change->width; i++)
		TupleDescCopyEntry(change->desc, i + 1, desc, i + 1);
	bx_match_describe(&change->match, change->desc, change->width);

	/* Only the join can tell which item an error struck. */
	if (change->match.by_place && bx_source_has_tids(source) && !change->uses_items &&
		!scope->skipping)
		change->by_places = prepare(
			change, psprintf("%s WHERE ctid OPERATOR(pg_catalog.=) ANY ($1)", change->command),
			nullptr);
	else
		variant_for(change, no_nulls);
	return &change->writer;
}

static BxWriter *
update_create(BxScope *scope, Jsonb *spec, TupleDesc desc)
{
	Change *change = palloc0(sizeof(Change));
	char *assignments = bx_json_text(spec, "assignments", nullptr);
	List *names = bx_assignments_parse(assignments);
	BxSource *source;
	char *assigned;

	if (scope->reader == nullptr)
		return &change->writer;
	source = changed_source(scope, "batch_update");
	assigned = bx_assignments_touch(names, source, source->key);
	if (assigned)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("batch_update cannot assign key column \"%s\"", assigned),
				errdetail("Rows would move while they are read in the order of \"%s\".",
						  source->key->text),
				errhint("Give batch_from_table another key."));
	if (desc == nullptr)
		return &change->writer;
	if (source->identity && bx_assignments_touch(names, source, source->identity))
		source->identity = nullptr;

	change->command = psprintf("UPDATE %s SET %s\n", source->from,
							   bx_assignments_sql(assignments, source, desc, &change->uses_items));
	change->joiner = "FROM";
	return complete(change, source, spec, desc);
}

static BxWriter *
delete_create(BxScope *scope, Jsonb *spec, TupleDesc desc)
{
	Change *change = palloc0(sizeof(Change));
	BxSource *source;

	if (scope->reader == nullptr)
		return &change->writer;
	source = changed_source(scope, "batch_delete");

	change->deletes = true;
	change->command = psprintf("DELETE FROM %s", source->from);
	change->joiner = "USING";
	return complete(change, source, spec, desc);
}

/* Only now are all of the step's writers known. */
static void
delete_start(BxWriter *writer)
{
	bx_cascade_check_targets(((Change *) writer)->match.source);
}

/* One row for each item that reached the writer: its last, if the processor made several. */
static const BxItems *
distinct_items(const BxItems *items)
{
	bool *keep = nullptr;

	for (int row = 0; items->origins && row + 1 < items->count; row++)
	{
		if (items->origins[row] != items->origins[row + 1])
			continue;
		if (!keep)
			keep = memset(palloc(items->count), true, items->count);
		keep[row] = false;
	}
	return keep ? bx_items_select(items, keep) : items;
}

/* A scan by places takes the rows as they are stored, which a sequence would show. */
static bool
needs_join(const Change *change, BxPlace *places, int count)
{
	if (change->by_places == nullptr)
		return true;
	if (change->deletes || !change->writer.scope->effects.ordered)
		return false;
	for (int row = 1; row < count; row++)
		if (ItemPointerCompare(&places[row - 1].tid, &places[row].tid) > 0)
			return true;
	return false;
}

static uint64
change_places(Change *change, const BxPlace *places, int count)
{
	ItemPointer tids;
	Datum array = bx_tid_array(count, &tids);

	for (int row = 0; row < count; row++)
		tids[row] = places[row].tid;
	return bx_query_run(change->by_places, &(BxQueryInput) {.args = &array, .by_pages = true},
						nullptr);
}

/* An UPDATE would give all the rows with one key the values of any one of their items. */
static void
check_keys_differ(const Change *change, const BxItems *items)
{
	BxKey *key = change->match.source->key;
	BxKeyValue values[2];

	for (int row = 0; row < items->count; row++)
	{
		bx_key_of_item(key, items->chunk->items, bx_items_origin(items, row), &values[row % 2]);
		if (row > 0 && bx_key_compare(key, &values[0], &values[1], nullptr) == 0)
			ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
					errmsg("cannot tell apart the rows of %s with %s", change->match.source->from,
						   bx_key_show(key, &values[0])),
					errhint("Give batch_from_table a key that is unique."));
	}
}

static uint64
change_joined(Change *change, const BxItems *items, const BxPlace *places)
{
	BxItems *rows = bx_items_derive(items, change->desc);
	int width = change->width;
	uint64 changed = 0;

	if (change->uses_items && !change->match.is_exact)
		check_keys_differ(change, items);

	bx_items_reserve(rows, items->count);
	rows->count = items->count;
	for (int row = 0; row < items->count; row++)
	{
		memcpy(bx_items_values(rows, row), bx_items_values(items, row), width * sizeof(Datum));
		memcpy(bx_items_nulls(rows, row), bx_items_nulls(items, row), width * sizeof(bool));
		bx_match_values(&change->match, items, places, row, bx_items_values(rows, row) + width,
						bx_items_nulls(rows, row) + width);
		rows->origins[row] = bx_items_origin(items, row);
	}

	for (int first = 0, end = 0; first < rows->count; first = end)
	{
		const bool *nulls = bx_items_nulls(rows, first) + width;
		BxItems run;

		while (end < rows->count &&
			   memcmp(nulls, bx_items_nulls(rows, end) + width, change->match.width) == 0)
			end++;
		run = bx_items_slice(rows, first, end);
		changed +=
			bx_query_run(variant_for(change, nulls), &(BxQueryInput) {.items = &run}, nullptr);
	}
	return changed;
}

static void
refuse_count(const Change *change, const BxItems *items, uint64 changed)
{
	/* Locks do not keep out a new row with the same key, but the next try will read it. */
	bool passes = items->chunk->lock_rows && !change->match.is_exact;

	bx_current_item = -1;
	if (change->cascade && changed > (uint64) items->count)
		bx_cascade_refuse(change->match.source, change->cascade);
	ereport(ERROR,
			errcode(passes ? ERRCODE_T_R_SERIALIZATION_FAILURE : ERRCODE_CARDINALITY_VIOLATION),
			errmsg("batch_%s changed " UINT64_FORMAT " rows of %s, but was given %d",
				   change->deletes ? "delete" : "update", changed, change->match.source->from,
				   items->count),
			changed > (uint64) items->count
				? errhint("Give batch_from_table a key that is unique.")
				: errhint("Row security, a trigger or a rule may keep the job's owner from "
						  "changing rows that it can read.  Leave those out with a filter."));
}

static int
change_write(BxWriter *writer, const BxItems *given, BxFate *fates)
{
	Change *change = (Change *) writer;
	const BxItems *items = distinct_items(given);
	BxSource *source = change->match.source;
	bool may_lose = change->deletes && !change->is_alone && writer->scope->effects.opaque;
	int64 deleted = may_lose ? bx_cascade_count_deleted(source) : 0;
	BxPlace *places = nullptr;
	uint64 changed;

	if (change->match.by_place)
		places = bx_match_places(&change->match, items,
								 !change->is_alone || writer->scope->effects.opaque);
	changed = places == nullptr || needs_join(change, places, items->count)
				  ? change_joined(change, items, places)
				  : change_places(change, places, items->count);

	/* The delete of an earlier part of the chunk may have cascaded to some. */
	if (changed < (uint64) items->count && change->deletes && change->is_alone && places &&
		bx_match_are_gone(&change->match, items))
		return given->count;
	if (changed != (uint64) items->count)
		refuse_count(change, items, changed);
	if (may_lose && bx_cascade_count_deleted(source) - deleted > items->count)
		bx_cascade_refuse(source, nullptr);
	return given->count;
}

const BxWriterRoutine bx_update_writer = {
	.kind = "update",
	.identity = (const char *const[]) {nullptr},
	.create = update_create,
	.write = change_write,
};

const BxWriterRoutine bx_delete_writer = {
	.kind = "delete",
	.identity = (const char *const[]) {nullptr},
	.create = delete_create,
	.start = delete_start,
	.write = change_write,
};
