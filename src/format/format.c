/*
 * format.c
 *		Check the options that say how a file is written.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "format/encoding.h"
#include "format/format.h"

#define GZIP_ENDING ".gz"

const BxFormat bx_csv_format = {"csv", BX_SHAPE_FIELDS, bx_record_scan_csv};
const BxFormat bx_fixed_format = {"fixed", BX_SHAPE_FIELDS, bx_record_scan_fixed};
const BxFormat bx_jsonl_format = {"jsonl", BX_SHAPE_JSON, bx_record_scan_jsonl};
const BxFormat bx_json_format = {"json", BX_SHAPE_JSON, bx_record_scan_array};
const BxFormat bx_lines_format = {"lines", BX_SHAPE_LINE, bx_record_scan_line};

typedef struct Given
{
	BxOptionGetter get;
	void *arg;
} Given;

static const char *
given(const Given *options, const char *name)
{
	return options->get(options->arg, name);
}

static void
refuse(const char *name, const char *value, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid %s \"%s\"", name, value), errhint("%s", hint));
}

static bool
ends_with(const char *path, size_t len, const char *ending)
{
	return len >= strlen(ending) &&
		   pg_strncasecmp(path + len - strlen(ending), ending, strlen(ending)) == 0;
}

bool
bx_format_is_gzip(const char *path)
{
	return ends_with(path, strlen(path), GZIP_ENDING);
}

/* Does the name end so, before any ending that says it is compressed? */
bool
bx_format_has_ending(const char *path, const char *ending)
{
	return ends_with(path, strlen(path) - (bx_format_is_gzip(path) ? strlen(GZIP_ENDING) : 0),
					 ending);
}

static const BxFormat *
choose_format(const char *path, const Given *options)
{
	static const BxFormat *const formats[] = {&bx_csv_format, &bx_fixed_format, &bx_jsonl_format,
											  &bx_json_format, &bx_lines_format};
	const char *name = given(options, "format");

	if (name != nullptr)
	{
		for (int i = 0; i < (int) lengthof(formats); i++)
			if (pg_strcasecmp(name, formats[i]->name) == 0)
				return formats[i];
		refuse("format", name, "Use csv, fixed, jsonl, json or lines.");
	}
	if (given(options, "widths") != nullptr)
		return &bx_fixed_format;
	if (bx_format_has_ending(path, ".jsonl") || bx_format_has_ending(path, ".ndjson"))
		return &bx_jsonl_format;
	return bx_format_has_ending(path, ".json") ? &bx_json_format : &bx_csv_format;
}

/* An option that the format would ignore is a misunderstanding. */
static void
check_applies(const Given *options, const char *name, const BxFormat *format, bool applies)
{
	if (!applies && given(options, name) != nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option %s does not apply to format %s", name, format->name),
				errhint("Leave it out, or state another format."));
}

static char
read_mark(const Given *options, const char *name, char otherwise)
{
	const char *text = given(options, name);

	if (text == nullptr)
		return otherwise;
	if (strcmp(text, "\\t") == 0 || pg_strcasecmp(text, "tab") == 0)
		return '\t';
	if (strlen(text) != 1 || IS_HIGHBIT_SET(*text) || *text == '\n' || *text == '\r' ||
		isalnum((unsigned char) *text))
		refuse(name, text, "Use one ASCII character that is not a letter, a digit or a line end.");
	return *text;
}

static void
read_marks(const char *path, const Given *options, BxDialect *dialect)
{
	const char *quote = given(options, "quote");

	dialect->delimiter =
		read_mark(options, "delimiter", bx_format_has_ending(path, ".tsv") ? '\t' : 0);
	dialect->quoting = quote == nullptr || *quote != '\0';
	dialect->quote = dialect->quoting ? read_mark(options, "quote", '"') : '"';
	dialect->escape = read_mark(options, "escape", dialect->quote);
	if (dialect->quoting &&
		(dialect->delimiter == dialect->quote || dialect->delimiter == dialect->escape ||
		 (dialect->delimiter == 0 && (dialect->quote == ',' || dialect->escape == ','))))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the delimiter must differ from the quote and the escape"));
}

