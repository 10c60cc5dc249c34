/*
 * scan.c
 *		Read a partition's files, a chunk at a time.
 *
 * The open file is only a cache: each chunk starts from the cursor that it is
 * given, and fails if the file is no longer the one that was planned.  A chunk
 * ends with its file, so that a bad file holds back no rows of those before.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"

#include "format/decoder.h"
#include "io/file/loaded.h"
#include "io/file/scan.h"
#include "io/file/survey.h"
#include "util/attempt.h"
#include "util/json.h"

/* What a value and a reject take in memory besides their text, roughly. */
constexpr int VALUE_BYTES = 12;
constexpr int REJECT_BYTES = 1024;

struct BxScan
{
	MemoryContext context;
	const BxPlace *place;
	const BxFileColumns *columns;
	List *files;
	BxDecoder *decoder;
	BxArena arena;
	List *defaulted; /* the numbers of the columns that have a default */

	BxInput *input; /* or NULL */
	const BxFile *file;
	BxPosition first_record;
};

/* One chunk's reading, and what is kept of it. */
typedef struct Reading
{
	BxScan *scan;
	BxChunk *chunk;
	BxCursor cursor;
	int64 *lines;	 /* each item's */
	uint64 *digests; /* of each item's record, or NULL if nothing will ask */
	BxStretch stretch;
	List *rejects;
	int records_left;
	int64 bytes_left;
	bool awaits_defaults;
} Reading;

BxScan *
bx_scan_create(const BxPlace *place, const BxFileColumns *columns, List *files)
{
	BxScan *scan = palloc(sizeof(BxScan));

	*scan = (BxScan) {CurrentMemoryContext, place, columns, files};
	scan->decoder =
		bx_decoder_create(columns->options, columns->read, columns->whole_json, &scan->arena);
	scan->defaulted = bx_offer_defaulted(columns->scope, columns->chosen);
	return scan;
}

static void
open_file(BxScan *scan, const BxFile *file)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	if (scan->input != nullptr)
		bx_input_close(scan->input);
	scan->file = nullptr;
	scan->input = nullptr;
	scan->input = bx_input_open(scan->place, scan->columns->options, file->name);

	MemoryContextSwitchTo(scan->input->context);
	bx_input_check(scan->input, file);
	bx_input_read_header(scan->input, &scan->columns->expected);
	bx_survey_check_header(scan->columns, scan->input);
	bx_decoder_bind(scan->decoder, scan->input->source, &scan->input->header);
	scan->first_record = bx_source_position(scan->input->source);
	scan->file = file;
	MemoryContextSwitchTo(caller);
}

/*
 * Only scanning from the top tells for sure where a record starts, since a
 * line end may be inside quotes.  It gives the line's number too.
 */
static void
start_piece(BxScan *scan, BxCursor *cursor)
{
	BxInput *input = scan->input;
	BxPosition loaded = scan->file->loaded;

	cursor->started = true;
	cursor->header = scan->first_record.checksum;
	cursor->empty_rows = cursor->from == 0 ? input->header.empty_rows : 0;
	cursor->start = (BxPosition) {};
	cursor->at = loaded.offset > scan->first_record.offset ? loaded : scan->first_record;
	if (cursor->from == 0)
	{
		bx_loaded_check(input, scan->file);
		bx_survey_report_header(scan->columns, input,
								bx_decoder_extra_fields(scan->decoder, &input->header));
		return;
	}

	bx_source_seek(input->source, cursor->at);
	while (bx_source_offset(input->source) < cursor->from && bx_input_next(input))
		;
	cursor->at = bx_source_position(input->source);
	cursor->at.checksum = 0;
	cursor->start = cursor->at;
	cursor->first_record = bx_input_next(input) ? bx_input_record_checksum(input) : 0;
}

static void
parse_json(void *arg)
{
	Datum *value = arg;

	*value = DirectFunctionCall1(jsonb_in, *value);
}

