/*
 * offer.h
 *		The columns that a step offers to a file's fields or a service's keys.
 */
#ifndef BX_OFFER_H
#define BX_OFFER_H

#include "io/scope.h"

/* The name of the one column that holds a JSON value whole. */
#define BX_WHOLE_JSON_NAME "item"

/* The value of a NULL that is still to get its column's default. */
#define BX_AWAITS_DEFAULT ((Datum) 1)

typedef struct BxColumn
{
	char *name;
	Oid type;
	int32 typmod;
	Node *fallback; /* the table's default for it, or NULL */
	bool identity;
	bool generated;
} BxColumn;

extern BxColumn *bx_offer_column(const char *name, Oid type, int32 typmod);

/* The stated columns or, given NULL, those of the step's table.  NIL if it has none. */
extern List *bx_offer_columns(const BxScope *scope, const char *stated);

/* The column that can take a whole record: the only one, or the only one that must.  Or NULL. */
extern BxColumn *bx_offer_lone(List *columns, bool json);

extern TupleDesc bx_offer_desc(List *columns);

/* The numbers, from 0, of the columns that get a default where a record lacks them. */
extern List *bx_offer_defaulted(const BxScope *scope, List *columns);

/* Replaces each BX_AWAITS_DEFAULT in those columns. */
extern void bx_offer_fill_defaults(List *columns, List *defaulted, BxItems *items);

#endif
