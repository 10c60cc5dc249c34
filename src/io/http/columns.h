/*
 * columns.h
 *		Turn a service's JSON items into rows.
 */
#ifndef BX_HTTP_COLUMNS_H
#define BX_HTTP_COLUMNS_H

#include "io/http/page.h"
#include "io/reader.h"
#include "util/json.h"

typedef struct BxHttpColumns BxHttpColumns;

typedef enum BxRowResult
{
	BX_ROW_ADDED,
	BX_ROW_BAD,
	BX_ROW_WIDER, /* it has a value for a column that the rows lack so far */
} BxRowResult;

/* Sets the reader's columns and spelling, as far as they are known before any item is. */
extern BxHttpColumns *bx_http_columns(BxReader *reader, BxScope *scope, Jsonb *spec);

/*
 * Settles the reader's columns for the next chunk, from those that the position
 * names and the first page with items, or NULL.  Needs no transaction.
 */
extern void bx_http_columns_adopt(BxHttpColumns *columns, Jsonb *position, const BxPage *page);

/* These are for the chunk's transaction, in this order. */
extern void bx_http_columns_begin(BxHttpColumns *columns);
extern BxRowResult bx_http_columns_add_row(BxHttpColumns *columns, const BxPage *page, int index,
										   BxItems *items, BxFault *fault);
extern void bx_http_columns_end(BxHttpColumns *columns, BxItems *items);

/* Adds to the position after the chunk. */
extern void bx_http_columns_save(const BxHttpColumns *columns, BxJsonBuilder *position);

/* Tells the run's events which keys and columns have no counterpart. */
extern void bx_http_columns_report(const BxHttpColumns *columns);

#endif
