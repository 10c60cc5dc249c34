/*
 * insert.c
 *		Insert rows into a table, by the fastest way that gives the same result.
 *
 * It is always an INSERT statement, planned and started as any other.  Only a
 * plan that this server runs by itself is fed row by row (feed.c): tables of
 * Citus and the like look ordinary in the catalog, so the plan is the judge.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "query/insert/feed.h"
#include "query/insert/statement.h"

struct BxInsert
{
	MemoryContext context;
	Oid relid;
	BxOnConflict on_conflict;
	BxQueryEnv env;
	BxStatement statement;
	BxQuery *query;
	BxQuery *distinct; /* made when it is first needed */
	BxCaution caution;
};

void
bx_insert_check_privilege(Oid relid)
{
	if (pg_class_aclcheck(relid, GetUserId(), ACL_INSERT) != ACLCHECK_OK &&
		pg_attribute_aclcheck_all(relid, GetUserId(), ACL_INSERT, ACLMASK_ANY) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(get_rel_relkind(relid)),
					   get_rel_name(relid));
}

BxInsert *
bx_insert_prepare(const BxInsertSpec *spec, const BxQueryEnv *env)
{
	BxInsert *insert = palloc0(sizeof(BxInsert));

	insert->context = CurrentMemoryContext;
	insert->relid = spec->relid;
	insert->on_conflict = spec->on_conflict;
	insert->env = *env;
	insert->statement = bx_statement_build(spec, env->items);
	insert->query = bx_query_prepare_reshaped(insert->statement.sql, env, bx_statement_check_key);
	insert->caution = BX_CAUTION_AT_FIRST;
	return insert;
}

/* One statement cannot change a row twice, and only a feed can make it several. */
static int
update_remotely(BxInsert *insert, const BxQueryInput *input, bool *stored)
{
	if (insert->distinct == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(insert->context);

		insert->distinct = bx_query_prepare(insert->statement.distinct_sql, &insert->env);
		MemoryContextSwitchTo(caller);
	}
	bx_query_run(insert->distinct, input, NULL);
	if (stored != NULL)
		memset(stored, true, input->items->count);
	return input->items->count;
}

static int
insert_singly(BxInsert *insert, const BxItems *rows, bool *stored)
{
	MemoryContext work =
		AllocSetContextCreate(CurrentMemoryContext, "batchx row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);
	int count = 0;

	for (int row = 0; row < rows->count; row++)
	{
		BxItems one = bx_items_slice(rows, row, row + 1);

		bx_current_item = bx_items_origin(rows, row);
		stored[row] = bx_query_run(insert->query, &(BxQueryInput){.items = &one}, NULL) > 0;
		count += stored[row];
		MemoryContextReset(work);
	}
	bx_current_item = -1;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);
	return count;
}

int
bx_insert_run(BxInsert *insert, const BxItems *rows, bool *stored, BxInsertReject reject)
{
	BxQueryInput input = {.items = rows};
	BxFeed feed = {.on_conflict = insert->on_conflict,
				   .rows = rows,
				   .reject = reject,
				   .caution = &insert->caution};
	uint64 count;

	if (stored != NULL || insert->on_conflict == BX_CONFLICT_UPDATE)
	{
		BxShape shape = bx_query_shape(insert->query, &input);

		if (shape != BX_SHAPE_LOCAL && insert->on_conflict == BX_CONFLICT_UPDATE)
			return update_remotely(insert, &input, stored);
		if (shape == BX_SHAPE_RULES ||
			(shape == BX_SHAPE_REMOTE && insert->on_conflict == BX_CONFLICT_IGNORE))
			return insert_singly(insert, rows, stored);
	}

	feed.stored = stored != NULL ? memset(stored, false, rows->count) : palloc0(rows->count);
	count = bx_query_steer(insert->query, &input, None_Receiver, bx_feed_attach, &feed);
	if (feed.attached)
		return feed.count;

	if (stored != NULL && count > 0 && count < (uint64) rows->count)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("\"%s\" stored only " UINT64_FORMAT " of %d rows, and does not say which",
					   get_rel_name(insert->relid), count, rows->count),
				errhint("Set on_conflict => 'ignore', which sends them one at a time."));
	memset(feed.stored, count > 0, rows->count);
	return (int) Min(count, (uint64) rows->count);
}

void
bx_insert_run_statement(BxQuery *query, const BxItems *rows)
{
	BxCaution caution = BX_CAUTION_AT_FIRST;
	BxFeed feed = {.rows = rows, .caution = &caution, .stored = palloc0(rows->count)};

	bx_query_steer(query, &(BxQueryInput){.items = rows}, None_Receiver, bx_feed_attach, &feed);
}
