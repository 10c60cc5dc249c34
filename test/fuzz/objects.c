/*
 * objects.c
 *		Fuzz the splitting of a JSON object into columns.
 *
 * Whatever is handed on for conversion must be one whole JSON value from the
 * input, or a string's content.  Conversion itself is another target's.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "common/jsonapi.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "compat.h"
#include "format/object.h"
#include "format/spelled.h"
#include "server.h"

constexpr int MAX_KEYS = 1000;

static const char *const names[] = {"id", "name", "a b", "a_b"};
static const char *input;
static const char *input_end;

/* Is this one JSON value, with no space around it? */
static bool
is_value(const char *text, int len)
{
	JsonSemAction nothing = {};

	return len > 0 && !isspace((unsigned char) text[0]) &&
		   !isspace((unsigned char) text[len - 1]) &&
		   pg_parse_json(bx_json_lexer(text, len, false), &nothing) == JSON_SUCCESS;
}

void
bx_convert_init(BxConverter *converter, const char *column, Oid type, int32 typmod,
				BxSpelling spelling)
{
	*converter = (BxConverter) {.type = type, .column = column};
}

bool
bx_convert_slowly(BxConverter *converter, const char *text, int len, Datum *value, bool *isnull,
				  BxFault *fault)
{
	if (text >= input && text < input_end)
		REQUIRE(len <= input_end - text && is_value(text, len));
	else if (text != nullptr)
		REQUIRE(converter->type != JSONBOID && (int) strlen(text) == len);
	*isnull = text == nullptr;
	return true;
}

/* Each line is an object, since a reader learns from one about the next. */
void
fuzz_input(const char *data, size_t size)
{
	TupleDesc columns = CreateTemplateTupleDesc(lengthof(names));
	BxObjectReader *reader;
	Datum values[lengthof(names)];
	bool nulls[lengthof(names)];
	BxFault fault;

	if (pg_encoding_verifymbstr(PG_UTF8, data, (int) size) < (int) size)
		return;
	for (int i = 0; i < columns->natts; i++)
	{
		strlcpy(NameStr(TupleDescAttr(columns, i)->attname), names[i], NAMEDATALEN);
		TupleDescAttr(columns, i)->atttypid = i % 2 == 0 ? JSONBOID : TEXTOID;
	}
	reader = bx_object_reader(columns, (BxSpelling) {}, nullptr);

	for (char *rest = fuzz_copy(data, size, 1, 0); rest != nullptr;)
	{
		const char *line = strsep(&rest, "\n");

		input = fuzz_copy(line, strlen(line), 0, 0);
		input_end = input + strlen(line);
		REQUIRE(bx_object_read(reader, input, (int) strlen(line), values, nulls, &fault));
		for (int i = 0; i < columns->natts; i++)
			REQUIRE(nulls[i] || bx_object_had(reader, i));
	}
}

List *
lappend(List *list, void *datum)
{
	if (list == NIL)
		list = palloc0(sizeof(List) + (MAX_KEYS * sizeof(ListCell)));
	REQUIRE(list->length < MAX_KEYS);
	list->type = T_List;
	list->elements = list->initial_elements;
	list->elements[list->length++].ptr_value = datum;
	return list;
}

/* The rest stand in for the server's functions.  No column here is an array or a composite. */
/* clang-format off */
TupleDesc CreateTemplateTupleDesc(int natts) { TupleDesc desc = palloc0(BLCKSZ); desc->natts = natts; return desc; }
bool bx_fault_catch(BxAction action, void *arg, bool pure, BxFault *fault) { action(arg); return true; }
bool bx_spelled_populate(BxConverter *converter, const char *json, int len, BxAction action, void *arg, BxFault *fault) { abort(); }
char *pstrdup(const char *in) { return pnstrdup(in, strlen(in)); }
int errdetail_internal(const char *fmt, ...) { return 0; }
MemoryContext AllocSetContextCreateInternal(MemoryContext parent, const char *name, Size minContextSize, Size initBlockSize, Size maxBlockSize) { return nullptr; }
void MemoryContextReset(MemoryContext context) {}
void TupleDescInitEntry(TupleDesc desc, AttrNumber attributeNumber, const char *attributeName, Oid oidtypeid, int32 typmod, int attdim) { abort(); }
TupleDesc BlessTupleDesc(TupleDesc tupdesc) { abort(); }
void fmgr_info(Oid functionId, FmgrInfo *finfo) { abort(); }
text *cstring_to_text(const char *s) { abort(); }
char *json_errdetail(JsonParseErrorType error, JsonLexContext *lex) { return ""; }
Datum GetAttributeByNum(HeapTupleHeader tuple, AttrNumber attrno, bool *isNull) { abort(); }
struct varlena *pg_detoast_datum(struct varlena *datum) { abort(); }
Datum datumCopy(Datum value, bool typByVal, int typLen) { abort(); }
#ifndef DatumGetHeapTupleHeader
HeapTupleHeader DatumGetHeapTupleHeader(Datum t) { abort(); }
#endif
/* clang-format on */
