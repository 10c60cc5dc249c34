/*
 * format.h
 *		The file formats, and the options that say how a file is written.
 */
#ifndef BX_FORMAT_FORMAT_H
#define BX_FORMAT_FORMAT_H

#include "format/convert.h"
#include "format/record.h"

/* What a record holds. */
typedef enum BxShape
{
	BX_SHAPE_FIELDS, /* a field for each column, perhaps under a header */
	BX_SHAPE_JSON,	 /* one JSON value */
	BX_SHAPE_LINE	 /* one verbatim text */
} BxShape;

typedef struct BxFormat
{
	const char *name;
	BxShape shape;
	BxScanner scan;
} BxFormat;

extern const BxFormat bx_csv_format;
extern const BxFormat bx_fixed_format;
extern const BxFormat bx_jsonl_format;
extern const BxFormat bx_json_format;
extern const BxFormat bx_lines_format;

typedef struct BxFormatOptions
{
	const BxFormat *format;
	BxDialect dialect; /* its delimiter is 0 if not stated */
	BxSpelling spelling;
	const char *encoding;
	const char *null_as; /* or NULL */
	const char *newline;
	int skip_lines;
	bool header;
	bool header_stated;
	bool guard_formulas;
} BxFormatOptions;

/* The text of an option, or NULL if it was not given. */
typedef const char *(*BxOptionGetter)(void *arg, const char *name);

extern BxFormatOptions bx_format_options(const char *path, BxOptionGetter get, void *arg);
extern bool bx_format_is_gzip(const char *path);
extern bool bx_format_has_ending(const char *path, const char *ending);

#endif
