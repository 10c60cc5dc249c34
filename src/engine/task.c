/*
 * task.c
 *		Run a task's statements.
 *
 * They go through portals, as a session's do, and a lone one runs at top
 * level.  So VACUUM, concurrent index builds and procedures that commit need
 * no special case: if a statement commits by itself, a mark that the task has
 * begun commits with it, and the task is then never repeated unasked.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/defrem.h"
#include "parser/analyze.h"
#include "pgstat.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/pgstat_internal.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "engine/task.h"
#include "engine/turn.h"
#include "query/syntax.h"
#include "shared/slot.h"

/* The turn whose statement is running, and how far that has come with a commit of its own. */
static BxTurn *watched = nullptr;
static bool marked = false;

static bool
reindexes_concurrently(const ReindexStmt *statement)
{
	ListCell *cell;

	foreach(cell, statement->params)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, "concurrently") == 0)
			return defGetBoolean(lfirst(cell));
	}
	return false;
}

static bool
needs_no_transaction(const Node *statement)
{
	return (IsA(statement, VacuumStmt) && ((const VacuumStmt *) statement)->is_vacuumcmd) ||
		   (IsA(statement, IndexStmt) && ((const IndexStmt *) statement)->concurrent) ||
		   (IsA(statement, ReindexStmt) &&
			reindexes_concurrently((const ReindexStmt *) statement)) ||
		   (IsA(statement, DropStmt) && ((const DropStmt *) statement)->concurrent);
}

List *
bx_task_parse(const char *sql)
{
	List *statements = bx_syntax_parse_all(sql);
	ListCell *cell;

	if (statements == NIL)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("the SQL has no statement"));
	foreach(cell, statements)
	{
		Node *statement = lfirst_node(RawStmt, cell)->stmt;

		if (IsA(statement, TransactionStmt))
			ereport(ERROR, errcode(ERRCODE_INVALID_TRANSACTION_TERMINATION),
					errmsg("a task cannot run %s", CreateCommandName(statement)),
					errhint("A task is one transaction.  Use several tasks, or CALL a procedure "
							"that commits."));
		if (IsA(statement, CopyStmt) && ((CopyStmt *) statement)->filename == nullptr)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("a task has no client to copy from or to"),
					errhint("Use batch_from_file() or batch_to_file()."));
		if (list_length(statements) > 1 && needs_no_transaction(statement))
			ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
					errmsg("this %s cannot run inside a transaction", CreateCommandName(statement)),
					errhint("Give it a task of its own."));
	}
	return statements;
}

void
bx_task_explain_cut_off(const BxTurn *turn, ErrorData *error)
{
	bool index = strcasestr(bx_json_text(turn->step->spec, "sql", ""), "concurrently") != nullptr;

	error->message = psprintf("the task was cut off after it had committed part of its work%s: %s",
							  index ? ", and may have left an invalid index" : "", error->message);
	error->hint = index ? "Drop any invalid index; batch_restart() then runs the task again."
						: "Check what it did; batch_restart() runs it again from its start.";
}

static void
at_commit(XactEvent event, void *arg)
{
	if (watched == nullptr || watched->unit->phase == BX_PHASE_BEGAN)
		return;
	if (event == XACT_EVENT_PRE_COMMIT)
	{
		BxUnit next = *watched->unit;

		next.phase = BX_PHASE_BEGAN;
		XactReadOnly = false;
		bx_unit_checkpoint(&next);
		ForceSyncCommit();
		marked = true;
	}
	else if (event == XACT_EVENT_COMMIT && marked)
		watched->unit->phase = BX_PHASE_BEGAN;
	else
		marked = false;
}

/* The rows of users' lasting tables that this transaction has changed. */
static uint64
rows_changed(void)
{
	Oid own_schema = get_namespace_oid("batchx", false);
	uint64 rows = 0;

	for (PgStat_TableXactStatus *table = pgstat_get_xact_stack_level(1)->first; table != nullptr;
		 table = table->next)
	{
		Oid relid = bx_stat_table(table->parent);
		Oid schema = get_rel_namespace(relid);

		if (OidIsValid(schema) && schema != own_schema && !IsCatalogRelationOid(relid) &&
			!isTempOrTempToastNamespace(schema))
			rows += table->tuples_inserted + table->tuples_updated + table->tuples_deleted;
	}
	return rows;
}

