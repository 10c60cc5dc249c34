/*
 * store.h
 *		Write rows of the message table.
 */
#ifndef BX_STORE_H
#define BX_STORE_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

#include "queue/message.h"
#include "queue/queue.h"

typedef enum BxIndex
{
	BX_INDEX_DUE,		/* queue, lane, due time, id */
	BX_INDEX_DEDUPE,	/* queue, dedupe key */
	BX_INDEX_EXTENDED,	/* queue, receipt */
	BX_INDEX_EXHAUSTED, /* queue, id */
	BX_INDEXES
} BxIndex;

/* One queue's messages, open for the length of a call. */
typedef struct BxStore
{
	BxQueue queue;
	Relation table;
	LOCKMODE mode;
	Oid sequence;
	TransactionId trigger_version; /* changes when the table's trigger is disabled or enabled */
	Oid index_ids[BX_INDEXES];
	Relation indexes[BX_INDEXES]; /* opened when first needed */
	List *other_indexes;		  /* by OID */

	/* Rows that wait to be written together. */
	MemoryContext gathering; /* holds them; NULL if each is written at once */
	List *gathered;
	Size gathered_bytes;
} BxStore;

/* Locks the queue as bx_queue_lock() does.  The mode is RowExclusiveLock, unless only reading. */
extern void bx_store_open(BxStore *store, const char *queue, LOCKMODE mode);

/* "changed" keeps the locks until the transaction ends. */
extern void bx_store_close(BxStore *store, bool changed);

extern Relation bx_store_index(BxStore *store, BxIndex index);

/*
 * For a caller that will insert many rows and not look for them: from now on
 * they may wait, in the current memory context, until the store is closed.
 */
extern void bx_store_gather(BxStore *store);

/* The caller must know that no other message has its dedupe key. */
extern void bx_store_insert(BxStore *store, BxMessage *message);

/* Returns false, and adds nothing, if another message has its dedupe key or may get it. */
extern bool bx_store_insert_unique(BxStore *store, BxMessage *message);

/*
 * These act on the row at the message's "tid", and return false if it has been
 * changed since it was read, or is busy and they may not wait.  They cannot
 * touch a row that the current command wrote.
 */
extern bool bx_store_update(BxStore *store, BxMessage *message);
extern bool bx_store_delete(BxStore *store, ItemPointer tid, CommandId command, bool wait);
extern bool bx_store_try_update(BxStore *store, BxMessage *message);
extern bool bx_store_try_lock(BxStore *store, const BxMessage *message);

/* Lets scans and sleepers know of a row that has just entered the primary key. */
extern void bx_store_announce(const BxMessage *message);

#endif
