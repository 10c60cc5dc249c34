/*
 * columns.c
 *		Column lists such as 'id int, name text'.
 *
 * PostgreSQL's own grammar reads them, as the inside of a CREATE TABLE.
 */
#include "postgres.h"

#include "catalog/heap.h"
#include "nodes/parsenodes.h"
#include "parser/parse_type.h"
#include "parser/parser.h"

#include "job/columns.h"

static void
refuse(const char *option, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s is not a list of columns", option), errdetail("%s", detail),
			errhint("Write it like 'id int, name text'."));
}

static void
name_the_list(void *option)
{
	/* The position would be one in a statement that the user never wrote. */
	errposition(0);
	errcontext("%s, which should be a list of columns such as 'id int, name text'",
			   (const char *) option);
}

static List *
parse_elements(const char *list, const char *option)
{
	ErrorContextCallback callback = {error_context_stack, name_the_list, (void *) option};
	List *statements;
	CreateStmt *create;

	error_context_stack = &callback;
	statements = raw_parser(psprintf("CREATE TABLE t (%s\n) ON COMMIT DROP", list), RAW_PARSE_DEFAULT);
	error_context_stack = callback.previous;

	create = (CreateStmt *) linitial_node(RawStmt, statements)->stmt;
	if (list_length(statements) != 1 || !IsA(create, CreateStmt) || create->inhRelations ||
		create->partspec || create->options || create->accessMethod)
		refuse(option, "It closes a parenthesis that it did not open.");
	return create->tableElts;
}

static Node *
default_of(ColumnDef *column, const char *option, bool allowed)
{
	Node *value = NULL;
	ListCell *cell;

	foreach(cell, column->constraints)
	{
		Constraint *constraint = lfirst_node(Constraint, cell);

		if (!allowed || constraint->contype != CONSTR_DEFAULT || value != NULL)
			refuse(option, psprintf(allowed ? "\"%s\" may have only a type and a default."
											: "\"%s\" may have only a type.",
									column->colname));
		value = constraint->raw_expr;
	}
	return value;
}

TupleDesc
bx_columns_parse(const char *list, const char *option, List **defaults)
{
	List *elements = parse_elements(list, option);
	TupleDesc desc = CreateTemplateTupleDesc(list_length(elements));
	ListCell *cell;

	foreach(cell, elements)
	{
		AttrNumber number = (AttrNumber) (foreach_current_index(cell) + 1);
		ColumnDef *column = lfirst(cell);
		Node *value;
		Oid type;
		int32 typmod;

		if (!IsA(column, ColumnDef) || column->typeName->setof)
			refuse(option, "Each element must be a name and a type.");
		for (int i = 0; i < number - 1; i++)
		{
			if (strcmp(NameStr(TupleDescAttr(desc, i)->attname), column->colname) == 0)
				refuse(option, psprintf("\"%s\" is there twice.", column->colname));
		}
		typenameTypeIdAndMod(NULL, column->typeName, &type, &typmod);
		TupleDescInitEntry(desc, number, column->colname, type, typmod, 0);
		TupleDescInitEntryCollation(desc, number, GetColumnDefCollation(NULL, column, type));
		CheckAttributeType(column->colname, type, TupleDescAttr(desc, number - 1)->attcollation,
						   NIL, 0);

		value = default_of(column, option, defaults != NULL);
		if (defaults != NULL)
			*defaults = lappend(*defaults, value);
	}
	return desc;
}
