/*
 * page.c
 *		Find the items in one answer of a paged service.
 *
 * An empty page ends a step, so an answer that merely lacks the items, such as
 * an error with status 200, is never taken for one.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "compat.h"
#include "io/http/page.h"
#include "io/http/utf8.h"
#include "util/json.h"

#define EVERY_ELEMENT "[*]"

static bool
starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static void
compile_path(void *arg)
{
	Datum *path = arg;

	*path = DirectFunctionCall1(jsonpath_in, *path);
}

static void
find_keys(BxJsonPath *path, const char *text)
{
	size_t length;

	text += strlen("strict $");
	for (; *text == '.' && (length = strspn(text + 1, BX_WORD_CHARS)) > 0; text += 1 + length)
		path->keys = lappend(path->keys, pnstrdup(text + 1, length));
	path->plain = *text == '\0';
}

BxJsonPath
bx_jsonpath_option(Jsonb *spec, const char *option)
{
	const char *text = bx_json_text(spec, option, nullptr);
	BxJsonPath path = {.text = text, .plain = text == nullptr};
	BxFault fault;

	if (text == nullptr)
		return path;
	text += strspn(text, " ");
	path.lax = starts_with(text, "lax ");
	path.plural = path.lax || strpbrk(text, "*?[(") != nullptr;
	if (!path.lax && !starts_with(text, "strict "))
		text = psprintf("strict %s%s", *text == '$' ? "" : "$.", text);

	path.compiled = CStringGetDatum(text);
	if (!bx_fault_catch(compile_path, &path.compiled, true, &fault))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for %s: \"%s\"", option, path.text),
				errdetail("%s.", fault.message),
				errhint("Give a JSON path such as $.data or $.\"next-page\"."));
	if (starts_with(text, "strict $"))
		find_keys(&path, text);
	return path;
}

/* Calls one of the jsonb_path functions, silently.  Returns false for NULL. */
static bool
apply_path(PGFunction function, const BxJsonPath *path, Jsonb *document, Datum *result)
{
	BxJsonBuilder variables;
	LOCAL_FCINFO(call, 4);

	bx_json_begin(&variables);
	InitFunctionCallInfoData(*call, nullptr, 4, InvalidOid, nullptr, nullptr);
	call->args[0] = (NullableDatum) {.value = JsonbPGetDatum(document)};
	call->args[1] = (NullableDatum) {.value = path->compiled};
	call->args[2] = (NullableDatum) {.value = JsonbPGetDatum(bx_json_end(&variables))};
	call->args[3] = (NullableDatum) {.value = BoolGetDatum(true)};
	*result = function(call);
	return !call->isnull;
}

static Jsonb *
first_match(const BxJsonPath *path, Jsonb *document)
{
	Datum result;

	return apply_path(jsonb_path_query_first, path, document, &result) ? DatumGetJsonbP(result)
																	   : nullptr;
}

static bool
is_array(const JsonbValue *value)
{
	return value != nullptr && value->type == jbvBinary &&
		   JsonContainerIsArray(value->val.binary.data);
}

/* An array of the items, a lone item, or a null for none.  NULL if the path does not fit. */
static Jsonb *
select_items(const BxJsonPath *path, Jsonb *document)
{
	Datum result;
	Jsonb *matches;
	JsonbValue *first;

	if (path->text == nullptr)
		return document;
	if (!path->plural)
		return first_match(path, document);
	if (!apply_path(jsonb_path_exists, path, document, &result) ||
		!apply_path(jsonb_path_query_array, path, document, &result))
		return nullptr;

	matches = DatumGetJsonbP(result);
	first = getIthJsonbValueFromContainer(&matches->root, 0);
	if (JB_ROOT_COUNT(matches) == 1 && is_array(first) &&
		strstr(path->text, EVERY_ELEMENT) == nullptr)
		return JsonbValueToJsonb(first);
	return matches;
}

