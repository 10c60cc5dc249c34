/*
 * decoder.c
 *		Turn a file's records into rows of typed values.
 *
 * Every record becomes a row, is empty, or is bad for a stated reason.  A
 * field is converted where it lies in the source's buffer.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "format/decoder.h"
#include "format/formula.h"
#include "format/name.h"

struct BxDecoder
{
	const BxFormatOptions *options;
	int ncolumns;
	char **names;
	BxNames *index;
	BxConverter *converters;
	BxObjectReader *object; /* NULL unless JSON keys give the columns */
	BxArena *arena;
	int null_len; /* of null_as, or -1 */
	bool all_text;

	/* for the current file */
	BxSource *source;
	int width;
	int *fields; /* each column's, or -1 */
};

BxDecoder *
bx_decoder_create(const BxFormatOptions *options, TupleDesc columns, bool whole_json,
				  BxArena *arena)
{
	BxDecoder *decoder = palloc0(sizeof(BxDecoder));

	decoder->options = options;
	decoder->ncolumns = columns->natts;
	decoder->names = palloc(sizeof(char *) * columns->natts);
	decoder->converters = palloc(sizeof(BxConverter) * columns->natts);
	decoder->fields = palloc(sizeof(int) * columns->natts);
	decoder->arena = arena;
	decoder->null_len = options->null_as != nullptr ? (int) strlen(options->null_as) : -1;
	decoder->all_text = true;
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		decoder->names[i] = pstrdup(NameStr(column->attname));
		bx_convert_init(&decoder->converters[i], decoder->names[i], column->atttypid,
						column->atttypmod, options->spelling);
		decoder->converters[i].arena = arena;
		decoder->all_text &= decoder->converters[i].category == TYPCATEGORY_STRING;
	}
	decoder->index = bx_name_index(decoder->names, columns->natts);
	if (options->format->shape == BX_SHAPE_JSON && !whole_json)
		decoder->object = bx_object_reader(columns, options->spelling, arena);
	return decoder;
}

/* A field with the column's very name beats a look-alike.  Two of a kind are ambiguous. */
static void
bind_field(BxDecoder *decoder, const BxHeader *header, int field)
{
	int column = bx_name_find(decoder->index, header->names[field]);
	int rival = column >= 0 ? decoder->fields[column] : -1;
	bool exact = column >= 0 && strcmp(header->names[field], decoder->names[column]) == 0;

	if (rival >= 0 && exact == (strcmp(header->names[rival], decoder->names[column]) == 0))
		ereport(
			ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
			errmsg("%s:" INT64_FORMAT ": the header names column \"%s\" twice, in fields %d and %d",
				   decoder->source->name, header->line, decoder->names[column], rival + 1,
				   field + 1),
			errhint(
				"Rename one, or read by position with columns, header => false and skip_lines."));
	if (column >= 0 && (rival < 0 || exact))
		decoder->fields[column] = field;
}

void
bx_decoder_bind(BxDecoder *decoder, BxSource *source, const BxHeader *header)
{
	decoder->source = source;
	decoder->width =
		header->names != nullptr || decoder->object != nullptr ? header->width : decoder->ncolumns;
	for (int i = 0; i < decoder->ncolumns; i++)
		decoder->fields[i] = header->names != nullptr ? -1 : i;
	for (int i = 0; header->names != nullptr && i < header->width; i++)
		bind_field(decoder, header, i);
}

/*
 * A row of quoted empty fields is what a spreadsheet that quotes everything
 * makes of a blank row, but it is also the way to write empty strings.  Whoever
 * states that an empty field is NULL means a row of them too.
 */
static bool
is_empty(const BxDecoder *decoder, const BxRecord *record)
{
	int quoted = 0;

	if (record->flaw != BX_FLAW_NONE || bx_record_width(record) > 0 ||
		(decoder->null_len == 0 && record->nfields == decoder->width))
		return false;
	for (int i = 0; i < record->nfields; i++)
	{
		if (record->fields[i].quoted && record->fields[i].len > 0)
			return false;
		quoted += record->fields[i].quoted;
	}
	return quoted == 0 || (quoted == record->nfields && quoted > 1 && !decoder->all_text);
}

static bool
flaw_fault(const BxDecoder *decoder, const BxRecord *record, BxFault *fault)
{
	int64 line = decoder->source->record_line + Max(record->lines - 1, 0);

	if (record->flaw == BX_FLAW_TOO_MANY_FIELDS)
		return bx_fault_set(fault, ERRCODE_BAD_COPY_FILE_FORMAT,
							"the record has more than %d fields", BX_MAX_FIELDS);
	return bx_fault_set(
		fault, ERRCODE_BAD_COPY_FILE_FORMAT,
		record->flaw == BX_FLAW_UNCLOSED_QUOTE
			? "a quote opens on line " INT64_FORMAT " and never closes at the end of a field"
			: "text follows a closing quote on line " INT64_FORMAT "; check quote and escape",
		line);
}

static bool
width_fault(const BxDecoder *decoder, const BxRecord *record, BxFault *fault)
{
	if (decoder->options->format == &bx_fixed_format)
		return bx_fault_set(fault, ERRCODE_BAD_COPY_FILE_FORMAT,
							"the line holds text after its last field; check widths");
	if (record->nfields < decoder->width)
		return bx_fault_set(fault, ERRCODE_BAD_COPY_FILE_FORMAT,
							"too few fields: expected %d, found %d", decoder->width,
							record->nfields);
	return bx_fault_set(
		fault, ERRCODE_BAD_COPY_FILE_FORMAT,
		"too many fields: expected %d, found %d; a value that holds the delimiter needs quotes%s",
		decoder->width, bx_record_width(record),
		decoder->width == 1 && record->text[record->fields->len] == ','
			? ", unless decimal_mark is ','"
			: "");
}