/* The record's fields or JSON if it has any, else its text. */
static Jsonb *
reject_content(const BxScan *scan, BxDecoded decoded)
{
	const BxRecord *record = &scan->input->source->record;
	BxShape shape = scan->columns->options->format->shape;
	BxJsonBuilder fields;
	ListCell *cell;

	if (decoded == BX_DECODED_BAD_VALUE && shape == BX_SHAPE_JSON)
	{
		Datum json = CStringGetDatum(pnstrdup(record->text, record->len));
		BxFault fault;

		if (bx_fault_catch(parse_json, &json, true, &fault))
			return DatumGetJsonbP(json);
	}
	if (decoded == BX_DECODED_MALFORMED || shape != BX_SHAPE_FIELDS)
		return bx_json_string(bx_fault_printable(record->text, record->len));

	bx_json_begin(&fields);
	foreach(cell, scan->columns->chosen)
		bx_json_put_text(&fields, ((BxColumn *) lfirst(cell))->name,
						 bx_decoder_text(scan->decoder, foreach_current_index(cell)));
	return bx_json_end(&fields);
}

static char *
make_location(const BxFile *file, int64 line)
{
	return psprintf("%s:" INT64_FORMAT, file->name, line);
}

static void
set_aside(Reading *reading, BxDecoded decoded, const BxFault *fault)
{
	const BxScan *scan = reading->scan;
	BxReject *reject = palloc0(sizeof(BxReject));

	reject->location = make_location(scan->file, scan->input->source->record_line);
	reject->content = reject_content(scan, decoded);
	reject->error = bx_error_make(fault->sqlstate, fault->message, nullptr, nullptr);
	reading->rejects = lappend(reading->rejects, reject);
	reading->bytes_left -= REJECT_BYTES;
}

static inline void
keep_item(Reading *reading, int row, Datum *values, const bool *nulls)
{
	const BxScan *scan = reading->scan;
	const BxSource *source = scan->input->source;
	ListCell *cell;

	reading->lines[row] = source->record_line;
	if (unlikely(reading->digests != nullptr))
		reading->digests[row] =
			hash_bytes_extended((const unsigned char *) source->record.text, source->record.len, 0);

	foreach(cell, scan->defaulted)
		if (nulls[lfirst_int(cell)] && bx_decoder_lacks(scan->decoder, lfirst_int(cell)))
		{
			values[lfirst_int(cell)] = BX_AWAITS_DEFAULT;
			reading->awaits_defaults = true;
		}
}

/* Reads until the chunk is full or the piece ends.  It keeps nothing but memory. */
static void
read_records(void *arg)
{
	Reading *reading = arg;
	BxScan *scan = reading->scan;
	BxSource *source = scan->input->source;
	BxItems *items = reading->chunk->items;
	int name_column = scan->columns->read->natts;
	Datum name = CStringGetTextDatum(scan->file->tail);
	int row_bytes = items->desc->natts * VALUE_BYTES;

	while (reading->records_left > 0 && reading->bytes_left > 0 &&
		   bx_source_offset(source) < reading->cursor.to && bx_input_next(scan->input))
	{
		int row = bx_items_add(items);
		Datum *values = bx_items_values(items, row);
		bool *nulls = bx_items_nulls(items, row);
		BxFault fault;
		BxDecoded decoded = bx_decoder_row(scan->decoder, values, nulls, &fault);

		reading->bytes_left -= source->record.size + row_bytes;
		reading->records_left -= decoded != BX_DECODED_EMPTY;
		if (likely(decoded == BX_DECODED_ROW))
		{
			keep_item(reading, row, values, nulls);
			if (name_column < items->desc->natts)
			{
				values[name_column] = name;
				nulls[name_column] = false;
			}
			continue;
		}

		items->count--;
		if (decoded != BX_DECODED_EMPTY)
			set_aside(reading, decoded, &fault);
		else if (source->record.nfields > 0)
			reading->cursor.empty_rows++;
	}
}

