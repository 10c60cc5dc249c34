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
#include "utils/snapmgr.h"

#include "io/table/match.h"

#define EQUALS "OPERATOR(pg_catalog.=)"

/* An extension such as Citus may keep the rows of what looks like a table elsewhere. */
static bool
has_places(BxSource *source)
{
	return bx_source_is_table(source) && (source->reader.scope->mode != BX_MODE_RUN ||
										  !IsA(bx_source_plan(source)->planTree, CustomScan));
}

void
bx_match_init(BxMatch *match, BxSource *source)
{
	bool by_place;

	match->source = source;
	match->one_table =
		source->relkind == RELKIND_RELATION && list_length(source->reader.relations) == 1;

	/* A place would be looked for in every partition, but a key tells which one it is in. */
	by_place =
		source->keeps_places || ((match->one_table || !source->identity) && has_places(source));

	match->key = by_place ? NULL : source->identity ? source->identity : source->key;
	match->is_exact = by_place || source->identity;
	match->width = match->key ? match->key->count : 2;
	source->keeps_places = by_place;
	if (match->width == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("cannot change the rows of %s without a key", source->from),
				errhint("Give batch_from_table a key."));
}

void
bx_match_describe(const BxMatch *match, TupleDesc desc, int first)
{
	for (int i = 0; i < match->width; i++)
	{
		Oid type = match->key ? match->key->types[i] : i == 0 ? TIDOID : OIDOID;

		TupleDescInitEntry(desc, first + i + 1, psprintf("batchx match %d", i), type, -1, 0);
	}
}

void
bx_match_values(const BxMatch *match, const BxItems *items, const BxPlace *places, int row,
				Datum *values, bool *nulls)
{
	if (match->key)
	{
		BxKeyValue value;

		bx_key_of_item(match->key, items->chunk->items, bx_items_origin(items, row), &value);
		memcpy(values, value.values, match->width * sizeof(Datum));
		memcpy(nulls, value.nulls, match->width * sizeof(bool));
	}
	else
	{
		values[0] = PointerGetDatum(&places[row].tid);
		values[1] = ObjectIdGetDatum(places[row].table);
		nulls[0] = nulls[1] = false;
	}
}

char *
bx_match_condition(const BxMatch *match, const char *alias, const bool *nulls)
{
	const BxSource *source = match->source;
	StringInfoData sql;

	if (!match->key)
		return psprintf("%s.ctid " EQUALS " %s.\"batchx match 0\" AND "
						"%s.tableoid " EQUALS " %s.\"batchx match 1\"",
						source->from, alias, source->from, alias);

	/* Other rows may have the same key, and were not read if they fail the filter. */
	initStringInfo(&sql);
	appendStringInfo(&sql, "(%s\n)", !match->is_exact && source->filter ? source->filter : "true");
	for (int i = 0; i < match->width; i++)
	{
		const BxKeyColumn *column = &match->key->columns[i];

		appendStringInfo(&sql, " AND %s.%s%s ", source->from,
						 quote_identifier(NameStr(TupleDescAttr(match->key->desc, i)->attname)),
						 column->collate);
		if (nulls[i])
			appendStringInfoString(&sql, "IS NOT DISTINCT FROM NULL");
		else
			appendStringInfo(&sql, "%s %s.\"batchx match %d\"",
							 column->operators[BTEqualStrategyNumber], alias, i);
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
