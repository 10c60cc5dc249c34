/*
 * to_if.c
 *		batch_to_if: give a writer the items that meet a condition.
 *
 * The condition is held to a processor's rules, since it too must not depend
 * on where chunks fall.  As in WHERE, NULL does not meet it.
 */
#include "postgres.h"

#include "io/composite.h"
#include "query/processor.h"
#include "util/attempt.h"
#include "util/json.h"

typedef struct IfWriter
{
	BxComposite composite;
	Jsonb *spec;
	BxQueryEnv env;
	BxProcessor *test;
} IfWriter;

static char *
test_sql(Jsonb *spec)
{
	const char *condition = bx_json_text(spec, "condition", "");

	bx_query_check_expression(condition);
	return psprintf("SELECT (%s\n) IS TRUE FROM items", condition);
}

static void
if_announce(BxScope *scope, Jsonb *spec)
{
	if (scope->processor == nullptr)
		scope->needed = list_concat(scope->needed, bx_query_item_names(test_sql(spec)));
	bx_composite_announce(scope, spec);
}

static void
prepare_test(void *arg)
{
	IfWriter *writer = arg;

	writer->test = bx_processor_create(test_sql(writer->spec), &writer->env);
}

static BxWriter *
if_create(BxScope *scope, Jsonb *spec, TupleDesc desc)
{
	IfWriter *writer = palloc0(sizeof(IfWriter));

	writer->spec = spec;
	writer->env = bx_scope_env(scope, desc);
	bx_name_errors(prepare_test, writer, "batch_to_if");
	bx_composite_init(&writer->composite, scope, spec, desc);
	return &writer->composite.base;
}

static int
if_write(BxWriter *base, const BxItems *items, BxFate *fates)
{
	IfWriter *writer = (IfWriter *) base;
	const BxItems *verdicts = bx_processor_run(writer->test, items);
	bool *chosen = palloc(items->count);

	for (int row = 0; row < items->count; row++)
		chosen[row] = DatumGetBool(verdicts->values[row]);
	return bx_composite_write(writer->composite.children, items, chosen, fates);
}

const BxWriterRoutine bx_to_if_writer = {
	.kind = "to_if",
	.identity = (const char *const[]) {"writer", nullptr},
	.announce = if_announce,
	.create = if_create,
	.write = if_write,
	BX_COMPOSITE_HOOKS,
};
