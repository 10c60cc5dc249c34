/*
 * chunk.c
 *		Set a chunk's bad items aside.
 */
#include "postgres.h"

#include "io/chunk.h"

static void
add_reject(BxChunk *chunk, BxReject fields)
{
	MemoryContext caller = MemoryContextSwitchTo(chunk->context);
	BxReject *reject = palloc(sizeof(BxReject));

	*reject = fields;
	chunk->admit(chunk, reject);
	chunk->rejects = lappend(chunk->rejects, reject);
	MemoryContextSwitchTo(caller);
}

void
bx_chunk_reject_record(BxChunk *chunk, const char *location, Jsonb *content, ErrorData *error)
{
	add_reject(chunk, (BxReject) {-1, "read", location, content, error});
}

void
bx_chunk_reject_item(BxChunk *chunk, int item, const char *phase, ErrorData *error)
{
	add_reject(chunk, (BxReject) {item, phase, nullptr, nullptr, error});
}
