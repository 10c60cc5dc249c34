/*
 * offer.c
 *		The columns that a step offers to a file's fields or a service's keys.
 *
 * Records are read where nothing but memory may be kept, so a default is only
 * marked there, and is evaluated once the chunk has been read.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "rewrite/rewriteHandler.h"
#include "utils/datum.h"
#include "utils/rel.h"

#include "io/offer.h"
#include "job/columns.h"

BxColumn *
bx_offer_column(const char *name, Oid type, int32 typmod)
{
	BxColumn *column = palloc(sizeof(BxColumn));

	*column = (BxColumn) {pstrdup(name), type, typmod};
	return column;
}

/* "table" is NULL for stated columns. */
static List *
columns_of(TupleDesc desc, Relation table)
{
	List *columns = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		BxColumn *column;

		if (attribute->attisdropped)
			continue;
		column =
			bx_offer_column(NameStr(attribute->attname), attribute->atttypid, attribute->atttypmod);
		column->identity = attribute->attidentity != '\0';
		column->generated = attribute->attgenerated != '\0';
		if (table != nullptr && !column->generated)
			column->fallback = build_column_default(table, i + 1);
		columns = lappend(columns, column);
	}
	return columns;
}

List *
bx_offer_columns(const BxScope *scope, const char *stated)
{
	Relation table;
	List *columns;

	if (stated != nullptr)
		return columns_of(bx_columns_parse(stated, "columns", nullptr), nullptr);
	if (!OidIsValid(scope->target))
		return NIL;
	table = relation_open(scope->target, AccessShareLock);
	columns = columns_of(RelationGetDescr(table), table);
	relation_close(table, NoLock);
	return columns;
}

BxColumn *
bx_offer_lone(List *columns, bool json)
{
	BxColumn *lone = nullptr;
	ListCell *cell;

	foreach(cell, columns)
	{
		BxColumn *column = lfirst(cell);

		if (column->fallback != nullptr && list_length(columns) > 1)
			continue;
		if (lone != nullptr || (json && column->type != JSONBOID && column->type != JSONOID))
			return nullptr;
		lone = column;
	}
	return lone;
}

TupleDesc
bx_offer_desc(List *columns)
{
	TupleDesc desc = CreateTemplateTupleDesc(list_length(columns));
	ListCell *cell;

	foreach(cell, columns)
	{
		const BxColumn *column = lfirst(cell);

		TupleDescInitEntry(desc, (AttrNumber) (foreach_current_index(cell) + 1), column->name,
						   column->type, column->typmod, 0);
	}
	return desc;
}

/* A default may use up a sequence's value, which a preview must not. */
List *
bx_offer_defaulted(const BxScope *scope, List *columns)
{
	List *defaulted = NIL;
	ListCell *cell;

	foreach(cell, columns)
		if (((BxColumn *) lfirst(cell))->fallback != nullptr && scope->mode == BX_MODE_RUN)
			defaulted = lappend_int(defaulted, foreach_current_index(cell));
	return defaulted;
}

void
bx_offer_fill_defaults(List *columns, List *defaulted, BxItems *items)
{
	EState *executor = CreateExecutorState();
	ListCell *cell;

	foreach(cell, defaulted)
	{
		int column = lfirst_int(cell);
		Form_pg_attribute attribute = TupleDescAttr(items->desc, column);
		Node *fallback = ((BxColumn *) list_nth(columns, column))->fallback;
		ExprState *expression = ExecPrepareExpr(copyObject((Expr *) fallback), executor);

		for (int row = 0; row < items->count; row++)
		{
			Datum *value = &bx_items_values(items, row)[column];
			bool *isnull = &bx_items_nulls(items, row)[column];

			if (!*isnull || *value != BX_AWAITS_DEFAULT)
				continue;
			*value =
				ExecEvalExprSwitchContext(expression, GetPerTupleExprContext(executor), isnull);
			if (!*isnull)
				*value = datumCopy(*value, attribute->attbyval, attribute->attlen);
			ResetPerTupleExprContext(executor);
		}
	}
	FreeExecutorState(executor);
}
