/*
 * assignments.c
 *		The SET list of batch_update.
 *
 * A bare name means the table's column, as in any UPDATE, and item.name means
 * the processor's.  SQL would find the bare name ambiguous if both have it, so
 * such columns of the items are renamed, and item.name is respelled to match.
 */
#include "postgres.h"

#include "access/relation.h"
#include "common/keywords.h"
#include "optimizer/optimizer.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "io/table/assignments.h"

typedef struct Token
{
	int start;
	int code;
	const char *word; /* what it names, if it could be a name, else "" */
} Token;

List *
bx_assignments_parse(const char *assignments)
{
	List *statements = raw_parser(psprintf("UPDATE t SET %s", assignments), RAW_PARSE_DEFAULT);
	RawStmt *first = linitial_node(RawStmt, statements);
	UpdateStmt *update = castNode(UpdateStmt, first->stmt);
	List *names = NIL;
	ListCell *cell;

	if (first->stmt_len != 0 || update->fromClause || update->whereClause ||
		bx_update_returns(update))
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("batch_update takes only assignments, such as 'total = net + tax'"),
				errhint("Choose rows with the reader's filter, and join in the processor."));
	foreach(cell, update->targetList)
		names = lappend(names, lfirst_node(ResTarget, cell)->name);
	return names;
}

char *
bx_assignments_touch(List *names, const BxSource *source, const BxKey *key)
{
	Relation relation = relation_open(source->relid, AccessShareLock);
	char *touched = nullptr;

	for (int i = key->count - 1; i >= 0; i--)
	{
		char *name = NameStr(TupleDescAttr(key->desc, i)->attname);
		AttrNumber number = get_attnum(source->relid, name);
		Bitmapset *inputs = bms_make_singleton(number - FirstLowInvalidHeapAttributeNumber);
		ListCell *cell;

		if (get_attgenerated(source->relid, number))
			pull_varattnos(build_column_default(relation, number), 1, &inputs);
		foreach(cell, names)
			if (bms_is_member(get_attnum(source->relid, lfirst(cell)) -
								  FirstLowInvalidHeapAttributeNumber,
							  inputs))
				touched = name;
	}
	relation_close(relation, NoLock);
	return touched;
}

const char *
bx_assignments_alias(const BxSource *source, TupleDesc items, int column)
{
	char *name = NameStr(TupleDescAttr(items, column)->attname);

	return bx_column_number(source->columns, name) < 0 ? quote_identifier(name)
													   : psprintf("\"batchx %d\"", column + 1);
}

/* With a spare token at each end, and two more after, so that neighbours can always be read. */
static Token *
tokenize(const char *sql, int *count)
{
	Token *tokens = palloc((strlen(sql) + 4) * sizeof(Token));
	core_yy_extra_type extra;
	core_yyscan_t scanner = scanner_init(sql, &extra, &ScanKeywords, ScanKeywordTokens);
	core_YYSTYPE value;
	Token token = {.word = ""};

	tokens[0] = token;
	for (*count = 1; (token.code = core_yylex(&value, &token.start, scanner)) != 0; (*count)++)
	{
		char first = sql[token.start];
		bool is_word =
			first == '"' || first == '_' || isalpha((unsigned char) first) || IS_HIGHBIT_SET(first);

		token.word = is_word ? value.str : "";
		tokens[*count] = token;
	}
	scanner_finish(scanner);
	for (int i = 0; i < 3; i++)
		tokens[*count + i] = (Token) {.start = strlen(sql), .word = ""};
	return tokens;
}

static bool
is_qualifier(const Token *token)
{
	return token[-1].code != '.' && token[1].code == '.';
}

static bool
stands_alone(const Token *tokens, int count, const char *word)
{
	for (const Token *token = tokens + 1; token < tokens + count; token++)
		if (strcmp(token->word, word) == 0 && token[-1].code != '.' && token[1].code != '.')
			return true;
	return false;
}

/* The column of the items that item.name or items.name means, if that begins here, or -1. */
static int
item_column(const Token *tokens, int count, const Token *token, const char *table, TupleDesc items)
{
	bool plural = strcmp(token->word, "items") == 0;
	int column;

	if (!is_qualifier(token) || strcmp(token->word, table) == 0 ||
		(!plural && strcmp(token->word, "item") != 0))
		return -1;

	/* The word may be what a subquery calls a relation. */
	column = bx_column_number(items, token[2].word);
	if ((plural || column < 0) && stands_alone(tokens, count, token->word))
		return -1;
	if (column < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the items have no column \"%s\"", token[2].word),
				errhint("Have the processor return it."));
	return column;
}

char *
bx_assignments_sql(const char *assignments, const BxSource *source, TupleDesc items,
				   bool *uses_items)
{
	const char *table = get_rel_name(source->relid);
	int copied = 0;
	int count;
	Token *tokens = tokenize(assignments, &count);
	StringInfoData sql;

	*uses_items = stands_alone(tokens, count, "items");
	initStringInfo(&sql);
	for (Token *token = tokens + 1; token < tokens + count; token++)
	{
		int column = item_column(tokens, count, token, table, items);

		if (column >= 0)
		{
			appendBinaryStringInfo(&sql, assignments + copied, token->start - copied);
			appendStringInfo(&sql, BX_ITEM_ALIAS ".%s ",
							 bx_assignments_alias(source, items, column));
			copied = token[3].start;
		}
		*uses_items |= column >= 0 || (bx_column_number(items, token->word) >= 0 &&
									   bx_column_number(source->columns, token->word) < 0);
	}
	appendStringInfoString(&sql, assignments + copied);
	return sql.data;
}
