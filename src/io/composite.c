/*
 * composite.c
 *		What writers that hold other writers have in common.
 *
 * Each child gets the calls of writer.h as if it were the only writer.  The
 * state is an object with each child's own state under its position.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "io/composite.h"
#include "job/spec.h"

#define foreach_child(child, writer)                                                               \
	for (BxChild * (child) = ((BxComposite *) (writer))->children;                                 \
		 (child) < ((BxComposite *) (writer))->children + ((BxComposite *) (writer))->count;       \
		 (child)++)

List *
bx_composite_specs(Jsonb *spec)
{
	Jsonb *lone = bx_json_member(spec, "writer");

	check_stack_depth();
	return lone != nullptr ? list_make1(lone) : bx_json_list(spec, "writers");
}

static void
survey(BxChild *child, Jsonb *spec, bool conditional)
{
	const char *kind = bx_spec_kind(spec);
	List *specs = bx_composite_specs(spec);
	bool deletes = strcmp(kind, "delete") == 0;
	bool changes = deletes || strcmp(kind, "update") == 0;
	ListCell *cell;

	child->changes_source |= changes;
	child->deletes_source |= deletes;
	child->deletes_all |= deletes && !conditional;
	child->stores |= !changes && specs == NIL;
	foreach(cell, specs)
		survey(child, lfirst(cell), conditional || strcmp(kind, "to_if") == 0);
}

void
bx_composite_announce(BxScope *scope, Jsonb *spec)
{
	ListCell *cell;

	foreach(cell, bx_composite_specs(spec))
		bx_writer_announce(scope, lfirst(cell));
}

void
bx_composite_init(BxComposite *composite, BxScope *scope, Jsonb *spec, TupleDesc desc)
{
	List *specs = bx_composite_specs(spec);
	BxWriter *base = &composite->base;
	ListCell *cell;

	base->any_order = true;
	composite->children = palloc0(list_length(specs) * sizeof(BxChild));
	foreach(cell, specs)
	{
		BxChild *child = &composite->children[composite->count++];

		child->writer = bx_writer_create(scope, lfirst(cell), desc);
		survey(child, lfirst(cell), false);
		child->deletes_all &= !child->stores;
		base->any_order &= child->writer->any_order;
		base->flushes |= child->writer->flushes;
		base->may_redo |= child->writer->may_redo;
		base->chunk_seconds = Max(base->chunk_seconds, child->writer->chunk_seconds);
		base->least_items = Max(base->least_items, child->writer->least_items);
		if (base->most_items == 0 ||
			(child->writer->most_items > 0 && child->writer->most_items < base->most_items))
			base->most_items = child->writer->most_items;
	}
}

static int
write_child(BxChild *child, const BxItems *items, BxFate *fates)
{
	if (items->count == 0)
		return 0;
	if (fates != nullptr)
		memset(fates, child->stores ? BX_FATE_WRITTEN : BX_FATE_CHANGED, items->count);
	child->undecided = true;
	return child->writer->routine->write(child->writer, items, fates);
}

static const bool *
leave_spared(const BxItems *items, const bool *chosen)
{
	bool *left = palloc(items->count);

	for (int row = 0; row < items->count; row++)
		left[row] = (chosen == nullptr || chosen[row]) &&
					!bms_is_member(bx_items_origin(items, row), items->chunk->spared);
	return left;
}

int
bx_composite_write(BxChild *child, const BxItems *items, const bool *chosen, BxFate *fates)
{
	BxFate *own;
	int count;

	if (strcmp(child->writer->routine->kind, "delete") == 0 && items->chunk->spared != nullptr)
		chosen = leave_spared(items, chosen);
	if (chosen == nullptr || memchr(chosen, false, items->count) == nullptr)
		return write_child(child, items, fates);
	if (fates == nullptr)
		return write_child(child, bx_items_select(items, chosen), nullptr);

	own = palloc(items->count);
	count = write_child(child, bx_items_select(items, chosen), own);
	for (int row = 0; row < items->count; row++)
		fates[row] = chosen[row] ? *own++ : BX_FATE_PASSED;
	return count;
}

static char *
state_key(const BxWriter *writer, const BxChild *child)
{
	return psprintf("%d", (int) (child - ((const BxComposite *) writer)->children));
}

void
bx_composite_start(BxWriter *writer)
{
	foreach_child(child, writer) if (child->writer->routine->start != nullptr)
		child->writer->routine->start(child->writer);
}

void
bx_composite_begin(BxWriter *writer, Jsonb *state)
{
	foreach_child(child, writer)
	{
		child->undecided = false;
		if (child->writer->routine->begin != nullptr)
			child->writer->routine->begin(child->writer,
										  bx_json_member(state, state_key(writer, child)));
	}
}

static void
decide(BxChild *child, void (*decision)(BxWriter *writer))
{
	if (child->undecided && decision != nullptr)
		decision(child->writer);
	child->undecided = false;
}

void
bx_composite_keep(BxWriter *writer)
{
	foreach_child(child, writer) decide(child, child->writer->routine->keep);
}

void
bx_composite_undo(BxWriter *writer)
{
	foreach_child(child, writer) decide(child, child->writer->routine->undo);
}

static BxFlush
flush_some(BxWriter *writer, BxChunk *chunk, bool may_redo)
{
	foreach_child(child, writer)
	{
		BxFlush result;

		if (child->writer->routine->flush == nullptr || child->writer->may_redo != may_redo)
			continue;
		result = child->writer->routine->flush(child->writer, chunk);
		((BxComposite *) writer)->staging = child;
		if (result != BX_FLUSH_DONE)
			return result;
	}
	return BX_FLUSH_DONE;
}

/* Those that may have the chunk done again go first, so that the others flush it once. */
BxFlush
bx_composite_flush(BxWriter *writer, BxChunk *chunk)
{
	BxFlush result = flush_some(writer, chunk, true);

	return result != BX_FLUSH_DONE ? result : flush_some(writer, chunk, false);
}

void
bx_composite_stage(BxWriter *writer)
{
	BxWriter *child = ((BxComposite *) writer)->staging->writer;

	child->routine->stage(child);
}

Jsonb *
bx_composite_save(BxWriter *writer)
{
	BxJsonBuilder builder;
	bool any = false;

	foreach_child(child, writer)
	{
		Jsonb *state = child->writer->routine->save != nullptr
						   ? child->writer->routine->save(child->writer)
						   : nullptr;

		if (state == nullptr)
			continue;
		if (!any)
			bx_json_begin(&builder);
		bx_json_put(&builder, state_key(writer, child), state);
		any = true;
	}
	return any ? bx_json_end(&builder) : nullptr;
}

void
bx_composite_finish(BxWriter *writer, List *states)
{
	foreach_child(child, writer)
	{
		List *own = NIL;
		ListCell *cell;

		if (child->writer->routine->finish == nullptr)
			continue;
		foreach(cell, states)
			own = lappend(own, bx_json_member(lfirst(cell), state_key(writer, child)));
		child->writer->routine->finish(child->writer, own);
	}
}
