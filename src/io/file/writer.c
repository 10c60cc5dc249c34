/*
 * writer.c
 *		batch_to_file: a file that appears only when it is whole.
 *
 * Each partition writes a part of its own, which is durable before the
 * checkpoint that gives its length.  At the end the others are appended to the
 * first, so one worker's output is never copied.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "format/encoder.h"
#include "format/print.h"
#include "io/file/part.h"
#include "io/writer.h"
#include "job/spec.h"

/* Small enough for the processor's cache, and the disk works while the next is printed. */
constexpr int BUFFER_SIZE = 512 << 10;

typedef struct FileWriter
{
	BxWriter writer;
	BxPlace place;
	char *name;
	BxFormatOptions options;
	const char *if_exists;
	char *columns; /* their names */
	BxEncoder *encoder;
	BxSink *sink;
	BxQuery *heading;
	BxQuery *footer;

	BxOutput *output;
	BxPart *part;
	bool has_rows; /* at the last commit */
} FileWriter;

static BxQuery *
prepare_lines(BxScope *scope, Jsonb *spec, const char *option)
{
	const char *sql = bx_json_text(spec, option, nullptr);
	BxQueryEnv env = bx_scope_env(scope, nullptr);
	BxQuery *query = sql != nullptr ? bx_query_prepare(sql, &env) : nullptr;

	if (query != nullptr &&
		(bx_query_columns(query) == nullptr || bx_query_columns(query)->natts == 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be a query that returns lines", option));
	return query;
}

/* A mended processor must not leave rows of two shapes in one file. */
static void
check_columns(const FileWriter *file, Jsonb *state)
{
	const char *written = bx_json_text(state, "columns", nullptr);

	if (written != nullptr && file->columns != nullptr && strcmp(written, file->columns) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the columns of file \"%s\" have changed since it was begun",
					   file->output->name),
				errdetail("They were (%s), and are now (%s).", written, file->columns),
				errhint("Change them back, or start the step afresh with from_step."));
}

/* Text under such a name would not open. */
static void
check_ending(Jsonb *spec, const char *name)
{
	static const char *const endings[] = {".xlsx", ".xls", ".ods", ".parquet", ".zip",
										  ".7z",   ".bz2", ".xz",  ".lz4",	   ".zst"};

	for (size_t i = 0; i < lengthof(endings); i++)
		if (bx_format_has_ending(name, endings[i]) && bx_json_member(spec, "format") == nullptr)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("batch_to_file cannot write %s files", endings[i]),
					errhint("End the name in .csv, or in .csv.gz to compress it.  To write text "
							"under this name, state a format."));
}

static BxWriter *
file_create(BxScope *scope, Jsonb *spec, TupleDesc desc)
{
	static const char *const if_exists[] = {"replace", "error", nullptr};
	FileWriter *file = palloc0(sizeof(FileWriter));
	int choice = bx_spec_choice(spec, "if_exists", if_exists, -1);

	file->writer.flushes = true;
	file->if_exists = choice >= 0 ? if_exists[choice] : nullptr;
	file->place = bx_path_authorize(spec, true);
	file->name = bx_path_expand(scope, &file->place);
	file->options = bx_path_options(spec, file->name != nullptr ? file->name : file->place.path);
	check_ending(spec, file->name != nullptr ? file->name : file->place.path);
	file->heading = prepare_lines(scope, spec, "heading");
	file->footer = prepare_lines(scope, spec, "footer");
	if (desc != nullptr)
	{
		file->encoder = bx_encoder_create(&file->options, desc);
		file->columns = bx_column_names(desc);
	}
	if (scope->mode == BX_MODE_RUN)
		file->sink = bx_sink_create(bx_format_is_gzip(file->name), file->options.encoding);
	return &file->writer;
}

/* A context value in the path may have changed since the state was saved. */
static void
open_output(FileWriter *file, Jsonb *state)
{
	const BxScope *scope = file->writer.scope;
	MemoryContext caller = MemoryContextSwitchTo(scope->context);
	bool replace = file->if_exists != nullptr ? strcmp(file->if_exists, "replace") == 0
											  : !scope->consumes_source;

	if (file->output == nullptr)
		file->output = bx_output_open(scope, &file->place, file->writer.part,
									  bx_json_text(state, "name", file->name), replace);
	MemoryContextSwitchTo(caller);
}

/* Refuse before anything is consumed. */
static void
file_start(BxWriter *writer)
{
	FileWriter *file = (FileWriter *) writer;

	open_output(file, nullptr);
	bx_output_check_name(file->output);
	bx_output_register(file->output, BX_ALL_PARTITIONS, false);
}

/* A lone column is a line as it stands; several are a record. */
static void
print_lines(FileWriter *file, BxQuery *query, StringInfo out)
{
	BxItems *rows = bx_items_create(bx_query_columns(query));
	BxEncoder *encoder =
		rows->desc->natts > 1 ? bx_encoder_create(&file->options, rows->desc) : nullptr;
	BxPrinter printer;

	bx_query_run(query, nullptr, rows);
	bx_print_init(&printer, TupleDescAttr(rows->desc, 0)->atttypid,
				  file->options.spelling.decimal_mark);
	for (int row = 0; row < rows->count; row++)
	{
		if (encoder != nullptr)
		{
			bx_encoder_row(encoder, bx_items_values(rows, row), bx_items_nulls(rows, row), out);
			continue;
		}
		if (!*bx_items_nulls(rows, row))
			bx_print(&printer, *bx_items_values(rows, row), out);
		appendStringInfoString(out, file->options.newline);
	}
}

