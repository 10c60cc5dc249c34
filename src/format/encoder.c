/*
 * encoder.c
 *		Turn rows of typed values into a file's records.
 *
 * A value that the format cannot hold is an error, and is never cut or changed.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/json.h"

#include "format/encoder.h"
#include "format/encoding.h"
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
	bool figures;		/* it is a number, a date or empty: ASCII, on one line */
	bool bare;			/* it needs neither quotes nor padding */
} Column;

typedef void (*AppendField)(const BxEncoder *encoder, const Column *column, const char *text,
							int len, StringInfo out);

struct BxEncoder
{
	const BxFormatOptions *options;
	int ncolumns;
	Column *columns;
	AppendField append;
	char delimiter; /* or 0 */
	const char *null_as;
	int null_len;
	int newline_len;
	int null_witness; /* the column that shows a row of NULLs to be a row, or -1 */
};

/* Does the text hold a line end or one of these? */
static inline bool
holds(const char *text, int len, char a, char b)
{
	return !bx_match_is_plain(text, len, a, b) &&
		   (memchr(text, a, len) != nullptr || memchr(text, b, len) != nullptr ||
			memchr(text, '\n', len) != nullptr || memchr(text, '\r', len) != nullptr);
}

/* Would the reader take this text, unquoted, for something else? */
static inline bool
needs_quotes(const BxEncoder *encoder, const char *text, int len)
{
	if (holds(text, len, encoder->delimiter, encoder->options->dialect.quote))
		return true;
	if (len == encoder->null_len && memcmp(text, encoder->null_as, len) == 0)
		return true;
	if ((len == 2 && memcmp(text, "\\.", 2) == 0) || bx_encoding_has_mark(text, len))
		return true;
	bx_convert_trim(&text, &len);
	return len == 0;
}

static void
append_quoted(const BxDialect *dialect, const char *text, int len, StringInfo out)
{
	char *to;

	enlargeStringInfo(out, (2 * len) + 2);
	to = out->data + out->len;
	*to++ = dialect->quote;
	for (const char *p = text; p < text + len; *to++ = *p++)
		if (*p == dialect->quote || *p == dialect->escape)
			*to++ = dialect->escape;
	*to++ = dialect->quote;
	out->len = (int) (to - out->data);
}

static void
append_csv(const BxEncoder *encoder, const Column *column, const char *text, int len,
		   StringInfo out)
{
	if (column->text && encoder->options->guard_formulas && bx_formula_needs_guard(text, len))
		text = psprintf("'%s", pnstrdup(text, len++));
	if (!needs_quotes(encoder, text, len))
		bx_print_bytes(out, text, len);
	else if (encoder->options->dialect.quoting)
		append_quoted(&encoder->options->dialect, text, len, out);
	else if (len > 0)
		ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
				errmsg("a value in column \"%s\" needs quotes, which are turned off", column->name),
				errhint("Replace it in the processor, or choose another delimiter or a quote."));
}

static void
append_line(const BxEncoder *encoder, const Column *column, const char *text, int len,
			StringInfo out)
{
	if (!column->figures && holds(text, len, '\n', '\r'))
		ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
				errmsg("a value in column \"%s\" holds a line end, which format %s cannot write",
					   column->name, encoder->options->format->name),
				errhint("Replace it in the processor, or use format csv or jsonl."));
	bx_print_bytes(out, text, len);
}

static void
append_fixed(const BxEncoder *encoder, const Column *column, const char *text, int len,
			 StringInfo out)
{
	int length =
		column->figures || bx_match_is_ascii(text, len) ? len : pg_mbstrlen_with_len(text, len);
	bool right = column->printer.category == TYPCATEGORY_NUMERIC;

	if (length > column->width)
		ereport(ERROR, errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
				errmsg("%d characters do not fit column \"%s\", whose width is %d", length,
					   column->name, column->width),
				errhint("Widen it in widths, or shorten the value in the processor."));
	if (right)
		appendStringInfoSpaces(out, column->width - length);
	append_line(encoder, column, text, len, out);
	if (!right)
		appendStringInfoSpaces(out, column->width - length);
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
	column->figures = options->null_as == nullptr &&
					  (bx_number_is_type(column->printer.type) || category == TYPCATEGORY_DATETIME);
	column->bare = column->figures && options->format == &bx_csv_format &&
				   strchr(";\t|,", encoder->delimiter) != nullptr &&
				   options->dialect.quote == '"' &&
				   !(column->printer.comma && encoder->delimiter == ',');
	initStringInfo(&column->key);
	escape_json(&column->key, column->name);
	appendStringInfoChar(&column->key, ':');
}

/*
 * A row of empty fields is passed over by the reader.  A quoted empty field
 * shows that it is meant, and is NULL too in any column that is not text.
 */
static int
find_null_witness(const BxEncoder *encoder)
{
	if (!encoder->options->dialect.quoting || encoder->options->null_as != nullptr)
		return -1;
	for (int i = 0; i < encoder->ncolumns; i++)
		if (encoder->columns[i].printer.category != TYPCATEGORY_STRING)
			return i;
	return -1;
}

BxEncoder *
bx_encoder_create(const BxFormatOptions *options, TupleDesc columns)
{
	BxEncoder *encoder = palloc0(sizeof(BxEncoder));

	if (columns->natts > 0)
		check_columns(options, columns->natts);
	encoder->options = options;
	encoder->null_as = options->null_as != nullptr ? options->null_as : "";
	encoder->null_len = (int) strlen(encoder->null_as);
	encoder->newline_len = (int) strlen(options->newline);
	encoder->append = options->format == &bx_fixed_format ? append_fixed : append_line;
	if (options->format == &bx_csv_format)
	{
		encoder->append = append_csv;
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
	encoder->null_witness = find_null_witness(encoder);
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

		if (i > 0 && encoder->delimiter != 0)
			appendStringInfoChar(out, encoder->delimiter);
		title.text = true;
		title.figures = false;
		encoder->append(encoder, &title, title.name, (int) strlen(title.name), out);
	}
	appendStringInfoString(out, encoder->options->newline);
}

static void
print_null(const BxEncoder *encoder, int number, const bool *nulls, StringInfo out)
{
	if (number == encoder->null_witness && memchr(nulls, false, encoder->ncolumns) == nullptr)
		append_quoted(&encoder->options->dialect, "", 0, out);
	else if (encoder->delimiter != 0)
		bx_print_bytes(out, encoder->null_as, encoder->null_len);
	else
		encoder->append(encoder, &encoder->columns[number], encoder->null_as, encoder->null_len,
						out);
}

static inline void
print_fields(BxEncoder *encoder, const Datum *values, const bool *nulls, StringInfo out)
{
	for (int i = 0; i < encoder->ncolumns; i++)
	{
		Column *column = &encoder->columns[i];
		const char *text;
		int len;

		if (i > 0 && encoder->delimiter != 0)
			bx_print_bytes(out, &encoder->delimiter, 1);
		if (nulls[i])
			print_null(encoder, i, nulls, out);
		else if (column->bare)
			bx_print(&column->printer, values[i], out);
		else
		{
			text = bx_print_view(&column->printer, values[i], &len);
			encoder->append(encoder, column, text, len, out);
		}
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
