/*
 * outbox.c
 *		Give each row of a chunk the request that carries it.
 *
 * A request that may have gone out is never changed, whatever its rows look like
 * now.  Any other keeps its key for as long as its content is the same.  So one
 * key means one body, and a row that was mended after a refusal is sent mended.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/datum.h"

#include "io/http/outbox.h"
#include "io/reader.h"

static BxFolder *
folder_of(BxOutbox *outbox, BxChunk *chunk, int item)
{
	return bx_ledger_folder(outbox->ledger, bx_reader_identify(outbox->scope->reader, chunk, item));
}

static char *
keep(const BxOutbox *outbox, const char *text)
{
	return text ? MemoryContextStrdup(bx_ledger_context(outbox->ledger), text) : nullptr;
}

static char *
new_key(const BxOutbox *outbox)
{
	LOCAL_FCINFO(call, 0);

	InitFunctionCallInfoData(*call, nullptr, 0, InvalidOid, nullptr, nullptr);
	return keep(outbox, DatumGetCString(DirectFunctionCall1(uuid_out, gen_random_uuid(call))));
}

/* A message that goes back to its queue will come again, and must find what became of it. */
static void
retire_rejects(BxOutbox *outbox, BxChunk *chunk)
{
	ListCell *cell;

	foreach(cell, chunk->rejects)
	{
		int item = ((BxReject *) lfirst(cell))->item;

		if (item >= 0)
			bx_ledger_retire(outbox->ledger, folder_of(outbox, chunk, item), item,
							 !outbox->scope->reader->takes_back);
	}
}

static uint64
digest_item(const BxItems *items, int item)
{
	uint64 digest = 1;

	for (int i = 0; i < items->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(items->desc, i);

		digest = hash_combine64(digest, bx_items_nulls(items, item)[i]
											? 0
											: datum_image_hash(bx_items_values(items, item)[i],
															   column->attbyval, column->attlen));
	}
	return digest;
}

/* Only rows that share a folder need to be told apart by their items. */
static void
note_sources(BxOutbox *outbox, const BxChunk *chunk)
{
	const BxOutRow *last = nullptr;
	ListCell *cell;

	foreach(cell, outbox->rows)
	{
		BxOutRow *row = lfirst(cell);

		if (list_length(row->folder->entries) < 2)
			continue;
		row->source =
			last && last->item == row->item ? last->source : digest_item(chunk->items, row->item);
		last = row;
		if (row->own != nullptr)
			row->own->source = row->source;
	}
}

static void
claim_entries(BxOutbox *outbox, BxMatch match)
{
	ListCell *cell;

	foreach(cell, outbox->rows)
	{
		BxOutRow *row = lfirst(cell);

		if (row->own == nullptr)
			row->own = bx_ledger_claim(outbox->ledger, row->folder, match,
									   match == BX_MATCH_SOURCE ? row->source : row->digest);
	}
}

/* Rows that share a folder are told apart by content, else by their items, and else by order. */
static void
find_own_entries(BxOutbox *outbox, BxChunk *chunk)
{
	ListCell *cell;

	foreach(cell, outbox->rows)
	{
		BxOutRow *row = lfirst(cell);

		row->folder = folder_of(outbox, chunk, row->item);
	}
	retire_rejects(outbox, chunk);
	bx_ledger_load(outbox->ledger);

	note_sources(outbox, chunk);
	claim_entries(outbox, BX_MATCH_CONTENT);
	claim_entries(outbox, BX_MATCH_SOURCE);
	claim_entries(outbox, BX_MATCH_ANY);
	foreach(cell, outbox->rows)
	{
		BxOutRow *row = lfirst(cell);

		if (row->own == nullptr)
			row->own = bx_ledger_add(outbox->ledger, row->folder);
		row->own->item = row->item;
	}
	note_sources(outbox, chunk);
}

static void
fill(const BxOutbox *outbox, BxEntry *entry, const char *key, const BxOutRow *content)
{
	entry->request = (BxRequest) {.context = entry->request.context,
								  .key = key,
								  .target = keep(outbox, content->target),
								  .body = keep(outbox, content->body)};
	entry->digest = content->digest;
	bx_ledger_set_state(entry, BX_ENTRY_OPEN);
}