static bool
encoding_fault(const BxDecoder *decoder, const char *byte, BxFault *fault)
{
	const BxRecord *record = &decoder->source->record;

	bx_source_encoding_fault(byte, fault);
	for (int i = 0; decoder->object == nullptr && i < decoder->ncolumns; i++)
	{
		int at = decoder->fields[i];

		if (at >= 0 && at < record->nfields && byte >= record->fields[at].text &&
			byte < record->fields[at].text + record->fields[at].len)
			return bx_fault_set(fault, fault->sqlstate, "column \"%s\": %s", decoder->names[i],
								fault->message);
	}
	return false;
}

/* What the field says, without the escapes that writing it took.  NULL text is the null value. */
static pg_noinline BxField
unwrap_field(const BxDecoder *decoder, BxField field)
{
	if (!field.quoted &&
		(field.len == 0 || (field.len == decoder->null_len &&
							memcmp(field.text, decoder->options->null_as, field.len) == 0)))
		return (BxField) {};
	if (field.escaped)
	{
		char *text = bx_arena_alloc(decoder->arena, field.len);

		field.len = bx_record_unescape(&decoder->options->dialect, &field, text);
		field.text = text;
	}
	if (decoder->options->guard_formulas)
		bx_formula_unguard(&field.text, &field.len);
	return field;
}

/* Quotes or spaces make null_as a value, but not in a column that can hold no such value. */
static bool
is_null_as(const BxDecoder *decoder, BxField field)
{
	bx_convert_trim(&field.text, &field.len);
	return field.len > 0 && field.len == decoder->null_len &&
		   memcmp(field.text, decoder->options->null_as, field.len) == 0;
}

static inline bool
convert_fields(BxDecoder *decoder, const BxRecord *record, Datum *values, bool *nulls,
			   BxFault *fault)
{
	for (int i = 0; i < decoder->ncolumns; i++)
	{
		BxField field = decoder->fields[i] >= 0 ? record->fields[decoder->fields[i]] : (BxField) {};
		BxConverter *converter = &decoder->converters[i];

		if (unlikely(field.len == 0 || field.escaped || field.len == decoder->null_len ||
					 *field.text == '\''))
			field = unwrap_field(decoder, field);
		if (!bx_convert(converter, field.text, field.len, &values[i], &nulls[i], fault) &&
			!(is_null_as(decoder, field) &&
			  bx_convert(converter, nullptr, 0, &values[i], &nulls[i], fault)))
			return false;
	}
	return true;
}

static inline bool
is_well_formed(const BxDecoder *decoder, const BxRecord *record, BxFault *fault)
{
	const char *invalid = bx_source_invalid_byte(decoder->source);

	if (unlikely(invalid != nullptr))
		return encoding_fault(decoder, invalid, fault);
	if (unlikely(record->flaw != BX_FLAW_NONE))
		return flaw_fault(decoder, record, fault);
	if (unlikely(record->nfields != decoder->width) &&
		(record->nfields < decoder->width || bx_record_width(record) > decoder->width))
		return width_fault(decoder, record, fault);
	return true;
}

BxDecoded
bx_decoder_row(BxDecoder *decoder, Datum *values, bool *nulls, BxFault *fault)
{
	const BxRecord *record = &decoder->source->record;
	const BxField *first = record->fields;
	bool converted;

	if (unlikely(record->nfields == 0 || first->len == 0 || (unsigned char) *first->text <= ' ') &&
		is_empty(decoder, record))
		return BX_DECODED_EMPTY;
	if (!is_well_formed(decoder, record, fault))
		return BX_DECODED_MALFORMED;
	if (decoder->object != nullptr)
		converted =
			bx_object_read(decoder->object, record->text, record->len, values, nulls, fault);
	else
		converted = convert_fields(decoder, record, values, nulls, fault);
	return converted ? BX_DECODED_ROW : BX_DECODED_BAD_VALUE;
}

char *
bx_decoder_text(const BxDecoder *decoder, int column)
{
	BxField field = {};

	if (decoder->fields[column] >= 0)
		field = unwrap_field(decoder, decoder->source->record.fields[decoder->fields[column]]);
	return field.text != nullptr ? pnstrdup(field.text, field.len) : nullptr;
}

bool
bx_decoder_lacks(const BxDecoder *decoder, int column)
{
	return decoder->object != nullptr ? !bx_object_had(decoder->object, column)
									  : decoder->fields[column] < 0;
}

List *
bx_decoder_extra_fields(const BxDecoder *decoder, const BxHeader *header)
{
	List *names = NIL;

	for (int i = 0; header->names != nullptr && i < header->width; i++)
		if (bx_name_find(decoder->index, header->names[i]) < 0)
			names = lappend(names, header->names[i]);
	return names;
}

List *
bx_decoder_extra_keys(const BxDecoder *decoder)
{
	return decoder->object != nullptr ? bx_object_extra_keys(decoder->object) : NIL;
}

bool
bx_decoder_is_pure(const BxDecoder *decoder)
{
	for (int i = 0; i < decoder->ncolumns; i++)
		if (!decoder->converters[i].pure)
			return false;
	return true;
}
