/*
 * target.c
 *		Notice that a table has lost what a half-done step wrote to it.
 *
 * A logged table that still has its file has lost nothing.  Otherwise its rows
 * must tell: VACUUM FULL and CLUSTER keep the transaction id that wrote each,
 * whereas after TRUNCATE or a crash none is older than the mark.  pg_upgrade
 * keeps OIDs, file nodes and transaction ids; a dump keeps only names.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "query/target.h"
#include "util/json.h"

/* A table that someone else has locked is not waited for. */
static bool
may_hold_rows(Oid relid)
{
	Relation relation;
	bool pages;

	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return true;
	relation = try_relation_open(relid, NoLock);
	pages = relation != NULL && RelationGetNumberOfBlocks(relation) > 0;
	if (relation != NULL)
		relation_close(relation, NoLock);
	UnlockRelationOid(relid, AccessShareLock);
	return pages;
}

static List *
mark_table(List *marks, Oid relid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class class = HeapTupleIsValid(tuple) ? (Form_pg_class) GETSTRUCT(tuple) : NULL;
	BxJsonBuilder mark;

	if (class == NULL || class->relkind != RELKIND_RELATION ||
		class->relpersistence == RELPERSISTENCE_TEMP || !may_hold_rows(relid))
		return marks;
	bx_json_begin(&mark);
	bx_json_put_text(&mark, "schema", get_namespace_name(class->relnamespace));
	bx_json_put_text(&mark, "name", NameStr(class->relname));
	bx_json_put_int(&mark, "oid", relid);
	bx_json_put_int(&mark, "node", class->relfilenode);
	bx_json_put_bool(&mark, "logged", class->relpersistence == RELPERSISTENCE_PERMANENT);
	return lappend(marks, bx_json_end(&mark));
}

Jsonb *
bx_target_mark(List *relids)
{
	List *marks = NIL;
	BxJsonBuilder mark;
	ListCell *root;
	ListCell *cell;

	foreach(root, relids)
	{
		Oid relid = lfirst_oid(root);
		List *family = get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE
						   ? find_all_inheritors(relid, NoLock, NULL)
						   : list_make1_oid(relid);

		foreach(cell, family)
			marks = mark_table(marks, lfirst_oid(cell));
	}
	if (marks == NIL)
		return NULL;
	bx_json_begin(&mark);
	bx_json_put_int(&mark, "xid", ReadNextTransactionId());
	bx_json_put_list(&mark, "tables", marks);
	return bx_json_end(&mark);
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
	scan = table_beginscan_strat(relation, SnapshotAny, 0, NULL, true, false);
	while (!found && (tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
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
judge_rows(Relation relation, Jsonb *mark, TransactionId xid, bool copied)
{
	bool logged = RelationIsPermanent(relation);
	bool was_logged = bx_json_bool(mark, "logged", true);
	bool same_file = !copied && relation->rd_rel->relfilenode == bx_json_int(mark, "node", 0);

	if (same_file && logged)
		return NULL;

	/* A restore and SET LOGGED write each row anew. */
	if (has_old_tuple(relation, copied || logged != was_logged ? InvalidTransactionId : xid))
		return NULL;
	if (copied)
		return "is empty in this copy of the database";
	return same_file ? "is unlogged, and was emptied by a crash" : "was truncated";
}

static const char *
judge_table(Jsonb *mark, TransactionId xid, bool copied)
{
	Oid named = get_relname_relid(bx_json_text(mark, "name", ""),
								  get_namespace_oid(bx_json_text(mark, "schema", ""), true));
	Oid relid = copied ? named : (Oid) bx_json_int(mark, "oid", 0);
	const char *fate = NULL;
	Relation relation;

	if (OidIsValid(named) && named != relid)
		return "was recreated";
	if (!OidIsValid(relid) || (relation = try_relation_open(relid, AccessShareLock)) == NULL)
		return "was dropped";
	if (relation->rd_rel->relkind == RELKIND_RELATION)
		fate = judge_rows(relation, mark, xid, copied);
	relation_close(relation, AccessShareLock);
	return fate;
}

char *
bx_target_undone(Jsonb *mark, bool copied)
{
	TransactionId xid = (TransactionId) bx_json_int(mark, "xid", 0);
	ListCell *cell;

	foreach(cell, bx_json_list(mark, "tables"))
	{
		Jsonb *table = lfirst(cell);
		const char *fate = judge_table(table, xid, copied);

		if (fate != NULL)
			return psprintf("Table %s %s.",
							quote_qualified_identifier(bx_json_text(table, "schema", ""),
													   bx_json_text(table, "name", "")),
							fate);
	}
	return NULL;
}
