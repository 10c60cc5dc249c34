/*
 * statement.c
 *		The INSERT statement that puts items into a table.
 *
 * Like COPY, it takes an identity column's value from the items if they have one.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "query/insert/statement.h"
#include "query/syntax.h"

typedef struct Target
{
	Relation relation;
	const BxInsertSpec *spec;
	TupleDesc items;
	Bitmapset *supplied; /* the table's columns, by number */
	Bitmapset *keyed;
	const char *key;
} Target;

static const char *
column_name(const Target *target, int number)
{
	return quote_identifier(NameStr(TupleDescAttr(target->relation->rd_att, number - 1)->attname));
}

static void
append_listed(StringInfo list, const char *separator, const char *text)
{
	appendStringInfo(list, "%s%s", list->len > 0 ? separator : "", text);
}

/* The columns of a unique index, if it covers all rows and the items supply them. */
static Bitmapset *
supplied_key(const Target *target, Form_pg_index index)
{
	Bitmapset *columns = nullptr;

	if (!index->indisunique || !index->indisvalid || !index->indimmediate)
		return nullptr;
	for (int i = 0; i < index->indnkeyatts; i++)
		columns = bms_add_member(columns, index->indkey.values[i]);
	return bms_is_subset(columns, target->supplied) ? columns : nullptr;
}

/* The primary key, or else the only unique key, of which the items have all columns. */
static void
choose_key(Target *target)
{
	bool primary = false;
	bool several = false;
	StringInfoData key;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(target->relation))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Bitmapset *columns = supplied_key(target, index->rd_index);

		if (columns != nullptr && !primary && RelationGetIndexPredicate(index) == NIL)
		{
			several |= target->keyed != nullptr && !bms_equal(target->keyed, columns);
			primary = index->rd_index->indisprimary;
			target->keyed = columns;
		}
		index_close(index, AccessShareLock);
	}
	if (target->keyed == nullptr || (several && !primary))
		ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				errmsg("cannot tell which row of \"%s\" an item should update",
					   RelationGetRelationName(target->relation)),
				several ? errdetail("The items have the columns of several unique keys.")
						: errdetail("The items have the columns of no primary or unique key."),
				errhint("Name the columns of a unique index in conflict_key."));

	initStringInfo(&key);
	for (int number = -1; (number = bms_next_member(target->keyed, number)) >= 0;)
		append_listed(&key, ", ", column_name(target, number));
	target->key = key.data;
}

/* The key is what may stand in ON CONFLICT: columns, or an index's expressions. */
static void
read_key(Target *target)
{
	SelectStmt *list;
	ListCell *cell;

	bx_query_check_expression(psprintf("ARRAY[%s\n]", target->spec->conflict_key));
	list = (SelectStmt *) bx_syntax_parse(psprintf("SELECT %s", target->spec->conflict_key))->stmt;
	foreach(cell, list->targetList)
	{
		ColumnRef *column = (ColumnRef *) lfirst_node(ResTarget, cell)->val;
		int number = IsA(column, ColumnRef) && IsA(linitial(column->fields), String)
						 ? get_attnum(target->spec->relid, strVal(linitial(column->fields)))
						 : 0;

		if (number > 0)
			target->keyed = bms_add_member(target->keyed, number);
	}
	target->key = psprintf("%s\n", target->spec->conflict_key);
}

/* Are equal values of this column always the very same value? */
static bool
equal_means_same(Form_pg_attribute column)
{
	switch (column->atttypid)
	{
		case BOOLOID:
		case DATEOID:
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case UUIDOID:
			return true;
		case NUMERICOID:
			return column->atttypmod >= 0;
		case TEXTOID:
		case VARCHAROID:
			return get_collation_isdeterministic(column->attcollation);
		default:
			return false;
	}
}

