/*
 * outbox.h
 *		A chunk's rows on their way out, and the requests that carry them.
 */
#ifndef BX_HTTP_OUTBOX_H
#define BX_HTTP_OUTBOX_H

#include "io/chunk.h"
#include "io/http/ledger.h"

typedef struct BxOutRow
{
	int item;	  /* of the chunk */
	char *target; /* what its request would be, if it were made now */
	char *body;
	uint64 digest;

	/* Set by bx_outbox_assign(). */
	BxFolder *folder;
	uint64 source;	  /* as in BxEntry */
	BxEntry *own;	  /* its entry under its item's identity */
	BxEntry *carrier; /* the request; its own entry unless that is for many */
} BxOutRow;

typedef struct BxOutbox
{
	BxScope *scope;
	BxLedger *ledger;
	bool per_chunk;
	List *rows;
	List *requests; /* the rows' carriers, each once, in order */
} BxOutbox;

/* Finds the request that each row was given before, or makes it an open one. */
extern void bx_outbox_assign(BxOutbox *outbox, BxChunk *chunk);

/* Counts the rows as delivered, and has the ledger forget them when the chunk commits. */
extern void bx_outbox_settle(BxOutbox *outbox);

#endif
