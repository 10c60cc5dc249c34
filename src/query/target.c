/*
 * target.c
 *		Notice that a table has lost what a half-done step wrote to it.
 *
 * A logged table that still has its file has lost nothing.  Otherwise its rows
 * must tell: VACUUM FULL and CLUSTER keep the transaction id that wrote each,
 * whereas after TRUNCATE or a crash none is older than the mark.  pg_upgrade
 * keeps OIDs, file nodes and transaction ids; a dump keeps only names.
 *
 * A mark is an array with an entry for each table that was written to.  A table
 * that the step's own SQL empties is scratch space, and is not held against it.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "partitioning/partdesc.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "compat.h"
#include "query/target.h"
#include "util/json.h"

static Oid
marked_oid(Jsonb *table)
{
	return (Oid) bx_json_int(table, "oid", 0);
}

static char *
marked_name(Jsonb *table)
{
	return quote_qualified_identifier(bx_json_text(table, "schema", ""),
									  bx_json_text(table, "name", ""));
}

/* The table that has its name now, if any. */
static Oid
named_oid(Jsonb *table)
{
	return get_relname_relid(bx_json_text(table, "name", ""),
							 get_namespace_oid(bx_json_text(table, "schema", ""), true));
}

/* Whether it still has its name and its file. */
static bool
is_unchanged(Jsonb *table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(marked_oid(table)));
	Oid node;

	if (!HeapTupleIsValid(tuple))
		return false;
	node = ((Form_pg_class) GETSTRUCT(tuple))->relfilenode;
	ReleaseSysCache(tuple);
	return node == bx_json_int(table, "node", 0) && named_oid(table) == marked_oid(table);
}

/* Whether this very transaction has truncated, made or dropped it. */
static bool
is_own_doing(Oid relid)
{
	HeapTuple tuple;
	bool own;

	if (!bx_relation_is_locked(relid, AccessExclusiveLock))
		return false;
	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	if (!HeapTupleIsValid(tuple))
		return true;
	own = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(tuple->t_data));
	ReleaseSysCache(tuple);
	return own;
}

/* Adds the table, or those of its partitions, that this transaction has locked for writing. */
static List *
add_written(List *written, Oid relid)
{
	Relation relation;

	check_stack_depth();
	if (!bx_relation_is_locked(relid, RowExclusiveLock) ||
		(relation = try_relation_open(relid, NoLock)) == nullptr)
		return written;
	if (relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		PartitionDirectory directory = CreatePartitionDirectory(CurrentMemoryContext, true);
		PartitionDesc partitions = PartitionDirectoryLookup(directory, relation);

		for (int i = 0; i < partitions->nparts; i++)
			written = add_written(written, partitions->oids[i]);
		DestroyPartitionDirectory(directory);
	}
	else if (relation->rd_rel->relkind == RELKIND_RELATION && !RelationUsesLocalBuffers(relation))
		written = lappend_oid(written, relid);
	relation_close(relation, NoLock);
	return written;
}

/* A locked table may be empty all the same, as is one whose rows are on Citus's nodes. */
static bool
holds_rows(Oid relid)
{
	Relation relation = relation_open(relid, NoLock);
	bool pages = RelationGetNumberOfBlocks(relation) > 0;

	relation_close(relation, NoLock);
	return pages;
}

/* The table is locked. */
static Jsonb *
mark_table(Oid relid)
{
	Relation relation = relation_open(relid, NoLock);
	BxJsonBuilder table;

	bx_json_begin(&table);
	bx_json_put_text(&table, "schema", get_namespace_name(RelationGetNamespace(relation)));
	bx_json_put_text(&table, "name", RelationGetRelationName(relation));
	bx_json_put_int(&table, "oid", relid);
	bx_json_put_int(&table, "node", relation->rd_rel->relfilenode);
	bx_json_put_int(&table, "xid", ReadNextTransactionId());
	bx_json_put_bool(&table, "logged", RelationIsPermanent(relation));
	relation_close(relation, NoLock);
	return bx_json_end(&table);
}

static Jsonb *
as_scratch(Jsonb *table)
{
	BxJsonBuilder scratch;

	bx_json_begin(&scratch);
	bx_json_put_all(&scratch, table);
	bx_json_put_bool(&scratch, "scratch", true);
	return bx_json_end(&scratch);
}

static bool
is_scratch(Jsonb *table)
{
	return bx_json_bool(table, "scratch", false);
}

bool
bx_target_changed(Jsonb *mark)
{
	List *tables = bx_json_elements(mark);
	ListCell *cell;

	foreach(cell, tables)
	{
		if (!is_scratch(lfirst(cell)) && !is_unchanged(lfirst(cell)))
			return true;
	}
	return false;
}

