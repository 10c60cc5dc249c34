/*
 * plan.c
 *		Keep a user's SQL statement analysed and planned from chunk to chunk.
 *
 * The plan cache notices when a statement is out of date, but all analysis is
 * done here, so that its checks and effects are never passed by.  The best way
 * to join ten items is not the best for 50,000, so each size has its own plan.
 */
#include "postgres.h"

#include "jit/jit.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/utility.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"

#include "query/effects.h"
#include "query/inputs.h"
#include "query/names.h"
#include "query/plan.h"
#include "query/syntax.h"

/* A plan serves up to three times the number of items that it was made for. */
static const int planned_items[] = {10, 100, 1000, 10000, 50000};

typedef struct Variant
{
	CachedPlanSource *source;
	bool stale;		/* the plan cache has analysed it again by itself */
	int generation; /* of the plan that "shape" describes */
	BxShape shape;
	struct BxQuery *query;
} Variant;

struct BxQuery
{
	MemoryContext context;
	MemoryContextCallback release;
	const char *sql;
	RawStmt *statement;
	BxQueryEnv env;
	BxReshape reshape;
	bool analysed;
	TupleDesc columns;
	BxInputs inputs;
	bool joins; /* else the number of items does not matter to its plan */
	Variant variants[lengthof(planned_items)];
};

static void
drop_variant(Variant *variant)
{
	if (variant->source != nullptr)
		DropCachedPlan(variant->source);
	*variant = (Variant) {};
}

static void
release_query(void *arg)
{
	BxQuery *query = arg;

	for (size_t i = 0; i < lengthof(query->variants); i++)
		drop_variant(&query->variants[i]);
}

static void
reanalyse(ParseState *state, void *arg)
{
	Variant *variant = arg;

	variant->stale = true;
	bx_names_setup(state, &variant->query->env);
}

/* Checks privileges and adds the effects, in "context".  Returns the rewritten queries. */
static List *
admit(Query *analysed, const BxQueryEnv *env, MemoryContext context)
{
	List *queries =
		analysed->commandType == CMD_UTILITY ? list_make1(analysed) : QueryRewrite(analysed);
	MemoryContext caller;

	bx_effects_check_privileges(queries);
	caller = MemoryContextSwitchTo(context);
	if (env->effects != nullptr)
		bx_effects_add_queries(queries, env->effects);
	MemoryContextSwitchTo(caller);
	return queries;
}

Query *
bx_query_analyze(RawStmt *statement, const char *sql, const BxQueryEnv *env)
{
	ErrorContextCallback context;
	Query *analysed;

	bx_syntax_push_context(&context, sql);
	if (env->items != nullptr)
	{
		statement = copyObject(statement);
		bx_syntax_replace_items(statement, env->items);
	}
	analysed = bx_names_analyze(statement, sql, env);
	admit(copyObject(analysed), env, CurrentMemoryContext);
	error_context_stack = context.previous;
	return analysed;
}

static void
refuse_change(const BxQuery *query)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("the columns that a statement returns changed while the step ran"),
			errdetail("The statement is: %s", query->sql), errhint("Go on with batch_restart."));
}

static bool
begins_with(TupleDesc columns, TupleDesc first)
{
	if (columns == nullptr || first == nullptr || columns->natts < first->natts)
		return columns == first;
	for (int i = 0; i < first->natts; i++)
		if (TupleDescAttr(columns, i)->atttypid != TupleDescAttr(first, i)->atttypid ||
			TupleDescAttr(columns, i)->atttypmod != TupleDescAttr(first, i)->atttypmod)
			return false;
	return true;
}

void
bx_query_expect_columns(const BxQuery *query, TupleDesc first)
{
	if (!begins_with(query->columns, first))
		refuse_change(query);
}

static void
settle_columns(BxQuery *query, TupleDesc columns)
{
	if (!query->analysed && columns != nullptr)
	{
		MemoryContext caller = MemoryContextSwitchTo(query->context);

		query->columns = CreateTupleDescCopy(columns);
		MemoryContextSwitchTo(caller);
	}
	query->analysed = true;
	if (!begins_with(query->columns, columns) || !begins_with(columns, query->columns))
		refuse_change(query);
}

static void
note_inputs(BxQuery *query, Query *analysed)
{
	MemoryContext caller = MemoryContextSwitchTo(query->context);

	/* Fields of item.name have become parameters, and are not looked for. */
	if (!query->analysed && query->env.items != nullptr && query->env.item == nullptr)
		query->inputs = bx_inputs_find(analysed);
	MemoryContextSwitchTo(caller);
}

static int
cursor_options(const BxQueryEnv *env)
{
	return (env->generic ? CURSOR_OPT_GENERIC_PLAN : 0) | (env->walks ? CURSOR_OPT_FAST_PLAN : 0) |
		   (env->parallel ? CURSOR_OPT_PARALLEL_OK : 0);
}

static void
analyse_variant(BxQuery *query, Variant *variant)
{
	MemoryContext work =
		AllocSetContextCreate(CurrentMemoryContext, "batchx analysis", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);
	ErrorContextCallback context;
	CachedPlanSource *source;
	Query *analysed;

	drop_variant(variant);
	bx_syntax_push_context(&context, query->sql);
	source =
		CreateCachedPlan(query->statement, query->sql, CreateCommandTag(query->statement->stmt));
	analysed = bx_names_analyze(query->statement, query->sql, &query->env);
	note_inputs(query, analysed);
	if (query->reshape != nullptr)
		analysed = query->reshape(analysed);
	CompleteCachedPlan(source, admit(analysed, &query->env, query->context), nullptr, nullptr, 0,
					   reanalyse, variant, cursor_options(&query->env), false);
	error_context_stack = context.previous;

	settle_columns(query, source->resultDesc);
	query->joins =
		query->env.items != nullptr && !query->env.generic && source->relationOids != NIL;
	SaveCachedPlan(source);
	*variant = (Variant) {.source = source, .query = query};
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);
}

