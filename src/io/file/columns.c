/*
 * columns.c
 *		Decide the items' columns from the step and from what its files hold.
 *
 * Only the names in the files are stored with the step.  Types are looked up
 * at each turn, so a restart sees a column that has been widened meanwhile.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "io/file/columns.h"
#include "job/spec.h"

#define LINE_NAME "line"

bool
bx_file_is_file_column(const BxFileColumns *columns, const char *name)
{
	return columns->file_column != nullptr &&
		   strcmp(bx_name_fold(name), bx_name_fold(columns->file_column)) == 0;
}

static void
offer_columns(BxFileColumns *columns, List *all)
{
	ListCell *cell;

	foreach(cell, all)
	{
		BxColumn *column = lfirst(cell);

		if (bx_file_is_file_column(columns, column->name))
			columns->file_column = column->name;
		else if (column->generated)
			columns->generated = lappend(columns->generated, column->name);
		else
			columns->offered = lappend(columns->offered, column);
	}
}

/* In a writer's SQL a bare name may be another table's, and "item" may be the whole row. */
static int
required_names(const BxFileColumns *columns, List *needed)
{
	int count = columns->expected.count - bx_name_is_among(needed, BX_WHOLE_JSON_NAME);

	if (columns->stated || columns->scope->processor != nullptr)
		return count;
	return Min(count, 1);
}

static void
expect_names(BxFileColumns *columns)
{
	BxExpected *expected = &columns->expected;
	List *needed = columns->offered == NIL ? columns->scope->needed : NIL;
	ListCell *cell;

	expected->complete = columns->offered != NIL;
	expected->names =
		palloc(sizeof(char *) * (list_length(columns->offered) + list_length(needed)));
	foreach(cell, columns->offered)
		expected->names[expected->count++] = ((BxColumn *) lfirst(cell))->name;
	foreach(cell, needed)
		if (!bx_file_is_file_column(columns, lfirst(cell)))
			expected->names[expected->count++] = lfirst(cell);
	expected->required = required_names(columns, needed);
	columns->index = bx_name_index(expected->names, expected->count);
}

static void
check_stated(const BxFileColumns *columns)
{
	const BxFormatOptions *options = columns->options;
	int count = list_length(columns->offered);
	int fields = options->format == &bx_lines_format ? 1 : options->dialect.nwidths;

	if (count == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("columns names nothing to read from the file"));
	if (fields > 0 && !options->header && count != fields)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the number of columns, %d, is not the number of fields, %d", count, fields),
				errhint("Give one column for each of the widths, or one for format lines."));
}

BxFileColumns *
bx_file_columns(const BxScope *scope, Jsonb *spec, const BxFormatOptions *options)
{
	BxFileColumns *columns = palloc0(sizeof(BxFileColumns));
	const char *stated = bx_json_text(spec, "columns", nullptr);

	columns->scope = scope;
	columns->options = options;
	columns->file_column = bx_json_text(spec, "file_column", nullptr);
	columns->stated = stated != nullptr;
	if (columns->file_column != nullptr &&
		(*columns->file_column == '\0' || strlen(columns->file_column) >= NAMEDATALEN))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("file_column \"%s\" is not a column's name", columns->file_column));

	offer_columns(columns, bx_offer_columns(scope, stated));
	if (stated != nullptr)
		check_stated(columns);
	expect_names(columns);
	return columns;
}

BxColumn *
bx_file_offered_column(const BxFileColumns *columns, const char *name)
{
	int position = columns->offered != NIL ? bx_name_find(columns->index, name) : -1;

	return position >= 0 ? list_nth(columns->offered, position) : nullptr;
}

static bool
has_word(const char *text, const char *word)
{
	for (const char *p = text; (p = strstr(p, word)) != nullptr; p++)
	{
		char after = p[strlen(word)];

		if ((p == text || (!isalnum((unsigned char) p[-1]) && p[-1] != '_')) &&
			!isalnum((unsigned char) after) && after != '_')
			return true;
	}
	return false;
}

/*
 * A name as the step's SQL spells it.  In a join there is no telling which
 * names are the items', but "First Name" must still answer to first_name.
 */
static const char *
spell_name(const BxFileColumns *columns, const char *name)
{
	const BxScope *scope = columns->scope;
	const char *sql = scope->processor != nullptr ? scope->processor
												  : bx_json_text(scope->writer_spec, "sql", "");
	int position = bx_name_find(columns->index, name);
	char *folded = bx_name_fold(name);

	if (position >= 0)
		return columns->expected.names[position];
	if (strstr(sql, quote_identifier(name)) != nullptr)
		return name;
	return has_word(asc_tolower(sql, strlen(sql)), folded) ||
				   strcmp(bx_spec_kind(scope->writer_spec), "to_table") == 0
			   ? folded
			   : name;
}

static List *
text_columns(const BxFileColumns *columns, List *names)
{
	List *chosen = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		const char *name = spell_name(columns, lfirst(cell));

		if (!bx_file_is_file_column(columns, name))
			chosen = lappend(chosen, bx_offer_column(name, TEXTOID, -1));
	}
	return chosen;
}

/*
 * The columns on offer that the files name.  Any other may turn up in JSON that
 * has not been looked at, so it is read too, unless that would overwrite it.
 */
