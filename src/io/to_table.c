/*
 * to_table.c
 *		batch_to_table: insert items by column name.
 *
 * A row that cannot be converted, or that repeats a key, is set aside on the
 * spot where chunk.h allows that.  The reject is the same as if its error had
 * been raised, and the good rows are written only once.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "format/name.h"
#include "io/reader.h"
#include "io/retype.h"
#include "io/writer.h"
#include "job/spec.h"
#include "query/insert/insert.h"
#include "query/syntax.h"
#include "util/attempt.h"

typedef struct TableWriter
{
	BxWriter base;
	BxRetype *retype; /* NULL if no text needs converting */
	BxInsert *insert;
	bool may_reject;
} TableWriter;

static Oid
find_relation(Jsonb *spec, bool missing_ok)
{
	RangeVar *name = bx_syntax_relation(bx_json_text(spec, "relation", ""));

	return RangeVarGetRelid(name, AccessShareLock, missing_ok);
}

static void
table_announce(BxScope *scope, Jsonb *spec)
{
	if (scope->processor == nullptr && !OidIsValid(scope->target))
		scope->target = find_relation(spec, true);
}

static void
check_kind(Relation relation)
{
	char kind = relation->rd_rel->relkind;

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_VIEW &&
		kind != RELKIND_FOREIGN_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("cannot insert into \"%s\"", RelationGetRelationName(relation)),
				errdetail_relkind_not_supported(kind),
				errhint("Name a table, a view or a foreign table."));
	if (relation->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot insert into temporary table \"%s\"", RelationGetRelationName(relation)),
			errdetail("A job runs in other processes, which cannot see it."),
			errhint("Use an ordinary or an unlogged table."));
}

static void
refuse_column(Relation relation, const char *name, char **known, int count)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < count; i++)
		appendStringInfo(&list, "%s%s", i > 0 ? ", " : "", quote_identifier(known[i]));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("items have a column \"%s\", but \"%s\" has none of that name", name,
				   RelationGetRelationName(relation)),
			errdetail("Its columns are %s.", list.data),
			errhint("Rename the column with AS in the processor, or leave it out there."));
}

/* The table computes a generated column itself, so the items' value is not used. */
static AttrNumber *
match_columns(Relation relation, TupleDesc items)
{
	TupleDesc desc = RelationGetDescr(relation);
	AttrNumber *columns = palloc(items->natts * sizeof(AttrNumber));
	Form_pg_attribute *attributes = palloc(desc->natts * sizeof(Form_pg_attribute));
	char **names = palloc(desc->natts * sizeof(char *));
	int count = 0;
	BxNames *index;

	for (int i = 0; i < desc->natts; i++)
	{
		attributes[count] = TupleDescAttr(desc, i);
		names[count] = NameStr(attributes[count]->attname);
		count += !TupleDescAttr(desc, i)->attisdropped;
	}
	index = bx_name_index(names, count);
	for (int i = 0; i < items->natts; i++)
	{
		const char *name = NameStr(TupleDescAttr(items, i)->attname);
		int found = bx_name_find(index, name);

		if (found < 0)
			refuse_column(relation, name, names, count);
		columns[i] = attributes[found]->attgenerated ? 0 : attributes[found]->attnum;
	}
	return columns;
}

static BxInsertSpec
read_options(Jsonb *spec)
{
	static const char *const actions[] = {"error", "ignore", "update", nullptr};
	BxInsertSpec insert = {
		.on_conflict = bx_spec_choice(spec, "on_conflict", actions, BX_CONFLICT_ERROR),
		.conflict_key = bx_json_text(spec, "conflict_key", nullptr),
	};

	if (insert.conflict_key != nullptr && insert.on_conflict == BX_CONFLICT_ERROR)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("conflict_key has no effect without on_conflict"),
				errhint("Set on_conflict to 'ignore' or 'update'."));
	insert.relid = find_relation(spec, false);
	return insert;
}

static BxWriter *
table_create(BxScope *scope, Jsonb *spec, TupleDesc desc)
{
	TableWriter *writer = palloc0(sizeof(TableWriter));
	BxInsertSpec insert = read_options(spec);
	Relation relation = relation_open(insert.relid, NoLock);
	const BxSpelling *spelling = scope->reader != nullptr ? scope->reader->spelling : nullptr;
	BxQueryEnv env;

	check_kind(relation);
	insert.needs_codes = scope->skipping;
	if (desc == nullptr)
	{
		bx_insert_check_privilege(insert.relid);
		scope->effects.inserts = list_append_unique_oid(scope->effects.inserts, insert.relid);
		relation_close(relation, NoLock);
		return &writer->base;
	}

	insert.columns = match_columns(relation, desc);
	writer->retype =
		bx_retype_create(desc, RelationGetDescr(relation), insert.columns,
						 spelling != nullptr ? *spelling : (BxSpelling) {.no_options = true});
	relation_close(relation, NoLock);

	env = bx_scope_env(scope, writer->retype != nullptr ? bx_retype_columns(writer->retype) : desc);
	writer->insert = bx_insert_prepare(&insert, &env);
	writer->base.any_order = insert.on_conflict == BX_CONFLICT_ERROR;
	writer->may_reject = scope->skipping && bx_json_equal(scope->writer_spec, spec);
	return &writer->base;
}

static bool
reject_row(const BxItems *rows, int row, ErrorData *error)
{
	int item = bx_items_origin(rows, row);
	MemoryContext caller;

	if (!rows->chunk->tolerates(rows->chunk, error) ||
		(row > 0 && bx_items_origin(rows, row - 1) == item) ||
		(row + 1 < rows->count && bx_items_origin(rows, row + 1) == item))
		return false;
	caller = MemoryContextSwitchTo(rows->chunk->context);
	error = bx_error_make(error->sqlerrcode, error->message, error->detail, nullptr);
	MemoryContextSwitchTo(caller);
	bx_chunk_reject_item(rows->chunk, item, "write", error);
	return true;
}

static int
table_write(BxWriter *base, const BxItems *items, BxFate *fates)
{
	TableWriter *writer = (TableWriter *) base;
	BxInsertReject reject = writer->may_reject && fates == nullptr ? reject_row : nullptr;
	bool *stored = fates != nullptr ? palloc(items->count) : nullptr;
	int count;

	if (writer->retype != nullptr)
		items = bx_retype_run(writer->retype, items, reject);
	if (items->count == 0)
		return 0;
	count = bx_insert_run(writer->insert, items, stored, reject);
	for (int row = 0; fates != nullptr && row < items->count; row++)
		if (!stored[row])
			fates[row] = BX_FATE_DROPPED;
	return count;
}

const BxWriterRoutine bx_to_table_writer = {
	.kind = "to_table",
	.identity = (const char *const[]) {"relation", nullptr},
	.announce = table_announce,
	.create = table_create,
	.write = table_write,
};