static void
read_stretch(Reading *reading)
{
	BxScan *scan = reading->scan;
	BxCursor *cursor = &reading->cursor;
	const BxFile *file = list_nth(scan->files, cursor->file);
	BxStretch *stretch = &reading->stretch;

	if (scan->file != file)
		open_file(scan, file);
	if (!cursor->started)
		start_piece(scan, cursor);
	bx_source_seek(scan->input->source, cursor->at);

	if (bx_decoder_is_pure(scan->decoder))
		read_records(reading);
	else
		bx_fault_shelter(read_records, reading);

	stretch->file = file;
	stretch->end = cursor->at = bx_source_position(scan->input->source);
	stretch->complete = cursor->at.offset >= cursor->to || bx_source_peek(scan->input->source) < 0;
	stretch->titles = cursor->from == 0 ? scan->input->header.titles : 0;
	stretch->empty_rows = cursor->empty_rows;

	bx_input_check(scan->input, file);
	bx_survey_check_unread(scan->columns, file->name, bx_decoder_extra_keys(scan->decoder));
}

/* The share of the partition that has been read. */
static double
share_done(const BxScan *scan, const BxCursor *cursor)
{
	double size = (double) scan->file->size * bx_stream_expansion(scan->input->source->stream);
	double length = Min((double) cursor->to, size) - (double) cursor->from;
	double of_file =
		cursor->started && length > 0 ? (double) (cursor->at.offset - cursor->from) / length : 0;

	return (cursor->file - cursor->first_file + Max(0, Min(of_file, 1))) /
		   (cursor->last_file - cursor->first_file + 1);
}

void
bx_scan_read(BxScan *scan, BxCursor cursor, BxChunk *chunk)
{
	int row_bytes = chunk->items->desc->natts * VALUE_BYTES;
	int room = Min(chunk->limit, (int) BX_CHUNK_BYTES / row_bytes + 1);
	Reading *reading = palloc(sizeof(Reading));
	ListCell *cell;

	*reading = (Reading) {.scan = scan,
						  .chunk = chunk,
						  .cursor = cursor,
						  .records_left = room,
						  .bytes_left = BX_CHUNK_BYTES};
	reading->lines = palloc(sizeof(int64) * room);
	if (scan->columns->scope->effects.nonlocal)
		reading->digests = palloc(sizeof(uint64) * room);
	bx_items_reserve(chunk->items, room);
	scan->arena = (BxArena) {};
	chunk->private = reading;

	read_stretch(reading);
	chunk->last = reading->stretch.complete && cursor.file == cursor.last_file;
	if (reading->stretch.complete && !chunk->last)
	{
		reading->cursor.file++;
		reading->cursor.started = false;
	}

	foreach(cell, reading->rejects)
	{
		BxReject *reject = lfirst(cell);

		bx_chunk_reject_record(chunk, reject->location, reject->content, reject->error);
	}
	if (reading->awaits_defaults)
		bx_offer_fill_defaults(scan->columns->chosen, scan->defaulted, chunk->items);
	chunk->next = bx_plan_save_cursor(&reading->cursor);
	chunk->done = chunk->last ? 1 : share_done(scan, &reading->cursor);
}

char *
bx_scan_locate(const BxChunk *chunk, int item)
{
	const Reading *reading = chunk->private;

	return make_location(reading->stretch.file, reading->lines[item]);
}

/* Lines shift when a record is taken out, and one line of JSON may hold all the records. */
char *
bx_scan_identify(const BxChunk *chunk, int item)
{
	const Reading *reading = chunk->private;

	return psprintf("%s " UINT64_FORMAT, reading->stretch.file->name, reading->digests[item]);
}

const BxStretch *
bx_scan_stretch(const BxChunk *chunk)
{
	return &((const Reading *) chunk->private)->stretch;
}
