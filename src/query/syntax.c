/*
 * syntax.c
 *		What can be done with a user's SQL before any name is looked up.
 *
 * Only an unqualified "items" that no WITH clause defines is the chunk, so a
 * table of that name stays within reach as public.items.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

#include "compat.h"
#include "query/query.h"
#include "query/syntax.h"

typedef struct Wanted
{
	List *aliases; /* the names under which the statement reads the chunk */
	bool alone;	   /* the chunk is all that the nearest FROM clause holds */
	List *names;
} Wanted;

static void
place_error(void *sql)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(sql);
	}
}

void
bx_syntax_push_context(ErrorContextCallback *context, const char *sql)
{
	*context = (ErrorContextCallback) {error_context_stack, place_error, unconstify(char *, sql)};
	error_context_stack = context;
}

static List *
parse(const char *sql, RawParseMode mode)
{
	ErrorContextCallback context;
	List *statements;

	bx_syntax_push_context(&context, sql);
	statements = raw_parser(sql, mode);
	error_context_stack = context.previous;
	return statements;
}

List *
bx_syntax_parse_all(const char *sql)
{
	return parse(sql, RAW_PARSE_DEFAULT);
}

RawStmt *
bx_syntax_parse(const char *sql)
{
	List *statements = bx_syntax_parse_all(sql);

	if (list_length(statements) != 1)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("expected one SQL statement, but found %d", list_length(statements)),
				statements == NIL
					? 0
					: errhint("A step runs several writers with batch_to_all, and several "
							  "statements with batch_task."));
	return linitial_node(RawStmt, statements);
}

RangeVar *
bx_syntax_relation(const char *name)
{
	List *parts;

	if (!SplitIdentifierString(pstrdup(name), '.', &parts) || parts == NIL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("\"%s\" is not a table's name", name),
			errhint(
				"Put double quotes around a name that has spaces.  To read a query, use batch_from_query."));
	return makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(name)));
}

void
bx_query_check_syntax(const char *sql)
{
	bx_syntax_parse(sql);
}

static bool
has_numbered_parameter(Node *node, void *arg)
{
	return node != nullptr &&
		   (IsA(node, ParamRef) || raw_expression_tree_walker(node, has_numbered_parameter, arg));
}

void
bx_query_check_expression(const char *sql)
{
	/* This grammar takes all that may follow SELECT, but no unmatched parenthesis. */
	RawStmt *alone = linitial_node(RawStmt, parse(sql, RAW_PARSE_PLPGSQL_EXPR));
	SelectStmt *select = castNode(SelectStmt, alone->stmt);

	if (list_length(select->targetList) != 1)
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("\"%s\" is not one expression", sql),
				errhint("Join conditions with AND or OR."));
	if (has_numbered_parameter(alone->stmt, nullptr))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_PARAMETER),
				errmsg("\"%s\" uses a numbered parameter", sql),
				errhint("Write params.name for a parameter of the job."));
	parse(psprintf("(%s\n)", sql), RAW_PARSE_PLPGSQL_EXPR);
}

static bool
is_items(const Node *node)
{
	const RangeVar *relation = (const RangeVar *) node;

	return node != nullptr && IsA(node, RangeVar) && relation->schemaname == nullptr &&
		   strcmp(relation->relname, "items") == 0;
}

/* The raw tree walker knows no other statements. */
static bool
is_plannable(const Node *node)
{
	return IsA(node, SelectStmt) || IsA(node, InsertStmt) || IsA(node, UpdateStmt) ||
		   IsA(node, DeleteStmt) || IsA(node, MergeStmt);
}

static void
replace(Node **place, TupleDesc items)
{
	RangeVar *relation = (RangeVar *) *place;
	RangeFunction *function;
	FuncCall *call;
	List *renamed;

	if (!is_items(*place))
		return;
	renamed = relation->alias ? relation->alias->colnames : NIL;
	if (items->natts == 0 || list_length(renamed) > items->natts)
		ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
				errmsg("items have %d columns, which is too few", items->natts));

	call = makeFuncCall(list_make2(makeString("batchx"), makeString("items")), NIL,
						COERCE_EXPLICIT_CALL, relation->location);
	function = makeNode(RangeFunction);
	function->functions = list_make1(list_make2(call, NIL));
	function->alias = makeAlias(relation->alias ? relation->alias->aliasname : "items", renamed);
	for (int i = 0; i < items->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(items, i);

		function->coldeflist =
			lappend(function->coldeflist, makeColumnDef(NameStr(column->attname), column->atttypid,
														column->atttypmod, column->attcollation));
	}
	*place = (Node *) function;
}

/* Returns the statement's WITH clause and, through "from", the relations that it reads. */
static WithClause *
clauses_of(Node *node, List **from)
{
	*from = NIL;
	switch (nodeTag(node))
	{
		case T_SelectStmt:
			*from = ((SelectStmt *) node)->fromClause;
			return ((SelectStmt *) node)->withClause;
		case T_UpdateStmt:
			*from = ((UpdateStmt *) node)->fromClause;
			return ((UpdateStmt *) node)->withClause;
		case T_DeleteStmt:
			*from = ((DeleteStmt *) node)->usingClause;
			return ((DeleteStmt *) node)->withClause;
		case T_InsertStmt:
			return ((InsertStmt *) node)->withClause;
		case T_MergeStmt:
			return ((MergeStmt *) node)->withClause;
		default:
			return nullptr;
	}
}

