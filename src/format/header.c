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

#include "format/header.h"
#include "format/name.h"
#include "format/opening.h"

constexpr int MAX_LISTED_NAMES = 30;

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

/* The first of the rows that hold the most expected names, if any holds one. */
static const BxOpeningRow *
best_match(const BxSearch *search)
{
	const BxOpeningRow *best = nullptr;

	for (const BxOpening *opening = search->openings;
		 opening < search->openings + search->nopenings; opening++)
		for (const BxOpeningRow *row = opening->rows; row < opening->rows + opening->count; row++)
			if (row->matches > (best != nullptr ? best->matches : 0) ||
				(best != nullptr && row->matches == best->matches &&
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
may_be_data(const BxSearch *search, const BxOpeningRow *row)
{
	bool tops_figures = row->titles + 1 < BX_MAX_OPENING_ROWS && row[1].figures > 0;

	if (row->matches == search->expected->count && row->matches > 1)
		return false;
	for (const BxOpeningRow *above = row - row->titles; above < row; above++)
		/* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): "titles" is the row's position */
		if (above->filled >= row->filled && row->matches <= Max(1, row->filled / 2) &&
			above->empty_rows == row->empty_rows && (above->figures > 0 || !tops_figures))
			return true;
	return row->matches == 1 && row->figures > 0 && !search->options->header_stated;
}

/* Do most of the rows from this one on have as many fields as it has? */
static bool
sets_the_width(const BxOpening *opening, const BxOpeningRow *row, int width)
{
	const BxOpeningRow *end = opening->rows + opening->count;
	int fitting = 0;

	for (const BxOpeningRow *below = row; below < end; below++)
		fitting += below->nfields >= width && below->width <= width;
	return fitting * 2 > end - row;
}

/*
 * With no names to go by, the header is the first row.  Only a row of words
 * over a row with figures, and wider than all above it, shows those to be titles.
 */
static const BxOpeningRow *
header_by_shape(const BxOpening *opening)
{
	const BxOpeningRow *end = opening->rows + opening->count;
	int widest = 0;

	for (const BxOpeningRow *row = opening->rows; row < end;
		 widest = Max(widest, row->filled), row++)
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
refuse_delimiters(const BxSearch *search, const BxOpeningRow *one, const BxOpeningRow *other)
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
static const BxOpeningRow *
widest_reading(const BxSearch *search)
{
	bool header = search->options->header;
	int expected = search->expected->complete ? search->expected->count : 0;
	const BxOpeningRow *best = nullptr;
	const BxOpeningRow *rival = nullptr;
	bool best_regular = false;

	for (const BxOpening *opening = search->openings;
		 opening < search->openings + search->nopenings; opening++)
	{
		const BxOpeningRow *row = header ? header_by_shape(opening) : opening->rows;
		bool regular;

		if (opening->count == 0)
			continue;
		if (!header && (expected == 1 || (expected > 1 && sets_the_width(opening, row, expected))))
			return row;
		regular = row->nfields > 1 && sets_the_width(opening, row, row->nfields);
		if (best != nullptr && best->nfields > 1 && row->quoted < best->quoted)
			continue;
		if (best == nullptr || (regular && row->quoted > best->quoted) ||
			(row->nfields > best->nfields && (header || (regular && !best_regular))))
		{
			best = row;
			best_regular = regular;
			rival = nullptr;
		}
		else if (regular && row->nfields >= best->nfields)
			rival = row;
	}
	if (rival != nullptr)
		refuse_delimiters(search, best, rival);
	return best;
}

/* Scan the row again.  If it is not sound text, that is the error to give. */
static char **
read_names(const BxSearch *search, const BxOpeningRow *row)
{
	BxSource *source = search->source;
	char **names = palloc(sizeof(char *) * row->width);
	const char *invalid;
	BxFault fault;

	bx_source_seek(source, row->start);
	bx_opening_next(search, row->delimiter);
	if ((invalid = bx_source_invalid_byte(source)) != nullptr)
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
		if (*(names[i] = bx_opening_name(search, source->record.fields[i])) == '\0')
			names[i] = psprintf("column%d", i + 1);
	return names;
}

/* A name that the step does not need may repeat.  Its fields then go by their positions. */
static void
number_repeats(const BxSearch *search, char **names, int count)
{
	BxNames *index = bx_name_index(names, count);

	for (int i = 0; i < count; i++)
	{
		int twin = bx_name_find(index, names[i]);

		if (twin >= 0 && twin != i && bx_name_find(search->index, names[i]) < 0)
		{
			names[i] = psprintf("column%d", i + 1);
			names[twin] = psprintf("column%d", twin + 1);
		}
	}
}

static void
refuse_header(const BxSearch *search, const BxOpeningRow *closest)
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
static const BxOpeningRow *
choose_header(const BxSearch *search)
{
	const BxExpected *expected = search->expected;
	const BxOpeningRow *row = best_match(search);
	bool doubtful = row == nullptr || may_be_data(search, row);

	if (doubtful && (row = widest_reading(search)) == nullptr)
		return nullptr;
	if (row->matches < expected->required ||
		(doubtful && (expected->complete || (row->figures > 0 && !search->options->header_stated))))
		refuse_header(search, row);
	return row;
}

/* Without a header, as many fields as most of the opening rows have, or as any fills. */
static int
common_width(const BxSearch *search, const BxOpeningRow *first)
{
	const BxOpening *opening = search->openings;

	if (search->options->format == &bx_fixed_format)
		return search->options->dialect.nwidths;
	while (opening->rows != first)
		opening++;
	for (const BxOpeningRow *row = first; row < first + opening->count; row++)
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

/* Read line by line, an array would give one good record, its last, and many bad ones. */
static void
check_no_array_opens(BxSource *source, const BxDialect *dialect)
{
	BxPosition start = bx_source_position(source);
	const BxRecord *line = &source->record;

	if (bx_source_peek(source) == '[' && bx_source_next(source, bx_record_scan_jsonl, dialect) &&
		line->text[line->fields->len - 1] != ']')
		ereport(ERROR, errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
				errmsg("file \"%s\" starts with a JSON array of several lines", source->name),
				errhint("Set format => 'json'."));
	bx_source_seek(source, start);
}

BxHeader
bx_header_read(BxSource *source, const BxFormatOptions *options, const BxExpected *expected)
{
	BxHeader header = {.dialect = options->dialect, .width = 1};
	BxSearch *search;
	const BxOpeningRow *row;

	while (header.titles < options->skip_lines &&
		   bx_source_next(source, bx_record_scan_line, &options->dialect))
		header.titles++;
	if (options->format == &bx_json_format)
		check_array_opens(source);
	if (options->format == &bx_jsonl_format)
		check_no_array_opens(source, &options->dialect);
	if (options->format->shape != BX_SHAPE_FIELDS)
		return header;

	search = palloc0(sizeof(BxSearch));
	search->source = source;
	search->options = options;
	search->expected = expected;
	search->index = bx_name_index(expected->names, expected->count);
	search->start = bx_source_position(source);
	bx_opening_read(search);

	row = options->header ? choose_header(search) : widest_reading(search);
	if (row != nullptr && options->header)
	{
		header.names = read_names(search, row);
		if (!expected->complete && expected->count > 0)
			number_repeats(search, header.names, row->width);
		header.line = source->record_line;
		header.dialect.spaced = is_spaced(&source->record, row->width);
		header.titles += row->titles;
		header.empty_rows = row->empty_rows;
	}
	else
		bx_source_seek(source, search->start);
	header.dialect.delimiter = (row != nullptr ? row : search->openings[0].rows)->delimiter;
	header.width = row == nullptr ? 0 : (options->header ? row->width : common_width(search, row));
	pfree(search);
	return header;
}
