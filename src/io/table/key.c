/*
 * key.c
 *		The columns that put a source's rows in order.
 *
 * Keys are compared, here and in SQL, by their type's default B-tree operator
 * class, whatever the search_path would find.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_operator.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "io/table/key.h"

char *
bx_key_column_sql(int column)
{
	return psprintf("s.c%d", column + 1);
}

static void
refuse_key(const char *text)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("key \"%s\" is not a list of at most %d columns", text, BX_KEY_COLUMNS),
			errhint("Write it like 'tenant, id'.  To order by an expression, make that a column "
					"of batch_from_query."));
}

/* A list of SortBy. */
static List *
parse_order(const char *text)
{
	List *statements;
	SelectStmt *select;

	if (*text == '\0')
		return NIL;
	statements = raw_parser(psprintf("SELECT ORDER BY %s", text), RAW_PARSE_DEFAULT);
	select = castNode(SelectStmt, linitial_node(RawStmt, statements)->stmt);
	if (list_length(statements) != 1 || select->limitCount || select->limitOffset ||
		select->lockingClause || list_length(select->sortClause) > BX_KEY_COLUMNS)
		refuse_key(text);
	return select->sortClause;
}

static int
find_column(TupleDesc desc, const char *name)
{
	int column = bx_column_number(desc, name);

	if (column < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("key column \"%s\" does not exist", name),
				errdetail("The reader's columns are %s.", bx_column_names(desc)));
	return column;
}

static char *
operator_sql(Oid operator)
{
	HeapTuple tuple = SearchSysCache1(OPEROID, ObjectIdGetDatum(operator));
	Form_pg_operator form;
	char *result;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for operator %u", operator);
	form = (Form_pg_operator) GETSTRUCT(tuple);
	result = psprintf("OPERATOR(%s.%s)", quote_identifier(get_namespace_name(form->oprnamespace)),
					  NameStr(form->oprname));
	ReleaseSysCache(tuple);
	return result;
}

static void
prepare_order(BxKeyColumn *column, Form_pg_attribute attribute, const SortBy *sort)
{
	TypeCacheEntry *type =
		lookup_type_cache(getBaseType(attribute->atttypid),
						  TYPECACHE_LT_OPR | TYPECACHE_GT_OPR | TYPECACHE_BTREE_OPFAMILY);
	bool descending = sort->sortby_dir == SORTBY_DESC;

	if (!OidIsValid(type->lt_opr) || !OidIsValid(type->gt_opr))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" cannot be a key", NameStr(attribute->attname)),
				errdetail("Values of type %s have no order.", format_type_be(attribute->atttypid)),
				errhint("Choose another key."));

	for (int strategy = 1; strategy <= BTMaxStrategyNumber; strategy++)
		column->operators[strategy] = operator_sql(get_opfamily_member(
			type->btree_opf, type->btree_opintype, type->btree_opintype, strategy));

	column->order.ssup_cxt = CurrentMemoryContext;
	column->order.ssup_nulls_first = sort->sortby_nulls == SORTBY_NULLS_DEFAULT
										 ? descending
										 : sort->sortby_nulls == SORTBY_NULLS_FIRST;
	PrepareSortSupportFromOrderingOp(descending ? type->gt_opr : type->lt_opr, &column->order);
}

static void
add_column(BxKey *key, const SortBy *sort, TupleDesc desc)
{
	BxKeyColumn *column = &key->columns[key->count];
	CollateClause *collate =
		IsA(sort->node, CollateClause) ? (CollateClause *) sort->node : nullptr;
	ColumnRef *name = (ColumnRef *) (collate ? collate->arg : sort->node);
	Form_pg_attribute attribute;
	Oid type;

	if (!IsA(name, ColumnRef) || list_length(name->fields) != 1 || sort->useOp != NIL)
		refuse_key(key->text);
	column->column = find_column(desc, strVal(linitial(name->fields)));
	attribute = TupleDescAttr(desc, column->column);
	type = getBaseType(attribute->atttypid);

	column->order.ssup_collation = attribute->attcollation;
	column->collate = "";
	if (collate)
	{
		column->order.ssup_collation = get_collation_oid(collate->collname, false);
		column->collate = psprintf(" COLLATE %s", NameListToQuotedString(collate->collname));
	}

	/* The operators of enums take no domain. */
	column->cast = type != attribute->atttypid && type_is_enum(type)
					   ? psprintf("::%s", format_type_be_qualified(type))
					   : "";
	column->sql =
		psprintf("%s%s%s", bx_key_column_sql(column->column), column->cast, column->collate);
	prepare_order(column, attribute, sort);

	key->types[key->count++] = type;
	TupleDescCopyEntry(key->desc, key->count, desc, column->column + 1);
}