/* Whether a member of the object is a list of objects, or an empty list. */
static bool
holds_list(Jsonb *object)
{
	JsonbIterator *iterator = JsonbIteratorInit(&object->root);
	JsonbIteratorToken token;
	JsonbValue value;

	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
	{
		JsonbValue *first;

		if (token != WJB_VALUE || !is_array(&value))
			continue;
		first = getIthJsonbValueFromContainer(value.val.binary.data, 0);
		if (first == nullptr || first->type == jbvBinary)
			return true;
	}
	return false;
}

static void
take_items(BxPage *page, const BxSlices *slices)
{
	page->items = slices->elements;
	page->count = slices->count;
	for (int i = 0; i < page->count; i++)
		page->digest += bx_slice_digest(page->items[i], 0);
}

static void
take_found(BxPage *page, Jsonb *found)
{
	char *text = JsonbToCString(nullptr, &found->root, (int) VARSIZE(found));
	BxSlices slices;

	if (JB_ROOT_IS_OBJECT(found))
		text = psprintf("[%s]", JB_ROOT_COUNT(found) > 0 ? text : "");
	if (!bx_slice_array(text, (int) strlen(text), NIL, &slices))
		elog(ERROR, "could not take a JSON array apart");
	take_items(page, &slices);
}

/* For any path and any answer, good or bad. */
static void
parse_whole(BxPage *page, const BxEndpoint *endpoint, const BxJsonPath *path)
{
	Jsonb *document = bx_request_json(endpoint, &page->request, &page->error);
	Jsonb *found;

	if (document == nullptr)
		return;
	page->envelope = document;

	if ((found = select_items(path, document)) == nullptr)
		page->error = bx_request_bad_answer(
			endpoint, &page->request, ERRCODE_SQL_JSON_MEMBER_NOT_FOUND,
			psprintf("the answer has nothing at items_path %s", path->text),
			"If the service leaves it out of an empty page, begin items_path with \"lax \".");
	else if (!JB_ROOT_IS_SCALAR(found))
	{
		take_found(page, found);
		page->listed = JB_ROOT_IS_ARRAY(found);
		page->wrapped = path->text == nullptr && JB_ROOT_IS_OBJECT(found) && holds_list(found);
	}
	else if (bx_json_as_text(found) != nullptr)
		page->error = bx_request_bad_answer(
			endpoint, &page->request, ERRCODE_SQL_JSON_ARRAY_NOT_FOUND,
			"its items are neither an array nor an object", "Say where they are with items_path.");
}

/* For the usual answer, an array under plain keys.  Returns false for any other. */
static bool
parse_plainly(BxPage *page, const BxJsonPath *path, const BxJsonPath *next_path)
{
	char *text = path->plain && next_path->plain ? bx_request_text(&page->request) : nullptr;
	BxSlices slices;

	if (text == nullptr || !bx_slice_array(text, (int) strlen(text), path->keys, &slices))
		return false;

	/* Without next_path, only the first page and empty ones are searched for clues. */
	if (next_path->text != nullptr || page->place.number == 0 || slices.count == 0)
		page->envelope =
			bx_slice_parse(bx_slice_of(psprintf("%s[]%s", pnstrdup(text, slices.array.text - text),
												slices.array.text + slices.array.length)));
	if (next_path->text != nullptr && page->envelope == nullptr)
		return false;
	take_items(page, &slices);
	page->listed = true;
	return true;
}

void
bx_page_parse(BxPage *page, const BxEndpoint *endpoint, const BxJsonPath *items_path,
			  const BxJsonPath *next_path)
{
	const BxAnswer *answer = &page->request.answer;
	bool converting;

	if (answer->length == 0 && (answer->status == BX_HTTP_NO_CONTENT || page->request.consumes))
		return;
	converting = bx_utf8_begin();
	if (!parse_plainly(page, items_path, next_path))
		parse_whole(page, endpoint, items_path);
	bx_utf8_end(converting);

	if (next_path->text != nullptr && page->envelope != nullptr)
		page->at_next = first_match(next_path, page->envelope);
	if (page->error != nullptr)
	{
		page->count = 1;
		page->digest = bx_slice_digest((BxSlice) {answer->body, (int) answer->length}, 0);
	}
}
