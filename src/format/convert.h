/*
 * convert.h
 *		Text to a typed value, by the reader's rules.
 *
 * Spaces around numbers and dates do not count, a blank is NULL in any type
 * but text, and nothing is guessed: a spelling that could mean two things is
 * a fault that names the option to set.
 */
#ifndef BX_FORMAT_CONVERT_H
#define BX_FORMAT_CONVERT_H

#include "fmgr.h"

#include "format/arena.h"
#include "format/fault.h"

typedef enum BxDateOrder
{
	BX_DATE_UNSTATED,
	BX_DATE_DMY,
	BX_DATE_MDY,
	BX_DATE_YMD
} BxDateOrder;

/* What the user has stated about dates and numbers.  All zeroes states nothing. */
typedef struct BxSpelling
{
	BxDateOrder date_order;
	char decimal_mark;
	bool no_options; /* and the reader has no way to state it */
} BxSpelling;

typedef struct BxConverter BxConverter;

/* Converts a plain spelling, never empty, as the input function would; else returns false. */
typedef bool (*BxFastInput)(const BxConverter *converter, const char *text, int len, Datum *value);

struct BxConverter
{
	BxFastInput fast; /* NULL where it cannot have the last word */
	BxArena *arena;	  /* a caller may set it; else values are palloc'd */
	Oid type;		  /* under any domain */
	int32 typmod;
	BxSpelling spelling;
	char point;	   /* the decimal mark in force */
	char category; /* pg_type.typcategory */
	bool pure;	   /* false if bx_fault_shelter() speeds it up */

	/* private */
	const char *column;
	BxFastInput fast_base;
	struct BxNest *nest; /* NULL if the type holds no dates */
	bool pure_input;
	FmgrInfo input;
	Oid ioparam;
	int16 length;
	bool by_value;
	Oid domain;
	void *domain_cache;
	MemoryContext context;
	MemoryContext scratch;
};

/* From the options date_order and decimal_mark, each NULL if not given.  Raises if invalid. */
extern BxSpelling bx_convert_spelling(const char *date_order, const char *decimal_mark);

/* The converter lives in CurrentMemoryContext.  Faults name the column. */
extern void bx_convert_init(BxConverter *converter, const char *column, Oid type, int32 typmod,
							BxSpelling spelling);

extern bool bx_convert_slowly(BxConverter *converter, const char *text, int len, Datum *value,
							  bool *isnull, BxFault *fault);

/*
 * Convert text, which is valid in the server's encoding and need not end in a
 * zero byte.  NULL text is the null value, which a domain may refuse.  Bad
 * data returns false with the fault, and takes no transaction id.
 */
static inline bool
bx_convert(BxConverter *converter, const char *text, int len, Datum *value, bool *isnull,
		   BxFault *fault)
{
	*isnull = false;
	if (likely(len > 0 && converter->fast != nullptr &&
			   converter->fast(converter, text, len, value)))
		return true;
	return bx_convert_slowly(converter, text, len, value, isnull, fault);
}

/* Drop the spaces and tabs at both ends. */
static inline void
bx_convert_trim(const char **text, int *len)
{
	while (*len > 0 && ((*text)[*len - 1] == ' ' || (*text)[*len - 1] == '\t'))
		--*len;
	while (*len > 0 && (**text == ' ' || **text == '\t'))
	{
		++*text;
		--*len;
	}
}

#endif
