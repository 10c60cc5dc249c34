/*
 * sample.c
 *		Compare pages by the members of their first items.
 *
 * If each item bears the time of its answer, no two answers are the same text,
 * even when they hold the same items.
 */
#include "postgres.h"

#include "io/http/sample.h"
#include "io/http/utf8.h"
#include "util/json.h"

BxSample
bx_sample_take(const BxPage *page)
{
	BxSample sample = {.count = Min(page->count, BX_SAMPLE_ITEMS)};
	bool converting = bx_utf8_begin();

	for (int i = 0; i < sample.count; i++)
		sample.items[i] = bx_json_leaves(bx_slice_parse(page->items[i]));
	bx_utf8_end(converting);
	return sample;
}

static bool
items_agree(Jsonb *one, Jsonb *other, const char *path)
{
	return bx_json_equal(bx_json_member(one, path), bx_json_member(other, path));
}

static bool
agree(const BxSample *one, const BxSample *other, const char *path)
{
	for (int i = 0; i < Min(one->count, other->count); i++)
		if (!items_agree(one->items[i], other->items[i], path))
			return false;
	return true;
}

static bool
tells_apart(const BxSample *sample, const char *path)
{
	for (int i = 1; i < sample->count; i++)
		for (int j = 0; j < i; j++)
			if (items_agree(sample->items[i], sample->items[j], path))
				return false;
	return true;
}

static List *
paths_of(const BxSample *sample)
{
	return sample->count > 0 ? bx_json_keys(sample->items[0]) : NIL;
}

bool
bx_sample_resembles(const BxSample *one, const BxSample *other)
{
	List *paths = other->count > 0 ? paths_of(one) : NIL;
	ListCell *cell;

	foreach(cell, paths)
		if (agree(one, other, lfirst(cell)) && tells_apart(one, lfirst(cell)))
			return true;
	return false;
}

bool
bx_sample_repeats(const BxSample *other, const BxSample *page, const BxSample *again)
{
	List *paths = paths_of(page);
	ListCell *cell;

	foreach(cell, paths)
		if (!agree(page, other, lfirst(cell)) && agree(page, again, lfirst(cell)))
			return false;
	return bx_sample_resembles(page, other);
}
