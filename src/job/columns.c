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
#include "util/attempt.h"

static void
refuse(const char *option, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s is not a list of columns", option), errdetail("%s", detail),
			errhint("Write it like 'id int, name text'."));
}

typedef struct Parse
{
	const char *sql;
	List *statements;
} Parse;

static void
parse(void *arg)
{
	((Parse *) arg)->statements = raw_parser(((Parse *) arg)->sql, RAW_PARSE_DEFAULT);
}

static List *
parse_elements(const char *list, const char *option)
{
	Parse parsed = {psprintf("CREATE TABLE t (%s\n)", list), NIL};
	ErrorData *error = bx_catch(parse, &parsed);
	List *statements = parsed.statements;
	CreateStmt *create;

	if (error != nullptr && error->sqlerrcode == ERRCODE_SYNTAX_ERROR)
		refuse(option, psprintf("It has a %s.", error->message));
	else if (error != nullptr)
		ReThrowError(error);
	create = (CreateStmt *) linitial_node(RawStmt, statements)->stmt;
	if (list_length(statements) != 1 || !IsA(create, CreateStmt) || create->inhRelations ||
		create->partspec || create->options || create->accessMethod)
		refuse(option, "It closes a parenthesis that it did not open.");
	return create->tableElts;
}

static Node *
default_of(ColumnDef *column, const char *option, bool allowed)
{
	Node *value = nullptr;
	ListCell *cell;

	foreach(cell, column->constraints)
	{
		Constraint *constraint = lfirst_node(Constraint, cell);

		if (!allowed || constraint->contype != CONSTR_DEFAULT || value != nullptr)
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
		typenameTypeIdAndMod(nullptr, column->typeName, &type, &typmod);
		TupleDescInitEntry(desc, number, column->colname, type, typmod, 0);
		TupleDescInitEntryCollation(desc, number, GetColumnDefCollation(nullptr, column, type));
		CheckAttributeType(column->colname, type, TupleDescAttr(desc, number - 1)->attcollation,
						   NIL, 0);

		value = default_of(column, option, defaults != nullptr);
		if (defaults != nullptr)
			*defaults = lappend(*defaults, value);
	}
	return desc;
}
