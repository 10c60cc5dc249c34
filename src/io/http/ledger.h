/*
 * ledger.h
 *		Remember a writer's requests from before they go out until their chunk commits.
 */
#ifndef BX_HTTP_LEDGER_H
#define BX_HTTP_LEDGER_H

#include "io/http/request.h"

/* These are stored. */
typedef enum BxEntryState
{
	BX_ENTRY_OPEN = 'o',	 /* the service has not applied it, so other content may replace it */
	BX_ENTRY_SENT = 's',	 /* it may go out or have gone out, and can only be repeated */
	BX_ENTRY_ACCEPTED = 'a', /* it has its answer */
	BX_ENTRY_MEMBER = 'm',	 /* a row of the request that has its key */
} BxEntryState;

typedef struct BxFolder BxFolder;

typedef struct BxEntry
{
	BxRequest request; /* first */
	BxEntryState state;
	uint64 digest; /* of what it was made from */
	uint64 source; /* the digest of its item, if its folder has had others; else 0 */
	int members;   /* the rows of a request for many that have not been committed */

	/* Not stored. */
	BxFolder *folder;
	bool durable; /* it has been stored since it was last open */
	bool resting; /* sending has ended without it, and it will be stored before it goes out again */
	int item;	  /* the chunk's item that last claimed it, or -1 */
	uint64 claimed;	  /* the pass in which that was */
	int delivered;	  /* how many of its rows are in the chunk that is to commit */
	ErrorData *error; /* why it failed */
} BxEntry;

/* The entries under one name: an item's, or the key of a request for many. */
struct BxFolder
{
	int64 id;
	List *entries;
	int cursor;	  /* where to look first */
	bool changed; /* since it was last stored */
};

typedef struct BxLedger BxLedger;

/* It belongs to the current memory context. */
extern BxLedger *bx_ledger_create(BxShelf shelf);

/* Starts a pass over a chunk, and learns whether what the last one stored was committed. */
extern void bx_ledger_begin(BxLedger *ledger);

/* Where entries, and what they point to, belong. */
extern MemoryContext bx_ledger_context(const BxLedger *ledger);

/* A folder is empty until bx_ledger_load() has been called, once for all that were asked for. */
extern BxFolder *bx_ledger_folder(BxLedger *ledger, const char *name);
extern void bx_ledger_load(BxLedger *ledger);

typedef enum BxMatch
{
	BX_MATCH_CONTENT,
	BX_MATCH_SOURCE,
	BX_MATCH_ANY,
} BxMatch;

/* Claims, for this pass, the first free entry that matches the digest.  NULL if there is none. */
extern BxEntry *bx_ledger_claim(BxLedger *ledger, BxFolder *folder, BxMatch match, uint64 digest);

/* Claims the entries that a rejected item had, so that no other item takes them. */
extern void bx_ledger_retire(BxLedger *ledger, BxFolder *folder, int item, bool forget);

/* A new entry, open and claimed. */
extern BxEntry *bx_ledger_add(BxLedger *ledger, BxFolder *folder);

extern void bx_ledger_set_state(BxEntry *entry, BxEntryState state);

/* Stores what has changed. */
extern void bx_ledger_store(BxLedger *ledger);

/* The same, for a chunk that is about to commit: entries that are all delivered go. */
extern void bx_ledger_settle(BxLedger *ledger);

#endif
