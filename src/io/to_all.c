/*
 * to_all.c
 *		batch_to_all: each writer in turn.
 *
 * A row counts as written if any writer stored it.  An item of which a writer
 * dropped a row is kept from later ones that change the source, and from a
 * batch_delete wherever that stands, so a move never deletes what it did not store.
 * Beside a batch_delete with no condition, a row counts as dropped if no other is to store it
 * or, where none stores, to update it.
 */
#include "postgres.h"

#include "io/composite.h"

typedef struct AllWriter
{
	BxComposite composite;
	int last_chance; /* in a move, the last of the writers that do not delete; else -1 */
	bool stores;
} AllWriter;

static void
survey_move(AllWriter *writer)
{
	const BxComposite *composite = &writer->composite;
	bool deletes_all = false;
	int deleters = 0;
	int last = -1;

	for (int i = 0; i < composite->count; i++)
	{
		const BxChild *child = &composite->children[i];

		deletes_all |= child->deletes_all;
		writer->stores |= child->stores;
		if (child->deletes_source)
			deleters++;
		else
			last = i;
	}
	if (deletes_all && deleters > 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("batch_to_all would delete some rows twice"),
				errdetail("It has a batch_delete with no condition beside another batch_delete."),
				errhint("Keep one, or put each in a batch_to_if."));
	writer->last_chance = deletes_all ? last : -1;
}

static BxWriter *
all_create(BxScope *scope, Jsonb *spec, TupleDesc desc)
{
	AllWriter *writer = palloc0(sizeof(AllWriter));
	BxComposite *composite = &writer->composite;

	bx_composite_init(composite, scope, spec, desc);
	if (composite->count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("batch_to_all has no writers"), errhint("Give it one or more."));
	survey_move(writer);
	return &composite->base;
}

static bool
was_written(BxFate fate)
{
	return fate != BX_FATE_PASSED && fate != BX_FATE_DROPPED;
}

static bool
was_dropped(BxFate fate)
{
	return fate == BX_FATE_DROPPED || fate == BX_FATE_MIXED;
}

static BxFate
combine(BxFate a, BxFate b)
{
	if (a == b || b == BX_FATE_PASSED)
		return a;
	if (a == BX_FATE_PASSED)
		return b;
	return was_dropped(a) || was_dropped(b) ? BX_FATE_MIXED : BX_FATE_WRITTEN;
}

/* An update counts only where no writer stores, as it may be all that a row is due. */
static bool
was_offered(const AllWriter *all, BxFate fate)
{
	return fate != BX_FATE_PASSED && (fate != BX_FATE_CHANGED || !all->stores);
}

/* Marks the rows of the items of which no row was dropped. */
static bool *
choose_intact(const BxItems *items, const BxFate *fates)
{
	bool *chosen = palloc(items->count);

	for (int first = 0, end = 0; first < items->count; first = end)
	{
		bool intact = true;

		while (end < items->count && bx_items_origin(items, end) == bx_items_origin(items, first))
			intact &= !was_dropped(fates[end++]);
		memset(chosen + first, intact, end - first);
	}
	return chosen;
}

/* Has the write undone and tried again if it deleted an item that a later writer dropped. */
static void
spare_dropped(const BxItems *items, const BxFate *fates, const bool *deleted)
{
	BxChunk *chunk = items->chunk;
	bool *intact = choose_intact(items, fates);
	MemoryContext caller = MemoryContextSwitchTo(chunk->context);
	bool lost = false;

	for (int row = 0; row < items->count; row++)
	{
		int item = bx_items_origin(items, row);

		if (!deleted[row] || intact[row] || bms_is_member(item, chunk->spared))
			continue;
		chunk->spared = bms_add_member(chunk->spared, item);
		lost = true;
	}
	MemoryContextSwitchTo(caller);
	if (lost)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("a row that batch_delete had deleted was not stored by a later writer"));
}

static int
all_write(BxWriter *writer, const BxItems *items, BxFate *fates)
{
	AllWriter *all = (AllWriter *) writer;
	BxComposite *composite = &all->composite;
	BxFate *total = fates != nullptr ? fates : palloc(items->count);
	BxFate *own = palloc(items->count);
	bool *deleted = palloc0(items->count);
	bool *offered = palloc0(items->count);
	bool any_deleted = false;
	bool at_risk = false;
	int count = 0;

	memset(total, BX_FATE_PASSED, items->count);
	for (int i = 0; i < composite->count; i++)
	{
		BxChild *child = &composite->children[i];

		bx_composite_write(child, items,
						   child->changes_source ? choose_intact(items, total) : nullptr, own);
		for (int row = 0; row < items->count; row++)
		{
			offered[row] |= !child->deletes_source && was_offered(all, own[row]);
			if (i == all->last_chance && !offered[row])
				own[row] = combine(own[row], BX_FATE_DROPPED);
			at_risk |= any_deleted && was_dropped(own[row]);
			deleted[row] |=
				child->deletes_source && was_written(own[row]) && !was_dropped(own[row]);
			total[row] = combine(total[row], own[row]);
		}
		any_deleted |= child->deletes_source;
	}
	if (at_risk)
		spare_dropped(items, total, deleted);
	for (int row = 0; row < items->count; row++)
		count += was_written(total[row]);
	return count;
}

const BxWriterRoutine bx_to_all_writer = {
	.kind = "to_all",
	.identity = (const char *const[]) {"writers", nullptr},
	.announce = bx_composite_announce,
	.create = all_create,
	.write = all_write,
	BX_COMPOSITE_HOOKS,
};
