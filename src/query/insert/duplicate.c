/*
 * duplicate.c
 *		Find that a row repeats a unique key, without raising the error.
 *
 * An error costs a subtransaction's work done twice.  This one reads just as
 * the B-tree's own does, so a reject is the same whichever way it was found.
 */
#include "postgres.h"

#include "access/genam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "utils/rel.h"

#include "compat.h"
#include "query/insert/duplicate.h"
#include "util/attempt.h"

#define SERVER_TEXT(text) dgettext(PG_TEXTDOMAIN("postgres"), text)

static ErrorData *
describe(Relation index, IndexInfo *info, TupleTableSlot *slot, EState *estate)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	char *key;

	FormIndexDatum(info, slot, estate, values, nulls);
	key = BuildIndexValueDescription(index, values, nulls);
	return bx_error_make(
		ERRCODE_UNIQUE_VIOLATION,
		psprintf(SERVER_TEXT("duplicate key value violates unique constraint \"%s\""),
				 RelationGetRelationName(index)),
		key != nullptr ? psprintf(SERVER_TEXT("Key %s already exists."), key) : nullptr, nullptr);
}

/* Waits for any other transaction that is writing the same key. */
static bool
conflicts(ResultRelInfo *table, Relation index, TupleTableSlot *slot, EState *estate)
{
	ItemPointerData other;

	return !bx_check_index_constraints(table, slot, estate, &other,
									   list_make1_oid(RelationGetRelid(index)));
}

ErrorData *
bx_duplicate_find(ResultRelInfo *table, TupleTableSlot *slot, EState *estate)
{
	MemoryContext caller = CurrentMemoryContext;
	ErrorData *error = nullptr;

	/* An insert reports the first index that objects. */
	for (int i = 0; i < table->ri_NumIndices; i++)
	{
		Relation index = table->ri_IndexRelationDescs[i];
		IndexInfo *info = table->ri_IndexRelationInfo[i];
		bool exclusion = info->ii_ExclusionOps != nullptr;

		if ((!info->ii_Unique && !exclusion) || !info->ii_ReadyForInserts ||
			!index->rd_index->indimmediate)
			continue;
		MemoryContextSwitchTo(estate->es_query_cxt);
		if (!exclusion && info->ii_UniqueOps == nullptr)
			BuildSpeculativeIndexInfo(index, info);
		MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
		if (conflicts(table, index, slot, estate))
		{
			error = exclusion ? nullptr : describe(index, info, slot, estate);
			break;
		}
	}
	MemoryContextSwitchTo(caller);
	return error;
}