/* The text is a list of integers in brackets. */
static void
read_widths(const char *text, BxDialect *dialect)
{
	int64 total = 0;

	if (text == nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("format fixed needs widths"),
				errhint("Give each field's width in characters: widths => ARRAY[12, 3, 5]."));
	dialect->widths = palloc(sizeof(int) * strlen(text));
	for (const char *p = text; *p != ']' && *p != '\0';)
	{
		char *end;
		long width = strtol(p + 1, &end, 10);

		if (width < 1 || width > BX_MAX_RECORD_SIZE || (total += width) > BX_MAX_RECORD_SIZE ||
			dialect->nwidths == BX_MAX_FIELDS - 1)
			refuse("widths", text, "Each width must be at least 1, and all must fit a record.");
		dialect->widths[dialect->nwidths++] = (int) width;
		p = end;
	}
}

static const char *
read_newline(const char *text)
{
	static const char *const spellings[][3] = {
		{"\n", "lf", "\\n"}, {"\r\n", "crlf", "\\r\\n"}, {"\r", "cr", "\\r"}};

	for (int i = 0; text != nullptr && i < (int) lengthof(spellings); i++)
		for (int j = 0; j < (int) lengthof(spellings[i]); j++)
			if (pg_strcasecmp(text, spellings[i][j]) == 0)
				return spellings[i][0];
	if (text != nullptr)
		refuse("newline", text, "Use lf, crlf or cr.");
	return "\n";
}

static bool
read_formulas(const char *text)
{
	if (text != nullptr && pg_strcasecmp(text, "keep") != 0 && pg_strcasecmp(text, "escape") != 0)
		refuse("formulas", text, "Use escape or keep.");
	return text == nullptr || pg_strcasecmp(text, "escape") == 0;
}

BxFormatOptions
bx_format_options(const char *path, BxOptionGetter get, void *arg)
{
	const Given options = {get, arg};
	const BxFormat *format = choose_format(path, &options);
	const char *header = given(&options, "header");
	const char *skip_lines = given(&options, "skip_lines");
	bool csv = format == &bx_csv_format;
	BxFormatOptions result = {
		.format = format,
		.dialect.encoding = GetDatabaseEncoding(),
		.spelling =
			bx_convert_spelling(given(&options, "date_order"), given(&options, "decimal_mark")),
		.encoding = bx_encoding_name(given(&options, "encoding")),
		.null_as = given(&options, "null_as"),
		.newline = read_newline(given(&options, "newline")),
		.skip_lines = skip_lines != nullptr ? pg_strtoint32(skip_lines) : 0,
		.header = header != nullptr ? strcmp(header, "true") == 0 : csv,
		.header_stated = header != nullptr,
		.guard_formulas = read_formulas(given(&options, "formulas")) && csv,
	};

	check_applies(&options, "delimiter", format, csv);
	check_applies(&options, "quote", format, csv);
	check_applies(&options, "escape", format, csv);
	check_applies(&options, "widths", format, format == &bx_fixed_format);
	check_applies(&options, "null_as", format, format->shape == BX_SHAPE_FIELDS);
	check_applies(&options, "header", format, format->shape == BX_SHAPE_FIELDS || !result.header);
	if (csv)
		read_marks(path, &options, &result.dialect);
	if (format == &bx_fixed_format)
		read_widths(given(&options, "widths"), &result.dialect);

	if (result.skip_lines < 0)
		refuse("skip_lines", skip_lines, "It cannot be negative.");
	if (result.null_as != nullptr &&
		strpbrk(result.null_as, (char[]) {'\n', '\r', result.dialect.quote,
										  result.dialect.delimiter ? result.dialect.delimiter : ',',
										  '\0'}) != nullptr)
		refuse("null_as", result.null_as, "It cannot hold the delimiter, the quote or a line end.");
	return result;
}
