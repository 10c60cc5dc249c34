/*
 * utf8.h
 *		Text for a service, which is in UTF-8 whatever the database's encoding.
 */
#ifndef BX_HTTP_UTF8_H
#define BX_HTTP_UTF8_H

#include "access/xact.h"
#include "mb/pg_wchar.h"

#include "catalog/sql.h"

/* Converting needs a transaction.  Starts one if that is so, and returns whether it did. */
static inline bool
bx_utf8_begin(void)
{
	bool needed = GetDatabaseEncoding() != PG_UTF8 && !IsTransactionState();

	if (needed)
		bx_transaction_begin();
	return needed;
}

static inline void
bx_utf8_end(bool begun)
{
	if (begun)
		bx_transaction_commit(false);
}

/* The result may be the text itself. */
static inline const char *
bx_utf8(const char *text)
{
	bool begun = bx_utf8_begin();

	text = pg_server_to_any(text, (int) strlen(text), PG_UTF8);
	bx_utf8_end(begun);
	return text;
}

#endif
