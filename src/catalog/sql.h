/*
 * sql.h
 *		Run the extension's own SQL.
 *
 * It runs as a superuser, with a fixed search_path and bound values.  Each
 * statement sees all that has committed, whatever the isolation level, and no
 * snapshot outlives it.
 */
#ifndef BX_SQL_H
#define BX_SQL_H

#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

typedef struct BxArg
{
	Oid type; /* a built-in type */
	Datum value;
	bool isnull;
} BxArg;

#define BX_ARG(type, value, isnull) ((BxArg) {(type), (value), (isnull)})
#define BX_INT(value) BX_ARG(INT8OID, Int64GetDatum(value), false)
#define BX_OID(value) BX_ARG(OIDOID, ObjectIdGetDatum(value), false)
#define BX_BOOL(value) BX_ARG(BOOLOID, BoolGetDatum(value), false)
#define BX_FLOAT(value) BX_ARG(FLOAT8OID, Float8GetDatum(value), false)
#define BX_TIME(value) BX_ARG(TIMESTAMPTZOID, Int64GetDatum(value), false)

/* These take a null pointer for NULL. */
#define BX_TEXT(value) bx_arg_text(value)
#define BX_JSON(value) bx_arg_pointer(JSONBOID, value)
#define BX_BYTES(value) bx_arg_pointer(BYTEAOID, value)

static inline BxArg
bx_arg_pointer(Oid type, const void *value)
{
	return BX_ARG(type, PointerGetDatum(value), value == nullptr);
}

static inline BxArg
bx_arg_text(const char *value)
{
	return bx_arg_pointer(TEXTOID, value ? cstring_to_text(value) : nullptr);
}

/* A result, in the caller's memory context, with nothing left toasted. */
typedef struct BxRows
{
	int count;		  /* rows returned */
	uint64 processed; /* rows returned or changed */
	int width;
	Datum *values;
	bool *nulls;
} BxRows;

/*
 * bx_sql("... $1 ... $2", BX_INT(id), BX_TEXT(name)).  The text must be a
 * string constant, because its plan is kept under its address.
 */
#define bx_sql(...) bx_sql_with(__VA_ARGS__, BX_ARG(InvalidOid, 0, true))
#define bx_sql_with(text, ...) bx_sql_run(text, (const BxArg[]) {__VA_ARGS__})
extern BxRows *bx_sql_run(const char *text, const BxArg *args);

/* Rows and columns count from 0.  NULL reads as zero, false or a null pointer. */
extern bool bx_rows_isnull(const BxRows *rows, int row, int column);
extern Datum bx_rows_datum(const BxRows *rows, int row, int column);
extern char *bx_rows_text(const BxRows *rows, int row, int column);
extern double bx_rows_float(const BxRows *rows, int row, int column);

/* For bigint and timestamptz. */
extern int64 bx_rows_int(const BxRows *rows, int row, int column);

#define bx_rows_int32(rows, row, column) DatumGetInt32(bx_rows_datum(rows, row, column))
#define bx_rows_oid(rows, row, column) DatumGetObjectId(bx_rows_datum(rows, row, column))
#define bx_rows_bool(rows, row, column) DatumGetBool(bx_rows_datum(rows, row, column))
#define bx_rows_json(rows, row, column)                                                            \
	((Jsonb *) DatumGetPointer(bx_rows_datum(rows, row, column)))
#define bx_rows_bytes(rows, row, column)                                                           \
	((bytea *) DatumGetPointer(bx_rows_datum(rows, row, column)))

/*
 * Whether this database has the extension, which then cannot be dropped until
 * the transaction ends.  Raises an error if it has another version.
 */
extern bool bx_extension_present(void);

/* The schema that holds the public functions. */
extern Oid bx_extension_schema(void);

/* What tells this database from a restored dump or a clone of it. */
extern const char *bx_extension_home(void);

/*
 * A short READ COMMITTED transaction in a worker.  Both calls keep the current
 * memory context.  A durable commit is on disk when it returns, provided that
 * the transaction wrote something; any other is not waited for.
 */
extern void bx_transaction_begin(void);
extern void bx_transaction_commit(bool durable);

#endif
