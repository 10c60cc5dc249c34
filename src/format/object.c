/*
 * object.c
 *		A JSON object to typed columns, by name.
 *
 * PostgreSQL's parser checks the whole text and notes where each column's
 * value is.  Only then are the values converted.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/jsonapi.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "nodes/execnodes.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"

#include "compat.h"
#include "format/name.h"
#include "format/object.h"
#include "format/spelled.h"

constexpr int MAX_EXTRA_KEYS = 1000;

typedef struct Column
{
	BxConverter converter;
	BxConverter literal; /* for JSON's own numbers, which have no decimal_mark */
	TupleDesc wrapper;	 /* for an array or a composite: a row of just this column */
	FmgrInfo to_record;

	/* its value in the current object */
	const char *json; /* NULL if absent */
	int len;
	char *string; /* without quotes and escapes, if it is a string */
	bool exact;	  /* the key was the very name */
} Column;

struct BxObjectReader
{
	int ncolumns;
	Column *columns;
	char **names;
	BxNames *index;
	List *extra_keys;
	MemoryContext context;
	MemoryContext scratch;

	/* while parsing */
	const char *json;
	int len;
	JsonLexContext *lexer;
	int depth;
	bool is_object;
	int next;		/* keys usually come in the columns' order */
	int next_extra; /* and the others in the order first seen */
	Column *current;
};

typedef struct Population
{
	Column *column;
	Datum value;
	bool isnull;
} Population;

BxObjectReader *
bx_object_reader(TupleDesc columns, BxSpelling spelling, BxArena *arena)
{
	BxObjectReader *reader = palloc0(sizeof(BxObjectReader));
	BxSpelling literal = {.date_order = spelling.date_order};

	reader->ncolumns = columns->natts;
	reader->columns = palloc0(sizeof(Column) * columns->natts);
	reader->names = palloc(sizeof(char *) * columns->natts);
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(columns, i);
		Column *column = &reader->columns[i];
		char *name = reader->names[i] = pstrdup(NameStr(attribute->attname));

		bx_convert_init(&column->converter, name, attribute->atttypid, attribute->atttypmod,
						spelling);
		bx_convert_init(&column->literal, name, attribute->atttypid, attribute->atttypmod, literal);
		column->converter.arena = column->literal.arena = arena;
		if (column->converter.category == TYPCATEGORY_ARRAY ||
			column->converter.category == TYPCATEGORY_COMPOSITE)
		{
			column->wrapper = CreateTemplateTupleDesc(1);
			TupleDescInitEntry(column->wrapper, 1, "v", attribute->atttypid, attribute->atttypmod,
							   0);
			BlessTupleDesc(column->wrapper);
			fmgr_info(F_JSON_TO_RECORD, &column->to_record);
		}
	}
	reader->index = bx_name_index(reader->names, columns->natts);
	reader->context = CurrentMemoryContext;
	reader->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "batchx JSON object", ALLOCSET_DEFAULT_SIZES);
	return reader;
}

static void
note_extra_key(BxObjectReader *reader, const char *key)
{
	MemoryContext caller;
	ListCell *cell;

	if (list_length(reader->extra_keys) >= MAX_EXTRA_KEYS)
		return;
	foreach(cell, reader->extra_keys)
		if (strncmp(lfirst(cell), key, NAMEDATALEN - MAX_MULTIBYTE_CHAR_LEN) == 0)
		{
			reader->next_extra = foreach_current_index(cell) + 1;
			return;
		}
	caller = MemoryContextSwitchTo(reader->context);
	reader->extra_keys = lappend(
		reader->extra_keys, pnstrdup(key, pg_mbcliplen(key, (int) strlen(key), NAMEDATALEN - 1)));
	MemoryContextSwitchTo(caller);
}

/* The column that takes this key's value, or NULL.  Its very name beats a look-alike. */
static Column *
column_for_key(BxObjectReader *reader, const char *key)
{
	int position = reader->next;
	bool exact = position < reader->ncolumns && strcmp(key, reader->names[position]) == 0;
	Column *column;

	if (!exact)
	{
		if (reader->next_extra < list_length(reader->extra_keys) &&
			strcmp(key, list_nth(reader->extra_keys, reader->next_extra)) == 0)
		{
			reader->next_extra++;
			return nullptr;
		}
		if ((position = bx_name_find(reader->index, key)) < 0)
		{
			note_extra_key(reader, key);
			return nullptr;
		}
		exact = strcmp(key, reader->names[position]) == 0;
	}
	reader->next = position + 1;
	column = &reader->columns[position];
	if (column->json != nullptr && column->exact && !exact)
		return nullptr;
	column->exact = exact;
	return column;
}

static BxJsonResult
on_open(void *state)
{
	BxObjectReader *reader = state;

	if (reader->depth == 0)
		reader->is_object = reader->lexer->token_type == JSON_TOKEN_OBJECT_START;
	if (++reader->depth > BX_MAX_JSON_DEPTH)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("JSON is nested more than %d levels deep", BX_MAX_JSON_DEPTH));
	BX_JSON_CONTINUE;
}