BxKey *
bx_key_parse(const char *text, TupleDesc desc)
{
	BxKey *key = palloc0(sizeof(BxKey));
	List *order = parse_order(text);
	ListCell *cell;

	key->text = pstrdup(text);
	key->desc = CreateTemplateTupleDesc(list_length(order));
	foreach(cell, order)
		add_column(key, lfirst_node(SortBy, cell), desc);
	key->codec = bx_codec_create(key->desc);
	return key;
}

char *
bx_key_order_by(const BxKey *key, bool backward)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < key->count; i++)
	{
		const BxKeyColumn *column = &key->columns[i];

		appendStringInfo(&sql, "%s %s %s NULLS %s", i == 0 ? " ORDER BY" : ",", column->sql,
						 column->order.ssup_reverse != backward ? "DESC" : "ASC",
						 column->order.ssup_nulls_first != backward ? "FIRST" : "LAST");
	}
	return sql.data;
}

void
bx_key_extract(const BxKey *key, const Datum *values, const bool *nulls, BxKeyValue *result)
{
	for (int i = 0; i < key->count; i++)
	{
		result->values[i] = values[key->columns[i].column];
		result->nulls[i] = nulls[key->columns[i].column];
	}
}

void
bx_key_of_item(const BxKey *key, const BxItems *items, int row, BxKeyValue *result)
{
	bx_key_extract(key, bx_items_values(items, row), bx_items_nulls(items, row), result);
}

void
bx_key_from_row(const BxKey *key, const BxItems *keys, int row, BxKeyValue *result)
{
	for (int i = 0; i < key->count; i++)
	{
		result->values[i] = bx_items_values(keys, row)[i];
		result->nulls[i] = bx_items_nulls(keys, row)[i];
	}
}

int
bx_key_compare(BxKey *key, const BxKeyValue *a, const BxKeyValue *b, int *column)
{
	for (int i = 0; i < key->count; i++)
	{
		int order = ApplySortComparator(a->values[i], a->nulls[i], b->values[i], b->nulls[i],
										&key->columns[i].order);

		if (order == 0)
			continue;
		if (column)
			*column = i;
		return order;
	}
	return 0;
}

char *
bx_key_save(BxKey *key, const BxKeyValue *value)
{
	StringInfoData bytes;
	char *result;

	initStringInfo(&bytes);
	bx_codec_encode(key->codec, value->values, value->nulls, 1, &bytes);
	result = palloc0(2 * (Size) bytes.len + 1);
	hex_encode(bytes.data, bytes.len, result);
	return result;
}

void
bx_key_load(BxKey *key, const char *saved, BxKeyValue *result)
{
	Size length = strlen(saved);
	char *bytes = palloc(length / 2);

	hex_decode(saved, length, bytes);
	bx_codec_decode(key->codec, bytes, 1, result->values, result->nulls);
}

char *
bx_key_show(const BxKey *key, const BxKeyValue *value)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; i < key->count; i++)
	{
		Oid output;
		bool varlena;

		getTypeOutputInfo(key->types[i], &output, &varlena);
		appendStringInfo(
			&text, "%s%s=%s", i > 0 ? ", " : "", NameStr(TupleDescAttr(key->desc, i)->attname),
			value->nulls[i] ? "NULL" : OidOutputFunctionCall(output, value->values[i]));
	}
	return text.data;
}
