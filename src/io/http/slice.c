/*
 * slice.c
 *		Cut a JSON array into the texts of its elements.
 *
 * Only the syntax is checked and nothing is copied.  That is several times as
 * fast as jsonb, and a value that PostgreSQL cannot hold spoils only its item.
 */
#include "postgres.h"

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "compat.h"
#include "format/fault.h"
#include "io/http/slice.h"

typedef struct Slicing
{
	JsonLexContext *lexer;
	List *keys;
	int matched; /* how many of them lead to where the parser is */
	bool valid;
	BxSlices *slices;
	int capacity;
} Slicing;

static int
length_from(const Slicing *slicing, const char *start)
{
	return (int) (slicing->lexer->prev_token_terminator - start);
}

/* The parser is at a member's value, and does not decode keys.  This one is before the colon. */
static bool
key_is(const JsonLexContext *lexer, const char *key)
{
	ptrdiff_t length = (ptrdiff_t) strlen(key);
	const char *end = lexer->prev_token_terminator - 1;

	while (*end != '"')
		end--;
	return end - lexer->input >= length + 2 && memcmp(end - length, key, length) == 0 &&
		   end[-length - 1] == '"' && end[-length - 2] != '\\';
}

static BxJsonResult
on_member(void *state, char *key, bool isnull)
{
	Slicing *slicing = state;

	if (slicing->lexer->lex_level == slicing->matched + 1 &&
		slicing->matched < list_length(slicing->keys) &&
		key_is(slicing->lexer, list_nth(slicing->keys, slicing->matched)))
		slicing->matched++;
	BX_JSON_CONTINUE;
}

static BxJsonResult
on_member_end(void *state, char *key, bool isnull)
{
	Slicing *slicing = state;

	slicing->matched = Min(slicing->matched, slicing->lexer->lex_level - 1);
	BX_JSON_CONTINUE;
}

static bool
is_at_level(const Slicing *slicing, int below)
{
	return slicing->matched == list_length(slicing->keys) &&
		   slicing->lexer->lex_level == slicing->matched + below;
}

static BxJsonResult
on_array(void *state)
{
	Slicing *slicing = state;

	if (is_at_level(slicing, 0))
	{
		slicing->slices->array.text = slicing->lexer->token_start;
		slicing->slices->count = 0;
	}
	BX_JSON_CONTINUE;
}

static BxJsonResult
on_array_end(void *state)
{
	Slicing *slicing = state;

	if (is_at_level(slicing, 0))
		slicing->slices->array.length = length_from(slicing, slicing->slices->array.text);
	BX_JSON_CONTINUE;
}

static BxJsonResult
on_element(void *state, bool isnull)
{
	Slicing *slicing = state;
	BxSlices *slices = slicing->slices;

	if (is_at_level(slicing, 1))
	{
		if (slices->count == slicing->capacity)
		{
			slicing->capacity *= 2;
			slices->elements = repalloc_huge(slices->elements, sizeof(BxSlice) * slicing->capacity);
		}
		slices->elements[slices->count].text = slicing->lexer->token_start;
	}
	BX_JSON_CONTINUE;
}

static BxJsonResult
on_element_end(void *state, bool isnull)
{
	Slicing *slicing = state;

	if (is_at_level(slicing, 1))
	{
		BxSlice *element = &slicing->slices->elements[slicing->slices->count++];

		element->length = length_from(slicing, element->text);
	}
	BX_JSON_CONTINUE;
}

static void
parse(void *arg)
{
	Slicing *slicing = arg;
	JsonSemAction actions = {.semstate = slicing,
							 .object_field_start = on_member,
							 .object_field_end = on_member_end,
							 .array_start = on_array,
							 .array_end = on_array_end,
							 .array_element_start = on_element,
							 .array_element_end = on_element_end};

	slicing->valid = pg_parse_json(slicing->lexer, &actions) == JSON_SUCCESS;
}

bool
bx_slice_array(const char *json, int length, List *keys, BxSlices *slices)
{
	Slicing slicing = {.lexer = bx_json_lexer(json, length, false),
					   .keys = keys,
					   .slices = slices,
					   .capacity = 16};
	BxFault fault;

	*slices = (BxSlices) {.elements = palloc(sizeof(BxSlice) * slicing.capacity)};
	return bx_fault_catch(parse, &slicing, true, &fault) && slicing.valid &&
		   slices->array.text != nullptr;
}

static void
parse_whole(void *arg)
{
	Datum *value = arg;

	*value = DirectFunctionCall1(jsonb_in, *value);
}

Jsonb *
bx_slice_parse(BxSlice slice)
{
	Datum value = CStringGetDatum(pnstrdup(slice.text, slice.length));
	BxFault fault;

	return bx_fault_catch(parse_whole, &value, true, &fault) ? DatumGetJsonbP(value) : nullptr;
}
