/*
 * record.c
 *		Find a record, and its fields, in a run of bytes.
 *
 * The bytes are in a server encoding, or invalid.  In either case a byte that
 * looks like a delimiter, a quote or a line end is taken for one.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "format/convert.h"
#include "format/record.h"

static inline void
begin_record(BxRecord *record, const char *text)
{
	*record = (BxRecord) {.text = text, .fields = record->fields};
}

/* End the record at this line end, or at the end of the bytes. */
static inline bool
end_record(BxRecord *record, const char *stop, const char *end, bool last)
{
	record->size = record->len = (int) (stop - record->text);
	if (stop == end)
		return last;
	record->lines++;
	record->size += *stop == '\r' && stop + 1 < end && stop[1] == '\n' ? 2 : 1;
	return last || *stop == '\n' || stop + 1 < end;
}

/* The quote that closes the field, or end. */
static inline const char *
find_closing_quote(const BxDialect *dialect, const char *end, BxField *field, int *lines)
{
	char quote = dialect->quote;
	char escape = dialect->escape;
	const char *p = field->text;

	for (; (p = bx_match_next(p, end, quote, escape)) < end; p++)
	{
		if (*p == escape && p + 1 < end && (p[1] == quote || p[1] == escape))
		{
			field->escaped = true;
			p++;
		}
		else if (*p == quote)
			break;
		else
			*lines += bx_match_ends_line(p, end);
	}
	return p;
}

/*
 * Scan the quoted field at p, and return where it stops.
 *
 * A stray quote would swallow good records up to the next quote, so a flawed
 * record stops with the line on which the quote opened.
 */
static inline const char *
scan_quoted(const BxDialect *dialect, const char *p, const char *end, bool last, BxRecord *record,
			BxField *field)
{
	int lines = 0;
	const char *closing;

	*field = (BxField) {.text = p + 1, .quoted = true};
	closing = find_closing_quote(dialect, end, field, &lines);
	if (closing == end && !last)
		return end;
	if (closing < end && (closing + 1 == end || closing[1] == dialect->delimiter ||
						  closing[1] == '\n' || closing[1] == '\r'))
	{
		field->len = (int) (closing - field->text);
		record->lines += lines;
		return closing + 1;
	}
	record->flaw = closing == end || lines > 0 ? BX_FLAW_UNCLOSED_QUOTE : BX_FLAW_TEXT_AFTER_QUOTE;
	return bx_match_line_end(p, end);
}

bool
bx_record_scan_csv(const BxDialect *dialect, const char *p, const char *end, bool last,
				   BxRecord *record)
{
	char delimiter = dialect->delimiter;
	int quote = dialect->quoting ? dialect->quote : PG_INT32_MAX;
	BxField *field = record->fields;
	const BxField *spare = field + BX_MAX_FIELDS;
	const char *block = p;
	uint32 stops = bx_match_block(block, delimiter, delimiter);
	const char *stop;

	begin_record(record, p);
	for (;; p = stop + 1, field += field < spare)
	{
		if (*p == quote && p < end)
		{
			stop = scan_quoted(dialect, p, end, last, record, field);
			block = stop + 1;
			stops = bx_match_block(block, delimiter, delimiter);
		}
		else
		{
			while (stops == 0 && (block += BX_MATCH_BLOCK) < end)
				stops = bx_match_block(block, delimiter, delimiter);
			stop = stops == 0 ? end : Min(block + pg_rightmost_one_pos32(stops), end);
			stops &= stops - 1;
			*field = (BxField) {.text = p, .len = (int) (stop - p)};
		}
		if (stop == end || *stop != delimiter)
			break;
		if (unlikely(dialect->spaced) && stop + 1 < end && stop[1] == ' ')
			stop++;
	}

	record->nfields = (int) (field - record->fields) + 1;
	if (field == spare && record->flaw == BX_FLAW_NONE)
		record->flaw = BX_FLAW_TOO_MANY_FIELDS;
	return end_record(record, stop, end, last);
}

int
bx_record_unescape(const BxDialect *dialect, const BxField *field, char *out)
{
	const char *end = field->text + field->len;
	int len = 0;

	for (const char *p = field->text; p < end; p++)
	{
		if (*p == dialect->escape && p + 1 < end && (p[1] == dialect->quote || p[1] == *p))
			p++;
		out[len++] = *p;
	}
	return len;
}