static void
check_kind(const Node *statement)
{
	if (IsA(statement, TransactionStmt))
		ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
				errmsg("a step's statement cannot begin or end a transaction"),
				errhint("Leave it out: each chunk is a transaction."));
	if (IsA(statement, CopyStmt) && ((const CopyStmt *) statement)->filename == nullptr)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a step has no client to COPY to or from"),
				errhint("Use batch_from_file or batch_to_file."));
}

BxQuery *
bx_query_prepare_reshaped(const char *sql, const BxQueryEnv *env, BxReshape reshape)
{
	BxQuery *query = palloc0(sizeof(BxQuery));

	query->context = CurrentMemoryContext;
	query->sql = pstrdup(sql);
	query->statement = bx_syntax_parse(sql);
	query->reshape = reshape;
	query->env = *env;
	if (env->nargs > 0)
		query->env.argtypes =
			memcpy(palloc(env->nargs * sizeof(Oid)), env->argtypes, env->nargs * sizeof(Oid));
	query->release = (MemoryContextCallback) {release_query, query, nullptr};
	MemoryContextRegisterResetCallback(query->context, &query->release);

	check_kind(query->statement->stmt);
	if (env->items != nullptr)
		bx_syntax_replace_items(query->statement, env->items);
	PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
	analyse_variant(query, &query->variants[0]);
	PopActiveSnapshot();
	return query;
}

BxQuery *
bx_query_prepare(const char *sql, const BxQueryEnv *env)
{
	return bx_query_prepare_reshaped(sql, env, nullptr);
}

TupleDesc
bx_query_columns(const BxQuery *query)
{
	return query->columns;
}

BxInputs
bx_query_inputs(const BxQuery *query)
{
	return query->inputs;
}

static void
inspect_plan(BxQuery *query, Variant *variant, CachedPlan *plan)
{
	ListCell *cell;

	variant->generation = plan->generation;
	variant->shape = list_length(plan->stmt_list) == 1 ? BX_SHAPE_LOCAL : BX_SHAPE_RULES;
	foreach(cell, plan->stmt_list)
	{
		PlannedStmt *statement = lfirst_node(PlannedStmt, cell);

		if (query->env.effects != nullptr)
			bx_query_add_effects(statement, query->env.effects);
		if (variant->shape == BX_SHAPE_LOCAL && bx_effects_is_remote(statement))
			variant->shape = BX_SHAPE_REMOTE;

		/* It would be compiled anew for each chunk, which takes longer than the chunk. */
		if (query->env.items != nullptr || query->env.nargs > 0 || query->env.walks)
			statement->jitFlags = PGJIT_NONE;
	}
}

/* With poor statistics a sort may look cheap, but it would read all that is left for each chunk. */
static CachedPlan *
get_walking_plan(CachedPlanSource *source)
{
	const bool saved[] = {enable_sort, enable_incremental_sort, enable_mergejoin};
	CachedPlan *volatile plan = nullptr;

	enable_sort = enable_incremental_sort = enable_mergejoin = false;
	PG_TRY();
	{
		plan = GetCachedPlan(source, nullptr, CurrentResourceOwner, nullptr);
	}
	PG_FINALLY();
	{
		enable_sort = saved[0];
		enable_incremental_sort = saved[1];
		enable_mergejoin = saved[2];
	}
	PG_END_TRY();
	return plan;
}

static CachedPlan *
get_plan(BxQuery *query, int items, ParamListInfo params, BxShape *shape)
{
	size_t size = 0;
	Variant *variant;
	CachedPlan *plan;

	while (query->joins && size + 1 < lengthof(planned_items) && items > 3 * planned_items[size])
		size++;
	variant = &query->variants[size];
	bx_scan_estimate = query->env.item != nullptr ? 1 : planned_items[size];
	for (;;)
	{
		if (variant->source == nullptr || variant->stale || !CachedPlanIsValid(variant->source))
			analyse_variant(query, variant);
		plan = query->env.walks
				   ? get_walking_plan(variant->source)
				   : GetCachedPlan(variant->source, params, CurrentResourceOwner, nullptr);
		if (!variant->stale)
			break;
		ReleaseCachedPlan(plan, CurrentResourceOwner);
		CHECK_FOR_INTERRUPTS();
	}
	if (plan->generation != variant->generation)
		inspect_plan(query, variant, plan);
	*shape = variant->shape;
	return plan;
}

BxPlan
bx_plan_get(BxQuery *query, const BxQueryInput *input)
{
	bool snapshot = !ActiveSnapshotSet();
	BxPlan plan = {.sql = query->sql};

	if (input != nullptr)
	{
		plan.params = bx_query_bind(&query->env, input);
		plan.items = query->env.items != nullptr ? input->items : nullptr;
	}
	if (snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());
	plan.cached = get_plan(query, plan.items ? plan.items->count : 0, plan.params, &plan.shape);
	if (snapshot)
		PopActiveSnapshot();
	return plan;
}

BxShape
bx_query_shape(BxQuery *query, const BxQueryInput *input)
{
	BxPlan plan = bx_plan_get(query, input);

	ReleaseCachedPlan(plan.cached, CurrentResourceOwner);
	return plan.shape;
}

PlannedStmt *
bx_query_plan(BxQuery *query, const BxQueryInput *input)
{
	CachedPlan *plan = bx_plan_get(query, input).cached;
	PlannedStmt *copy = copyObject(linitial_node(PlannedStmt, plan->stmt_list));

	ReleaseCachedPlan(plan, CurrentResourceOwner);
	return copy;
}
