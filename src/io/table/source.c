/*
 * source.c
 *		A table, view or query that a step reads, and statements over it.
 *
 * The user's SQL stands in a subquery of its own, which the planner flattens,
 * so that its names and ours never meet.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "io/table/indexes.h"
#include "io/table/lockable.h"
#include "io/table/source.h"
#include "query/syntax.h"

typedef struct Statement
{
	char *sql;
	BxQuery *query;
} Statement;

/* Only the plan knows the tables behind views, and only a run may plan. */
static List *
planned_tables(BxSource *source)
{
	List *tables = NIL;
	ListCell *cell;

	if (source->reader.scope->mode != BX_MODE_RUN)
		return NIL;
	foreach(cell, bx_source_plan(source)->rtable)
	{
		RangeTblEntry *entry = lfirst_node(RangeTblEntry, cell);

		if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW)
			tables = list_append_unique_oid(tables, entry->relid);
	}
	return tables;
}

static void
describe(BxSource *source, const char *sql, const char *key)
{
	BxQuery *query = bx_source_prepare(source, sql, 0, nullptr, BX_PLAN_USUAL);

	source->reader.desc = source->columns = CreateTupleDescCopy(bx_query_columns(query));
	if (source->reader.desc->natts == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the reader's source has no columns"));
	bx_codec_check_columns(source->reader.desc);
	source->key = bx_key_parse(key, source->reader.desc);
}

/*
 * Misled by its statistics, the planner might find the rows by an index on the
 * filter, in each chunk anew.  IS TRUE prevents that, but would also keep a
 * subquery from becoming a join.
 */
static char *
filter_clause(const BxSource *source, bool rechecks)
{
	if (!source->filter)
		return "";
	return psprintf(" WHERE (%s\n)%s", source->filter,
					rechecks && !source->filter_joins ? " IS TRUE" : "");
}

static Query *
analyze(BxScope *scope, const char *sql, RawStmt **statement)
{
	BxQueryEnv env = bx_scope_env(scope, nullptr);

	*statement = bx_syntax_parse(sql);
	return IsA((*statement)->stmt, SelectStmt) ? bx_query_analyze(*statement, sql, &env) : nullptr;
}

BxSource *
bx_source_of_relation(BxScope *scope, Oid relid, const char *filter, const char *key)
{
	BxSource *source = palloc0(sizeof(BxSource));
	Relation relation = relation_open(relid, AccessShareLock);
	bool identifies;
	char *best = bx_index_best_key(relation, &identifies);
	RawStmt *statement;
	char *sql;

	source->reader.scope = scope;
	source->relid = relid;
	source->relkind = relation->rd_rel->relkind;
	source->from = quote_qualified_identifier(get_namespace_name(RelationGetNamespace(relation)),
											  RelationGetRelationName(relation));
	source->filter = filter;
	relation_close(relation, NoLock);

	sql = psprintf("SELECT * FROM %s%s", source->from, filter_clause(source, false));
	describe(source, sql, key ? key : best);
	source->filter_joins = filter && analyze(scope, sql, &statement)->hasSubLinks;
	if (identifies)
		source->identity = key ? bx_key_parse(best, source->reader.desc) : source->key;
	source->reader.can_lock_rows = bx_can_lock_relation(relid);
	source->reader.relations = source->relkind == RELKIND_VIEW
								   ? planned_tables(source)
								   : find_all_inheritors(relid, AccessShareLock, nullptr);
	return source;
}

static bool
repeats_a_name(TupleDesc desc)
{
	for (int i = 0; i < desc->natts; i++)
		for (int j = 0; j < i; j++)
			if (namestrcmp(&TupleDescAttr(desc, i)->attname,
						   NameStr(TupleDescAttr(desc, j)->attname)) == 0)
				return true;
	return false;
}

BxSource *
bx_source_of_query(BxScope *scope, const char *sql, const char *key)
{
	BxSource *source = palloc0(sizeof(BxSource));
	RawStmt *statement;
	Query *query = analyze(scope, sql, &statement);

	if (!query || query->commandType != CMD_SELECT || query->hasModifyingCTE)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("batch_from_query needs a query that only reads"),
				errhint("Change data in the step's writer, or in a task."));

	source->reader.scope = scope;
	sql += statement->stmt_location;
	source->from =
		psprintf("(%s\n)", statement->stmt_len ? pnstrdup(sql, statement->stmt_len) : sql);
	describe(source, source->from, key ? key : "");
	if (source->key->count > 0)
	{
		/* By name, so that columns may be added while the step runs. */
		if (!repeats_a_name(source->reader.desc))
			source->from = psprintf("(SELECT %s FROM %s AS q)",
									bx_column_names(source->reader.desc), source->from);
		source->reader.can_lock_rows = bx_can_lock_query(query);
		source->reader.relations = planned_tables(source);
	}
	return source;
}

