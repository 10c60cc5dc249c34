/*
 * ledger.c
 *		Remember a writer's requests from before they go out until their chunk commits.
 *
 * A request is filed under its item's identity, not its place in a chunk, so it
 * is found again however chunks are cut and whichever worker gets the item.
 * Memory is ahead of the staged data: it survives a rollback, and so keeps what
 * was accepted from being sent again.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "io/http/ledger.h"
#include "io/http/pack.h"
#include "io/http/slice.h"

constexpr int FORMAT_VERSION = 1;

struct BxLedger
{
	BxShelf shelf;
	MemoryContext context; /* holds all below but the numbers */
	HTAB *by_id;
	List *folders;
	List *unloaded;
	uint64 pass;
	TransactionId stored_in; /* the subtransaction of the last store, until its fate is known */
	bool settled;			 /* that store was the chunk's last */
};

static void
clear(BxLedger *ledger)
{
	HASHCTL control = {
		.keysize = sizeof(int64), .entrysize = sizeof(BxFolder), .hcxt = ledger->context};

	MemoryContextReset(ledger->context);
	ledger->by_id =
		hash_create("batchx HTTP folders", 256, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	ledger->folders = ledger->unloaded = NIL;
}

BxLedger *
bx_ledger_create(BxShelf shelf)
{
	BxLedger *ledger = palloc0(sizeof(BxLedger));

	ledger->shelf = shelf;
	ledger->context =
		AllocSetContextCreate(CurrentMemoryContext, "batchx HTTP ledger", ALLOCSET_DEFAULT_SIZES);
	clear(ledger);
	return ledger;
}

/* Learns whether the last store was committed.  No entry has changed since. */
static void
catch_up(BxLedger *ledger)
{
	bool stored = TransactionIdIsValid(ledger->stored_in);
	bool committed = stored && TransactionIdDidCommit(ledger->stored_in);
	ListCell *cell;

	if (committed && ledger->settled)
		clear(ledger);
	foreach(cell, ledger->folders)
	{
		BxFolder *folder = lfirst(cell);
		ListCell *entry;

		folder->changed &= !committed;
		folder->cursor = 0;
		foreach(entry, folder->entries)
		{
			((BxEntry *) lfirst(entry))->durable |= committed;
			((BxEntry *) lfirst(entry))->delivered = 0;
		}
	}
	ledger->stored_in = InvalidTransactionId;
}

void
bx_ledger_begin(BxLedger *ledger)
{
	catch_up(ledger);
	ledger->pass++;
}

MemoryContext
bx_ledger_context(const BxLedger *ledger)
{
	return ledger->context;
}

static List *
append(const BxLedger *ledger, List *list, void *element)
{
	MemoryContext caller = MemoryContextSwitchTo(ledger->context);

	list = lappend(list, element);
	MemoryContextSwitchTo(caller);
	return list;
}

BxFolder *
bx_ledger_folder(BxLedger *ledger, const char *name)
{
	int64 id = (int64) bx_slice_digest(bx_slice_of(name), 0);
	bool found;
	BxFolder *folder = hash_search(ledger->by_id, &id, HASH_ENTER, &found);

	if (!found)
	{
		*folder = (BxFolder) {.id = id};
		ledger->folders = append(ledger, ledger->folders, folder);
		ledger->unloaded = append(ledger, ledger->unloaded, folder);
	}
	return folder;
}

static BxEntry *
new_entry(BxLedger *ledger, BxFolder *folder)
{
	BxEntry *entry = MemoryContextAllocZero(ledger->context, sizeof(BxEntry));

	entry->request.context = ledger->context;
	entry->state = BX_ENTRY_OPEN;
	entry->members = 1;
	entry->folder = folder;
	entry->item = -1;
	folder->entries = append(ledger, folder->entries, entry);
	return entry;
}

static void
pack_entry(StringInfo out, const BxEntry *entry)
{
	const BxRequest *request = &entry->request;
	bool accepted = entry->state == BX_ENTRY_ACCEPTED;

	pq_sendbyte(out, entry->state);
	pq_sendint64(out, entry->digest);
	pq_sendint64(out, entry->source);
	pq_sendint32(out, entry->members - entry->delivered);
	pq_sendint32(out, request->tries);
	pq_sendint64(out, request->not_before);
	bx_pack_text(out, request->key);
	bx_pack_text(out, request->target);
	bx_pack_text(out, accepted ? nullptr : request->body);
	pq_sendint32(out, accepted ? request->answer.status : 0);
	bx_pack_bytes(out, accepted ? request->answer.body : nullptr, request->answer.length);
}

static void
unpack_entry(StringInfo in, BxEntry *entry)
{
	BxRequest *request = &entry->request;

	entry->state = pq_getmsgbyte(in);
	entry->digest = pq_getmsgint64(in);
	entry->source = pq_getmsgint64(in);
	entry->members = (int) pq_getmsgint(in, 4);
	request->tries = (int) pq_getmsgint(in, 4);
	request->not_before = pq_getmsgint64(in);
	request->key = bx_unpack_bytes(in, nullptr);
	request->target = bx_unpack_bytes(in, nullptr);
	request->body = bx_unpack_bytes(in, nullptr);
	request->answer.status = (int) pq_getmsgint(in, 4);
	request->answer.body = bx_unpack_bytes(in, &request->answer.length);

	/* Whoever staged it may have sent it. */
	request->sends = entry->state == BX_ENTRY_SENT;
}

void
bx_ledger_load(BxLedger *ledger)
{
	int count = list_length(ledger->unloaded);
	int64 *ids = palloc(sizeof(int64) * count);
	MemoryContext caller;
	List *found;
	ListCell *cell;

	foreach(cell, ledger->unloaded)
		ids[foreach_current_index(cell)] = ((BxFolder *) lfirst(cell))->id;
	found = bx_staged_get_many(&ledger->shelf, ids, count);

	caller = MemoryContextSwitchTo(ledger->context);
	foreach(cell, found)
	{
		BxStaged *staged = lfirst(cell);
		BxFolder *folder = hash_search(ledger->by_id, &staged->seq, HASH_FIND, nullptr);
		StringInfoData in = bx_unpack_begin(staged->data);

		if (pq_getmsgbyte(&in) != FORMAT_VERSION)
			elog(ERROR, "a staged HTTP request has an unknown format");
		while (in.cursor < in.len)
		{
			BxEntry *entry = new_entry(ledger, folder);

			unpack_entry(&in, entry);
			entry->resting = !staged->effect;
			entry->durable = true;
		}
	}
	ledger->unloaded = NIL;
	MemoryContextSwitchTo(caller);
}

BxEntry *
bx_ledger_claim(BxLedger *ledger, BxFolder *folder, BxMatch match, uint64 digest)
{
	for (int i = folder->cursor; i < list_length(folder->entries); i++)
	{
		BxEntry *entry = list_nth(folder->entries, i);
		bool matches = entry->claimed != ledger->pass &&
					   (match == BX_MATCH_ANY ||
						digest == (match == BX_MATCH_SOURCE ? entry->source : entry->digest));

		if (matches)
			entry->claimed = ledger->pass;
		if (entry->claimed == ledger->pass && i == folder->cursor)
			folder->cursor++;
		if (matches)
			return entry;
	}
	return nullptr;
}

void
bx_ledger_retire(BxLedger *ledger, BxFolder *folder, int item, bool forget)
{
	ListCell *cell;

	foreach(cell, folder->entries)
	{
		BxEntry *entry = lfirst(cell);

		if (entry->item != item)
			continue;
		entry->claimed = ledger->pass;
		entry->delivered = forget;
	}
}

BxEntry *
bx_ledger_add(BxLedger *ledger, BxFolder *folder)
{
	BxEntry *entry = new_entry(ledger, folder);

	entry->claimed = ledger->pass;
	folder->changed = true;
	return entry;
}

void
bx_ledger_set_state(BxEntry *entry, BxEntryState state)
{
	entry->state = state;
	entry->folder->changed = true;
}

/* Unless it rests, it may go out before anything more is stored. */
static bool
may_be_applied(const BxEntry *entry)
{
	const BxRequest *request = &entry->request;

	return entry->state == BX_ENTRY_ACCEPTED ||
		   (entry->state == BX_ENTRY_SENT &&
			(!entry->resting || request->sends > request->declines));
}

/* Its data is NULL if nothing is left of it. */
static BxStaged
pack_folder(const BxFolder *folder)
{
	bool effect = false;
	StringInfoData out = {};
	ListCell *cell;

	foreach(cell, folder->entries)
	{
		const BxEntry *entry = lfirst(cell);

		if (entry->delivered >= entry->members)
			continue;
		if (out.data == nullptr)
		{
			pq_begintypsend(&out);
			pq_sendbyte(&out, FORMAT_VERSION);
		}
		pack_entry(&out, entry);
		effect |= may_be_applied(entry);
	}
	return (BxStaged) {folder->id, out.data ? pq_endtypsend(&out) : nullptr, effect};
}

static bool
has_deliveries(const BxFolder *folder)
{
	ListCell *cell;

	foreach(cell, folder->entries)
		if (((BxEntry *) lfirst(cell))->delivered > 0)
			return true;
	return false;
}

static void
store(BxLedger *ledger, bool settling)
{
	int64 *gone = palloc(sizeof(int64) * list_length(ledger->folders));
	BxStaged *kept = palloc(sizeof(BxStaged) * list_length(ledger->folders));
	int ngone = 0;
	int nkept = 0;
	ListCell *cell;

	foreach(cell, ledger->folders)
	{
		BxFolder *folder = lfirst(cell);

		if (!folder->changed && !has_deliveries(folder))
			continue;
		kept[nkept] = pack_folder(folder);
		if (kept[nkept].data != nullptr)
			nkept++;
		else
			gone[ngone++] = folder->id;
	}
	bx_staged_delete_many(&ledger->shelf, gone, ngone);
	bx_staged_put_many(&ledger->shelf, kept, nkept);
	ledger->stored_in = GetCurrentTransactionId();
	ledger->settled = settling;
}

void
bx_ledger_store(BxLedger *ledger)
{
	catch_up(ledger);
	store(ledger, false);
}

void
bx_ledger_settle(BxLedger *ledger)
{
	store(ledger, true);
}
