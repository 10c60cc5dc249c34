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
#include "catalog/pg_class.h"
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
	bool needs_codes;
	BxQueryEnv env;
	BxStatement statement;
	BxQuery *query;
	BxQuery *remote; /* made when it is first needed */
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
	insert->needs_codes = spec->needs_codes;
	insert->env = *env;
	insert->statement = bx_statement_build(spec, env->items);
	insert->query = bx_query_prepare_reshaped(insert->statement.sql, env, bx_statement_check_key);
	insert->caution = BX_CAUTION_AT_FIRST;
	return insert;
}

static bool
count_row(TupleTableSlot *slot, void *count)
{
	++*(int *) count;
	return true;
}

/* Citus reports the rows that it sent, stored or not, so those that it returns are counted. */
static int
run_remotely(BxInsert *insert, const BxItems *rows)
{
	int count = 0;

	if (insert->remote == nullptr)
	{
		MemoryContext caller = MemoryContextSwitchTo(insert->context);

		insert->remote = bx_query_prepare(insert->statement.remote_sql, &insert->env);
		MemoryContextSwitchTo(caller);
	}
	bx_query_each(insert->remote, &(BxQueryInput) {.items = rows}, count_row, &count);
	return insert->on_conflict == BX_CONFLICT_UPDATE ? rows->count : count;
}

static int
run_plainly(BxInsert *insert, const BxItems *rows)
{
	return (int) bx_query_run(insert->query, &(BxQueryInput) {.items = rows}, nullptr);
}

typedef int (*Runner)(BxInsert *insert, const BxItems *rows);

/* Where only a count comes back, that is the one way to learn which rows were stored. */
static int
run_singly(BxInsert *insert, Runner run, const BxItems *rows, bool *stored)
{
	MemoryContext work =
		AllocSetContextCreate(CurrentMemoryContext, "batchx row", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);
	int count = 0;

	for (int row = 0; row < rows->count; row++)
	{
		BxItems one = bx_items_slice(rows, row, row + 1);

		bx_current_item = bx_items_origin(rows, row);
		stored[row] = run(insert, &one) > 0;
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
	BxShape shape = BX_SHAPE_LOCAL;
	uint64 count;

	if (stored != nullptr || insert->on_conflict != BX_CONFLICT_ERROR || insert->needs_codes)
		shape = bx_query_shape(insert->query, &input);

	/* Citus sends a plain INSERT to its nodes by COPY, whose errors lose their SQLSTATE. */
	if (shape == BX_SHAPE_REMOTE &&
		(insert->on_conflict == BX_CONFLICT_UPDATE ||
		 (insert->on_conflict == BX_CONFLICT_ERROR && insert->needs_codes && stored == nullptr &&
		  get_rel_relkind(insert->relid) == RELKIND_RELATION)))
	{
		if (stored != nullptr)
			memset(stored, true, rows->count);
		return run_remotely(insert, rows);
	}
	if (shape == BX_SHAPE_REMOTE && insert->on_conflict == BX_CONFLICT_IGNORE)
	{
		/* A foreign table's count is right, and RETURNING would keep it from sending batches. */
		Runner run =
			get_rel_relkind(insert->relid) == RELKIND_FOREIGN_TABLE ? run_plainly : run_remotely;

		return stored != nullptr ? run_singly(insert, run, rows, stored) : run(insert, rows);
	}
	if (shape == BX_SHAPE_RULES && stored != nullptr)
		return run_singly(insert, run_plainly, rows, stored);

	feed.stored = stored != nullptr ? memset(stored, false, rows->count) : palloc0(rows->count);
	count = bx_query_steer(insert->query, &input, None_Receiver, bx_feed_attach, &feed);
	if (feed.attached)
		return feed.count;

	if (stored != nullptr && count > 0 && count < (uint64) rows->count)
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

	bx_query_steer(query, &(BxQueryInput) {.items = rows}, None_Receiver, bx_feed_attach, &feed);
}