static List *
named_columns(const BxFileColumns *columns, const BxContents *contents)
{
	const char *on_conflict = bx_json_text(columns->scope->writer_spec, "on_conflict", "");
	bool all = contents->partial && pg_strcasecmp(on_conflict, "update") != 0;
	List *present = NIL;
	List *chosen = NIL;
	ListCell *cell;

	foreach(cell, contents->names)
		present = lappend(present, bx_file_offered_column(columns, lfirst(cell)));
	foreach(cell, columns->offered)
	{
		BxColumn *column = lfirst(cell);

		if (list_member_ptr(present, column) || (all && !column->identity))
			chosen = lappend(chosen, column);
	}
	return chosen;
}

/* The table's first columns, if widths says so or those after them can do without the file. */
static List *
leading_columns(const BxFileColumns *columns, int width)
{
	ListCell *cell;

	for_each_from(cell, columns->offered, width)
		if (width == 0 || (((BxColumn *) lfirst(cell))->fallback == nullptr &&
						   columns->options->format != &bx_fixed_format))
			return columns->offered;
	return list_truncate(list_copy(columns->offered), width);
}

static List *
choose_for_fields(const BxFileColumns *columns, const BxContents *contents)
{
	List *names = contents->names;

	if (columns->stated)
		return columns->offered;
	if (columns->offered != NIL)
		return names != NIL ? named_columns(columns, contents)
							: leading_columns(columns, contents->width);
	for (int i = 1; contents->names == NIL && i <= contents->width; i++)
		names = lappend(names, psprintf("column%d", i));
	return text_columns(columns, names);
}

static List *
choose_for_lines(const BxFileColumns *columns)
{
	BxColumn *column = bx_file_offered_column(columns, LINE_NAME);

	if (column == nullptr)
		column = bx_offer_lone(columns->offered, false);
	return list_make1(column != nullptr ? column : bx_offer_column(LINE_NAME, TEXTOID, -1));
}

bool
bx_file_is_export(const BxScope *scope)
{
	return strcmp(bx_spec_kind(scope->writer_spec), "to_file") == 0;
}

/* With no columns on offer, objects are taken apart only for what wants columns. */
static bool
wants_whole_json(const BxFileColumns *columns, List *keys)
{
	const BxScope *scope = columns->scope;

	if (bx_name_is_among(scope->needed, BX_WHOLE_JSON_NAME))
		return !bx_name_is_among(keys, BX_WHOLE_JSON_NAME);
	if (keys == NIL)
		return scope->needed == NIL;
	if (scope->processor != nullptr || scope->needed != NIL)
		return false;
	return !bx_file_is_export(scope) ||
		   bx_path_options(scope->writer_spec, bx_json_text(scope->writer_spec, "path", ""))
				   .format->shape == BX_SHAPE_JSON;
}

/* A key that the step needs may be in JSON that has not been looked at. */
static List *
possible_keys(const BxFileColumns *columns, const BxContents *contents)
{
	List *keys = list_copy(contents->names);
	ListCell *cell;

	foreach(cell, columns->scope->needed)
		if (contents->partial && !bx_name_is_among(keys, lfirst(cell)))
			keys = lappend(keys, lfirst(cell));
	return keys;
}

static List *
choose_for_json(BxFileColumns *columns, const BxContents *contents)
{
	BxColumn *lone = bx_offer_lone(columns->offered, true);

	if (columns->offered == NIL)
	{
		columns->whole_json = wants_whole_json(columns, contents->names);
		return columns->whole_json ? list_make1(bx_offer_column(BX_WHOLE_JSON_NAME, JSONBOID, -1))
								   : text_columns(columns, possible_keys(columns, contents));
	}
	columns->whole_json = lone != nullptr && !bx_name_is_among(contents->names, lone->name);
	if (columns->whole_json)
		return list_make1(lone);
	return columns->stated ? columns->offered : named_columns(columns, contents);
}

static TupleDesc
make_desc(List *chosen)
{
	if (list_length(chosen) > MaxHeapAttributeNumber)
		ereport(ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
				errmsg("the file has %d columns, but items can have at most %d",
					   list_length(chosen), MaxHeapAttributeNumber),
				errhint("Name those that are wanted in columns."));
	return bx_offer_desc(chosen);
}

void
bx_file_choose_columns(BxFileColumns *columns, const BxContents *contents)
{
	BxShape shape = columns->options->format->shape;
	List *all;

	if (shape == BX_SHAPE_FIELDS)
		columns->chosen = choose_for_fields(columns, contents);
	else
		columns->chosen =
			shape == BX_SHAPE_JSON ? choose_for_json(columns, contents) : choose_for_lines(columns);

	/* Files that hold nothing can have whatever columns the step wants. */
	if (columns->chosen == NIL)
		columns->chosen = columns->offered != NIL ? columns->offered
												  : text_columns(columns, columns->scope->needed);

	if (columns->chosen == NIL && contents->width > 0)
		columns->chosen = list_make1(bx_offer_column("column1", TEXTOID, -1));

	all = list_copy(columns->chosen);
	if (columns->file_column != nullptr)
		all = lappend(all, bx_offer_column(columns->file_column, TEXTOID, -1));
	columns->read = make_desc(columns->chosen);
	columns->items = make_desc(all);
}
