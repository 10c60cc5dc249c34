/*
 * indexes.c
 *		The keys that a table's indexes offer.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "io/table/indexes.h"

typedef enum Fitness
{
	UNFIT,
	ORDERS,
	UNIQUE_BUT_FOR_NULL,
	IDENTIFIES,
	PRIMARY_KEY,
} Fitness;

static Form_pg_attribute
indexed_column(Relation table, Relation index, int i)
{
	AttrNumber number = index->rd_index->indkey.values[i];

	return number > 0 ? TupleDescAttr(RelationGetDescr(table), number - 1) : nullptr;
}

static Fitness
judge(Relation table, Relation index)
{
	bool nullable = false;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		RelationGetIndexPredicate(index) != NIL)
		return UNFIT;

	for (int i = 0; i < index->rd_index->indnkeyatts; i++)
	{
		Form_pg_attribute column = indexed_column(table, index, i);

		if (!column ||
			lookup_type_cache(getBaseType(column->atttypid), TYPECACHE_BTREE_OPFAMILY)->btree_opf !=
				index->rd_opfamily[i])
			return UNFIT;
		nullable |= !column->attnotnull;
	}

	if (!index->rd_index->indisunique)
		return ORDERS;
	if (nullable)
		return UNIQUE_BUT_FOR_NULL;
	return index->rd_index->indisprimary ? PRIMARY_KEY : IDENTIFIES;
}

/* An index can be read either way, so choose the one in which its first column ascends. */
static char *
describe(Relation table, Relation index)
{
	bool backward = index->rd_indoption[0] & INDOPTION_DESC;
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < index->rd_index->indnkeyatts; i++)
	{
		Form_pg_attribute column = indexed_column(table, index, i);
		bool descending = ((index->rd_indoption[i] & INDOPTION_DESC) != 0) != backward;
		bool nulls_first = ((index->rd_indoption[i] & INDOPTION_NULLS_FIRST) != 0) != backward;

		appendStringInfo(&text, "%s%s", i > 0 ? ", " : "",
						 quote_identifier(NameStr(column->attname)));
		if (index->rd_indcollation[i] != column->attcollation)
			appendStringInfo(&text, " COLLATE %s",
							 generate_collation_name(index->rd_indcollation[i]));
		if (descending)
			appendStringInfoString(&text, " DESC");
		if (nulls_first != descending)
			appendStringInfoString(&text, nulls_first ? " NULLS FIRST" : " NULLS LAST");
	}
	return text.data;
}

char *
bx_index_best_key(Relation relation, bool *identifies)
{
	List *indexes = RelationGetIndexList(relation);
	Fitness best = UNFIT;
	char *key = "";
	ListCell *cell;

	foreach(cell, indexes)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Fitness fitness = judge(relation, index);

		if (fitness > best)
		{
			best = fitness;
			key = describe(relation, index);
		}
		index_close(index, AccessShareLock);
	}

	/* A unique index does not reach across inheritance children. */
	*identifies = best >= IDENTIFIES && (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ||
										 !has_subclass(RelationGetRelid(relation)));
	return key;
}
