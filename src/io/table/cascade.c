/*
 * cascade.c
 *		Notice the rows that a delete reaches through a table's keys to itself.
 *
 * When a move deletes a parent, ON DELETE CASCADE takes the children that later
 * chunks would have stored, and SET NULL changes them before they are stored.
 * What a view, another table or a trigger hides from that is caught by counting.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "nodes/parsenodes.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "io/table/cascade.h"

#define GONE "\"batchx gone\""

struct BxCascade
{
	const BxSource *source;
	StringInfoData returned; /* the columns that the keys refer to */
	StringInfoData reached;	 /* a query for the places of rows that refer to deleted ones */
	StringInfoData names;
};

static char
delete_action(Oid constraint)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	char action;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for constraint %u", constraint);
	action = ((Form_pg_constraint) GETSTRUCT(tuple))->confdeltype;
	ReleaseSysCache(tuple);
	return action;
}

static const char *
column_name(const BxSource *source, Oid table, AttrNumber number)
{
	return psprintf("%s.%s", source->from, quote_identifier(get_attname(table, number, false)));
}

static void
add_key(BxCascade *cascade, const ForeignKeyCacheInfo *key, bool deletes)
{
	const BxSource *source = cascade->source;
	const char *referring = "";
	const char *referred = "";

	for (int i = 0; i < key->nkeys; i++)
	{
		const char *alias = psprintf("key_%u_%d", key->conoid, i);
		const char *comma = i > 0 ? ", " : "";

		appendStringInfo(&cascade->returned, ", %s AS %s",
						 column_name(source, key->confrelid, key->confkey[i]), alias);
		referring = psprintf("%s%s%s", referring, comma,
							 column_name(source, key->conrelid, key->conkey[i]));
		referred = psprintf("%s%s%s", referred, comma, alias);
	}

	/* A row that stays in the table is meant to lose its parent. */
	appendStringInfo(&cascade->reached,
					 "%sSELECT tableoid, ctid FROM %s WHERE (%s) IN (SELECT %s FROM " GONE
					 ") AND (%s\n)",
					 cascade->reached.len > 0 ? " UNION ALL " : "", source->from, referring,
					 referred, deletes || source->filter == nullptr ? "true" : source->filter);
	appendStringInfo(&cascade->names, "%s\"%s\"", cascade->names.len > 0 ? " or " : "",
					 get_constraint_name(key->conoid));
}

static List *
foreign_keys(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	List *keys = copyObject(RelationGetFKeyList(table));

	table_close(table, NoLock);
	return keys;
}

void
bx_cascade_check_targets(const BxSource *source)
{
	const List *sources = source->reader.relations;
	List *targets = list_difference_oid(source->reader.scope->effects.inserts, sources);
	ListCell *target;
	ListCell *cell;

	foreach(target, targets)
	{
		List *keys = foreign_keys(lfirst_oid(target));

		foreach(cell, keys)
		{
			const ForeignKeyCacheInfo *key = lfirst(cell);

			if (list_member_oid(sources, key->confrelid) &&
				delete_action(key->conoid) == FKCONSTR_ACTION_CASCADE)
				ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
						errmsg("batch_delete would delete the rows that the step stores in \"%s\"",
							   get_rel_name(key->conrelid)),
						errdetail("Its foreign key \"%s\" refers to %s with ON DELETE CASCADE.",
								  get_constraint_name(key->conoid), source->from),
						errhint("Drop that foreign key."));
		}
	}
}

BxCascade *
bx_cascade_find(const BxSource *source)
{
	BxCascade *cascade = palloc(sizeof(BxCascade));
	List *keys = foreign_keys(source->relid);
	List *wholes =
		get_rel_relispartition(source->relid) ? get_partition_ancestors(source->relid) : NIL;
	ListCell *cell;

	cascade->source = source;
	initStringInfo(&cascade->returned);
	initStringInfo(&cascade->reached);
	initStringInfo(&cascade->names);
	foreach(cell, keys)
	{
		const ForeignKeyCacheInfo *key = lfirst(cell);
		char action = delete_action(key->conoid);

		if ((key->confrelid == source->relid || list_member_oid(wholes, key->confrelid)) &&
			action != FKCONSTR_ACTION_NOACTION && action != FKCONSTR_ACTION_RESTRICT)
			add_key(cascade, key, action == FKCONSTR_ACTION_CASCADE);
	}
	return cascade->names.len > 0 ? cascade : nullptr;
}

char *
bx_cascade_statement(const BxCascade *cascade, const char *delete)
{
	const char *from = cascade->source->from;

	/* The main query sees the table as it was before the delete. */
	return psprintf("WITH " GONE " AS (%s RETURNING %s.tableoid AS part, %s.ctid AS place%s) "
					"SELECT part, place FROM " GONE " UNION %s",
					delete, from, from, cascade->returned.data, cascade->reached.data);
}

/* A view may read other tables than the one that it deletes from. */
int64
bx_cascade_count_deleted(const BxSource *source)
{
	List *tables = NIL;
	int64 count = 0;
	ListCell *cell;

	if (bx_source_is_table(source))
		tables = source->reader.relations;
	else
	{
		foreach(cell, source->reader.scope->effects.deletes)
			if (list_member_oid(source->reader.relations, lfirst_oid(cell)))
				tables = list_concat_unique_oid(
					tables, find_all_inheritors(lfirst_oid(cell), NoLock, nullptr));
	}
	foreach(cell, tables)
		count += DatumGetInt64(DirectFunctionCall1(pg_stat_get_xact_tuples_deleted,
												   ObjectIdGetDatum(lfirst_oid(cell))));
	return count;
}

void
bx_cascade_refuse(const BxSource *source, const BxCascade *cascade)
{
	ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg("batch_delete would delete or change rows of %s that the step has not stored",
				   source->from),
			cascade ? errdetail("They refer to this chunk's rows through foreign key %s.",
								cascade->names.data)
					: errdetail("A foreign key or a trigger deletes them with this chunk's rows."),
			errhint("Move children before their parents, with one worker and a key such as "
					"'id DESC'.  Or copy the rows in one step, and delete them in the next."));
}