Jsonb *
bx_target_mark(Jsonb *old, const List *relids, bool renew)
{
	List *written = NIL;
	List *tables = bx_json_elements(old);
	bool differs = false;
	ListCell *cell;

	foreach(cell, relids)
		written = list_concat_unique_oid(written, add_written(NIL, lfirst_oid(cell)));
	foreach(cell, tables)
	{
		Jsonb *table = lfirst(cell);
		Oid relid = is_scratch(table) ? named_oid(table) : marked_oid(table);

		if (!is_scratch(table) && is_own_doing(relid))
			lfirst(cell) = as_scratch(table);
		else if (!is_scratch(table) && renew && list_member_oid(written, relid))
			lfirst(cell) = mark_table(relid);
		differs |= lfirst(cell) != table;
		written = list_delete_oid(written, relid);
	}
	foreach(cell, written)
	{
		bool scratch = is_own_doing(lfirst_oid(cell));
		Jsonb *table;

		if (!scratch && !holds_rows(lfirst_oid(cell)))
			continue;
		table = mark_table(lfirst_oid(cell));
		tables = lappend(tables, scratch ? as_scratch(table) : table);
		differs = true;
	}
	return differs ? bx_json_array(tables) : old;
}

/* An ALTER TABLE that rewrites the rows gives them the id that it leaves on a column. */
static bool
altered_columns(Relation relation, TransactionId xid)
{
	bool altered = false;

	for (int number = 1; number <= RelationGetNumberOfAttributes(relation) && !altered; number++)
	{
		HeapTuple column = SearchSysCacheAttNum(RelationGetRelid(relation), (int16) number);

		if (!HeapTupleIsValid(column))
			continue;
		altered = HeapTupleHeaderGetRawXmin(column->t_data) == xid;
		ReleaseSysCache(column);
	}
	return altered;
}

/* Has it a tuple, dead or alive, from before "mark"?  With an invalid mark, any will do. */
static bool
has_old_tuple(Relation relation, TransactionId mark)
{
	TransactionId checked = InvalidTransactionId;
	TableScanDesc scan;
	HeapTuple tuple;
	bool found = false;

	if (relation->rd_tableam != GetHeapamTableAmRoutine())
		return !TransactionIdIsValid(mark) && RelationGetNumberOfBlocks(relation) > 0;
	scan = table_beginscan_strat(relation, SnapshotAny, 0, nullptr, true, false);
	while (!found && (tuple = heap_getnext(scan, ForwardScanDirection)) != nullptr)
	{
		TransactionId xid = HeapTupleHeaderGetRawXmin(tuple->t_data);

		found = !TransactionIdIsValid(mark) || TransactionIdPrecedes(xid, mark) ||
				(xid != checked && altered_columns(relation, xid));
		checked = xid;
	}
	table_endscan(scan);
	return found;
}

static const char *
judge_rows(Relation relation, Jsonb *mark, bool copied)
{
	TransactionId xid = (TransactionId) bx_json_int(mark, "xid", 0);
	bool logged = RelationIsPermanent(relation);
	bool was_logged = bx_json_bool(mark, "logged", true);
	bool same_file = !copied && relation->rd_rel->relfilenode == bx_json_int(mark, "node", 0);

	if (same_file && logged)
		return nullptr;

	/* A restore and SET LOGGED write each row anew. */
	if (has_old_tuple(relation, copied || logged != was_logged ? InvalidTransactionId : xid))
		return nullptr;
	if (copied)
		return "is empty in this copy of the database";
	return same_file ? "is unlogged, and was emptied by a crash" : "was truncated";
}

static const char *
judge_table(Jsonb *table, bool copied)
{
	Oid named = named_oid(table);
	Oid relid = copied ? named : marked_oid(table);
	const char *fate = nullptr;
	Relation relation;

	if (OidIsValid(named) && named != relid)
		return "was recreated";
	if (!OidIsValid(relid) || (relation = try_relation_open(relid, AccessShareLock)) == nullptr)
		return "was dropped";
	if (relation->rd_rel->relkind == RELKIND_RELATION)
		fate = judge_rows(relation, table, copied);
	relation_close(relation, AccessShareLock);
	return fate;
}

/* Whether any partition of the step has found that it empties this table itself. */
static bool
is_scratch_for_any(const List *tables, Jsonb *table)
{
	ListCell *cell;

	foreach(cell, tables)
	{
		if (is_scratch(lfirst(cell)) && strcmp(marked_name(lfirst(cell)), marked_name(table)) == 0)
			return true;
	}
	return false;
}

char *
bx_target_undone(const List *marks, BxSince since)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, marks)
		tables = list_concat(tables, bx_json_elements(lfirst(cell)));
	foreach(cell, tables)
	{
		Jsonb *table = lfirst(cell);
		const char *fate;

		if (since == BX_SINCE_CHUNK && (is_unchanged(table) || is_own_doing(marked_oid(table))))
			continue;
		fate = judge_table(table, since == BX_SINCE_COPY);
		if (fate != nullptr && !is_scratch_for_any(tables, table))
			return psprintf("Table %s %s.", marked_name(table), fate);
	}
	return nullptr;
}
