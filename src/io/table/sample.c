/*
 * sample.c
 *		Learn cheaply how a source's keys are spread.
 *
 * The planner's statistics may be stale or absent, and say nothing of filters
 * or of keys that span columns.  A poor sample only makes partitions uneven.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "io/table/sample.h"

constexpr int SAMPLE_PAGES = 128;
constexpr int SAMPLE_KEYS = 2048;

typedef struct Thinning
{
	BxCollector collector;
	int64 seen;
	int64 stride;
	bool has_tids; /* in a last column */
	BlockNumber page;
	int64 jumps;
} Thinning;

static void
count_jump(Thinning *thinning, TupleTableSlot *slot)
{
	bool isnull;
	Datum tid = slot_getattr(slot, slot->tts_tupleDescriptor->natts, &isnull);
	BlockNumber page = ItemPointerGetBlockNumber((ItemPointer) DatumGetPointer(tid));

	thinning->jumps += page != thinning->page;
	thinning->page = page;
}

/* Keeps every stride'th key, and doubles the stride whenever those become too many. */
static bool
thin(TupleTableSlot *slot, void *arg)
{
	Thinning *thinning = arg;
	BxItems *keys = thinning->collector.out;
	int width = keys->desc->natts;

	if (thinning->has_tids)
		count_jump(thinning, slot);
	if (thinning->seen++ % thinning->stride != 0)
		return true;
	bx_collect_row(&thinning->collector, slot);
	if (keys->count == SAMPLE_KEYS)
	{
		keys->count /= 2;
		thinning->stride *= 2;
		for (int row = 1; row < keys->count; row++)
		{
			memcpy(bx_items_values(keys, row), bx_items_values(keys, 2 * row),
				   width * sizeof(Datum));
			memcpy(bx_items_nulls(keys, row), bx_items_nulls(keys, 2 * row), width * sizeof(bool));
		}
	}
	return true;
}

static BxSample
sample(BxSource *source, const char *sampling, double share)
{
	Thinning thinning = {
		.stride = 1,
		.has_tids = share < 1 && source->key->count > 0 && bx_source_has_tids(source),
	};
	char *sql = psprintf("SELECT %s%s FROM %s%s", bx_source_columns(source, source->key),
						 thinning.has_tids ? psprintf(", %s", bx_source_tid(source)) : "",
						 bx_source_from(source, (BxFrom) {sampling, thinning.has_tids}),
						 bx_key_order_by(source->key, false));

	bx_collect_init(&thinning.collector, bx_items_create(source->key->desc), nullptr);
	bx_query_each(bx_source_prepare(source, sql, 0, nullptr, BX_PLAN_USUAL), nullptr, thin,
				  &thinning);

	/* Even rows in perfect order jump once for each page. */
	return (BxSample) {thinning.collector.out, thinning.seen / share,
					   thinning.jumps > 2 * SAMPLE_PAGES + thinning.seen / 2};
}

BxSample
bx_sample_pages(BxSource *source)
{
	double share = SAMPLE_PAGES / Max(bx_source_pages(source), SAMPLE_PAGES);

	return sample(
		source, psprintf("TABLESAMPLE pg_catalog.system (%g) REPEATABLE (1)", 100 * share), share);
}

BxSample
bx_sample_rows(BxSource *source)
{
	return sample(source, nullptr, 1);
}

/* Follows an output column through views.  Its table is invalid if it is computed. */
static const TargetEntry *
trace_origin(const TargetEntry *column)
{
	while (OidIsValid(column->resorigtbl) && column->resorigcol > 0 &&
		   get_rel_relkind(column->resorigtbl) == RELKIND_VIEW)
	{
		Relation view = relation_open(column->resorigtbl, AccessShareLock);

		column = copyObject(get_tle_by_resno(get_view_query(view)->targetList, column->resorigcol));
		relation_close(view, NoLock);
	}
	return column;
}

BxSource *
bx_sample_key_table(BxSource *source)
{
	List *outputs = bx_source_plan(source)->planTree->targetlist;
	Oid table = InvalidOid;
	StringInfoData key;
	BxSource *result;

	initStringInfo(&key);
	for (int i = 0; i < source->key->count; i++)
	{
		const BxKeyColumn *column = &source->key->columns[i];
		const TargetEntry *origin = trace_origin(list_nth(outputs, column->column));

		if (origin->resorigcol <= 0 || (i > 0 && origin->resorigtbl != table) ||
			getBaseType(get_atttype(origin->resorigtbl, origin->resorigcol)) !=
				source->key->types[i])
			return nullptr;
		table = origin->resorigtbl;
		appendStringInfo(&key, "%s%s%s %s NULLS %s", i > 0 ? ", " : "",
						 quote_identifier(get_attname(table, origin->resorigcol, false)),
						 column->collate, column->order.ssup_reverse ? "DESC" : "ASC",
						 column->order.ssup_nulls_first ? "FIRST" : "LAST");
	}

	if (!OidIsValid(table) || pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK ||
		bx_schema_aclcheck(get_rel_namespace(table), GetUserId(), ACL_USAGE) != ACLCHECK_OK)
		return nullptr;
	result = bx_source_of_relation(source->reader.scope, table, nullptr, key.data);
	return bx_source_is_table(result) ? result : nullptr;
}