static void
add_opening(FileWriter *file)
{
	StringInfo out = &file->part->buffer;
	int start;

	bx_sink_mark(file->sink, out);
	start = out->len;
	if (file->heading != nullptr)
		print_lines(file, file->heading, out);
	if (file->encoder != nullptr)
		bx_encoder_opening(file->encoder, out);
	bx_sink_encode(file->sink, out, start);
}

static void
add_closing(FileWriter *file)
{
	StringInfo out = &file->part->buffer;
	int start = out->len;

	bx_encoder_closing(&file->options, out);
	if (file->footer != nullptr)
		print_lines(file, file->footer, out);
	bx_sink_encode(file->sink, out, start);
}

static void
file_keep(BxWriter *writer)
{
	bx_part_keep(((FileWriter *) writer)->part);
}

static void
file_undo(BxWriter *writer)
{
	bx_part_undo(((FileWriter *) writer)->part);
}

static BxProgress
progress_of(Jsonb *state)
{
	return (BxProgress) {bx_json_int(state, "size", 0), 0, bx_json_bool(state, "rows", false)};
}

/* Go on with a partition's part from its state. */
static void
take_up(FileWriter *file, int partition, Jsonb *state)
{
	BxProgress progress = progress_of(state);

	check_columns(file, state);
	if (file->part == nullptr || file->part->partition != partition || file->part->handle->fd < 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(file->writer.scope->context);

		file->part = bx_part_open(file->output, file->sink, partition, progress.size);
		MemoryContextSwitchTo(caller);
	}
	file->has_rows = progress.rows;
	bx_part_rewind(file->part, progress);
	if (partition == 0 && state == nullptr)
		add_opening(file);
	bx_part_keep(file->part);
}

static void
file_begin(BxWriter *writer, Jsonb *state)
{
	FileWriter *file = (FileWriter *) writer;

	open_output(file, state);
	if (file->part == nullptr && state == nullptr)
		bx_output_remove_unless_saved(file->output);
	take_up(file, writer->scope->partition, state);
}

static int
file_write(BxWriter *writer, const BxItems *items, BxFate *fates)
{
	FileWriter *file = (FileWriter *) writer;
	BxPart *part = file->part;
	const char *separator = bx_encoder_separator(&file->options);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "batchx printing", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (int row = 0; row < items->count; row++)
	{
		int start = part->buffer.len;

		bx_current_item = bx_items_origin(items, row);
		if (*separator != '\0' && part->now.rows)
			appendStringInfoString(&part->buffer, separator);
		bx_encoder_row(file->encoder, bx_items_values(items, row), bx_items_nulls(items, row),
					   &part->buffer);
		bx_sink_encode(file->sink, &part->buffer, start);
		part->now.rows = true;
		if (part->buffer.len >= BUFFER_SIZE)
		{
			bx_current_item = -1;
			bx_part_spill(part);
			MemoryContextReset(scratch);
		}
	}
	bx_current_item = -1;
	MemoryContextSwitchTo(caller);
	return items->count;
}

/* The first part may turn out to be the whole file, which then needs no second sync. */
static BxFlush
file_flush(BxWriter *writer, BxChunk *chunk)
{
	FileWriter *file = (FileWriter *) writer;
	BxPart *part = file->part;

	bx_part_sync(part, chunk->last && part->partition == 0);
	if (!file->has_rows)
		bx_output_register(file->output, part->partition, part->now.rows);
	return BX_FLUSH_DONE;
}

static Jsonb *
file_save(BxWriter *writer)
{
	FileWriter *file = (FileWriter *) writer;
	BxProgress progress = file->part->now;
	BxJsonBuilder state;

	file->output->unsaved = nullptr;
	bx_json_begin(&state);
	bx_json_put_text(&state, "name", file->output->name);
	bx_json_put_text(&state, "columns", progress.size > 0 ? file->columns : nullptr);
	bx_json_put_int(&state, "size", progress.size);
	bx_json_put_bool(&state, "rows", progress.rows);
	return bx_json_end(&state);
}

static void
append_part(FileWriter *file, int partition, Jsonb *state)
{
	BxProgress progress = progress_of(state);
	BxPart *whole = file->part;
	int start = whole->buffer.len;

	check_columns(file, state);
	if (!progress.rows)
		return;
	if (whole->now.rows)
		appendStringInfoString(&whole->buffer, bx_encoder_separator(&file->options));
	bx_sink_encode(file->sink, &whole->buffer, start);
	bx_part_append(whole, partition, progress.size);
	whole->now.rows = true;
}

static void
file_finish(BxWriter *writer, List *states)
{
	FileWriter *file = (FileWriter *) writer;
	Jsonb *first = states != NIL ? linitial(states) : nullptr;

	open_output(file, first);
	if (!bx_output_is_published(file->output))
	{
		take_up(file, 0, first);
		for (int partition = 1; partition < list_length(states); partition++)
			append_part(file, partition, list_nth(states, partition));
		add_closing(file);
		bx_part_publish(file->part);
	}
	for (int partition = 0; partition < Max(list_length(states), 1); partition++)
		bx_output_remove(file->output, partition);
}

static const char *const file_identity[] = {
	"path",	   "server", "format",	 "header",		 "delimiter", "quote",	 "escape",
	"null_as", "widths", "encoding", "decimal_mark", "formulas",  "newline", nullptr};

const BxWriterRoutine bx_file_writer = {
	.kind = "to_file",
	.identity = file_identity,
	.create = file_create,
	.start = file_start,
	.begin = file_begin,
	.write = file_write,
	.keep = file_keep,
	.undo = file_undo,
	.flush = file_flush,
	.save = file_save,
	.finish = file_finish,
};
