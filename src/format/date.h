/*
 * date.h
 *		The spellings of dates and timestamps.
 */
#ifndef BX_FORMAT_DATE_H
#define BX_FORMAT_DATE_H

#include "lib/stringinfo.h"

#include "format/convert.h"

/* Each is a BxFastInput. */
extern bool bx_date_read_date(const BxConverter *converter, const char *text, int len,
							  Datum *value);
extern bool bx_date_read_timestamp(const BxConverter *converter, const char *text, int len,
								   Datum *value);

extern bool bx_date_is_count(const char *text);
extern bool bx_date_needs_order(const char *text);
extern char *bx_date_separate(char *text);

extern bool bx_date_print_date(Datum value, StringInfo out);
extern bool bx_date_print_timestamp(Datum value, StringInfo out);

#endif
