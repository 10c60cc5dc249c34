/*
 * match.c
 *		Find again the rows of a table or view that items were read from.
 *
 * The place where a row is stored is the cheapest way back to it, needs no
 * unique key, and cannot match a row that came later.  It holds for as long as
 * the chunk does, because a concurrent change rolls the chunk back or waits.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/snapmgr.h"
#include "utils/typcache.h"

#include "io/table/match.h"

/* The plain columns of the partition key, without which every partition would be searched. */
static BxKey *
partition_key(const BxSource *source)
{
	Relation table = table_open(source->relid, AccessShareLock);
	PartitionKey partitioning = RelationGetPartitionKey(table);
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; partitioning && i < partitioning->partnatts; i++)
	{
		AttrNumber column = partitioning->partattrs[i];

		if (column > 0 &&
			OidIsValid(lookup_type_cache(partitioning->parttypid[i], TYPECACHE_LT_OPR)->lt_opr))
			appendStringInfo(&text, "%s%s", text.len > 0 ? ", " : "",
							 quote_identifier(get_attname(source->relid, column, false)));
	}
	table_close(table, NoLock);
	return bx_key_parse(text.data, source->reader.desc);
}

void
bx_match_init(BxMatch *match, BxSource *source)
{
	match->source = source;
	source->distributed = bx_source_is_distributed(source);

	/* Citus cannot lock rows in more than one shard. */
	source->reader.can_lock_rows &= !source->distributed;

	/* An identity still finds a row that an earlier writer has moved to another partition. */
	match->by_place = source->keeps_places || ((bx_source_has_tids(source) || !source->identity) &&
											   bx_source_is_table(source) && !source->distributed);
	match->key = match->by_place	? partition_key(source)
				 : source->identity ? source->identity
									: source->key;
	match->is_exact = match->by_place || source->identity;
	match->width = match->key->count + (match->by_place ? 2 : 0);
	source->keeps_places = match->by_place;
	source->match_key = match->key;
	if (match->width == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot change the rows of %s without a key", source->from),
				errhint("Give batch_from_table a key."));
}

void
bx_match_describe(const BxMatch *match, TupleDesc desc, int first)
{
	int count = match->key->count;

	for (int i = 0; i < match->width; i++)
	{
		Oid type = i < count ? match->key->types[i] : i == count ? TIDOID : OIDOID;

		TupleDescInitEntry(desc, first + i + 1, psprintf("batchx match %d", i), type, -1, 0);
	}
}

void
bx_match_values(const BxMatch *match, const BxItems *items, const BxPlace *places, int row,
				Datum *values, bool *nulls)
{
	int count = match->key->count;
	BxKeyValue value;

	bx_key_of_item(match->key, items->chunk->items, bx_items_origin(items, row), &value);
	memcpy(values, value.values, count * sizeof(Datum));
	memcpy(nulls, value.nulls, count * sizeof(bool));
	if (match->by_place)
	{
		values[count] = PointerGetDatum(&places[row].tid);
		values[count + 1] = ObjectIdGetDatum(places[row].table);
		nulls[count] = nulls[count + 1] = false;
	}
}

char *
bx_match_condition(const BxMatch *match, const char *alias, const bool *nulls)
{
	const BxSource *source = match->source;
	int count = match->key->count;
	StringInfoData sql;

	/* Other rows may have the same key, and were not read if they fail the filter. */
	initStringInfo(&sql);
	appendStringInfo(&sql, "(%s\n)", !match->is_exact && source->filter ? source->filter : "true");
	for (int i = 0; i < match->width; i++)
	{
		const BxKeyColumn *column = i < count ? &match->key->columns[i] : nullptr;

		if (column)
			appendStringInfo(&sql, " AND %s.%s%s%s ", source->from,
							 quote_identifier(NameStr(TupleDescAttr(match->key->desc, i)->attname)),
							 column->cast, column->collate);
		else
			appendStringInfo(&sql, " AND %s.%s ", source->from, i == count ? "ctid" : "tableoid");
		if (nulls[i])
			appendStringInfoString(&sql, "IS NOT DISTINCT FROM NULL");
		else
			appendStringInfo(&sql, "%s %s.\"batchx match %d\"",
							 column ? column->operators[BTEqualStrategyNumber]
									: "OPERATOR(pg_catalog.=)",
							 alias, i);
	}
	return sql.data;
}

/* The reader's own places stay as they are, since this write may be undone. */
BxPlace *
bx_match_places(const BxMatch *match, const BxItems *items, bool follow)
{
	BxPlace *places = palloc(items->count * sizeof(BxPlace));

	for (int row = 0; row < items->count; row++)
		places[row] = match->source->places[bx_items_origin(items, row)];
	if (!follow)
		return places;

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	for (int row = 0; row < items->count;)
	{
		Relation table = table_open(places[row].table, AccessShareLock);
		TableScanDesc scan = table_beginscan_tid(table, GetActiveSnapshot());

		for (; row < items->count && places[row].table == RelationGetRelid(table); row++)
			table_tuple_get_latest_tid(scan, &places[row].tid);
		table_endscan(scan);
		table_close(table, NoLock);
	}
	PopActiveSnapshot();
	return places;
}

bool
bx_match_are_gone(const BxMatch *match, const BxItems *items)
{
	BxPlace *places = bx_match_places(match, items, true);
	bool found = false;

	PushActiveSnapshot(GetTransactionSnapshot());
	for (int row = 0; row < items->count && !found; row++)
	{
		Relation table = table_open(places[row].table, AccessShareLock);
		TupleTableSlot *slot = table_slot_create(table, nullptr);

		found = table_tuple_fetch_row_version(table, &places[row].tid, GetActiveSnapshot(), slot);
		ExecDropSingleTupleTableSlot(slot);
		table_close(table, NoLock);
	}
	PopActiveSnapshot();
	return !found;
}
