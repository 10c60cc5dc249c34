/*
 * number.h
 *		The spellings of numbers.
 */
#ifndef BX_FORMAT_NUMBER_H
#define BX_FORMAT_NUMBER_H

#include "catalog/pg_type_d.h"
#include "lib/stringinfo.h"

#include "format/convert.h"

static inline bool
bx_is_digit(char c)
{
	return (unsigned char) (c - '0') < 10;
}

/* Writes a number below 100 as two digits. */
static inline void
bx_number_print_pair(char *p, unsigned value)
{
	p[0] = (char) ('0' + value / 10);
	p[1] = (char) ('0' + value % 10);
}

static inline bool
bx_number_is_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == FLOAT4OID ||
		   type == FLOAT8OID || type == NUMERICOID;
}

/* Each is a BxFastInput. */
extern bool bx_number_read_integer(const BxConverter *converter, const char *text, int len,
								   Datum *value);
extern bool bx_number_read_float(const BxConverter *converter, const char *text, int len,
								 Datum *value);
extern bool bx_number_read_numeric(const BxConverter *converter, const char *text, int len,
								   Datum *value);

extern bool bx_number_is_figures(const char *text);
extern bool bx_number_ungroup(const char *text, char mark, char *plain);

extern bool bx_number_print_numeric(Datum value, StringInfo out);

#endif
