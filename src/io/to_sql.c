/*
 * to_sql.c
 *		batch_to_sql: run a statement for each chunk, or for each item.
 *
 * What the statement makes of an item is its own affair, so every item that it
 * is given counts as written.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "io/writer.h"
#include "job/spec.h"
#include "query/insert/insert.h"

typedef struct SqlWriter
{
	BxWriter base;
	BxQuery *query;
	bool per_item;
} SqlWriter;

static void
sql_announce(BxScope *scope, Jsonb *spec)
{
	if (scope->processor == nullptr)
		scope->needed =
			list_concat(scope->needed, bx_query_item_names(bx_json_text(spec, "sql", "")));
}

static BxWriter *
sql_create(BxScope *scope, Jsonb *spec, TupleDesc desc)
{
	static const char *const units[] = {"chunk", "item", nullptr};
	SqlWriter *writer = palloc0(sizeof(SqlWriter));
	const char *sql = bx_json_text(spec, "sql", "");
	BxQueryEnv env = bx_scope_env(scope, desc);

	writer->per_item = bx_spec_choice(spec, "per", units, 0) == 1;
	env.item = writer->per_item ? desc : nullptr;
	if (desc != nullptr)
	{
		writer->query = bx_query_prepare(sql, &env);
		writer->base.inputs = bx_query_inputs(writer->query);
	}
	else
		bx_query_check_syntax(sql);
	if (scope->mode == BX_MODE_CHECK && desc != nullptr && !writer->per_item &&
		bx_query_copies_without_items(sql))
		ereport(
			WARNING,
			errmsg(
				"step \"%s\": the writer does not read items, so each chunk inserts the same rows again",
				scope->step),
			errhint("Write FROM items, or run the statement once with batch_task."));
	return &writer->base;
}

static void
run_for_each(BxQuery *query, const BxItems *items)
{
	MemoryContext work =
		AllocSetContextCreate(CurrentMemoryContext, "batchx item", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);

	for (int row = 0; row < items->count; row++)
	{
		BxItems one = bx_items_slice(items, row, row + 1);

		CHECK_FOR_INTERRUPTS();
		bx_current_item = bx_items_origin(items, row);
		bx_query_run(query, &(BxQueryInput) {.items = &one}, nullptr);
		MemoryContextReset(work);
	}
	bx_current_item = -1;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);
}

static int
sql_write(BxWriter *base, const BxItems *items, BxFate *fates)
{
	SqlWriter *writer = (SqlWriter *) base;

	if (writer->per_item)
		run_for_each(writer->query, items);
	else
		bx_insert_run_statement(writer->query, items);
	return items->count;
}

const BxWriterRoutine bx_to_sql_writer = {
	.kind = "to_sql",
	.identity = (const char *const[]) {nullptr},
	.announce = sql_announce,
	.create = sql_create,
	.write = sql_write,
};
