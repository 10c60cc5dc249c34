/*
 * stage.c
 *		Stage a source, or a part of it, and read chunks from what was staged.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "io/table/fetch.h"
#include "io/table/served.h"
#include "io/table/spool.h"
#include "io/table/stage.h"

bool
bx_stage_is_possible(const BxSource *source)
{
	return bx_fetch_is_possible(source) || !bx_source_is_changed(source);
}

/* Copies must have all columns, so a narrowed source keeps to its choice if the plans change. */
bool
bx_stage_uses_identity(BxSource *source)
{
	return bx_fetch_is_possible(source) &&
		   (source->reader.desc != source->columns || bx_source_is_changed(source) ||
			bx_key_is_served(source, source->identity, nullptr));
}

/* A TID is worth having only if the table's rows are really here, as its index scan shows. */
static bool
can_hint(BxSource *source)
{
	return bx_fetch_is_possible(source) && bx_source_has_tids(source) &&
		   bx_key_is_served(source, source->identity, nullptr);
}

/* Any other key than the identity was chosen for its order: the oldest rows first, say. */
bool
bx_stage_may_reorder(BxSource *source)
{
	return source->reader.scope->any_order && can_hint(source) &&
		   strcmp(source->key->text, source->identity->text) == 0 &&
		   bx_source_pages(source) >= BX_LARGE_PAGES;
}

static TupleDesc
staged_columns(const BxSource *source, const BxPosition *position)
{
	TupleDesc identity;
	TupleDesc desc;

	if (!position->identity)
		return source->reader.desc;
	identity = source->identity->desc;
	if (!position->hinted)
		return identity;

	desc = CreateTemplateTupleDesc(identity->natts + 1);
	for (int i = 1; i <= identity->natts; i++)
		TupleDescCopyEntry(desc, i, identity, i);
	TupleDescInitEntry(desc, desc->natts, "ctid", TIDOID, -1, 0);
	return desc;
}

static BxShelf
shelf_of(const BxSource *source, const BxPosition *position)
{
	const BxScope *scope = source->reader.scope;

	return bx_scope_shelf(scope, source->reader.part,
						  position->walks ? scope->partition : BX_ALL_PARTITIONS);
}

/* The rows' identities and TIDs, in the order of the latter. */
static BxQuery *
hints_query(BxSource *source, const char *condition, const BxRangeArgs *args)
{
	BxQueryInput input = {.args = args->values, .argnulls = args->nulls};
	char *tid = bx_source_tid(source);
	char *sql =
		psprintf("SELECT %s, %s FROM %s WHERE %s", bx_source_columns(source, source->identity), tid,
				 bx_source_from(source, (BxFrom) {.places = true}), condition);
	BxQuery *unsorted = bx_source_prepare(source, sql, args->count, args->types, BX_PLAN_PARALLEL);

	/* The planner does not know that a sequential scan has that order. */
	if (IsA(bx_query_plan(unsorted, &input)->planTree, SeqScan))
		return unsorted;
	return bx_source_prepare(source, psprintf("%s ORDER BY %s", sql, tid), args->count, args->types,
							 BX_PLAN_PARALLEL);
}

static BxQuery *
staging_query(BxSource *source, const BxRange *range, const BxRangeArgs *args,
			  const BxPosition *position)
{
	const char *condition = range ? linitial(bx_range_conditions(source->key, range)) : "true";
	const char *order = range ? "" : bx_key_order_by(source->key, false);

	/* Parallel workers would shuffle rows that have only the order in which they are stored. */
	bool parallel = *order != '\0' || source->reader.scope->any_order;
	char *sql;

	if (position->hinted)
		return hints_query(source, condition, args);
	sql = bx_source_select(source, position->identity ? source->identity : nullptr, condition);
	return bx_source_prepare(source, psprintf("%s%s", sql, order), args->count, args->types,
							 parallel ? BX_PLAN_PARALLEL : BX_PLAN_USUAL);
}

static void
stage(BxSource *source, const BxRange *range, BxPosition *position)
{
	BxShelf shelf = shelf_of(source, position);
	BxRangeArgs args = {};
	BxQuery *query;

	if (source->spool)
		bx_spool_close(source->spool);
	source->spool = nullptr;

	position->hinted = range ? can_hint(source) : bx_stage_may_reorder(source);
	position->identity =
		position->hinted || bx_stage_uses_identity(source) ? source->identity->text : nullptr;
	if (range)
		bx_range_args(source->key, range, &args);
	query = staging_query(source, range, &args, position);
	position->row = 0;
	position->end = bx_spool_write(&shelf, staged_columns(source, position), query,
								   &(BxQueryInput) {.args = args.values, .argnulls = args.nulls});
}

void
bx_stage_all(BxSource *source, BxPosition *position)
{
	stage(source, nullptr, position);
}

void
bx_stage_value(BxSource *source, const BxKeyValue *value, BxPosition *position)
{
	BxRange range = {.low = *value, .high = *value, .includes_low = true};

	stage(source, &range, position);
}

static void
check_staged_form(const BxSource *source, const BxPosition *position)
{
	if (position->identity
			? !source->identity || strcmp(source->identity->text, position->identity) != 0
			: bx_source_is_changed(source))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the rows of %s that were staged can no longer be identified", source->from),
				errdetail("Its primary key, or what the step does to it, has changed."),
				errhint("Undo the change, or restart the run with from_step."));
}

void
bx_stage_read(BxSource *source, BxPosition *position, int limit, BxChunk *chunk)
{
	BxItems *staged = chunk->items;

	check_staged_form(source, position);
	if (position->identity)
		staged = bx_items_create(staged_columns(source, position));
	if (!source->spool)
	{
		MemoryContext caller = MemoryContextSwitchTo(source->reader.scope->context);
		BxShelf shelf = shelf_of(source, position);

		source->spool = bx_spool_open(&shelf, staged->desc);
		MemoryContextSwitchTo(caller);
	}

	bx_spool_read(source->spool, position->row, Min(limit, position->end - position->row), staged);
	source->first_row = position->row;
	chunk->copied = position->identity == nullptr;
	position->row += position->identity ? bx_fetch_rows(source, staged, chunk) : staged->count;
}
