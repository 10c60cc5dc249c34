/*
 * columns.c
 *		Decide the columns of a service's items.
 *
 * Items that go straight to a table get only those of its columns that some
 * item has had a key for, so an upsert leaves the others alone.  That set may
 * grow at any item; it is part of the position.
 */
#include "postgres.h"

#include "access/xact.h"

#include "catalog/sql.h"
#include "io/http/columns.h"
#include "io/http/secret.h"

constexpr int MAX_NAMED_KEYS = 20;

static void
choose(BxHttpColumns *columns, List *chosen)
{
	bool outside = !IsTransactionState();
	MemoryContext caller = MemoryContextSwitchTo(columns->scope->context);

	if (outside)
		bx_transaction_begin();
	columns->reader->desc = bx_offer_desc(chosen);
	columns->chosen = list_copy(chosen);
	if (outside)
		bx_transaction_commit(false);
	MemoryContextSwitchTo(caller);
}

/* Until items are seen, the rows have all the columns that may be written. */
static void
offer(BxHttpColumns *columns, List *all)
{
	char **names = palloc(sizeof(char *) * list_length(all));
	ListCell *cell;

	columns->wanted = palloc(sizeof(bool) * list_length(all));
	foreach(cell, all)
	{
		BxColumn *column = lfirst(cell);

		if (column->generated)
			continue;
		names[list_length(columns->offered)] = column->name;
		columns->wanted[list_length(columns->offered)] = columns->stated;
		columns->offered = lappend(columns->offered, column);
	}
	columns->index = bx_name_index(names, list_length(columns->offered));
	choose(columns, columns->offered);
}

BxHttpColumns *
bx_http_columns(BxReader *reader, BxScope *scope, Jsonb *spec)
{
	BxHttpColumns *columns = palloc0(sizeof(BxHttpColumns));
	const char *stated = bx_json_text(spec, "columns", nullptr);

	columns->reader = reader;
	columns->scope = scope;
	columns->spelling = bx_convert_spelling(bx_json_text(spec, "date_order", nullptr),
											bx_json_text(spec, "decimal_mark", nullptr));
	reader->spelling = &columns->spelling;
	columns->decided = columns->whole = stated == nullptr && !OidIsValid(scope->target);
	columns->stated = stated != nullptr || columns->whole;
	offer(columns, bx_offer_columns(scope, columns->whole ? BX_WHOLE_JSON_NAME " jsonb" : stated));
	return columns;
}

static void
note_extra(BxHttpColumns *columns, const char *key)
{
	MemoryContext caller = MemoryContextSwitchTo(columns->scope->context);
	ListCell *cell;
	bool known = columns->decided || list_length(columns->extra) >= MAX_NAMED_KEYS;

	foreach(cell, columns->extra)
		known |= strcmp(lfirst(cell), key) == 0;
	if (!known)
		columns->extra = lappend(columns->extra, pstrdup(key));
	MemoryContextSwitchTo(caller);
}

bool
bx_http_columns_survey(BxHttpColumns *columns, const BxPage *page)
{
	bool any = false;

	for (int i = 0; i < page->count; i++)
	{
		List *keys = bx_json_keys(bx_slice_parse(page->items[i]));
		ListCell *cell;

		foreach(cell, keys)
		{
			int position = bx_name_find(columns->index, lfirst(cell));

			if (position >= 0)
				any = columns->wanted[position] = true;
			else
				note_extra(columns, lfirst(cell));
		}
		list_free_deep(keys);
	}
	return any;
}

static char *
name_list(List *names)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach(cell, names)
		appendStringInfo(&list, "%s\"%s\"", list.len > 0 ? ", " : "",
						 bx_secret_excerpt(NIL, lfirst(cell), strlen(lfirst(cell))));
	return list.data;
}

static List *
lacking_names(const BxHttpColumns *columns, bool with_defaults)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, columns->offered)
	{
		BxColumn *column = lfirst(cell);

		if (!columns->wanted[foreach_current_index(cell)] &&
			(with_defaults || column->fallback == nullptr))
			names = lappend(names, column->name);
	}
	return names;
}

static List *
wanted_columns(const BxHttpColumns *columns)
{
	List *wanted = NIL;
	ListCell *cell;

	foreach(cell, columns->offered)
		if (columns->wanted[foreach_current_index(cell)])
			wanted = lappend(wanted, lfirst(cell));
	return wanted;
}

static void
decide(BxHttpColumns *columns, const BxPage *page)
{
	BxColumn *lone = bx_offer_lone(columns->offered, true);
	bool any;
	List *lacking;

	memset(columns->wanted, false, sizeof(bool) * list_length(columns->offered));
	any = bx_http_columns_survey(columns, page);
	columns->whole = lone != nullptr && !list_member_ptr(wanted_columns(columns), lone);
	lacking = lacking_names(columns, !any);
	if (!columns->whole && (!any || (!columns->stated && lacking != NIL && columns->extra != NIL)))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			columns->extra == NIL
				? errmsg("the service's items lack %s", name_list(lacking))
				: errmsg("the service's items lack %s but have %s, which looks like a misspelling",
						 name_list(lacking), name_list(columns->extra)),
			errhint(
				"Name what is to be read in columns, or say where the items are with items_path."));

	for (int i = 0; i < list_length(columns->offered); i++)
		columns->wanted[i] = columns->whole ? list_nth(columns->offered, i) == lone
											: columns->wanted[i] || columns->stated;
	columns->decided = true;
}

/* A position from before the columns or the table were changed may name none of them. */
static void
restore(BxHttpColumns *columns, Jsonb *position)
{
	List *names = bx_json_list(position, "columns");
	ListCell *cell;

	foreach(cell, names)
	{
		int found = bx_name_find(columns->index, bx_json_as_text(lfirst(cell)));

		if (found >= 0)
			columns->decided = columns->wanted[found] = true;
	}
	columns->whole = columns->decided && bx_json_bool(position, "whole", false) &&
					 bx_offer_lone(columns->offered, true) != nullptr;
}

void
bx_http_columns_adopt(BxHttpColumns *columns, Jsonb *position, const BxPage *page)
{
	if (!columns->decided)
		restore(columns, position);
	if (!columns->decided && page != nullptr)
		decide(columns, page);
	for (int i = 0; columns->decided && i < list_length(columns->offered); i++)
		if (columns->wanted[i] != list_member_ptr(columns->chosen, list_nth(columns->offered, i)))
			choose(columns, wanted_columns(columns));
}

void
bx_http_columns_save(const BxHttpColumns *columns, BxJsonBuilder *position)
{
	List *wanted = columns->decided ? wanted_columns(columns) : NIL;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, wanted)
		names = lappend(names, bx_json_string(((BxColumn *) lfirst(cell))->name));
	bx_json_put_list(position, "columns", names);
	bx_json_put_bool(position, "whole", columns->whole);
}

void
bx_http_columns_report(const BxHttpColumns *columns)
{
	List *lacking = lacking_names(columns, true);

	if (columns->whole)
		return;
	if (columns->extra != NIL)
		bx_scope_event(columns->scope, "extra_columns",
					   psprintf("The service's items have %s, which no column takes.",
								name_list(columns->extra)));
	if (lacking != NIL)
		bx_scope_event(columns->scope, "missing_columns",
					   psprintf("The service's first items lack %s.", name_list(lacking)));
}
