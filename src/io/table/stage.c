/*
 * stage.c
 *		Stage a source, or a part of it, and read chunks from what was staged.
 *
 * Rows that are fetched by their identity must still be there and still pass
 * the filter, just as in a walk.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/lsyscache.h"

#include "io/table/served.h"
#include "io/table/spool.h"
#include "io/table/stage.h"

typedef struct Fetching
{
	BxSource *source;
	BxCollector collector;
	int64 reached; /* how many of the identities have been dealt with */
} Fetching;

/* Identities travel in arrays, one for each column. */
static bool
has_identity(const BxSource *source)
{
	const BxKey *identity = source->identity;

	for (int i = 0; identity && i < identity->count; i++)
		if (!OidIsValid(get_array_type(identity->types[i])) || type_is_rowtype(identity->types[i]))
			return false;
	return identity != NULL;
}

bool
bx_stage_is_possible(const BxSource *source)
{
	return has_identity(source) || !bx_source_is_changed(source);
}

bool
bx_stage_uses_identity(BxSource *source)
{
	return has_identity(source) &&
		   (bx_source_is_changed(source) || bx_key_is_served(source, source->identity, NULL));
}

static BxShelf
shelf_of(const BxSource *source, const BxPosition *position)
{
	const BxScope *scope = source->reader.scope;

	return bx_scope_shelf(scope, source->reader.part,
						  position->walks ? scope->partition : BX_ALL_PARTITIONS);
}

static void
stage(BxSource *source, const BxRange *range, BxPosition *position)
{
	BxKey *only = bx_stage_uses_identity(source) ? source->identity : NULL;
	BxShelf shelf = shelf_of(source, position);
	BxRangeArgs args;
	char *sql;

	bx_range_args(source->key, range, &args);
	if (range)
		sql = bx_source_select(source, only, linitial(bx_range_conditions(source->key, range)));
	else
		sql = psprintf("%s%s", bx_source_select(source, only, "true"),
					   bx_key_order_by(source->key, false));

	if (source->spool)
		bx_spool_close(source->spool);
	source->spool = NULL;

	position->identity = only ? only->text : NULL;
	position->row = 0;
	position->end = bx_spool_write(&shelf, only ? only->desc : source->reader.desc,
								   bx_source_prepare(source, sql, args.count, args.types, false),
								   &(BxQueryInput){.args = args.values, .argnulls = args.nulls});
}

void
bx_stage_all(BxSource *source, BxPosition *position)
{
	stage(source, NULL, position);
}

void
bx_stage_value(BxSource *source, const BxKeyValue *value, BxPosition *position)
{
	BxRange range = {.low = *value, .high = *value, .includes_low = true};

	stage(source, &range, position);
}

static void
check_staged_form(const BxSource *source, const BxPosition *position)
{
	if (position->identity
			? !source->identity || strcmp(source->identity->text, position->identity) != 0
			: bx_source_is_changed(source))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the rows of %s that were staged can no longer be identified", source->from),
				errdetail("Its primary key, or what the step does to it, has changed."),
				errhint("Undo the change, or restart the run with from_step."));
}

/* The row's last column is its identity's place in the arrays, from 1. */
static char *
fetch_sql(const BxSource *source, bool lock)
{
	const BxKey *identity = source->identity;
	const char *arrays = "";
	const char *names = "";
	const char *match = "true";

	for (int i = 0; i < identity->count; i++)
	{
		const BxKeyColumn *column = &identity->columns[i];

		arrays = psprintf("%s%spg_catalog.unnest($%d)", arrays, i > 0 ? ", " : "", i + 1);
		names = psprintf("%sk%d, ", names, i);
		match = psprintf("%s AND %s %s u.k%d", match, column->sql,
						 column->operators[BTEqualStrategyNumber], i);
	}
	return psprintf("SELECT %s, u.n FROM ROWS FROM (%s) WITH ORDINALITY AS u (%sn) JOIN %s ON %s "
					"ORDER BY u.n%s",
					bx_source_columns(source, NULL), arrays, names, bx_source_from(source, ""),
					match, lock ? BX_SOURCE_LOCK : "");
}

static Datum
column_array(const BxItems *items, int column, Oid type)
{
	Form_pg_attribute attribute = TupleDescAttr(items->desc, column);
	Datum *values = palloc(items->count * sizeof(Datum));

	for (int row = 0; row < items->count; row++)
		values[row] = bx_items_values(items, row)[column];
	return PointerGetDatum(construct_array(values, items->count, type, attribute->attlen,
										   attribute->attbyval, attribute->attalign));
}

static bool
take_fetched(TupleTableSlot *slot, void *arg)
{
	Fetching *fetching = arg;

	bx_source_collect(fetching->source, &fetching->collector, slot);
	if (fetching->collector.bytes < BX_CHUNK_BYTES)
		return true;
	fetching->reached = DatumGetInt64(slot->tts_values[slot->tts_tupleDescriptor->natts - 1]);
	return false;
}

/* Returns how many of the identities it dealt with. */
static int64
fetch_rows(BxSource *source, const BxItems *identities, BxChunk *chunk)
{
	const BxKey *identity = source->identity;
	Fetching fetching = {.source = source, .reached = identities->count};
	Oid types[BX_KEY_COLUMNS];
	Datum arrays[BX_KEY_COLUMNS];
	bool nulls[BX_KEY_COLUMNS] = {false};

	for (int i = 0; i < identity->count; i++)
	{
		types[i] = get_array_type(identity->types[i]);
		arrays[i] = column_array(identities, i, identity->types[i]);
	}
	bx_collect_init(&fetching.collector, chunk->items, NULL, 0);
	bx_query_each(
		bx_source_statement(source, fetch_sql(source, chunk->lock_rows), identity->count, types),
		&(BxQueryInput){.args = arrays, .argnulls = nulls}, take_fetched, &fetching);
	return fetching.reached;
}

void
bx_stage_read(BxSource *source, BxPosition *position, int limit, BxChunk *chunk)
{
	BxItems *staged = chunk->items;

	check_staged_form(source, position);
	if (position->identity)
		staged = bx_items_create(source->identity->desc);
	if (!source->spool)
	{
		MemoryContext caller = MemoryContextSwitchTo(source->reader.scope->context);
		BxShelf shelf = shelf_of(source, position);

		source->spool = bx_spool_open(&shelf, staged->desc);
		MemoryContextSwitchTo(caller);
	}

	bx_spool_read(source->spool, position->row, Min(limit, position->end - position->row), staged);
	source->first_row = position->row;
	position->row += position->identity ? fetch_rows(source, staged, chunk) : staged->count;
}
