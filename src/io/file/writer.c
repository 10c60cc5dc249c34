/*
 * writer.c
 *		batch_to_file: a file that appears only when it is whole.
 *
 * Each partition writes a part of its own, which is durable before the
 * checkpoint that gives its length.  Whatever lies past that length does not
 * count, so going back to a checkpoint is just going back to an offset.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "format/encoder.h"
#include "format/print.h"
#include "format/sink.h"
#include "io/file/output.h"
#include "io/writer.h"
#include "job/spec.h"

/* Small enough for the processor's cache, and the disk works while the next is printed. */
#define BUFFER_SIZE (512 << 10)

/* How far a part has got. */
typedef struct Progress
{
	int64 size;	  /* bytes in the file */
	int buffered; /* and after those, in the buffer */
	bool rows;	  /* they hold a row */
} Progress;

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
	BxHandle *part;
	StringInfoData buffer;
	Progress now;
	Progress kept;
	Progress committed;
} FileWriter;

static BxQuery *
prepare_lines(BxScope *scope, Jsonb *spec, const char *option)
{
	const char *sql = bx_json_text(spec, option, NULL);
	BxQueryEnv env = bx_scope_env(scope, NULL);
	BxQuery *query = sql != NULL ? bx_query_prepare(sql, &env) : NULL;

	if (query != NULL && (bx_query_columns(query) == NULL || bx_query_columns(query)->natts == 0))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be a query that returns lines", option));
	return query;
}

static char *
list_columns(TupleDesc desc)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < desc->natts; i++)
		appendStringInfo(&list, "%s%s", i > 0 ? ", " : "",
						 NameStr(TupleDescAttr(desc, i)->attname));
	return list.data;
}

/* A mended processor must not leave rows of two shapes in one file. */
static void
check_columns(const FileWriter *file, Jsonb *state)
{
	const char *written = bx_json_text(state, "columns", NULL);

	if (written != NULL && file->columns != NULL && strcmp(written, file->columns) != 0)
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
		if (bx_format_has_ending(name, endings[i]) && bx_json_member(spec, "format") == NULL)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("batch_to_file cannot write %s files", endings[i]),
					errhint("End the name in .csv, or in .csv.gz to compress it.  To write text "
							"under this name, state a format."));
}

static BxWriter *
file_create(BxScope *scope, Jsonb *spec, TupleDesc desc)
{
	static const char *const if_exists[] = {"replace", "error", NULL};
	FileWriter *file = palloc0(sizeof(FileWriter));
	int choice = bx_spec_choice(spec, "if_exists", if_exists, -1);

	file->writer.flushes = true;
	file->if_exists = choice >= 0 ? if_exists[choice] : NULL;
	file->place = bx_path_authorize(spec, true);
	file->name = bx_path_expand(scope, &file->place);
	file->options = bx_path_options(spec, file->name != NULL ? file->name : file->place.path);
	check_ending(spec, file->name != NULL ? file->name : file->place.path);
	file->heading = prepare_lines(scope, spec, "heading");
	file->footer = prepare_lines(scope, spec, "footer");
	if (desc != NULL)
	{
		file->encoder = bx_encoder_create(&file->options, desc);
		file->columns = list_columns(desc);
	}
	if (scope->mode == BX_MODE_RUN)
		file->sink = bx_sink_create(bx_format_is_gzip(file->name), file->options.encoding);
	initStringInfo(&file->buffer);
	return &file->writer;
}

/* A context value in the path may have changed since the state was saved. */
static void
open_output(FileWriter *file, Jsonb *state)
{
	const BxScope *scope = file->writer.scope;
	MemoryContext caller = MemoryContextSwitchTo(scope->context);
	bool replace =
		file->if_exists != NULL ? strcmp(file->if_exists, "replace") == 0 : !scope->consumes_source;

	if (file->output == NULL)
		file->output = bx_output_open(scope, &file->place, file->writer.part,
									  bx_json_text(state, "name", file->name), replace);
	MemoryContextSwitchTo(caller);
}

