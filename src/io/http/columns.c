/*
 * columns.c
 *		Decide the columns of a service's items.
 *
 * Items that go straight to a table get only those of its columns that some
 * item has had a key for, so an upsert leaves the others alone.  That set may
 * grow at any item; it is part of the position.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "rewrite/rewriteHandler.h"
#include "utils/rel.h"

#include "io/http/columns.h"
#include "io/http/secret.h"
#include "job/columns.h"

#define MAX_NAMED_KEYS 20

/* "table" is NULL for stated columns. */
static void
offer(BxHttpColumns *columns, TupleDesc desc, Relation table)
{
	char **names = palloc(sizeof(char *) * desc->natts);

	columns->offered = palloc0(sizeof(BxHttpColumn) * desc->natts);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		if (attribute->attisdropped || attribute->attgenerated)
			continue;
		names[columns->count] = NameStr(attribute->attname);
		columns->offered[columns->count++] =
			(BxHttpColumn){.name = NameStr(attribute->attname),
						   .attribute = attribute,
						   .fallback = table ? build_column_default(table, i + 1) : NULL};
	}
	columns->index = bx_name_index(names, columns->count);
}

static void
choose(BxHttpColumns *columns, List *chosen)
{
	MemoryContext caller = MemoryContextSwitchTo(columns->scope->context);
	TupleDesc desc = CreateTemplateTupleDesc(list_length(chosen));
	ListCell *cell;

	foreach(cell, chosen)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, foreach_current_index(cell));

		memcpy(attribute, ((BxHttpColumn *) lfirst(cell))->attribute, ATTRIBUTE_FIXED_PART_SIZE);
		attribute->attnum = (AttrNumber) (foreach_current_index(cell) + 1);
	}

	/* A copy has no constraints, and is complete in every version. */
	columns->reader->desc = CreateTupleDescCopy(desc);
	columns->chosen = list_copy(chosen);
	MemoryContextSwitchTo(caller);
}

BxHttpColumns *
bx_http_columns(BxReader *reader, BxScope *scope, Jsonb *spec)
{
	BxHttpColumns *columns = palloc0(sizeof(BxHttpColumns));
	const char *stated = bx_json_text(spec, "columns", NULL);
	List *chosen = NIL;

	columns->reader = reader;
	columns->scope = scope;
	columns->spelling = bx_convert_spelling(bx_json_text(spec, "date_order", NULL),
											bx_json_text(spec, "decimal_mark", NULL));
	reader->spelling = &columns->spelling;
	columns->stated = stated != NULL || !OidIsValid(scope->target);
	columns->decided = columns->whole = stated == NULL && columns->stated;

	if (columns->stated)
		offer(columns, bx_columns_parse(stated ? stated : "item jsonb", "columns", NULL), NULL);
	else
	{
		Relation table = relation_open(scope->target, AccessShareLock);

		offer(columns, CreateTupleDescCopyConstr(RelationGetDescr(table)), table);
		relation_close(table, NoLock);
	}
	for (BxHttpColumn *column = columns->offered; column < columns->offered + columns->count;
		 column++)
	{
		column->wanted = columns->stated;
		if (column->attribute->attidentity != ATTRIBUTE_IDENTITY_ALWAYS)
			chosen = lappend(chosen, column);
	}
	choose(columns, chosen);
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
				any = columns->offered[position].wanted = true;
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

	for (BxHttpColumn *column = columns->offered; column < columns->offered + columns->count;
		 column++)
		if (!column->wanted && (with_defaults || column->fallback == NULL))
			names = lappend(names, column->name);
	return names;
}

/* The JSON column that can take a whole item: the only column, or the only one without a default.
 */
static BxHttpColumn *
lone_json_column(const BxHttpColumns *columns)
{
	BxHttpColumn *lone = NULL;

	for (BxHttpColumn *column = columns->offered; column < columns->offered + columns->count;
		 column++)
	{
		Oid type = column->attribute->atttypid;

		if (column->fallback != NULL && columns->count > 1)
			continue;
		if (lone != NULL || (type != JSONBOID && type != JSONOID))
			return NULL;
		lone = column;
	}
	return lone;
}

static void
decide(BxHttpColumns *columns, const BxPage *page)
{
	BxHttpColumn *lone = lone_json_column(columns);
	bool any;
	List *lacking;

	for (int i = 0; i < columns->count; i++)
		columns->offered[i].wanted = false;
	any = bx_http_columns_survey(columns, page);
	columns->whole = lone != NULL && !lone->wanted;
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

	for (BxHttpColumn *column = columns->offered; column < columns->offered + columns->count;
		 column++)
		column->wanted = columns->whole ? column == lone : column->wanted || columns->stated;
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
			columns->decided = columns->offered[found].wanted = true;
	}
	columns->whole = columns->decided && bx_json_bool(position, "whole", false) &&
					 lone_json_column(columns) != NULL;
}

void
bx_http_columns_adopt(BxHttpColumns *columns, Jsonb *position, const BxPage *page)
{
	List *wanted = NIL;
	bool same = true;

	if (!columns->decided)
		restore(columns, position);
	if (!columns->decided && page != NULL)
		decide(columns, page);
	if (!columns->decided)
		return;
	for (BxHttpColumn *column = columns->offered; column < columns->offered + columns->count;
		 column++)
	{
		if (column->wanted)
			wanted = lappend(wanted, column);
		same &= column->wanted == list_member_ptr(columns->chosen, column);
	}
	if (!same)
		choose(columns, wanted);
}

void
bx_http_columns_save(const BxHttpColumns *columns, BxJsonBuilder *position)
{
	List *names = NIL;

	for (int i = 0; columns->decided && i < columns->count; i++)
		if (columns->offered[i].wanted)
			names = lappend(names, bx_json_string(columns->offered[i].name));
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