static Bitmapset *
add_key_columns(Bitmapset *columns, const BxKey *key)
{
	for (int i = 0; key != nullptr && i < key->count; i++)
		columns = bms_add_member(columns, key->columns[i].column);
	return columns;
}

void
bx_source_narrow(BxSource *source, const Bitmapset *columns)
{
	Bitmapset *kept = add_key_columns(bms_copy(columns), source->key);
	TupleDesc desc;
	int count = 0;

	kept = add_key_columns(add_key_columns(kept, source->identity), source->match_key);
	if (kept == nullptr || bms_num_members(kept) == source->columns->natts)
		return;

	desc = CreateTemplateTupleDesc(bms_num_members(kept));
	for (int column = -1; (column = bms_next_member(kept, column)) >= 0;)
		TupleDescCopyEntry(desc, ++count, source->columns, column + 1);
	source->reader.desc = desc;
	source->key = bx_key_parse(source->key->text, desc);
	source->identity = source->identity ? bx_key_parse(source->identity->text, desc) : nullptr;
	source->plan = nullptr;
}

bool
bx_source_is_table(const BxSource *source)
{
	return source->relkind == RELKIND_RELATION || source->relkind == RELKIND_PARTITIONED_TABLE ||
		   source->relkind == RELKIND_MATVIEW;
}

bool
bx_source_is_distributed(BxSource *source)
{
	return source->reader.scope->mode == BX_MODE_RUN &&
		   IsA(bx_source_plan(source)->planTree, CustomScan);
}

bool
bx_source_has_tids(const BxSource *source)
{
	return bx_source_is_table(source) && source->relkind != RELKIND_PARTITIONED_TABLE &&
		   list_length(source->reader.relations) == 1 &&
		   pg_class_aclcheck(source->relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

bool
bx_source_is_changed(const BxSource *source)
{
	const BxEffects *effects = &source->reader.scope->effects;
	ListCell *cell;

	if (source->changed || !OidIsValid(source->relid))
		return source->changed;
	foreach(cell, source->reader.relations)
		if (list_member_oid(effects->updates, lfirst_oid(cell)) ||
			list_member_oid(effects->deletes, lfirst_oid(cell)))
			return true;
	return false;
}

double
bx_source_pages(const BxSource *source)
{
	double pages = 0;
	ListCell *cell;

	foreach(cell, source->reader.relations)
	{
		Relation relation = relation_open(lfirst_oid(cell), AccessShareLock);

		if (RELKIND_HAS_STORAGE(relation->rd_rel->relkind))
			pages += RelationGetNumberOfBlocks(relation);
		relation_close(relation, NoLock);
	}
	return pages;
}

static int
width(const BxSource *source, bool places)
{
	return source->reader.desc->natts + (places ? 2 : 0);
}

char *
bx_source_columns(const BxSource *source, const BxKey *only)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < (only ? only->count : width(source, source->keeps_places)); i++)
		appendStringInfo(&sql, "%s%s", i > 0 ? ", " : "",
						 bx_key_column_sql(only ? only->columns[i].column : i));
	return sql.data;
}

