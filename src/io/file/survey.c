/*
 * survey.c
 *		Find the names that files hold, and judge them against the step's.
 *
 * No value that has a place to go is dropped in silence.
 */
#include "postgres.h"

#include "format/object.h"
#include "io/file/survey.h"

/* How much JSON is looked at for its keys. */
constexpr int SAMPLE_RECORDS = 10000;
constexpr int64 SAMPLE_BYTES = (int64) 8 << 20;

typedef struct Mismatch
{
	List *extra;	  /* names that no column has */
	List *lacking;	  /* names of columns that the file does not have */
	List *unprovided; /* those of them that have no default */
} Mismatch;

static char *
name_list(List *names)
{
	char **array = palloc(sizeof(char *) * list_length(names));
	ListCell *cell;

	foreach(cell, names)
		array[foreach_current_index(cell)] = lfirst(cell);
	return bx_header_list(array, list_length(names));
}

static List *
header_names(const BxHeader *header)
{
	List *names = NIL;

	for (int i = 0; header->names != nullptr && i < header->width; i++)
		names = lappend(names, header->names[i]);
	return names;
}

static bool
is_listed(List *names, const char *name)
{
	ListCell *cell;

	foreach(cell, names)
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	return false;
}

static Mismatch
compare_names(const BxFileColumns *columns, List *names)
{
	Mismatch mismatch = {};
	List *present = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		BxColumn *column = bx_file_offered_column(columns, lfirst(cell));

		if (column != nullptr)
			present = lappend(present, column);
		else if (!bx_name_is_among(columns->generated, lfirst(cell)))
			mismatch.extra = lappend(mismatch.extra, lfirst(cell));
	}
	foreach(cell, columns->offered)
	{
		BxColumn *column = lfirst(cell);

		if (list_member_ptr(present, column))
			continue;
		mismatch.lacking = lappend(mismatch.lacking, column->name);
		if (column->fallback == nullptr)
			mismatch.unprovided = lappend(mismatch.unprovided, column->name);
	}
	return mismatch;
}

