/*
 * processor.c
 *		A step's processor: a SELECT over the chunk.
 *
 * Its output is in the order of the items, whichever order the plan gives.
 */
#include "postgres.h"

#include "query/collect.h"
#include "query/origin.h"
#include "query/processor.h"
#include "query/steer.h"
#include "query/syntax.h"

struct BxProcessor
{
	BxQuery *query;
	TupleDesc columns;
};

static void
refuse_statement(void)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("the processor must be a SELECT that changes no table"),
			errhint("Put other statements in the writer, with batch_to_sql."));
}

static Query *
reshape(Query *query)
{
	if (query->commandType != CMD_SELECT || query->hasModifyingCTE)
		refuse_statement();
	return bx_origin_trace(query);
}

/* What can be told from the text alone: clauses that apply to all of the output. */
static void
check_text(const char *sql)
{
	Node *statement = bx_syntax_parse(sql)->stmt;
	SelectStmt *select = (SelectStmt *) statement;

	if (!IsA(statement, SelectStmt) || select->intoClause != nullptr)
		refuse_statement();
	if (select->groupClause != NIL || select->havingClause != nullptr)
		bx_origin_refuse("aggregates across items");
	if (select->distinctClause != NIL)
		bx_origin_refuse("removes duplicates across items");
	if (select->limitCount != nullptr || select->limitOffset != nullptr)
		bx_origin_refuse("applies LIMIT or OFFSET to items");
	if (select->op != SETOP_NONE && (select->op != SETOP_UNION || !select->all))
		bx_origin_refuse("compares items with UNION, INTERSECT or EXCEPT");
}

/* All of the statement's columns but the last, which holds the origin. */
static TupleDesc
output_columns(TupleDesc traced)
{
	TupleDesc columns = CreateTemplateTupleDesc(traced->natts - 1);

	for (int i = 0; i < columns->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(traced, i)->attname);

		for (int j = 0; j < i; j++)
			if (strcmp(name, NameStr(TupleDescAttr(traced, j)->attname)) == 0)
				ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
						errmsg("the processor returns two columns named \"%s\"", name),
						errhint("Give each a name of its own with AS."));
		TupleDescCopyEntry(columns, (AttrNumber) (i + 1), traced, (AttrNumber) (i + 1));
	}
	return columns;
}

BxProcessor *
bx_processor_create(const char *sql, const BxQueryEnv *env)
{
	BxProcessor *processor;

	check_text(sql);
	if (env->items == nullptr)
		return nullptr;
	processor = palloc(sizeof(BxProcessor));
	processor->query = bx_query_prepare_reshaped(sql, env, reshape);
	processor->columns = output_columns(bx_query_columns(processor->query));
	return processor;
}

TupleDesc
bx_processor_columns(const BxProcessor *processor)
{
	return processor->columns;
}

BxInputs
bx_processor_inputs(const BxProcessor *processor)
{
	return bx_query_inputs(processor->query);
}

static bool
is_in_order(const BxItems *rows)
{
	for (int row = 1; row < rows->count; row++)
		if (rows->origins[row] < rows->origins[row - 1])
			return false;
	return true;
}

/* A counting sort, which keeps the rows of one item in their order. */
static BxItems *
put_in_order(const BxItems *rows, const BxItems *items)
{
	int first = bx_items_origin(items, 0);
	int span = bx_items_origin(items, items->count - 1) - first + 1;
	int *places = palloc0((span + 1) * sizeof(int));
	int natts = rows->desc->natts;
	BxItems *sorted = bx_items_derive(items, rows->desc);

	for (int row = 0; row < rows->count; row++)
		places[rows->origins[row] - first + 1]++;
	for (int i = 1; i < span; i++)
		places[i] += places[i - 1];

	bx_items_reserve(sorted, rows->count);
	sorted->count = rows->count;
	for (int row = 0; row < rows->count; row++)
	{
		int place = places[rows->origins[row] - first]++;

		sorted->origins[place] = rows->origins[row];
		memcpy(bx_items_values(sorted, place), bx_items_values(rows, row), natts * sizeof(Datum));
		memcpy(bx_items_nulls(sorted, place), bx_items_nulls(rows, row), natts * sizeof(bool));
	}
	return sorted;
}

BxItems *
bx_processor_run(BxProcessor *processor, const BxItems *items)
{
	BxItems *rows = bx_items_derive(items, processor->columns);
	BxQueryInput input = {.items = items};
	BxCollector collector;

	if (items->count == 0)
		return rows;
	bx_items_reserve(rows, items->count);
	bx_collect_init(&collector, rows, items);
	bx_query_send(processor->query, &input, &collector.dest);
	return is_in_order(rows) ? rows : put_in_order(rows, items);
}
