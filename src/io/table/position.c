/*
 * position.c
 *		How far a partition of a table or query has got.
 *
 * The format's version is part of the key's signature, which the partitions
 * share.  Members that say nothing are left out, as this is written each chunk.
 */
#include "postgres.h"

#include "io/table/position.h"
#include "util/json.h"

Jsonb *
bx_position_save(BxKey *key, const BxPosition *position)
{
	const BxRange *range = &position->range;
	BxJsonBuilder saved;

	bx_json_begin(&saved);
	if (position->row < position->end)
	{
		bx_json_put_int(&saved, "row", position->row);
		bx_json_put_int(&saved, "end", position->end);
		bx_json_put_text(&saved, "identity", position->identity);
		bx_json_put_bool(&saved, "hinted", position->hinted);
	}
	if (position->walks)
	{
		bx_json_put_text(&saved, range->includes_low ? "from" : "after",
						 bx_key_save(key, &range->low));
		bx_json_put_text(&saved, "to", bx_key_save(key, &range->high));
	}
	bx_json_put_int(&saved, "read", position->read);
	bx_json_put_int(&saved, "of", position->expected);
	return bx_json_end(&saved);
}

void
bx_position_load(BxKey *key, Jsonb *saved, BxPosition *position)
{
	BxRange *range = &position->range;
	char *after = bx_json_text(saved, "after", nullptr);
	char *to = bx_json_text(saved, "to", nullptr);

	position->row = bx_json_int(saved, "row", 0);
	position->end = bx_json_int(saved, "end", 0);
	position->identity = bx_json_text(saved, "identity", nullptr);
	position->hinted = bx_json_bool(saved, "hinted", false);
	position->read = bx_json_int(saved, "read", 0);
	position->expected = bx_json_int(saved, "of", 0);
	position->walks = to != nullptr;
	if (position->walks)
	{
		range->includes_low = after == nullptr;
		bx_key_load(key, after ? after : bx_json_text(saved, "from", nullptr), &range->low);
		bx_key_load(key, to, &range->high);
	}
}
