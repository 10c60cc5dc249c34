/*
 * encoder.c
 *		Turn rows of typed values into a file's records.
 *
 * A value is printed straight into the output, and only moved if it turns out
 * to need quotes or padding.  One that the format cannot hold is an error.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/json.h"

#include "format/encoder.h"
#include "format/formula.h"
#include "format/number.h"
#include "format/print.h"

typedef struct Column
{
	BxPrinter printer;
	char *name;
	int width;
	StringInfoData key; /* "name": */
	bool text;			/* it could be taken for a formula */
	bool tame;			/* it never needs quotes */
} Column;

/* Completes the field that has been printed from start on. */
typedef void (*FinishField)(const BxEncoder *encoder, const Column *column, int start,
							StringInfo out);

struct BxEncoder
{
	const BxFormatOptions *options;
	int ncolumns;
	Column *columns;
	FinishField finish;
	char delimiter; /* or 0 */
	const char *null_as;
	int null_len;
	int newline_len;
};

/* Make a gap before the field, and have padding after it to scan into. */
static inline char *
shift_field(StringInfo out, int start, int gap)
{
	if (gap + BX_MATCH_PADDING >= out->maxlen - out->len)
		enlargeStringInfo(out, gap + BX_MATCH_PADDING);
	if (gap > 0)
		memmove(out->data + start + gap, out->data + start, out->len - start);
	out->len += gap;
	return out->data + start;
}

/* Would the reader take this text, unquoted, for something else? */
static inline bool
needs_quotes(const BxEncoder *encoder, const char *text, int len)
{
	if (bx_match_next(text, text + len, encoder->delimiter, encoder->options->dialect.quote) <
		text + len)
		return true;
	if (len == encoder->null_len && memcmp(text, encoder->null_as, len) == 0)
		return true;
	if ((len == 2 && memcmp(text, "\\.", 2) == 0) ||
		(len >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0))
		return true;
	bx_convert_trim(&text, &len);
	return len == 0;
}

static void
quote_field(const BxDialect *dialect, int start, StringInfo out)
{
	int escapes = 0;
	const char *from;
	char *to;

	for (int i = start; i < out->len; i++)
		escapes += (out->data[i] == dialect->quote) | (out->data[i] == dialect->escape);
	to = shift_field(out, start, 1 + escapes);
	from = to + 1 + escapes;
	for (*to++ = dialect->quote; to < from; *to++ = *from++)
		if (*from == dialect->quote || *from == dialect->escape)
			*to++ = dialect->escape;
	out->data[out->len++] = dialect->quote;
}

static void
finish_csv(const BxEncoder *encoder, const Column *column, int start, StringInfo out)
{
	if (column->text && encoder->options->guard_formulas &&
		bx_formula_needs_guard(out->data + start, out->len - start))
		*shift_field(out, start, 1) = '\'';
	if (!needs_quotes(encoder, shift_field(out, start, 0), out->len - start))
		return;
	if (encoder->options->dialect.quoting)
		quote_field(&encoder->options->dialect, start, out);
	else if (out->len > start)
		ereport(
			ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
			errmsg("a value in column \"%s\" needs quotes, which are turned off", column->name));
}

static void
finish_line(const BxEncoder *encoder, const Column *column, int start, StringInfo out)
{
	const char *text = shift_field(out, start, 0);

	if (bx_match_line_end(text, out->data + out->len) < out->data + out->len)
		ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
				errmsg("a value in column \"%s\" holds a line end, which format %s cannot write",
					   column->name, encoder->options->format->name),
				errhint("Replace it in the processor, or use format csv or jsonl."));
}

static void
finish_fixed(const BxEncoder *encoder, const Column *column, int start, StringInfo out)
{
	int length = out->len - start;
	char bits = 0;
	int padding;

	finish_line(encoder, column, start, out);
	for (int i = start; i < out->len; i++)
		bits = (char) (bits | out->data[i]);
	if (IS_HIGHBIT_SET(bits))
		length = pg_mbstrlen_with_len(out->data + start, length);
	if ((padding = column->width - length) < 0)
		ereport(ERROR, errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
				errmsg("%d characters do not fit column \"%s\", whose width is %d", length,
					   column->name, column->width),
				errhint("Widen it in widths, or shorten the value in the processor."));
	start = column->printer.category == TYPCATEGORY_NUMERIC ? start : out->len;
	memset(shift_field(out, start, padding), ' ', padding);
}

static void
check_columns(const BxFormatOptions *options, int ncolumns)
{
	if (options->format == &bx_fixed_format && ncolumns != options->dialect.nwidths)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the number of columns, %d, is not the number of widths, %d", ncolumns,
					   options->dialect.nwidths),
				errhint("Give one width for each column."));
	if (options->format == &bx_lines_format && ncolumns != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("format lines writes one column, but the items have %d", ncolumns),
				errhint("Join them into one text in the processor."));
}

