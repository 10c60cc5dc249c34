/*
 * retype.h
 *		Convert the text columns of items to the types of a table's columns.
 */
#ifndef BX_RETYPE_H
#define BX_RETYPE_H

#include "format/convert.h"
#include "query/insert/insert.h"

typedef struct BxRetype BxRetype;

/* "columns" is as in BxInsertSpec.  NULL if there is nothing to convert. */
extern BxRetype *bx_retype_create(TupleDesc items, TupleDesc table, const AttrNumber *columns,
								  BxSpelling spelling);

extern TupleDesc bx_retype_columns(const BxRetype *retype);

/* A row with bad text is left out if "reject" takes it, and is otherwise an error. */
extern BxItems *bx_retype_run(BxRetype *retype, const BxItems *items, BxInsertReject reject);

#endif
