/*
 * header.c
 *		Find where a file's records start, and what their fields are called.
 *
 * The opening lines are read under each likely delimiter, and the one that
 * holds most of the expected names is the header.  Where that could be a data
 * row, the file is refused.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "format/formula.h"
#include "format/header.h"
#include "format/name.h"
#include "format/number.h"

#define MAX_OPENING_ROWS 100
#define MAX_OPENING_BYTES (1 << 20)
#define MAX_LISTED_NAMES 30

/* One of the opening rows that hold something. */
typedef struct Row
{
	BxPosition start;
	char delimiter;
	int titles; /* such rows before it */
	int empty_rows;
	int nfields;
	int width;	 /* up to the last field that holds something */
	int filled;	 /* the fields that hold something */
	int figures; /* those that are numbers or dates */
	int quoted;
	int matches; /* the expected names among them */
} Row;

typedef struct Opening
{
	Row rows[MAX_OPENING_ROWS];
	int count;
} Opening;

typedef struct Search
{
	BxSource *source;
	const BxFormatOptions *options;
	const BxExpected *expected;
	BxNames *index;
	BxPosition start;
	Opening openings[4]; /* under each delimiter */
	int nopenings;
} Search;

char *
bx_header_list(char *const *names, int count)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < Min(count, MAX_LISTED_NAMES); i++)
		appendStringInfo(&list, "%s\"%s\"", i > 0 ? ", " : "", names[i]);
	if (count > MAX_LISTED_NAMES)
		appendStringInfo(&list, " and %d more", count - MAX_LISTED_NAMES);
	return list.data;
}

/* The start of a field, as valid text without outer spaces. */
static char *
field_name(const Search *search, BxField field)
{
	const BxDialect *dialect = &search->options->dialect;
	char text[2 * NAMEDATALEN];

	bx_convert_trim(&field.text, &field.len);

	/* A space after the delimiter has hidden the quotes from the scanner. */
	if (dialect->quoting && !field.quoted && field.len >= 2 && *field.text == dialect->quote &&
		field.text[field.len - 1] == dialect->quote)
		field = (BxField){field.text + 1, field.len - 2, .escaped = true};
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
	return strpbrk(text, "0123456789") != NULL && text[strspn(text, "0123456789+-.,:/ ")] == '\0';
}