static void
init_column(const BxEncoder *encoder, Column *column, Form_pg_attribute attribute)
{
	const BxFormatOptions *options = encoder->options;
	char category;

	bx_print_init(&column->printer, attribute->atttypid, options->spelling.decimal_mark);
	category = column->printer.category;
	column->name = pstrdup(NameStr(attribute->attname));
	column->text = category != TYPCATEGORY_NUMERIC && category != TYPCATEGORY_DATETIME &&
				   category != TYPCATEGORY_TIMESPAN;
	column->tame = options->format == &bx_csv_format && options->null_as == NULL &&
				   (bx_number_is_type(column->printer.type) || category == TYPCATEGORY_DATETIME) &&
				   strchr(";\t|,", encoder->delimiter) != NULL && options->dialect.quote == '"' &&
				   !(column->printer.comma && encoder->delimiter == ',');
	initStringInfo(&column->key);
	escape_json(&column->key, column->name);
	appendStringInfoChar(&column->key, ':');
}

BxEncoder *
bx_encoder_create(const BxFormatOptions *options, TupleDesc columns)
{
	BxEncoder *encoder = palloc0(sizeof(BxEncoder));

	if (columns->natts > 0)
		check_columns(options, columns->natts);
	encoder->options = options;
	encoder->null_as = options->null_as != NULL ? options->null_as : "";
	encoder->null_len = (int) strlen(encoder->null_as);
	encoder->newline_len = (int) strlen(options->newline);
	encoder->finish = options->format == &bx_fixed_format ? finish_fixed : finish_line;
	if (options->format == &bx_csv_format)
	{
		encoder->finish = finish_csv;
		encoder->delimiter =
			(char) (options->dialect.delimiter != 0 ? options->dialect.delimiter : ',');
	}

	encoder->ncolumns = columns->natts;
	encoder->columns = palloc0(sizeof(Column) * columns->natts);
	for (int i = 0; i < columns->natts; i++)
	{
		init_column(encoder, &encoder->columns[i], TupleDescAttr(columns, i));
		if (options->format == &bx_fixed_format)
			encoder->columns[i].width = options->dialect.widths[i];
	}
	return encoder;
}

void
bx_encoder_opening(BxEncoder *encoder, StringInfo out)
{
	if (encoder->options->format == &bx_json_format)
		appendStringInfoChar(out, '[');
	if (!encoder->options->header || encoder->ncolumns == 0)
		return;
	for (int i = 0; i < encoder->ncolumns; i++)
	{
		Column title = encoder->columns[i];
		int start;

		if (i > 0 && encoder->delimiter != 0)
			appendStringInfoChar(out, encoder->delimiter);
		start = out->len;
		appendStringInfoString(out, title.name);
		title.text = true;
		encoder->finish(encoder, &title, start, out);
	}
	appendStringInfoString(out, encoder->options->newline);
}

static inline void
print_fields(BxEncoder *encoder, const Datum *values, const bool *nulls, StringInfo out)
{
	for (int i = 0; i < encoder->ncolumns; i++)
	{
		Column *column = &encoder->columns[i];
		int start;

		if (i > 0 && encoder->delimiter != 0)
			bx_print_bytes(out, &encoder->delimiter, 1);
		start = out->len;
		if (nulls[i])
			bx_print_bytes(out, encoder->null_as, encoder->null_len);
		else
			bx_print(&column->printer, values[i], out);
		if (nulls[i] ? encoder->delimiter == 0 : !column->tame)
			encoder->finish(encoder, column, start, out);
	}
}

/* A lone JSON column is the record; any other row is an object. */
static void
print_json(BxEncoder *encoder, const Datum *values, const bool *nulls, StringInfo out)
{
	bool lone = encoder->ncolumns == 1 && (encoder->columns->printer.type == JSONBOID ||
										   encoder->columns->printer.type == JSONOID);

	bx_print_bytes(out, "{", !lone);
	for (int i = 0; i < encoder->ncolumns; i++)
	{
		Column *column = &encoder->columns[i];

		bx_print_bytes(out, ",", i > 0);
		bx_print_bytes(out, column->key.data, lone ? 0 : column->key.len);
		if (nulls[i])
			appendStringInfoString(out, "null");
		else
			bx_print_json(&column->printer, values[i], out);
	}
	bx_print_bytes(out, "}", !lone);
}

/* In an array the line end comes first, so that a comma can follow the element. */
void
bx_encoder_row(BxEncoder *encoder, const Datum *values, const bool *nulls, StringInfo out)
{
	const BxFormatOptions *options = encoder->options;

	if (options->format == &bx_json_format)
		bx_print_bytes(out, options->newline, encoder->newline_len);
	if (options->format->shape == BX_SHAPE_JSON)
		print_json(encoder, values, nulls, out);
	else
		print_fields(encoder, values, nulls, out);
	if (options->format != &bx_json_format)
		bx_print_bytes(out, options->newline, encoder->newline_len);
}

const char *
bx_encoder_separator(const BxFormatOptions *options)
{
	return options->format == &bx_json_format ? "," : "";
}

void
bx_encoder_closing(const BxFormatOptions *options, StringInfo out)
{
	if (options->format == &bx_json_format)
		appendStringInfo(out, "%s]%s", options->newline, options->newline);
}
