/*
 * opening.c
 *		Read a file's opening rows under each likely delimiter.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "format/formula.h"
#include "format/opening.h"

constexpr int MAX_OPENING_BYTES = 1 << 20;

/* The start of a field, as valid text without outer spaces. */
char *
bx_opening_name(const BxSearch *search, BxField field)
{
	const BxDialect *dialect = &search->options->dialect;
	char text[2 * NAMEDATALEN];

	bx_convert_trim(&field.text, &field.len);

	/* A space after the delimiter has hidden the quotes from the scanner. */
	if (dialect->quoting && !field.quoted && field.len >= 2 && *field.text == dialect->quote &&
		field.text[field.len - 1] == dialect->quote)
		field = (BxField) {field.text + 1, field.len - 2, .escaped = true};
	field.len = Min(field.len, (int) sizeof(text));
	if (field.escaped)
	{
		field.len = bx_record_unescape(dialect, &field, text);
		field.text = text;
	}
	if (search->options->guard_formulas)
		bx_formula_unguard(&field.text, &field.len);
	field.len = pg_encoding_verifymbstr(GetDatabaseEncoding(), field.text, field.len);
	return pnstrdup(field.text, pg_mbcliplen(field.text, field.len, NAMEDATALEN - 1));
}

static bool
is_figure(const char *text)
{
	return strpbrk(text, "0123456789") != nullptr &&
		   text[strspn(text, "0123456789+-.,:/ ")] == '\0';
}

static void
examine_row(const BxSearch *search, BxOpeningRow *row)
{
	const BxRecord *record = &search->source->record;
	bool *matched = palloc0(sizeof(bool) * search->expected->count);

	row->nfields = record->nfields;
	row->width = bx_record_width(record);
	for (int i = 0; i < row->width; i++)
	{
		char *name = bx_opening_name(search, record->fields[i]);
		int position = search->options->header ? bx_name_find(search->index, name) : -1;

		row->quoted += record->fields[i].quoted;
		row->filled += *name != '\0';
		row->figures += position < 0 && is_figure(name);
		if (position >= 0 && !matched[position])
		{
			matched[position] = true;
			row->matches++;
		}
		pfree(name);
	}
	pfree(matched);
}

bool
bx_opening_next(const BxSearch *search, char delimiter)
{
	BxDialect dialect = search->options->dialect;

	dialect.delimiter = delimiter;
	return bx_source_next(search->source, search->options->format->scan, &dialect);
}

/* Returns true if it met a header that no other row could beat. */
static bool
read_opening(BxSearch *search, char delimiter)
{
	BxOpening *opening = &search->openings[search->nopenings++];
	BxSource *source = search->source;
	int empty_rows = 0;

	bx_source_seek(source, search->start);
	while (
		opening->count < BX_MAX_OPENING_ROWS &&
		(opening->count < 2 || bx_source_offset(source) - search->start.offset < MAX_OPENING_BYTES))
	{
		BxOpeningRow *row = &opening->rows[opening->count];

		*row = (BxOpeningRow) {bx_source_position(source), delimiter, opening->count, empty_rows};
		if (!bx_opening_next(search, delimiter))
			break;
		if (source->record.flaw == BX_FLAW_NONE)
			examine_row(search, row);
		if (source->record.flaw == BX_FLAW_NONE && row->width == 0)
		{
			empty_rows++;
			continue;
		}
		opening->count++;
		if (row->titles == 0 && row->matches > 1 && row->matches == row->filled)
			return true;
	}
	return false;
}

void
bx_opening_read(BxSearch *search)
{
	const BxFormatOptions *options = search->options;

	if (options->format != &bx_csv_format || options->dialect.delimiter != 0)
	{
		read_opening(search, options->dialect.delimiter);
		return;
	}
	for (const char *p = options->spelling.decimal_mark == ',' ? ";,\t|" : ",;\t|"; *p; p++)
		if (read_opening(search, *p))
			return;
}
