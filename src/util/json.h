/*
 * json.h
 *		Read and build the jsonb objects that hold definitions and checkpoints.
 *
 * A NULL object, a missing key and a JSON null all read as the fallback.
 */
#ifndef BX_JSON_H
#define BX_JSON_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* What a key in a JSON path, or the name in a placeholder, may consist of. */
#define BX_WORD_CHARS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

extern bool bx_json_has(Jsonb *object, const char *key);
extern char *bx_json_text(Jsonb *object, const char *key, const char *fallback);
extern int64 bx_json_int(Jsonb *object, const char *key, int64 fallback);
extern double bx_json_float(Jsonb *object, const char *key, double fallback);
extern bool bx_json_bool(Jsonb *object, const char *key, bool fallback);

/* An interval, in milliseconds. */
extern int64 bx_json_millis(Jsonb *object, const char *key, int64 fallback);

/* A member of any type, or NULL. */
extern Jsonb *bx_json_member(Jsonb *object, const char *key);

/* The elements of an array member, as a list of Jsonb. */
extern List *bx_json_list(Jsonb *object, const char *key);
extern List *bx_json_elements(Jsonb *array);

/* An object's keys, as a list of C strings. */
extern List *bx_json_keys(Jsonb *object);

/*
 * What lies in an object and in those nested in it, as one object whose keys are
 * JSON paths.  It is empty for any other value, and for NULL.
 */
extern Jsonb *bx_json_leaves(Jsonb *object);

/* A string's contents, NULL for a JSON null, and any other value as JSON text. */
extern char *bx_json_as_text(Jsonb *value);

extern bool bx_json_equal(Jsonb *a, Jsonb *b);
extern Jsonb *bx_json_copy(Jsonb *value, MemoryContext context);

/* Builds one object.  A NULL text or value is left out; a later key replaces an earlier. */
typedef struct BxJsonBuilder
{
	JsonbParseState *state;
} BxJsonBuilder;

extern void bx_json_begin(BxJsonBuilder *builder);
extern void bx_json_put_text(BxJsonBuilder *builder, const char *key, const char *value);
extern void bx_json_put_int(BxJsonBuilder *builder, const char *key, int64 value);
extern void bx_json_put_bool(BxJsonBuilder *builder, const char *key, bool value);
extern void bx_json_put(BxJsonBuilder *builder, const char *key, Jsonb *value);
extern void bx_json_put_all(BxJsonBuilder *builder, Jsonb *object);
extern Jsonb *bx_json_end(BxJsonBuilder *builder);

/* An array of a list of Jsonb, in which NULL stands for a JSON null. */
extern void bx_json_put_list(BxJsonBuilder *builder, const char *key, List *values);
extern Jsonb *bx_json_array(List *values);

extern Jsonb *bx_json_string(const char *value);
extern Jsonb *bx_json_null(void);

/* What to_jsonb() makes of a value. */
extern Jsonb *bx_json_from_datum(Datum value, Oid type);

#endif