int
bx_record_width(const BxRecord *record)
{
	for (int width = record->nfields; width > 0; width--)
	{
		BxField field = record->fields[width - 1];

		bx_convert_trim(&field.text, &field.len);
		if (field.len > 0)
			return width;
	}
	return 0;
}

bool
bx_record_scan_line(const BxDialect *dialect, const char *p, const char *end, bool last,
					BxRecord *record)
{
	const char *stop = bx_match_line_end(p, end);

	begin_record(record, p);
	record->fields[record->nfields++] =
		(BxField) {.text = p, .len = (int) (stop - p), .quoted = true};
	return end_record(record, stop, end, last);
}

static inline void
add_padded_field(BxRecord *record, const char *p, const char *stop)
{
	while (p < stop && stop[-1] == ' ')
		stop--;
	while (p < stop && *p == ' ')
		p++;
	record->fields[record->nfields++] = (BxField) {.text = p, .len = (int) (stop - p)};
}

/* Whatever is past the last width is one more field. */
bool
bx_record_scan_fixed(const BxDialect *dialect, const char *p, const char *end, bool last,
					 BxRecord *record)
{
	const char *stop = bx_match_line_end(p, end);
	bool ascii = bx_match_is_ascii(p, (int) (stop - p));

	begin_record(record, p);
	for (int i = 0; i < dialect->nwidths; i++)
	{
		const char *start = p;

		if (ascii)
			p += Min(dialect->widths[i], stop - p);
		else
			for (int count = dialect->widths[i]; count > 0 && p < stop; count--)
				p +=
					IS_HIGHBIT_SET(*p) ? Min(pg_encoding_mblen(dialect->encoding, p), stop - p) : 1;
		add_padded_field(record, start, p);
	}
	if (p < stop)
		add_padded_field(record, p, stop);
	return end_record(record, stop, end, last);
}

bool
bx_record_scan_jsonl(const BxDialect *dialect, const char *p, const char *end, bool last,
					 BxRecord *record)
{
	const char *stop = bx_match_line_end(p, end);

	begin_record(record, p);
	add_padded_field(record, p, stop);
	return end_record(record, stop, end, last);
}

static inline bool
is_json_space(char c)
{
	return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static const char *
skip_json_space(const char *p, const char *end, int *lines)
{
	for (; p < end && is_json_space(*p); p++)
		*lines += bx_match_ends_line(p, end);
	return p;
}

/* The comma or bracket after the array element at p, or end.  The parser checks the rest. */
static const char *
find_element_end(const char *p, const char *end, int *lines)
{
	int depth = 0;

	for (; p < end; p++)
	{
		if (*p == '"')
		{
			for (p++; (p = bx_match_next(p, end, '"', '\\')) < end && *p != '"'; p++)
			{
				p += *p == '\\' && p + 1 < end;
				*lines += bx_match_ends_line(p, end);
			}
			if (p == end)
				break;
		}
		else if (*p == '{' || *p == '[')
			depth++;
		else if (depth == 0 && (*p == ',' || *p == ']'))
			break;
		else if (*p == '}' || *p == ']')
			depth -= depth > 0;
		else
			*lines += bx_match_ends_line(p, end);
	}
	return p;
}

/*
 * A record is an element with the bracket or comma before it, so that no state
 * is needed.  The closing bracket is a last record, which has no fields.
 */
bool
bx_record_scan_array(const BxDialect *dialect, const char *p, const char *end, bool last,
					 BxRecord *record)
{
	const char *mark;
	const char *stop;

	begin_record(record, p);
	mark = skip_json_space(p, end, &record->lines);
	record->text = skip_json_space(Min(mark + 1, end), end, &record->lines);
	record->lines_before = record->lines;
	if (mark == end || *mark == ']')
	{
		record->size = (int) (end - p);
		record->flaw = record->text < end ? BX_FLAW_BROKEN_ARRAY : BX_FLAW_NONE;
		return last || record->text < end;
	}

	stop = find_element_end(record->text, end, &record->lines);
	record->size = (int) (stop - p);
	record->len = (int) (stop - record->text);
	while (record->len > 0 && is_json_space(record->text[record->len - 1]))
		record->len--;
	if (record->len > 0)
		record->fields[record->nfields++] = (BxField) {.text = record->text, .len = record->len};
	if (stop == end || (*mark != '[' && *mark != ','))
		record->flaw = BX_FLAW_BROKEN_ARRAY;
	return last || stop < end;
}