/* Stated columns are the way out for JSON with sparse keys: only one of them must be there. */
static void
check_spelling(const BxFileColumns *columns, const char *file, List *names)
{
	Mismatch mismatch = compare_names(columns, names);
	bool none = list_length(mismatch.lacking) == list_length(columns->offered);

	if (mismatch.extra != NIL && (none || (mismatch.unprovided != NIL && !columns->stated)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("file \"%s\" lacks %s but has %s, which looks like a misspelling", file,
					   name_list(none ? mismatch.lacking : mismatch.unprovided),
					   name_list(mismatch.extra)),
				errhint("Mend the file, or name what is to be read in columns."));
}

static void
survey_headers(const BxFileColumns *columns, const BxPlace *place, List *files,
			   BxContents *contents)
{
	ListCell *cell;

	foreach(cell, files)
	{
		BxInput *input = bx_input_open(place, columns->options, ((BxFile *) lfirst(cell))->name);
		List *known = list_copy(contents->names);
		ListCell *name;

		bx_input_read_header(input, &columns->expected);
		contents->width = Max(contents->width, input->header.width);
		foreach(name, header_names(&input->header))
			if (!is_listed(known, lfirst(name)))
				contents->names = lappend(contents->names, pstrdup(lfirst(name)));
		list_free(known);
		bx_input_close(input);

		/* Only a table's columns are gathered from all the files. */
		if (contents->width > 0 &&
			(columns->stated || columns->offered == NIL || !columns->options->header))
			break;
	}
}

/* With no columns, every key is an extra one.  Bad records are for the reader to report. */
static void
survey_keys(const BxFileColumns *columns, const BxPlace *place, List *files, BxContents *contents)
{
	BxObjectReader *reader = bx_object_reader(CreateTemplateTupleDesc(0), (BxSpelling) {}, nullptr);
	int64 records = 0;
	int64 bytes = 0;
	ListCell *cell;

	foreach(cell, files)
	{
		BxInput *input = bx_input_open(place, columns->options, ((BxFile *) lfirst(cell))->name);
		const BxRecord *record = &input->source->record;
		BxFault fault;

		bx_input_read_header(input, &columns->expected);
		while (!contents->partial && bx_input_next(input))
		{
			contents->width |= record->nfields > 0;
			if (record->nfields > 0 && bx_source_invalid_byte(input->source) == nullptr)
				bx_object_read(reader, record->text, record->len, nullptr, nullptr, &fault);
			contents->partial =
				++records > SAMPLE_RECORDS || (bytes += record->size) > SAMPLE_BYTES;
		}
		bx_input_close(input);
		if (contents->partial)
			break;
	}
	contents->names = bx_object_extra_keys(reader);
	contents->width |= contents->partial;
}

BxContents
bx_survey_files(const BxFileColumns *columns, const BxPlace *place, List *files)
{
	BxContents contents = {.encoding = columns->options->encoding};

	if (columns->options->format->shape == BX_SHAPE_FIELDS)
		survey_headers(columns, place, files, &contents);
	else if (columns->options->format->shape == BX_SHAPE_JSON)
		survey_keys(columns, place, files, &contents);
	else
		contents.width = files != NIL;
	return contents;
}

static void
report_mismatch(const BxFileColumns *columns, const char *file, Mismatch mismatch)
{
	if (mismatch.extra != NIL)
		bx_scope_event(columns->scope, "extra_columns",
					   psprintf("%s: ignoring extra columns %s", file, name_list(mismatch.extra)));
	if (mismatch.lacking != NIL)
		bx_scope_event(columns->scope, "missing_columns",
					   psprintf("%s: columns %s are missing, and get their default or NULL", file,
								name_list(mismatch.lacking)));
}

void
bx_survey_report_keys(const BxFileColumns *columns, const BxContents *contents, const char *path)
{
	if (columns->options->format->shape != BX_SHAPE_JSON || columns->offered == NIL ||
		contents->names == NIL || columns->whole_json)
		return;
	check_spelling(columns, path, contents->names);
	report_mismatch(columns, path, compare_names(columns, contents->names));
}

void
bx_survey_report_header(const BxFileColumns *columns, const BxInput *input, List *unread)
{
	List *names = header_names(&input->header);

	if (names != NIL)
		report_mismatch(columns, input->found.name,
						columns->offered != NIL ? compare_names(columns, names)
												: (Mismatch) {.extra = unread});
}

/* SQL that names no column takes all that there are. */
static bool
is_wanted(const BxFileColumns *columns, const char *name)
{
	BxColumn *column = bx_file_offered_column(columns, name);

	if (columns->offered == NIL)
		return columns->scope->needed == NIL && !bx_file_is_file_column(columns, name);
	return column != nullptr && !list_member_ptr(columns->chosen, column);
}

void
bx_survey_check_unread(const BxFileColumns *columns, const char *file, List *names)
{
	ListCell *cell;

	foreach(cell, names)
		if (is_wanted(columns, lfirst(cell)))
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("file \"%s\" has column \"%s\", which was not seen when the step started",
					   file, (char *) lfirst(cell)),
				errhint("Name what is to be read in columns, or start the step afresh."));
}

/* Text columns are named by the first file, and every other must have them too. */
static void
check_same_names(const BxFileColumns *columns, const BxInput *input)
{
	BxNames *index = bx_name_index(input->header.names, input->header.width);
	ListCell *cell;

	foreach(cell, columns->chosen)
	{
		const BxColumn *column = lfirst(cell);

		if (bx_name_find(index, column->name) < 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("%s:" INT64_FORMAT ": expected a header with \"%s\", but found %s",
						   input->found.name, input->header.line, column->name,
						   bx_header_list(input->header.names, input->header.width)),
					errhint("Name what is to be read in columns."));
	}
}

void
bx_survey_check_header(const BxFileColumns *columns, const BxInput *input)
{
	List *names = header_names(&input->header);

	if (names == NIL)
		return;
	if (columns->offered == NIL)
		check_same_names(columns, input);
	else
	{
		check_spelling(columns, input->found.name, names);
		bx_survey_check_unread(columns, input->found.name, names);
	}
}