static BxJsonResult
on_close(void *state)
{
	((BxObjectReader *) state)->depth--;
	BX_JSON_CONTINUE;
}

static BxJsonResult
on_key(void *state, char *key, bool isnull)
{
	BxObjectReader *reader = state;

	if (reader->depth == 1 && (reader->current = column_for_key(reader, key)) != nullptr)
	{
		reader->current->json = reader->lexer->token_start;
		reader->current->string = nullptr;
	}
	BX_JSON_CONTINUE;
}

static BxJsonResult
on_scalar(void *state, char *token, JsonTokenType type)
{
	BxObjectReader *reader = state;

	if (reader->depth == 1 && reader->current != nullptr && type == JSON_TOKEN_STRING)
		reader->current->string = token;
	BX_JSON_CONTINUE;
}

static BxJsonResult
on_value_end(void *state, char *key, bool isnull)
{
	BxObjectReader *reader = state;

	if (reader->depth == 1 && reader->current != nullptr)
		reader->current->len = (int) (reader->lexer->prev_token_terminator - reader->current->json);
	BX_JSON_CONTINUE;
}

static void
parse(void *arg)
{
	BxObjectReader *reader = arg;
	JsonSemAction actions = {
		.semstate = reader,
		.object_start = on_open,
		.object_end = on_close,
		.array_start = on_open,
		.array_end = on_close,
		.object_field_start = on_key,
		.object_field_end = on_value_end,
		.scalar = on_scalar,
	};
	JsonParseErrorType error;

	for (int i = 0; i < reader->ncolumns; i++)
		reader->columns[i].json = nullptr;
	reader->depth = reader->next = reader->next_extra = 0;
	reader->is_object = false;
	reader->current = nullptr;
	reader->lexer = bx_json_lexer(reader->json, reader->len, true);

	if ((error = pg_parse_json(reader->lexer, &actions)) != JSON_SUCCESS)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION), errmsg("invalid JSON"),
				errdetail_internal("%s", json_errdetail(error, reader->lexer)));
	if (!reader->is_object)
		ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				errmsg("the item is not a JSON object, so it has no columns"));
}

/* json_to_record() knows how to build arrays and composites. */
static void
populate(void *arg)
{
	Population *population = arg;
	Column *column = population->column;
	ReturnSetInfo result = {
		.type = T_ReturnSetInfo, .expectedDesc = column->wrapper, .returnMode = SFRM_ValuePerCall};
	LOCAL_FCINFO(call, 1);

	InitFunctionCallInfoData(*call, &column->to_record, 1, InvalidOid, nullptr, (Node *) &result);
	call->args[0].value = CStringGetTextDatum(psprintf("{\"v\":%.*s}", column->len, column->json));
	call->args[0].isnull = false;
	population->value = GetAttributeByNum(DatumGetHeapTupleHeader(FunctionCallInvoke(call)), 1,
										  &population->isnull);
}

static bool
convert_column(Column *column, MemoryContext scratch, Datum *value, bool *isnull, BxFault *fault)
{
	BxConverter *converter = &column->converter;
	Population population = {.column = column};
	MemoryContext caller;
	bool populated;

	if (column->json == nullptr || *column->json == 'n')
		return bx_convert(converter, nullptr, 0, value, isnull, fault);
	if (column->string != nullptr && converter->type != JSONOID && converter->type != JSONBOID)
		return bx_convert(converter, column->string, (int) strlen(column->string), value, isnull,
						  fault);
	if (column->wrapper == nullptr)
		return bx_convert(&column->literal, column->json, column->len, value, isnull, fault);

	caller = MemoryContextSwitchTo(scratch);
	populated =
		bx_spelled_populate(converter, column->json, column->len, populate, &population, fault);
	MemoryContextSwitchTo(caller);
	if (!populated)
		return bx_fault_set(fault, fault->sqlstate, "column \"%s\": %s", converter->column,
							fault->message);
	*value = population.isnull ? 0 : datumCopy(population.value, false, -1);
	*isnull = population.isnull;
	return true;
}

bool
bx_object_read(BxObjectReader *reader, const char *json, int len, Datum *values, bool *nulls,
			   BxFault *fault)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->scratch);
	bool parsed;

	MemoryContextReset(reader->scratch);
	reader->json = json;
	reader->len = len;
	parsed = bx_fault_catch(parse, reader, true, fault);
	MemoryContextSwitchTo(caller);
	if (!parsed)
		return bx_fault_set(fault, fault->sqlstate, "%s", fault->message);

	for (int i = 0; i < reader->ncolumns; i++)
		if (!convert_column(&reader->columns[i], reader->scratch, &values[i], &nulls[i], fault))
			return false;
	return true;
}

bool
bx_object_had(const BxObjectReader *reader, int column)
{
	return reader->columns[column].json != nullptr;
}

List *
bx_object_extra_keys(const BxObjectReader *reader)
{
	return reader->extra_keys;
}
