/*
 * compose.h
 *		A row as the target and the body of a request.
 */
#ifndef BX_HTTP_COMPOSE_H
#define BX_HTTP_COMPOSE_H

#include "io/http/outbox.h"

typedef struct BxComposer BxComposer;

/* It belongs to the current memory context.  Raises if such rows cannot make such requests. */
extern BxComposer *bx_composer_create(const BxEndpoint *endpoint, TupleDesc desc, bool per_chunk);

/* The result is in "context".  A value that cannot stand in the URL is an error of class 22. */
extern BxOutRow *bx_composer_row(BxComposer *composer, const BxItems *items, int row,
								 MemoryContext context);

#endif