/* The position of the query that a WITH clause names "items", or -1. */
static int
find_shadow(const WithClause *with)
{
	ListCell *cell;

	foreach(cell, with ? with->ctes : NIL)
		if (strcmp(lfirst_node(CommonTableExpr, cell)->ctename, "items") == 0)
			return foreach_current_index(cell);
	return -1;
}

static bool
replace_walker(Node *node, void *items)
{
	List *from;
	WithClause *with;
	ListCell *cell;
	int shadow;

	if (node == nullptr)
		return false;
	with = clauses_of(node, &from);
	shadow = find_shadow(with);
	if (shadow >= 0)
	{
		/* The chunk can be seen up to and within the query that takes its name. */
		for (int i = 0; i <= shadow && !with->recursive; i++)
			replace_walker(list_nth(with->ctes, i), items);
		return false;
	}

	foreach(cell, from)
		replace((Node **) &lfirst(cell), items);
	if (IsA(node, JoinExpr))
	{
		replace(&((JoinExpr *) node)->larg, items);
		replace(&((JoinExpr *) node)->rarg, items);
	}
	else if (IsA(node, MergeStmt))
		replace(&((MergeStmt *) node)->sourceRelation, items);
	else if (IsA(node, RangeTableSample))
		replace(&((RangeTableSample *) node)->relation, items);
	return raw_expression_tree_walker(node, replace_walker, items);
}

void
bx_syntax_replace_items(RawStmt *statement, TupleDesc items)
{
	if (is_plannable(statement->stmt))
		replace_walker(statement->stmt, items);
}

static bool
find_aliases(Node *node, void *arg)
{
	Wanted *wanted = arg;
	List *from;

	if (node == nullptr || find_shadow(clauses_of(node, &from)) >= 0)
		return false;
	if (is_items(node))
	{
		Alias *alias = ((RangeVar *) node)->alias;

		if (alias == nullptr || alias->colnames == NIL)
			wanted->aliases =
				lappend(wanted->aliases, makeString(alias ? alias->aliasname : "items"));
	}
	return raw_expression_tree_walker(node, find_aliases, arg);
}

static void
want(Wanted *wanted, const ColumnRef *reference)
{
	int fields = list_length(reference->fields);
	bool aliased = list_member(wanted->aliases, linitial(reference->fields));

	/* The first alias is "item", which beside "items" alone is a column's name. */
	aliased &= fields > 1 || !equal(linitial(reference->fields), linitial(wanted->aliases));

	if (IsA(llast(reference->fields), String) &&
		(fields == 1 ? wanted->alone && !aliased : fields == 2 && aliased))
		wanted->names = list_append_unique(wanted->names, llast(reference->fields));
}

static bool
find_names(Node *node, void *arg)
{
	Wanted *wanted = arg;
	bool alone = wanted->alone;
	List *from;
	ListCell *cell;

	/* ORDER BY may name an output column, except in a window. */
	if (node == nullptr || IsA(node, SortBy) || find_shadow(clauses_of(node, &from)) >= 0)
		return false;
	if (IsA(node, ColumnRef))
		want(wanted, (ColumnRef *) node);
	foreach(cell, IsA(node, WindowDef) ? ((WindowDef *) node)->orderClause : NIL)
		find_names(lfirst_node(SortBy, cell)->node, arg);
	if (is_plannable(node))
		wanted->alone = IsA(node, SelectStmt) && ((SelectStmt *) node)->groupClause == NIL &&
						list_length(from) == 1 && is_items(linitial(from)) &&
						(linitial_node(RangeVar, from)->alias == nullptr ||
						 linitial_node(RangeVar, from)->alias->colnames == NIL);
	raw_expression_tree_walker(node, find_names, arg);
	wanted->alone = alone;
	return false;
}

List *
bx_query_item_names(const char *sql)
{
	Node *node = bx_syntax_parse(sql)->stmt;
	Wanted wanted = {.aliases = list_make1(makeString("item"))};
	List *names = NIL;
	ListCell *cell;

	if (IsA(node, CallStmt))
		node = (Node *) ((CallStmt *) node)->funccall;
	else if (!is_plannable(node))
		return NIL;
	find_aliases(node, &wanted);
	find_names(node, &wanted);
	foreach(cell, wanted.names)
		names = lappend(names, strVal(lfirst(cell)));
	return names;
}

static bool
mentions_items(Node *node, void *arg)
{
	return node != nullptr &&
		   (is_items(node) || raw_expression_tree_walker(node, mentions_items, arg));
}

bool
bx_query_copies_without_items(const char *sql)
{
	Node *node = bx_syntax_parse(sql)->stmt;
	SelectStmt *rows =
		IsA(node, InsertStmt) ? (SelectStmt *) ((InsertStmt *) node)->selectStmt : nullptr;

	return rows != nullptr && rows->fromClause != NIL && !mentions_items(node, nullptr);
}