/* IF NOT EXISTS passes over the invalid index that an earlier attempt left. */
static void
check_index_valid(const IndexStmt *statement)
{
	Oid table = RangeVarGetRelid(statement->relation, NoLock, true);
	Oid index = get_relname_relid(statement->idxname, get_rel_namespace(table));

	if (get_rel_relkind(index) == RELKIND_INDEX && !get_index_isvalid(index))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the task left the invalid index \"%s\"", statement->idxname),
				errhint("Drop the index, and call batch_restart()."));
}

static List *
plan_statement(RawStmt *statement, const char *sql, const BxQueryEnv *env, ParamListInfo params)
{
	bool snapshot = analyze_requires_snapshot(statement);
	List *plans;
	ListCell *cell;

	if (snapshot)
		PushActiveSnapshot(GetTransactionSnapshot());
	plans = pg_plan_queries(pg_rewrite_query(bx_query_analyze(statement, sql, env)), sql,
							CURSOR_OPT_PARALLEL_OK, params);
	foreach(cell, plans)
		bx_query_add_effects(lfirst(cell), env->effects);
	if (snapshot)
		PopActiveSnapshot();
	return plans;
}

/* Returns the rows that it says it changed, or -1 if it does not say. */
static int64
run_statement(RawStmt *statement, const char *sql, const BxQueryEnv *env, bool alone)
{
	MemoryContext caller = CurrentMemoryContext;
	Node *node = statement->stmt;
	ParamListInfo params = bx_query_bind(env, nullptr);
	List *plans = plan_statement(statement, sql, env, params);
	Portal portal = CreatePortal("", true, true);
	QueryCompletion completion;

	/* At top level ANALYZE commits for each table, though it need not. */
	bool top_level = alone && !(IsA(node, VacuumStmt) && !needs_no_transaction(node));

	PortalDefineQuery(portal, nullptr, sql, CreateCommandTag(node), plans, nullptr);
	PortalStart(portal, params, 0, InvalidSnapshot);
	(void) PortalRun(portal, FETCH_ALL, top_level, None_Receiver, None_Receiver, &completion);
	PortalDrop(portal, false);
	MemoryContextSwitchTo(caller);
	CommandCounterIncrement();

	if (IsA(node, IndexStmt) && ((IndexStmt *) node)->idxname != nullptr)
		check_index_valid((IndexStmt *) node);
	if (list_length(plans) == 1 && !linitial_node(PlannedStmt, plans)->hasModifyingCTE &&
		(IsA(node, InsertStmt) || IsA(node, UpdateStmt) || IsA(node, DeleteStmt) ||
		 IsA(node, MergeStmt)))
		return (int64) completion.nprocessed;
	return -1;
}

/* With "counting", returns whether they changed a row. */
static bool
run_statements(const char *sql, const BxQueryEnv *env, bool counting)
{
	List *statements = bx_task_parse(sql);
	bool changed = false;
	ListCell *cell;

	if (counting)
		(void) set_config_option("track_counts", "on", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SET,
								 true, 0, false);
	foreach(cell, statements)
	{
		uint64 before = counting ? rows_changed() : 0;
		int64 said = run_statement(lfirst(cell), sql, env, list_length(statements) == 1);

		if (counting)
			changed |= said >= 0 ? said > 0 : rows_changed() > before;
	}
	return changed;
}

void
bx_task_round(BxTurn *turn)
{
	static bool registered = false;
	BxEffects effects = {};
	BxQueryEnv env = {.params = turn->params, .effects = &effects};
	BxUnit next = *turn->unit;
	bool repeat = bx_json_bool(turn->step->spec, "repeat", false);
	volatile bool again = false;

	if (!registered)
		RegisterXactCallback(at_commit, nullptr);
	registered = true;

	bx_turn_begin(turn, DefaultXactIsoLevel, true);
	watched = turn;
	marked = false;
	PG_TRY();
	{
		again = run_statements(bx_json_text(turn->step->spec, "sql", ""), &env, repeat);
	}
	PG_FINALLY();
	{
		watched = nullptr;
	}
	PG_END_TRY();

	/* SET TRANSACTION READ ONLY binds the task's statements, not the record that they ran. */
	XactReadOnly = false;
	next.phase = again ? BX_PHASE_START : BX_PHASE_DONE;
	next.counts.chunks += again;
	bx_turn_commit(turn, &next, effects.nonlocal);
	bx_slot_set_waiting(nullptr);
}
