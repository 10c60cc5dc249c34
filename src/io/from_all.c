/*
 * from_all.c
 *		batch_from_all: several readers with the same columns, one after another.
 *
 * Its partitions are those of its readers, in order.  Each position wraps the
 * reader's own and says whose it is, so a worker opens just that reader.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "io/reader.h"
#include "util/json.h"

typedef struct FromAll
{
	BxReader reader;
	List *children;
	int current; /* the one that is open */
} FromAll;

static Jsonb *
wrap(int child, Jsonb *position)
{
	BxJsonBuilder wrapped;

	bx_json_begin(&wrapped);
	bx_json_put_int(&wrapped, "reader", child);
	bx_json_put(&wrapped, "at", position);
	return bx_json_end(&wrapped);
}

static int
owner_of(Jsonb *position)
{
	return bx_json_int(position, "reader", 0);
}

static Jsonb *
unwrap(Jsonb *position)
{
	return bx_json_member(position, "at");
}

/* What the readers share is kept as a list of wrapped values. */
static Jsonb *
shared_of(Jsonb *shared, int child)
{
	return unwrap(list_nth(bx_json_elements(shared), child));
}

static BxReader *
current(BxReader *reader)
{
	return list_nth(((FromAll *) reader)->children, ((FromAll *) reader)->current);
}

static char *
column_list(TupleDesc desc)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < desc->natts; i++)
		appendStringInfo(&list, "%s%s %s", i > 0 ? ", " : "",
						 quote_identifier(NameStr(TupleDescAttr(desc, i)->attname)),
						 format_type_be(TupleDescAttr(desc, i)->atttypid));
	return list.data;
}

/* Takes a reader's columns as its own, or checks that they are. */
static void
merge_columns(FromAll *all, const BxReader *child, int number)
{
	TupleDesc desc = all->reader.desc;

	if (child->desc == nullptr)
		return;
	if (desc == nullptr)
	{
		MemoryContext caller = MemoryContextSwitchTo(child->scope->context);

		all->reader.desc = CreateTupleDescCopy(child->desc);
		MemoryContextSwitchTo(caller);
		return;
	}

	if (strcmp(column_list(desc), column_list(child->desc)) != 0)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("the readers of batch_from_all must have the same columns"),
				errdetail("Reader %d has (%s), but another has (%s).", number + 1,
						  column_list(child->desc), column_list(desc)),
				errhint("Make them alike with batch_from_query, or with the option columns."));

	/* A length or precision that only some keep to must not be taken for granted. */
	for (int i = 0; i < desc->natts; i++)
		if (TupleDescAttr(desc, i)->atttypmod != TupleDescAttr(child->desc, i)->atttypmod)
			TupleDescAttr(desc, i)->atttypmod = -1;
}

static BxReader *
all_create(BxScope *scope, Jsonb *spec)
{
	FromAll *all = palloc0(sizeof(FromAll));
	List *specs = bx_json_list(spec, "readers");
	BxReader *reader = &all->reader;
	ListCell *cell;

	if (specs == NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("batch_from_all needs at least one reader"));

	foreach(cell, specs)
	{
		BxReader *child = bx_reader_create(scope, lfirst(cell));

		if (reader->follows)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("reader %d of batch_from_all never ends", foreach_current_index(cell)),
					errhint("Put it last, or leave out follow."));
		merge_columns(all, child, foreach_current_index(cell));
		all->children = lappend(all->children, child);
		reader->relations = list_concat_unique_oid(reader->relations, child->relations);
		reader->consumes |= child->consumes;
		reader->follows = child->follows;
		scope->skipping |= child->takes_back;
	}
	return reader;
}

/* Weights of different readers are in different units, so each reader counts the same. */
static void
add_partitions(BxSplit *split, int child, List *partitions)
{
	double total = 0;
	ListCell *cell;

	foreach(cell, partitions)
		total += ((BxPartition *) lfirst(cell))->weight;
	foreach(cell, partitions)
	{
		BxPartition *partition = lfirst(cell);

		bx_split_add(split, wrap(child, partition->position),
					 total > 0 ? partition->weight / total : 0);
	}
}

