/*
 * fetch.c
 *		Fetch a table's rows by their staged identities.
 *
 * A staged TID is only a hint.  The row found there counts if it has the same
 * identity, and any other is looked up by its index.  So updates, rewrites and
 * dumps cost time, but no row.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "io/table/fetch.h"
#include "query/pages.h"

typedef struct Fetching
{
	BxSource *source;
	BxCollector collector;
	const BxItems *identities;
	bool full;
	int reached;   /* the identities before this one have been dealt with */
	bool *missing; /* for each, that its hint has not led to it */
} Fetching;

/* Identities travel in arrays, one for each column. */
bool
bx_fetch_is_possible(const BxSource *source)
{
	const BxKey *identity = source->identity;

	for (int i = 0; identity && i < identity->count; i++)
		if (!OidIsValid(get_array_type(identity->types[i])) || type_is_rowtype(identity->types[i]))
			return false;
	return identity != nullptr;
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

/* Returns whether there is room for more. */
static bool
collect(Fetching *fetching, TupleTableSlot *slot)
{
	bx_source_collect(fetching->source, &fetching->collector, slot);
	fetching->full = fetching->collector.bytes >= BX_CHUNK_BYTES;
	return !fetching->full;
}

static Datum
last_column(TupleTableSlot *slot)
{
	slot_getallattrs(slot);
	return slot->tts_values[slot->tts_nvalid - 1];
}

/* The row's last column is its identity's place in the arrays, from 1. */
static char *
lookup_sql(const BxSource *source, bool lock)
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
					bx_source_columns(source, nullptr), arrays, names,
					bx_source_from(source, (BxFrom) {.rechecks = true}), match,
					lock ? BX_SOURCE_LOCK : "");
}

static bool
take_looked_up(TupleTableSlot *slot, void *arg)
{
	Fetching *fetching = arg;

	fetching->reached = DatumGetInt64(last_column(slot));
	return collect(fetching, slot);
}

static int
look_up(Fetching *fetching, const BxItems *identities, bool lock)
{
	BxSource *source = fetching->source;
	const BxKey *identity = source->identity;
	Oid types[BX_KEY_COLUMNS];
	Datum arrays[BX_KEY_COLUMNS];

	for (int i = 0; i < identity->count; i++)
	{
		types[i] = get_array_type(identity->types[i]);
		arrays[i] = column_array(identities, i, identity->types[i]);
	}
	fetching->full = false;
	bx_query_each(bx_source_statement(source, lookup_sql(source, lock), identity->count, types),
				  &(BxQueryInput) {.args = arrays}, take_looked_up, fetching);
	return fetching->full ? fetching->reached : identities->count;
}

static ItemPointer
hint_of(const BxItems *identities, int row)
{
	return (ItemPointer) DatumGetPointer(
		bx_items_values(identities, row)[identities->desc->natts - 1]);
}

/* Rows and hints both come in the order of their TIDs. */
static bool
take_hinted(TupleTableSlot *slot, void *arg)
{
	Fetching *fetching = arg;
	const BxItems *identities = fetching->identities;
	BxKey *identity = fetching->source->identity;
	uint64 found_at = bx_tid_rank((ItemPointer) DatumGetPointer(last_column(slot)));
	BxKeyValue staged;
	BxKeyValue found;
	int row = fetching->reached;

	while (row < identities->count && bx_tid_rank(hint_of(identities, row)) < found_at)
		row++;
	if (row == identities->count)
		return false;

	fetching->reached = row + 1;
	bx_key_from_row(identity, identities, row, &staged);
	bx_key_extract(identity, slot->tts_values, slot->tts_isnull, &found);
	if (bx_key_compare(identity, &staged, &found, nullptr) != 0)
		return true;
	fetching->missing[row] = false;
	return collect(fetching, slot);
}

/* Returns 0 if the rows that had moved do not fit beside the others. */
static int
follow_hints(Fetching *fetching, const BxItems *identities)
{
	static const Oid type = TIDARRAYOID;
	BxSource *source = fetching->source;
	char *tid = bx_source_tid(source);
	char *sql = psprintf("SELECT %s, %s FROM %s WHERE %s OPERATOR(pg_catalog.=) ANY ($1)",
						 bx_source_columns(source, nullptr), tid,
						 bx_source_from(source, (BxFrom) {.places = true, .rechecks = true}), tid);
	int count = 1;
	BxItems hinted;
	ItemPointer tids;
	Datum array;

	/* A scan may have begun in the middle of the table. */
	while (count < identities->count &&
		   bx_tid_rank(hint_of(identities, count - 1)) < bx_tid_rank(hint_of(identities, count)))
		count++;
	hinted = bx_items_slice(identities, 0, count);
	array = bx_tid_array(count, &tids);
	for (int row = 0; row < count; row++)
		tids[row] = *hint_of(identities, row);

	fetching->identities = &hinted;
	fetching->missing = memset(palloc(count), true, count);
	bx_query_each(bx_source_statement(source, sql, 1, &type),
				  &(BxQueryInput) {.args = &array, .by_pages = true}, take_hinted, fetching);
	if (fetching->full)
		hinted.count = fetching->reached;

	if (fetching->collector.out->count < hinted.count)
	{
		const BxItems *moved = bx_items_select(&hinted, fetching->missing);

		/* They get half a chunk of room, however full it is. */
		fetching->collector.bytes = Min(fetching->collector.bytes, BX_CHUNK_BYTES / 2);
		if (look_up(fetching, moved, false) < moved->count)
			hinted.count = 0;
	}
	fetching->identities = nullptr;
	return hinted.count;
}

int
bx_fetch_rows(BxSource *source, const BxItems *identities, BxChunk *chunk)
{
	Fetching fetching = {.source = source};
	int count = 0;

	bx_source_reserve(chunk->items, identities->count);
	bx_collect_init(&fetching.collector, chunk->items, nullptr);
	if (identities->desc->natts > source->identity->count && !chunk->lock_rows &&
		bx_source_has_tids(source))
		count = follow_hints(&fetching, identities);
	if (count > 0)
		return count;

	chunk->items->count = 0;
	fetching.collector.bytes = 0;
	return look_up(&fetching, identities, chunk->lock_rows);
}
