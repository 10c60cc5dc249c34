/*
 * records.c
 *		Fuzz the scanners.
 *
 * A record must lie within the bytes, and must come out the same from any
 * prefix of them that the scanner calls enough, whatever follows that prefix.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "format/formula.h"
#include "format/record.h"
#include "server.h"

static BxField whole_fields[BX_MAX_FIELDS + 1];
static BxField prefix_fields[BX_MAX_FIELDS + 1];

static void
check_record(const BxDialect *dialect, const BxRecord *record, const char *p, const char *end)
{
	int lines = 0;

	REQUIRE(record->size > 0 && record->size <= end - p);
	REQUIRE(record->text >= p && record->text + record->len <= p + record->size);
	for (int i = 0; i < record->size; i++)
		lines += bx_match_ends_line(p + i, end);
	REQUIRE(record->lines == lines);

	for (const BxField *field = record->fields; field < record->fields + record->nfields; field++)
	{
		char *text = palloc(field->len);

		REQUIRE(field->text >= record->text &&
				field->text + field->len <= record->text + record->len);
		bx_formula_needs_guard(text, bx_record_unescape(dialect, field, text));
		pfree(text);
	}
	REQUIRE(bx_record_width(record) <= record->nfields);
}

static void
check_prefix(BxScanner scan, const BxDialect *dialect, const BxRecord *whole, const char *p,
			 ptrdiff_t size, char filler)
{
	char *copy = fuzz_copy(p, size, BX_MATCH_PADDING, filler);
	BxRecord record = {.fields = prefix_fields};

	if (scan(dialect, copy, copy + size, false, &record))
	{
		REQUIRE(record.flaw == whole->flaw);
		REQUIRE(record.size == whole->size && record.lines == whole->lines &&
				record.nfields == whole->nfields);
		for (int i = 0; i < record.nfields; i++)
			REQUIRE(record.fields[i].len == whole->fields[i].len);
	}
	pfree(copy);
}

void
fuzz_input(const char *data, size_t size)
{
	static const BxScanner scanners[] = {bx_record_scan_csv,   bx_record_scan_csv,
										 bx_record_scan_fixed, bx_record_scan_jsonl,
										 bx_record_scan_array, bx_record_scan_line};
	int widths[] = {1, 20, 3};
	BxDialect dialect = {',', false, true, '"', '"', widths, lengthof(widths), PG_UTF8};
	BxRecord record = {.fields = whole_fields};
	BxScanner scan;
	const char *end;

	if (size < 3)
		return;
	scan = scanners[(uint8) data[0] % lengthof(scanners)];
	dialect.escape = data[1] & 1 ? '\\' : '"';
	dialect.delimiter = data[1] & 2 ? '\t' : ',';
	dialect.spaced = data[1] & 16;
	dialect.quoting = (data[1] & 12) != 12;

	end = fuzz_copy(data, size, BX_MATCH_PADDING, data[2]) + size;
	for (const char *p = end - size + 3; p < end; p += record.size)
	{
		REQUIRE(scan(&dialect, p, end, true, &record));
		if (record.flaw == BX_FLAW_BROKEN_ARRAY)
			return;
		check_record(&dialect, &record, p, end);
		for (int cut = Max(record.size - 2, 1); cut <= Min(record.size + 2, end - p); cut++)
			check_prefix(scan, &dialect, &record, p, cut, data[2]);
	}
}