static void
examine_row(const Search *search, Row *row)
{
	const BxRecord *record = &search->source->record;
	bool *matched = palloc0(sizeof(bool) * search->expected->count);

	row->nfields = record->nfields;
	row->width = bx_record_width(record);
	for (int i = 0; i < row->width; i++)
	{
		char *name = field_name(search, record->fields[i]);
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

static bool
read_record(const Search *search, char delimiter)
{
	BxDialect dialect = search->options->dialect;

	dialect.delimiter = delimiter;
	return bx_source_next(search->source, search->options->format->scan, &dialect);
}

/* Returns true if it met a header that no other row could beat. */
static bool
read_opening(Search *search, char delimiter)
{
	Opening *opening = &search->openings[search->nopenings++];
	BxSource *source = search->source;
	int empty_rows = 0;

	bx_source_seek(source, search->start);
	while (
		opening->count < MAX_OPENING_ROWS &&
		(opening->count < 2 || bx_source_offset(source) - search->start.offset < MAX_OPENING_BYTES))
	{
		Row *row = &opening->rows[opening->count];

		*row = (Row){bx_source_position(source), delimiter, opening->count, empty_rows};
		if (!read_record(search, delimiter))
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

static void
read_openings(Search *search)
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

/* The first of the rows that hold the most expected names, if any holds one. */
static const Row *
best_match(const Search *search)
{
	const Row *best = NULL;

	for (const Opening *opening = search->openings; opening < search->openings + search->nopenings;
		 opening++)
		for (const Row *row = opening->rows; row < opening->rows + opening->count; row++)
			if (row->matches > (best != NULL ? best->matches : 0) ||
				(best != NULL && row->matches == best->matches &&
				 row->start.line < best->start.line))
				best = row;
	return best;
}

/*
 * Could this be a data row in which a value happens to be a column's name?  A
 * row as wide above it suggests so, unless an empty row sets that off, or
 * figures begin just below.
 */
static bool
may_be_data(const Search *search, const Row *row)
{
	bool tops_figures = row->titles + 1 < MAX_OPENING_ROWS && row[1].figures > 0;

	if (row->matches == search->expected->count && row->matches > 1)
		return false;
	for (const Row *above = row - row->titles; above < row; above++)
		if (above->filled >= row->filled && row->matches <= Max(1, row->filled / 2) &&
			above->empty_rows == row->empty_rows && (above->figures > 0 || !tops_figures))
			return true;
	return row->matches == 1 && row->figures > 0 && !search->options->header_stated;
}

/* Do most of the rows from this one on have as many fields as it has? */
static bool
sets_the_width(const Opening *opening, const Row *row, int width)
{
	const Row *end = opening->rows + opening->count;
	int fitting = 0;

	for (const Row *below = row; below < end; below++)
		fitting += below->nfields >= width && below->width <= width;
	return fitting * 2 > end - row;
}

/*
 * With no names to go by, the header is the first row.  Only a row of words
 * over a row with figures, and wider than all above it, shows those to be titles.
 */
static const Row *
header_by_shape(const Opening *opening)
{
	const Row *end = opening->rows + opening->count;
	int widest = 0;

	for (const Row *row = opening->rows; row < end; widest = Max(widest, row->filled), row++)
	{
		if (row->filled <= widest || (row->filled < 2 && row + 1 < end) ||
			!sets_the_width(opening, row, row->width))
			continue;
		if (row->titles == 0 || (row->figures == 0 && row + 1 < end && row[1].figures > 0))
			return row;
		break;
	}
	return opening->rows;
}

static void
refuse_delimiters(const Search *search, const Row *one, const Row *other)
{
	ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
			errmsg("%s:" INT64_FORMAT ": the delimiter could be \"%c\" or \"%c\"; set delimiter",
				   search->source->name, one->start.line + 1, one->delimiter, other->delimiter));
}

/*
 * The first record or header, under the delimiter that gives the widest regular
 * table.  Quotes around a field show the true delimiter.  Without those or a
 * header, a less usual delimiter does not win just by giving more fields.
 */
static const Row *
widest_reading(const Search *search)
{
	bool header = search->options->header;
	int expected = search->expected->complete ? search->expected->count : 0;
	const Row *best = NULL;
	const Row *rival = NULL;
	bool best_regular = false;

	for (const Opening *opening = search->openings; opening < search->openings + search->nopenings;
		 opening++)
	{
		const Row *row = header ? header_by_shape(opening) : opening->rows;
		bool regular;

		if (opening->count == 0)
			continue;
		if (!header && (expected == 1 || (expected > 1 && sets_the_width(opening, row, expected))))
			return row;
		regular = row->nfields > 1 && sets_the_width(opening, row, row->nfields);
		if (best != NULL && best->nfields > 1 && row->quoted < best->quoted)
			continue;
		if (best == NULL || (regular && row->quoted > best->quoted) ||
			(row->nfields > best->nfields && (header || (regular && !best_regular))))
		{
			best = row;
			best_regular = regular;
			rival = NULL;
		}
		else if (regular && row->nfields >= best->nfields)
			rival = row;
	}
	if (rival != NULL)
		refuse_delimiters(search, best, rival);
	return best;
}

/* Scan the row again.  If it is not sound text, that is the error to give. */
static char **
read_names(const Search *search, const Row *row)
{
	BxSource *source = search->source;
	char **names = palloc(sizeof(char *) * row->width);
	const char *invalid;
	BxFault fault;

	bx_source_seek(source, row->start);
	read_record(search, row->delimiter);
	if ((invalid = bx_source_invalid_byte(source)) != NULL)
	{
		bx_source_encoding_fault(invalid, &fault);
		ereport(
			ERROR, errcode(fault.sqlstate),
			errmsg("%s:" INT64_FORMAT ": %s", source->name, source->record_line, fault.message),
			errhint(
				"If this is a workbook or an archive, save or unpack it as text.  Gzip data needs a name that ends in .gz."));
	}
	if (source->record.flaw != BX_FLAW_NONE)
		ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
				errmsg("%s:" INT64_FORMAT ": the header has a stray quote or more than %d fields",
					   source->name, source->record_line, BX_MAX_FIELDS));
	for (int i = 0; i < row->width; i++)
		if (*(names[i] = field_name(search, source->record.fields[i])) == '\0')
			names[i] = psprintf("column%d", i + 1);
	return names;
}

static void
refuse_header(const Search *search, const Row *closest)
{
	const BxExpected *expected = search->expected;
	char *found = bx_header_list(read_names(search, closest), closest->width);

	if (closest->matches >= expected->required && !expected->complete)
		ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
				errmsg("%s:" INT64_FORMAT ": expected a header, but found data: %s",
					   search->source->name, closest->start.line + 1, found),
				errhint("Set header => false, or header => true if this line is the header."));
	ereport(
		ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
		errmsg("%s:" INT64_FORMAT ": expected a header with %s, but found %s", search->source->name,
			   closest->start.line + 1, bx_header_list(expected->names, expected->count), found),
		errhint(
			"If the file has no header, set header => false.  If this line is the header, mend it or state columns."));
}

/* NULL if the file holds nothing. */
static const Row *
choose_header(const Search *search)
{
	const BxExpected *expected = search->expected;
	const Row *row = best_match(search);
	bool doubtful = row == NULL || may_be_data(search, row);

	if (doubtful && (row = widest_reading(search)) == NULL)
		return NULL;
	if (row->matches < expected->required ||
		(doubtful && (expected->complete || (row->figures > 0 && !search->options->header_stated))))
		refuse_header(search, row);
	return row;
}

/* Without a header, as many fields as most of the opening rows have, or as any fills. */
static int
common_width(const Search *search, const Row *first)
{
	const Opening *opening = search->openings;

	if (search->options->format == &bx_fixed_format)
		return search->options->dialect.nwidths;
	while (opening->rows != first)
		opening++;
	for (const Row *row = first; row < first + opening->count; row++)
		if (row->nfields > 0 && sets_the_width(opening, first, row->nfields))
			return row->nfields;
	return Max(first->nfields, 1);
}

/* A header written "id, name" shows that the space belongs to the delimiter. */
static bool
is_spaced(const BxRecord *header, int width)
{
	for (int i = 0; i < width; i++)
	{
		const BxField *field = &header->fields[i];

		if (field->len == 0 || (!field->quoted && *field->text == ' ') != (i > 0))
			return false;
	}
	return width > 1;
}

/* The array's scanner cannot know that it is at the start, where only a bracket will do. */
static void
check_array_opens(BxSource *source)
{
	BxPosition start = bx_source_position(source);
	int next;

	while ((next = bx_source_peek(source)) > 0 && isspace(next))
		bx_source_advance(source, bx_source_offset(source) + 1);
	if (next >= 0 && next != '[')
		ereport(
			ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
			errmsg("file \"%s\" does not start with a JSON array", source->name),
			errhint("For a value on each line, set format => 'jsonl'.  Check the encoding too."));
	bx_source_seek(source, start);
}

BxHeader
bx_header_read(BxSource *source, const BxFormatOptions *options, const BxExpected *expected)
{
	BxHeader header = {.dialect = options->dialect, .width = 1};
	Search *search;
	const Row *row;

	while (header.titles < options->skip_lines &&
		   bx_source_next(source, bx_record_scan_line, &options->dialect))
		header.titles++;
	if (options->format == &bx_json_format)
		check_array_opens(source);
	if (options->format->shape != BX_SHAPE_FIELDS)
		return header;

	search = palloc0(sizeof(Search));
	search->source = source;
	search->options = options;
	search->expected = expected;
	search->index = bx_name_index(expected->names, expected->count);
	search->start = bx_source_position(source);
	read_openings(search);

	row = options->header ? choose_header(search) : widest_reading(search);
	if (row != NULL && options->header)
	{
		header.names = read_names(search, row);
		header.line = source->record_line;
		header.dialect.spaced = is_spaced(&source->record, row->width);
		header.titles += row->titles;
		header.empty_rows = row->empty_rows;
	}
	else
		bx_source_seek(source, search->start);
	header.dialect.delimiter = (row != NULL ? row : search->openings[0].rows)->delimiter;
	header.width = row == NULL ? 0 : (options->header ? row->width : common_width(search, row));
	pfree(search);
	return header;
}
