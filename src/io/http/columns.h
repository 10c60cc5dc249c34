/*
 * columns.h
 *		Decide the columns of a service's items.
 */
#ifndef BX_HTTP_COLUMNS_H
#define BX_HTTP_COLUMNS_H

#include "format/convert.h"
#include "format/name.h"
#include "io/http/page.h"
#include "io/offer.h"
#include "io/reader.h"
#include "util/json.h"

typedef struct BxHttpColumns
{
	BxReader *reader;
	BxScope *scope;
	BxSpelling spelling;
	bool stated;
	List *offered; /* of BxColumn: the stated columns, or the table's */
	bool *wanted;  /* for each: an item has had a key for it */
	BxNames *index;
	bool decided; /* the first items have been seen */
	bool whole;	  /* the one column takes each item whole */
	List *extra;  /* some keys of the first items that match no column */
	List *chosen; /* those on offer that the reader's rows have now */
} BxHttpColumns;

/* Sets the reader's columns and spelling, as far as they are known before any item is. */
extern BxHttpColumns *bx_http_columns(BxReader *reader, BxScope *scope, Jsonb *spec);

/* Wants the columns that the page's items have keys for, and returns whether there are any. */
extern bool bx_http_columns_survey(BxHttpColumns *columns, const BxPage *page);

/*
 * Settles the reader's columns for the next chunk, from those that the position
 * names and the first page with items, or NULL.  Needs no transaction.
 */
extern void bx_http_columns_adopt(BxHttpColumns *columns, Jsonb *position, const BxPage *page);

/* Adds to the position after the chunk. */
extern void bx_http_columns_save(const BxHttpColumns *columns, BxJsonBuilder *position);

/* Tells the run's events which keys and columns have no counterpart. */
extern void bx_http_columns_report(const BxHttpColumns *columns);

#endif
