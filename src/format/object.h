/*
 * object.h
 *		A JSON object to typed columns, by name.
 *
 * Keys match as a header's names do.  A key that is absent or null gives NULL.
 * A string is converted by the reader's rules, an array or an object goes
 * into an array, a composite or text, and a JSON column takes any value.
 */
#ifndef BX_FORMAT_OBJECT_H
#define BX_FORMAT_OBJECT_H

#include "access/tupdesc.h"
#include "nodes/pg_list.h"

#include "format/convert.h"

constexpr int BX_MAX_JSON_DEPTH = 1000;

typedef struct BxObjectReader BxObjectReader;

/* It lives in CurrentMemoryContext.  The arena may be NULL. */
extern BxObjectReader *bx_object_reader(TupleDesc columns, BxSpelling spelling, BxArena *arena);

/*
 * Fill one row from JSON text, which is valid in the server's encoding and
 * need not end in a zero byte.  Bad data returns false with the fault.
 */
extern bool bx_object_read(BxObjectReader *reader, const char *json, int len, Datum *values,
						   bool *nulls, BxFault *fault);

/* Did the object last read have a key for this column, counted from 0? */
extern bool bx_object_had(const BxObjectReader *reader, int column);

/* The first thousand keys, as C strings, that have matched no column so far. */
extern List *bx_object_extra_keys(const BxObjectReader *reader);

#endif