char *
bx_source_from(const BxSource *source, BxFrom options)
{
	bool places = options.places || source->keeps_places;
	StringInfoData sql;

	initStringInfo(&sql);
	if (OidIsValid(source->relid))
		appendStringInfo(&sql, "(SELECT %s%s FROM %s %s%s)", bx_column_names(source->reader.desc),
						 places ? ", tableoid, ctid" : "", source->from,
						 options.sampling ? options.sampling : "",
						 filter_clause(source, options.rechecks));
	else
		appendStringInfoString(&sql, source->from);

	for (int i = 0; i < width(source, places); i++)
		appendStringInfo(&sql, "%sc%d", i > 0 ? ", " : " AS s (", i + 1);
	appendStringInfoChar(&sql, ')');
	return sql.data;
}

char *
bx_source_tid(const BxSource *source)
{
	return bx_key_column_sql(width(source, true) - 1);
}

char *
bx_source_select(const BxSource *source, const BxKey *only, const char *condition)
{
	return psprintf("SELECT %s FROM %s WHERE %s", bx_source_columns(source, only),
					bx_source_from(source, (BxFrom) {}), condition);
}

BxQuery *
bx_source_prepare(BxSource *source, const char *sql, int nargs, const Oid *types,
				  BxPlanning planning)
{
	BxQueryEnv env = bx_scope_env(source->reader.scope, nullptr);

	env.nargs = nargs;
	env.argtypes = types;
	env.generic = env.walks = planning == BX_PLAN_WALK;
	env.parallel = planning == BX_PLAN_PARALLEL;
	return bx_query_prepare(sql, &env);
}

BxQuery *
bx_source_statement(BxSource *source, const char *sql, int nargs, const Oid *types)
{
	MemoryContext caller;
	Statement *statement;
	ListCell *cell;

	foreach(cell, source->statements)
	{
		statement = lfirst(cell);
		if (strcmp(statement->sql, sql) == 0)
			return statement->query;
	}

	caller = MemoryContextSwitchTo(source->reader.scope->context);
	statement = palloc(sizeof(Statement));
	statement->sql = pstrdup(sql);

	/* Citus cannot plan without the arguments. */
	statement->query =
		bx_source_prepare(source, statement->sql, nargs, types,
						  bx_source_is_distributed(source) ? BX_PLAN_USUAL : BX_PLAN_WALK);
	bx_query_expect_columns(statement->query, source->reader.desc);
	source->statements = lappend(source->statements, statement);
	MemoryContextSwitchTo(caller);
	return statement->query;
}

PlannedStmt *
bx_source_plan(BxSource *source)
{
	if (source->plan == nullptr)
	{
		MemoryContext caller = MemoryContextSwitchTo(source->reader.scope->context);
		char *sql = bx_source_select(source, nullptr, "true");

		source->plan =
			bx_query_plan(bx_source_prepare(source, sql, 0, nullptr, BX_PLAN_USUAL), nullptr);
		MemoryContextSwitchTo(caller);
	}
	return source->plan;
}

void
bx_source_reserve(BxItems *items, int count)
{
	bx_items_reserve(items, Min(count, BX_CHUNK_BYTES / (sizeof(Datum) * items->desc->natts)));
}

void
bx_source_collect(BxSource *source, BxCollector *collector, TupleTableSlot *slot)
{
	BxItems *items = collector->out;
	int row = items->count;
	const Datum *place = slot->tts_values + items->desc->natts;

	bx_collect_row(collector, slot);
	if (!source->keeps_places)
		return;

	if (row == 0)
	{
		source->places_room = items->capacity;
		source->places = MemoryContextAlloc(items->context, items->capacity * sizeof(BxPlace));
	}
	else if (row == source->places_room)
	{
		source->places_room = items->capacity;
		source->places = repalloc(source->places, items->capacity * sizeof(BxPlace));
	}
	source->places[row].table = DatumGetObjectId(place[0]);
	source->places[row].tid = *(ItemPointer) DatumGetPointer(place[1]);
}