/* Any difference is a change, as from 1.0 to 1.00, and a type need not have an equality. */
static void
append_update(StringInfo sql, const Target *target)
{
	StringInfoData assignments;
	StringInfoData changes;

	initStringInfo(&assignments);
	initStringInfo(&changes);
	for (int number = -1; (number = bms_next_member(target->supplied, number)) >= 0;)
	{
		Form_pg_attribute column = TupleDescAttr(target->relation->rd_att, number - 1);
		const char *name = column_name(target, number);

		if (bms_is_member(number, target->keyed) ||
			column->attidentity == ATTRIBUTE_IDENTITY_ALWAYS)
			continue;
		append_listed(&assignments, ", ", psprintf("%s = excluded.%s", name, name));
		append_listed(
			&changes, " OR ",
			equal_means_same(column)
				? psprintf("t.%s IS DISTINCT FROM excluded.%s", name, name)
				: psprintf("pg_catalog.record_image_ne(ROW(t.%s), ROW(excluded.%s))", name, name));
	}
	if (assignments.len == 0)
		appendStringInfoString(sql, " DO NOTHING");
	else
		appendStringInfo(sql, " DO UPDATE SET %s WHERE %s", assignments.data, changes.data);
}

static char *
conflict_clause(Target *target)
{
	StringInfoData sql;

	if (target->spec->on_conflict == BX_CONFLICT_ERROR)
		return "";
	if (target->spec->conflict_key != nullptr)
		read_key(target);
	else if (target->spec->on_conflict == BX_CONFLICT_UPDATE)
		choose_key(target);

	initStringInfo(&sql);
	appendStringInfoString(&sql, " ON CONFLICT");
	if (target->key != nullptr)
		appendStringInfo(&sql, " (%s)", target->key);
	if (target->spec->on_conflict == BX_CONFLICT_UPDATE)
		append_update(&sql, target);
	else
		appendStringInfoString(&sql, " DO NOTHING");
	return sql.data;
}

BxStatement
bx_statement_build(const BxInsertSpec *spec, TupleDesc items)
{
	Target target = {relation_open(spec->relid, AccessShareLock), spec, items};
	BxStatement statement = {};
	StringInfoData columns;
	StringInfoData values;
	char *into;
	char *conflict;

	initStringInfo(&columns);
	initStringInfo(&values);
	for (int i = 0; i < items->natts; i++)
	{
		const char *name;

		if (spec->columns[i] == 0)
			continue;
		name = column_name(&target, spec->columns[i]);
		target.supplied = bms_add_member(target.supplied, spec->columns[i]);
		append_listed(&columns, ", ", name);
		append_listed(&values, ", ",
					  psprintf("items.%s AS %s",
							   quote_identifier(NameStr(TupleDescAttr(items, i)->attname)), name));
	}
	into = psprintf("INSERT INTO %s AS t%s",
					quote_qualified_identifier(
						get_namespace_name_or_temp(RelationGetNamespace(target.relation)),
						RelationGetRelationName(target.relation)),
					columns.len > 0 ? psprintf(" (%s) OVERRIDING SYSTEM VALUE", columns.data) : "");
	conflict = conflict_clause(&target);

	statement.sql = psprintf("%s SELECT %s FROM items%s", into, values.data, conflict);
	if (spec->on_conflict != BX_CONFLICT_UPDATE)
		statement.remote_sql = psprintf("%s RETURNING true", statement.sql);
	else
		statement.remote_sql = psprintf(
			"%s SELECT %s FROM (SELECT *, pg_catalog.max(\"batchx row\") OVER (PARTITION BY %s) "
			"AS \"batchx last\" FROM (SELECT %s, pg_catalog.row_number() OVER () AS \"batchx row\" "
			"FROM items) numbered) ranked "
			"WHERE \"batchx row\" = \"batchx last\" OR NOT ROW(%s) IS NOT NULL%s",
			into, columns.data, target.key, values.data, target.key, conflict);
	relation_close(target.relation, NoLock);
	return statement;
}

/* The planner would find it out, but a definition is checked without planning. */
Query *
bx_statement_check_key(Query *query)
{
	char kind = rt_fetch(query->resultRelation, query->rtable)->relkind;
	PlannerInfo *root;

	if (query->onConflict == nullptr || query->onConflict->arbiterElems == NIL ||
		kind == RELKIND_VIEW)
		return query;
	root = makeNode(PlannerInfo);
	root->parse = copyObject(query);
	root->parse->onConflict->arbiterElems =
		(List *) eval_const_expressions(nullptr, (Node *) root->parse->onConflict->arbiterElems);
	infer_arbiter_indexes(root);
	return query;
}
