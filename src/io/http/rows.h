/*
 * rows.h
 *		Turn a service's JSON items into a chunk's rows.
 */
#ifndef BX_HTTP_ROWS_H
#define BX_HTTP_ROWS_H

#include "io/http/columns.h"

typedef struct BxRowMaker BxRowMaker;

typedef enum BxRowResult
{
	BX_ROW_ADDED,
	BX_ROW_BAD,
	BX_ROW_WIDER, /* it has a value for a column that the rows lack so far */
} BxRowResult;

/* It adds to "items", and lasts for as long as the current memory context. */
extern BxRowMaker *bx_row_maker(BxHttpColumns *columns, BxItems *items);

/* It keeps nothing but memory, so it can run in a shelter. */
extern BxRowResult bx_row_make(BxRowMaker *maker, const BxPage *page, int index, BxFault *fault);

/* Gives the rows the table's defaults for the keys that their items lacked. */
extern void bx_row_maker_finish(BxRowMaker *maker);

#endif