static void
assign_singly(BxOutbox *outbox)
{
	ListCell *cell;

	foreach(cell, outbox->rows)
	{
		BxOutRow *row = lfirst(cell);
		BxEntry *entry = row->carrier = row->own;

		/* A refusal is reported first, or content that is never the same would hide it. */
		if (entry->state == BX_ENTRY_OPEN && entry->error == nullptr &&
			(entry->request.key == nullptr || entry->digest != row->digest))
			fill(outbox, entry, new_key(outbox), row);
		outbox->requests = lappend(outbox->requests, entry);
	}
}

/* The request for many that a row was put into, or NULL. */
static BxEntry *
carrier_of(BxOutbox *outbox, const BxEntry *member)
{
	BxFolder *folder;

	if (member->request.key == nullptr)
		return nullptr;
	folder = bx_ledger_folder(outbox->ledger, member->request.key);
	bx_ledger_load(outbox->ledger);
	return folder->entries != NIL ? linitial(folder->entries) : nullptr;
}

static BxOutRow
join_rows(List *rows)
{
	BxOutRow joined = {.target = ((BxOutRow *) linitial(rows))->target};
	StringInfoData body;
	ListCell *cell;

	initStringInfo(&body);
	foreach(cell, rows)
	{
		const BxOutRow *row = lfirst(cell);

		appendStringInfoChar(&body, body.len == 0 ? '[' : ',');
		appendStringInfoString(&body, row->body);
		joined.digest = hash_combine64(joined.digest, row->digest);
	}
	appendStringInfoChar(&body, ']');
	joined.body = body.data;
	return joined;
}

static void
bundle(BxOutbox *outbox, List *rows)
{
	BxOutRow joined = join_rows(rows);
	BxEntry *carrier = ((BxOutRow *) linitial(rows))->carrier;
	ListCell *cell;

	if (carrier == nullptr || carrier->digest != joined.digest)
	{
		char *key = new_key(outbox);
		BxFolder *folder = bx_ledger_folder(outbox->ledger, key);

		bx_ledger_load(outbox->ledger);
		carrier = bx_ledger_add(outbox->ledger, folder);
		fill(outbox, carrier, key, &joined);
		carrier->members = list_length(rows);
	}
	foreach(cell, rows)
	{
		BxOutRow *row = lfirst(cell);

		row->carrier = carrier;
		row->own->request.key = carrier->request.key;
		row->own->digest = row->digest;
		bx_ledger_set_state(row->own, BX_ENTRY_MEMBER);
	}
}

/* A request that may have gone out is sent whole, even if only one of its rows is here. */
static void
assign_together(BxOutbox *outbox)
{
	List *loose = NIL;
	ListCell *cell;

	foreach(cell, outbox->rows)
	{
		BxOutRow *row = lfirst(cell);

		row->carrier = carrier_of(outbox, row->own);
		if (row->carrier == nullptr ||
			(row->carrier->state == BX_ENTRY_OPEN && row->carrier->error == nullptr &&
			 row->own->error == nullptr))
			loose = lappend(loose, row);
	}
	if (loose != NIL)
		bundle(outbox, loose);
	foreach(cell, outbox->rows)
		outbox->requests =
			list_append_unique_ptr(outbox->requests, ((BxOutRow *) lfirst(cell))->carrier);
}

void
bx_outbox_assign(BxOutbox *outbox, BxChunk *chunk)
{
	bx_ledger_begin(outbox->ledger);
	outbox->requests = NIL;
	find_own_entries(outbox, chunk);
	if (outbox->per_chunk)
		assign_together(outbox);
	else
		assign_singly(outbox);
}

void
bx_outbox_settle(BxOutbox *outbox)
{
	ListCell *cell;

	foreach(cell, outbox->rows)
	{
		BxOutRow *row = lfirst(cell);

		row->own->delivered++;
		row->carrier->delivered += row->carrier != row->own;
	}
	bx_ledger_settle(outbox->ledger);
}
