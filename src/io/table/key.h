/*
 * key.h
 *		The columns that put a source's rows in order.
 */
#ifndef BX_TABLE_KEY_H
#define BX_TABLE_KEY_H

#include "access/stratnum.h"
#include "utils/sortsupport.h"

#include "io/table/codec.h"

constexpr int BX_KEY_COLUMNS = INDEX_MAX_KEYS;

typedef struct BxKeyColumn
{
	int column;										/* among the source's, from 0 */
	const char *cast;								/* to a type that the operators take, or "" */
	const char *collate;							/* a COLLATE clause, or "" */
	const char *sql;								/* how a statement over the source names it */
	SortSupportData order;							/* with its direction, and the place of NULL */
	const char *operators[BTMaxStrategyNumber + 1]; /* by strategy, fully qualified */
} BxKeyColumn;

typedef struct BxKey
{
	const char *text; /* as parsed */
	int count;		  /* with none, all rows are equal */
	BxKeyColumn columns[BX_KEY_COLUMNS];
	Oid types[BX_KEY_COLUMNS];
	TupleDesc desc; /* of these columns alone */
	BxCodec *codec;
} BxKey;

typedef struct BxKeyValue
{
	Datum values[BX_KEY_COLUMNS];
	bool nulls[BX_KEY_COLUMNS];
} BxKeyValue;

/* Statements over a source call it "s", and its columns by number. */
extern char *bx_key_column_sql(int column);

/* "text" is an ORDER BY list of columns of "desc", or empty. */
extern BxKey *bx_key_parse(const char *text, TupleDesc desc);

/* An ORDER BY clause, or "" for a key with no columns. */
extern char *bx_key_order_by(const BxKey *key, bool backward);

/* The key of one of the source's rows. */
extern void bx_key_extract(const BxKey *key, const Datum *values, const bool *nulls,
						   BxKeyValue *result);
extern void bx_key_of_item(const BxKey *key, const BxItems *items, int row, BxKeyValue *result);

/* A row of items that begin with the key's columns. */
extern void bx_key_from_row(const BxKey *key, const BxItems *keys, int row, BxKeyValue *result);

/* As for qsort.  "column" may be NULL, or gets the first that differs, if any. */
extern int bx_key_compare(BxKey *key, const BxKeyValue *a, const BxKeyValue *b, int *column);

/* For checkpoints. */
extern char *bx_key_save(BxKey *key, const BxKeyValue *value);
extern void bx_key_load(BxKey *key, const char *saved, BxKeyValue *result);

/* For people: "tenant=3, id=17". */
extern char *bx_key_show(const BxKey *key, const BxKeyValue *value);

#endif