/* Refuse before anything is consumed. */
static void
file_start(BxWriter *writer)
{
	FileWriter *file = (FileWriter *) writer;

	open_output(file, NULL);
	bx_output_check_name(file->output);
	bx_output_register(file->output, BX_ALL_PARTITIONS, false);
}

static void
add_text(FileWriter *file, const char *text)
{
	int start = file->buffer.len;

	appendStringInfoString(&file->buffer, text);
	bx_sink_encode(file->sink, &file->buffer, start);
}

/* A lone column is a line as it stands; several are a record. */
static void
add_lines(FileWriter *file, BxQuery *query)
{
	BxItems *rows = bx_items_create(bx_query_columns(query));
	BxEncoder *encoder =
		rows->desc->natts > 1 ? bx_encoder_create(&file->options, rows->desc) : NULL;
	int start = file->buffer.len;
	BxPrinter printer;

	bx_query_run(query, NULL, rows);
	bx_print_init(&printer, TupleDescAttr(rows->desc, 0)->atttypid,
				  file->options.spelling.decimal_mark);
	for (int row = 0; row < rows->count; row++)
	{
		if (encoder != NULL)
		{
			bx_encoder_row(encoder, bx_items_values(rows, row), bx_items_nulls(rows, row),
						   &file->buffer);
			continue;
		}
		if (!*bx_items_nulls(rows, row))
			bx_print(&printer, *bx_items_values(rows, row), &file->buffer);
		appendStringInfoString(&file->buffer, file->options.newline);
	}
	bx_sink_encode(file->sink, &file->buffer, start);
}

static void
add_opening(FileWriter *file)
{
	int start;

	bx_sink_mark(file->sink, &file->buffer);
	if (file->heading != NULL)
		add_lines(file, file->heading);
	start = file->buffer.len;
	if (file->encoder != NULL)
		bx_encoder_opening(file->encoder, &file->buffer);
	bx_sink_encode(file->sink, &file->buffer, start);
}

static void
add_closing(FileWriter *file)
{
	int start = file->buffer.len;

	bx_encoder_closing(&file->options, &file->buffer);
	bx_sink_encode(file->sink, &file->buffer, start);
	if (file->footer != NULL)
		add_lines(file, file->footer);
}

static void
write_piece(FileWriter *file, int from, int to)
{
	int64 before = file->now.size;

	if (to == from)
		return;
	file->now.size = bx_sink_write(file->sink, file->part->fd, file->output->name, before,
								   file->buffer.data + from, to - from);
	bx_output_hasten(file->part, before, file->now.size);
}

/* What has been kept goes out as a piece of its own, so that the rest can still be undone. */
static void
spill(FileWriter *file)
{
	int kept = file->kept.buffered;

	write_piece(file, 0, kept);
	if (kept > 0)
		file->kept = (Progress){file->now.size, 0, file->kept.rows};
	write_piece(file, kept, file->buffer.len);
	resetStringInfo(&file->buffer);
}

static void
file_keep(BxWriter *writer)
{
	FileWriter *file = (FileWriter *) writer;

	file->kept = file->now;
	file->kept.buffered = file->buffer.len;
}

static void
file_undo(BxWriter *writer)
{
	FileWriter *file = (FileWriter *) writer;

	file->now = file->kept;
	file->buffer.len = file->kept.buffered;
}

/* Go on with a partition's part from its state. */
static void
take_up(FileWriter *file, int partition, Jsonb *state)
{
	file->committed = file->kept =
		(Progress){bx_json_int(state, "size", 0), 0, bx_json_bool(state, "rows", false)};
	file_undo(&file->writer);
	check_columns(file, state);
	if (file->part == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(file->writer.scope->context);

		file->part = bx_output_part(file->output, partition, file->now.size);
		MemoryContextSwitchTo(caller);
	}
	if (partition == 0 && state == NULL)
		add_opening(file);
	file_keep(&file->writer);
}

