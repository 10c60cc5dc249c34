/*
 * compose.c
 *		A row as the target and the body of a request.
 *
 * In the URL a column hides a parameter of the same name, and a value is spelled
 * as it is in JSON, whatever DateStyle says.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/json.h"

#include "format/print.h"
#include "io/http/compose.h"
#include "io/http/slice.h"
#include "util/json.h"

struct BxComposer
{
	const BxEndpoint *endpoint;
	TupleDesc desc;
	BxPrinter *printers;
	char **keys;	/* what comes before each value in an object */
	bool lone;		/* the one column is the body */
	bool by_column; /* the URL holds a column */
	bool has_body;
	char *target;  /* if it is the same for all rows, once it is known */
	Jsonb *values; /* of the URL's other placeholders */
	StringInfoData text;

	/* The row being composed. */
	const Datum *row_values;
	const bool *row_nulls;
};

typedef struct Survey
{
	BxComposer *composer;
	BxJsonBuilder values;
} Survey;

static const char *
survey_placeholder(const char *name, void *arg)
{
	Survey *survey = arg;
	const char *value;

	if (bx_column_number(survey->composer->desc, name) >= 0)
	{
		survey->composer->by_column = true;
		return "value";
	}
	value = bx_endpoint_run_value(name, survey->composer->endpoint->scope);
	bx_json_put_text(&survey->values, name, value);
	return value;
}

static void
prepare_printers(BxComposer *composer)
{
	TupleDesc desc = composer->desc;

	composer->printers = palloc(sizeof(BxPrinter) * desc->natts);
	composer->keys = palloc(sizeof(char *) * desc->natts);
	for (int i = 0; i < desc->natts; i++)
	{
		StringInfoData key;

		bx_print_init(&composer->printers[i], TupleDescAttr(desc, i)->atttypid, '.');
		initStringInfo(&key);
		escape_json(&key, NameStr(TupleDescAttr(desc, i)->attname));
		composer->keys[i] = psprintf("%s%s:", i > 0 ? "," : "", key.data);
		pfree(key.data);
	}
	composer->lone = desc->natts == 1 && (composer->printers[0].type == JSONBOID ||
										  composer->printers[0].type == JSONOID);
}

BxComposer *
bx_composer_create(const BxEndpoint *endpoint, TupleDesc desc, bool per_chunk)
{
	BxComposer *composer = palloc0(sizeof(BxComposer));
	Survey survey = {composer};

	composer->endpoint = endpoint;
	composer->desc = desc;
	prepare_printers(composer);
	initStringInfo(&composer->text);

	bx_json_begin(&survey.values);
	composer->target = bx_endpoint_target(endpoint, survey_placeholder, &survey);
	composer->values = bx_json_end(&survey.values);
	if (per_chunk && composer->by_column)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("with per => 'chunk', the URL cannot hold a column"),
				errhint("Use per => 'item', or send the column in the body."));

	/* A DELETE has a body only if nothing else says what to delete. */
	composer->has_body = strcmp(endpoint->method, "GET") != 0 &&
						 (strcmp(endpoint->method, "DELETE") != 0 || !composer->by_column);
	return composer;
}

static const char *
row_placeholder(const char *name, void *arg)
{
	BxComposer *composer = arg;
	int column = bx_column_number(composer->desc, name);
	BxPrinter *printer;
	Datum value;

	if (column < 0)
		return bx_json_text(composer->values, name, nullptr);
	if (composer->row_nulls[column])
		return nullptr;
	printer = &composer->printers[column];
	value = composer->row_values[column];
	if (printer->category != TYPCATEGORY_STRING && printer->category != TYPCATEGORY_NUMERIC)
		return bx_json_as_text(bx_json_from_datum(value, printer->type));
	return OutputFunctionCall(&printer->output, value);
}

static char *
print_body(BxComposer *composer)
{
	StringInfo text = &composer->text;

	resetStringInfo(text);
	if (!composer->lone)
		appendStringInfoChar(text, '{');
	for (int i = 0; i < composer->desc->natts; i++)
	{
		if (!composer->lone)
			appendStringInfoString(text, composer->keys[i]);
		if (composer->row_nulls[i])
			appendStringInfoString(text, "null");
		else
			bx_print_json(&composer->printers[i], composer->row_values[i], text);
	}
	appendStringInfoString(text, composer->lone ? "" : "}");
	return pg_server_to_any(text->data, text->len, PG_UTF8);
}

BxOutRow *
bx_composer_row(BxComposer *composer, const BxItems *items, int row, MemoryContext context)
{
	BxOutRow *out = MemoryContextAllocZero(context, sizeof(BxOutRow));

	composer->row_values = bx_items_values(items, row);
	composer->row_nulls = bx_items_nulls(items, row);
	out->item = bx_items_origin(items, row);
	out->target = composer->by_column
					  ? MemoryContextStrdup(context, bx_endpoint_target(composer->endpoint,
																		row_placeholder, composer))
					  : composer->target;
	out->digest = bx_slice_digest(bx_slice_of(out->target), 0);
	if (composer->has_body)
	{
		out->body = MemoryContextStrdup(context, print_body(composer));
		out->digest = bx_slice_digest(bx_slice_of(out->body), out->digest);
	}
	return out;
}
