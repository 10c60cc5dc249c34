/*
 * reader.c
 *		batch_from_file: a file, or every file that a glob matches.
 */
#include "postgres.h"

#include "io/file/loaded.h"
#include "io/file/resume.h"
#include "io/file/scan.h"
#include "io/file/split.h"
#include "io/file/survey.h"

typedef struct FileReader
{
	BxReader reader;
	Jsonb *spec;
	BxPlace place;
	bool only_new;
	BxFormatOptions options;
	BxFileColumns *columns;
	BxScan *scan;
} FileReader;

/* The format may go by the name's ending, which only the files can tell for sure. */
static void
prepare(FileReader *file, const BxScope *scope, List *files)
{
	const char *name = files != NIL ? ((BxFile *) linitial(files))->name : file->place.path;

	file->options = bx_path_options(file->spec, name);
	file->columns = bx_file_columns(scope, file->spec, &file->options);
}

/* Columns that are known before the files are seen stay the same. */
static void
choose_columns(FileReader *file, const BxContents *contents)
{
	bx_file_choose_columns(file->columns, contents);
	if (file->reader.desc == nullptr)
		file->reader.desc = file->columns->items;
}

static BxReader *
file_create(BxScope *scope, Jsonb *spec)
{
	FileReader *file = palloc0(sizeof(FileReader));

	file->spec = spec;
	file->place = bx_path_authorize(spec, false);
	file->only_new = bx_split_selection(spec).only_new;
	file->reader.spelling = &file->options.spelling;
	file->reader.consumes = file->only_new;
	if (scope->mode == BX_MODE_CHECK)
		bx_path_expand(scope, &file->place);

	prepare(file, scope, NIL);
	if (file->columns->stated || file->options.format->shape == BX_SHAPE_LINE)
		choose_columns(file, &(BxContents) {});
	return &file->reader;
}

static void
file_split(BxReader *reader, BxSplit *split)
{
	FileReader *file = (FileReader *) reader;
	MemoryContext caller = MemoryContextSwitchTo(reader->scope->context);
	List *files = bx_split_select(reader->scope, &file->place, file->spec);
	BxContents contents;

	prepare(file, reader->scope, files);
	contents = bx_survey_files(file->columns, &file->place, files);
	if (contents.width > 0)
		choose_columns(file, &contents);
	else
		files = NIL;
	MemoryContextSwitchTo(caller);

	bx_survey_report_keys(file->columns, &contents, bx_path_expand(reader->scope, &file->place));
	split->shared = bx_plan_save(files, &contents);

	/* What is loaded of a file is recorded as one stretch from its start. */
	bx_split_share(&file->place, &file->options, files, reader->scope->workers, file->only_new,
				   split);
}

static void
file_open(BxReader *reader, Jsonb *shared, Jsonb *position)
{
	FileReader *file = (FileReader *) reader;
	MemoryContext caller = MemoryContextSwitchTo(reader->scope->context);
	BxContents contents = bx_plan_contents(shared);
	List *files = bx_plan_files(shared);

	prepare(file, reader->scope, files);

	/* With nothing to read there are no columns, but yesterday's export must still be replaced. */
	if (files != NIL || (bx_file_is_export(reader->scope) && !file->only_new))
		choose_columns(file, &contents);
	if (files != NIL)
		file->scan = bx_scan_create(&file->place, file->columns, files);
	MemoryContextSwitchTo(caller);
}

static void
file_read(BxReader *reader, Jsonb *position, BxChunk *chunk)
{
	bx_scan_read(((FileReader *) reader)->scan, bx_plan_cursor(position), chunk);
}

static char *
file_locate(BxReader *reader, const BxChunk *chunk, int item)
{
	return bx_scan_locate(chunk, item);
}

static char *
file_identify(BxReader *reader, const BxChunk *chunk, int item)
{
	return bx_scan_identify(chunk, item);
}

static void
file_settle(BxReader *reader, const BxChunk *chunk)
{
	FileReader *file = (FileReader *) reader;
	const BxStretch *stretch = bx_scan_stretch(chunk);

	if (file->only_new && reader->scope->mode == BX_MODE_RUN)
		bx_loaded_record(reader->scope, &file->place, stretch->file, stretch->end,
						 stretch->complete);
	if (stretch->complete && stretch->titles + stretch->empty_rows > 0)
		bx_scope_event(reader->scope, "passed_over",
					   psprintf("%s: " INT64_FORMAT " title row%s and " INT64_FORMAT " empty row%s",
								stretch->file->name, stretch->titles,
								stretch->titles == 1 ? "" : "s", stretch->empty_rows,
								stretch->empty_rows == 1 ? "" : "s"));
}

static void
file_resume(BxScope *scope, Jsonb *spec, BxSplit *split)
{
	FileReader file = {.spec = spec, .place = bx_path_authorize(spec, false)};

	prepare(&file, scope, bx_plan_files(split->shared));
	bx_resume_files(&file.place, &file.options, &file.columns->expected, split);
}

/* These decide where records start.  The encoding, and how values are spelled, may be mended. */
static const char *const file_identity[] = {"path",		  "server",	  "format", "header",
											"delimiter",  "quote",	  "escape", "widths",
											"skip_lines", "only_new", nullptr};

const BxReaderRoutine bx_file_reader = {
	.kind = "from_file",
	.identity = file_identity,
	.create = file_create,
	.split = file_split,
	.open = file_open,
	.read = file_read,
	.locate = file_locate,
	.identify = file_identify,
	.settle = file_settle,
	.resume = file_resume,
};
