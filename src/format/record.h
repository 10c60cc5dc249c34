/*
 * record.h
 *		Find a record, and its fields, in a run of bytes.
 *
 * A scanner keeps no state and changes no byte.  Where a record ends depends
 * only on the bytes from its start, never on how many more have been read, so
 * every worker finds the same boundaries.
 */
#ifndef BX_FORMAT_RECORD_H
#define BX_FORMAT_RECORD_H

#include "format/match.h"

constexpr int BX_MAX_RECORD_MB = 64;
constexpr ptrdiff_t BX_MAX_RECORD_SIZE = (ptrdiff_t) BX_MAX_RECORD_MB << 20;
constexpr int BX_MAX_FIELDS = 16384;

typedef struct BxDialect
{
	char delimiter;
	bool spaced; /* a space follows each delimiter */
	bool quoting;
	char quote;
	char escape;
	int *widths;
	int nwidths;
	int encoding; /* of the bytes scanned, which is the server's */
} BxDialect;

typedef struct BxField
{
	const char *text; /* inside any quotes */
	int len;
	bool quoted;
	bool escaped; /* needs bx_record_unescape() */
} BxField;

typedef enum BxFlaw
{
	BX_FLAW_NONE,
	BX_FLAW_UNCLOSED_QUOTE,
	BX_FLAW_TEXT_AFTER_QUOTE,
	BX_FLAW_TOO_MANY_FIELDS,
	BX_FLAW_BROKEN_ARRAY /* no later record can be found */
} BxFlaw;

typedef struct BxRecord
{
	const char *text; /* without its line end */
	int len;
	int size;		  /* the bytes up to the next record, at least one */
	int lines;		  /* the line ends among them */
	int lines_before; /* those that come before the text */
	BxFlaw flaw;
	int nfields;
	BxField *fields; /* room for BX_MAX_FIELDS + 1 */
} BxRecord;

/*
 * Scan the record at p, which is before end; padding follows end.  Returns
 * false if that takes more bytes, which cannot be if these are the last.
 */
typedef bool (*BxScanner)(const BxDialect *dialect, const char *p, const char *end, bool last,
						  BxRecord *record);

extern bool bx_record_scan_csv(const BxDialect *dialect, const char *p, const char *end, bool last,
							   BxRecord *record);
extern bool bx_record_scan_line(const BxDialect *dialect, const char *p, const char *end, bool last,
								BxRecord *record);
extern bool bx_record_scan_fixed(const BxDialect *dialect, const char *p, const char *end,
								 bool last, BxRecord *record);
extern bool bx_record_scan_jsonl(const BxDialect *dialect, const char *p, const char *end,
								 bool last, BxRecord *record);
extern bool bx_record_scan_array(const BxDialect *dialect, const char *p, const char *end,
								 bool last, BxRecord *record);

/* Writes at most field->len bytes, and returns how many. */
extern int bx_record_unescape(const BxDialect *dialect, const BxField *field, char *out);

/* The number of fields up to the last that holds more than spaces. */
extern int bx_record_width(const BxRecord *record);

#endif
