/*
 * print.h
 *		A typed value to text, as its output function would write it.
 */
#ifndef BX_FORMAT_PRINT_H
#define BX_FORMAT_PRINT_H

#include "fmgr.h"
#include "lib/stringinfo.h"

/* Appends the value and returns true, or declines it. */
typedef bool (*BxFastOutput)(Datum value, StringInfo out);

typedef struct BxPrinter
{
	BxFastOutput fast; /* or NULL */
	Oid type;		   /* under any domain */
	char category;
	bool comma; /* write a decimal comma */
	FmgrInfo output;
	FmgrInfo to_json;
	StringInfoData view;
} BxPrinter;

/* The printer lives in CurrentMemoryContext. */
extern void bx_print_init(BxPrinter *printer, Oid type, char decimal_mark);

/* These append to out, but may leave no zero byte after the text. */
extern void bx_print(BxPrinter *printer, Datum value, StringInfo out);
extern void bx_print_json(BxPrinter *printer, Datum value, StringInfo out);

/* The same text without a copy, where the value is text.  It is good until the next call. */
extern const char *bx_print_view(BxPrinter *printer, Datum value, int *len);

static inline void
bx_print_bytes(StringInfo out, const char *bytes, int len)
{
	if (unlikely(len >= out->maxlen - out->len))
		enlargeStringInfo(out, len);
	memcpy(out->data + out->len, bytes, len);
	out->len += len;
}

#endif
