/*
 * response.h
 *		on_response: a statement over the rows that were sent, with their answers.
 */
#ifndef BX_HTTP_RESPONSE_H
#define BX_HTTP_RESPONSE_H

#include "io/http/outbox.h"

typedef struct BxResponder
{
	const BxEndpoint *endpoint;
	BxQuery *query;
	TupleDesc desc; /* the rows' columns, then status and response */
	bool names_response;
} BxResponder;

/* With no columns, only the statement's syntax is checked, and the result is NULL. */
extern BxResponder *bx_responder_create(const BxEndpoint *endpoint, const char *sql,
										TupleDesc desc);

/* Copies a row, for the statement, into items of the responder's columns. */
extern void bx_responder_copy_row(BxItems *copies, const BxItems *items, int row);

/*
 * Runs the statement over the copies, which match the outbox's rows.  Returns
 * false if it fails: then it has done nothing, and the rows at fault have errors.
 */
extern bool bx_responder_run(BxResponder *responder, BxItems *copies, BxOutbox *outbox);

#endif