static void
all_split(BxReader *reader, BxSplit *split)
{
	FromAll *all = (FromAll *) reader;
	List *shared = NIL;
	ListCell *cell;

	foreach(cell, all->children)
	{
		BxReader *child = lfirst(cell);
		int number = foreach_current_index(cell);
		BxSplit own = {};

		child->routine->split(child, &own);
		if (child->desc == nullptr && own.partitions != NIL)
			child->routine->open(child, own.shared,
								 ((BxPartition *) linitial(own.partitions))->position);
		merge_columns(all, child, number);
		add_partitions(split, number, own.partitions);
		shared = lappend(shared, wrap(number, own.shared));
	}
	split->shared = bx_json_array(shared);
}

static void
all_open(BxReader *reader, Jsonb *shared, Jsonb *position)
{
	FromAll *all = (FromAll *) reader;
	BxReader *child;

	all->current = owner_of(position);
	child = current(reader);
	if (child->routine->open)
		child->routine->open(child, shared_of(shared, all->current), unwrap(position));
	merge_columns(all, child, all->current);

	reader->spelling = child->spelling;
	reader->can_lock_rows = child->can_lock_rows;
	reader->takes_back = child->takes_back;
	reader->follows = child->follows;
	reader->topic = child->topic;
}

static void
all_fetch(BxReader *reader, Jsonb *position, int limit)
{
	BxReader *child = current(reader);
	TupleDesc desc = child->desc;

	if (child->routine->fetch)
		child->routine->fetch(child, unwrap(position), limit);
	if (child->desc != desc)
		reader->desc = child->desc;
}

static void
all_read(BxReader *reader, Jsonb *position, BxChunk *chunk)
{
	BxReader *child = current(reader);

	child->routine->read(child, unwrap(position), chunk);
	if (chunk->next)
		chunk->next = wrap(owner_of(position), chunk->next);
}

static char *
all_locate(BxReader *reader, const BxChunk *chunk, int item)
{
	BxReader *child = current(reader);

	return psprintf("reader %d: %s", ((FromAll *) reader)->current + 1,
					child->routine->locate(child, chunk, item));
}

static char *
all_identify(BxReader *reader, const BxChunk *chunk, int item)
{
	return psprintf("%d %s", ((FromAll *) reader)->current,
					bx_reader_identify(current(reader), chunk, item));
}

static void
all_settle(BxReader *reader, const BxChunk *chunk)
{
	BxReader *child = current(reader);

	if (child->routine->settle)
		child->routine->settle(child, chunk);
}

static void
all_resume(BxScope *scope, Jsonb *spec, BxSplit *split)
{
	List *specs = bx_json_list(spec, "readers");
	List *shared = NIL;
	ListCell *cell;

	foreach(cell, specs)
	{
		const BxReaderRoutine *routine = bx_reader_routine(lfirst(cell));
		int number = foreach_current_index(cell);
		BxSplit own = {.shared = shared_of(split->shared, number)};
		ListCell *part;

		foreach(part, split->partitions)
		{
			BxPartition *partition = lfirst(part);

			if (owner_of(partition->position) == number)
				own.partitions = lappend(own.partitions, partition);
		}
		foreach(part, own.partitions)
			((BxPartition *) lfirst(part))->position =
				unwrap(((BxPartition *) lfirst(part))->position);
		if (routine->resume)
			routine->resume(scope, lfirst(cell), &own);
		foreach(part, own.partitions)
			((BxPartition *) lfirst(part))->position =
				wrap(number, ((BxPartition *) lfirst(part))->position);
		shared = lappend(shared, wrap(number, own.shared));
	}
	split->shared = bx_json_array(shared);
}

const BxReaderRoutine bx_all_reader = {
	.kind = "from_all",
	.identity = (const char *const[]) {"readers", nullptr},
	.create = all_create,
	.split = all_split,
	.open = all_open,
	.fetch = all_fetch,
	.read = all_read,
	.locate = all_locate,
	.identify = all_identify,
	.settle = all_settle,
	.resume = all_resume,
};