static void
file_begin(BxWriter *writer, Jsonb *state)
{
	FileWriter *file = (FileWriter *) writer;

	open_output(file, state);
	if (file->part == NULL && state == NULL)
		bx_output_remove_unless_saved(file->output);
	take_up(file, writer->scope->partition, state);
}

static int
file_write(BxWriter *writer, const BxItems *items, char *fates)
{
	FileWriter *file = (FileWriter *) writer;
	const char *separator = bx_encoder_separator(&file->options);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "batchx printing", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (int row = 0; row < items->count; row++)
	{
		int start = file->buffer.len;

		bx_current_item = bx_items_origin(items, row);
		if (*separator != '\0' && file->now.rows)
			appendStringInfoString(&file->buffer, separator);
		bx_encoder_row(file->encoder, bx_items_values(items, row), bx_items_nulls(items, row),
					   &file->buffer);
		bx_sink_encode(file->sink, &file->buffer, start);
		file->now.rows = true;
		if (file->buffer.len >= BUFFER_SIZE)
		{
			bx_current_item = -1;
			spill(file);
			MemoryContextReset(scratch);
		}
	}
	bx_current_item = -1;
	MemoryContextSwitchTo(caller);
	return items->count;
}

static BxFlush
file_flush(BxWriter *writer, BxChunk *chunk)
{
	FileWriter *file = (FileWriter *) writer;

	spill(file);
	if (file->now.size > file->committed.size)
		bx_output_sync(file->output, file->part);
	if (!file->committed.rows)
		bx_output_register(file->output, writer->scope->partition, file->now.rows);
	return BX_FLUSH_DONE;
}

static Jsonb *
file_save(BxWriter *writer)
{
	FileWriter *file = (FileWriter *) writer;
	BxJsonBuilder state;

	file->output->unsaved = NULL;
	bx_json_begin(&state);
	bx_json_put_text(&state, "name", file->output->name);
	bx_json_put_text(&state, "columns", file->now.size > 0 ? file->columns : NULL);
	bx_json_put_int(&state, "size", file->now.size);
	bx_json_put_bool(&state, "rows", file->now.rows);
	return bx_json_end(&state);
}

/* The first part becomes the whole, so one worker's output is never copied. */
static void
join_parts(FileWriter *file, List *states)
{
	ListCell *cell;

	/* Opening the part anew cuts off what an undone write or an earlier try has left. */
	file->part = NULL;
	take_up(file, 0, states != NIL ? linitial(states) : NULL);
	for_each_from(cell, states, 1)
	{
		check_columns(file, lfirst(cell));
		if (!bx_json_bool(lfirst(cell), "rows", false))
			continue;
		if (file->now.rows)
			add_text(file, bx_encoder_separator(&file->options));
		spill(file);
		file->now.size =
			bx_output_append(file->output, file->part, file->now.size, foreach_current_index(cell),
							 bx_json_int(lfirst(cell), "size", 0));
		file->now.rows = true;
	}
	add_closing(file);
	spill(file);

	/* Even an empty file is a gzip member. */
	if (file->now.size == 0)
		bx_sink_write(file->sink, file->part->fd, file->output->name, 0, "", 0);
}

static void
file_finish(BxWriter *writer, List *states)
{
	FileWriter *file = (FileWriter *) writer;

	open_output(file, states != NIL ? linitial(states) : NULL);
	if (!bx_output_is_published(file->output))
	{
		join_parts(file, states);
		bx_output_publish(file->output, file->part);
	}
	for (int partition = 0; partition < Max(list_length(states), 1); partition++)
		bx_output_remove(file->output, partition);
}

static const char *const file_identity[] = {
	"path",	   "server", "format",	 "header",		 "delimiter", "quote",	 "escape",
	"null_as", "widths", "encoding", "decimal_mark", "formulas",  "newline", NULL};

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
