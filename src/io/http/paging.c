/*
 * paging.c
 *		How a service's pages are asked for, and which follows which.
 *
 * A service that hands out the same page or the same cursor again would be read
 * for ever.  That is an error, raised before the repeated items are delivered.
 */
#include "postgres.h"

#include "io/http/envelope.h"
#include "io/http/link.h"
#include "io/http/paging.h"
#include "io/http/url.h"
#include "io/http/utf8.h"
#include "job/spec.h"
#include "util/attempt.h"

constexpr int DEFAULT_PAGE_SIZE = 100;
constexpr int RECENT_TOKENS = 4096;

/* A queue may hold the same message twice, so this many pages of just that one are believed. */
constexpr int MAX_SAME_MESSAGE = 10;

/* A search may go through many pages that have no match, but not for ever. */
constexpr int MAX_EMPTY_PAGES = 1000;

static const char *const kinds[] = {"offset", "page", "cursor", "link", "none", nullptr};
static const char *const param_options[] = {"offset_param", "page_param", "cursor_param"};

static void
refuse_option(const BxPaging *paging, Jsonb *spec, const char *option, bool applies)
{
	if (!applies && bx_json_has(spec, option))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s does not go with paging => '%s'", option, kinds[paging->kind]),
				errhint("Leave it out, or choose another paging."));
}

static void
check_options(const BxPaging *paging, Jsonb *spec)
{
	BxPagingKind kind = paging->kind;

	for (int i = 0; i < (int) lengthof(param_options); i++)
		refuse_option(paging, spec, param_options[i], i == (int) kind);
	refuse_option(paging, spec, "first", bx_paging_counts(paging));
	refuse_option(paging, spec, "next_path", kind == BX_PAGING_CURSOR || kind == BX_PAGING_LINK);

	if (kind == BX_PAGING_CURSOR && paging->next_path.text == nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("paging => 'cursor' needs next_path"),
				errhint("Give the JSON path of the next cursor, such as $.next."));
	if (paging->consumes && kind != BX_PAGING_NONE)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("method => 'DELETE' needs paging => 'none'"),
			errdetail("Each request takes its page away, so the next one is the same request."));
}

static const char *
choose_body(const BxEndpoint *endpoint, Jsonb *spec)
{
	Jsonb *body = bx_json_member(spec, "body");
	bool posts = strcmp(endpoint->method, "POST") == 0;
	char *text = body ? JsonbToCString(nullptr, &body->root, -1) : "";

	if (body != nullptr && !posts)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("body needs method => 'POST'"));
	return posts ? bx_utf8(text) : nullptr;
}

BxPaging *
bx_paging_create(BxEndpoint *endpoint, Jsonb *spec)
{
	BxPaging *paging = palloc0(sizeof(BxPaging));

	paging->endpoint = endpoint;
	paging->consumes = strcmp(endpoint->method, "DELETE") == 0;
	paging->kind =
		bx_spec_choice(spec, "paging", kinds, paging->consumes ? BX_PAGING_NONE : BX_PAGING_OFFSET);
	paging->body = choose_body(endpoint, spec);
	if (paging->kind <= BX_PAGING_CURSOR)
		paging->param = bx_json_text(spec, param_options[paging->kind], kinds[paging->kind]);
	paging->size_param = bx_json_text(spec, "size_param", "limit");
	paging->size_stated = bx_json_has(spec, "page_size");
	paging->page_size = (int) bx_spec_number(spec, "page_size", DEFAULT_PAGE_SIZE, 1, PG_INT32_MAX);
	paging->first_stated = bx_json_has(spec, "first");
	paging->first = (int64) bx_spec_number(spec, "first", paging->kind == BX_PAGING_PAGE, 0, 1e15);
	paging->items_path = bx_jsonpath_option(spec, "items_path");
	paging->next_path = bx_jsonpath_option(spec, "next_path");
	check_options(paging, spec);

	if (!bx_paging_counts(paging) && !paging->size_stated && !bx_json_has(spec, "size_param"))
		paging->size_param = "";
	endpoint->shown_fields = list_make1(pstrdup(paging->size_param));
	if (bx_paging_counts(paging))
		endpoint->shown_fields = lappend(endpoint->shown_fields, pstrdup(paging->param));
	paging->recent = palloc0(sizeof(uint64) * RECENT_TOKENS);
	return paging;
}

/* The URL's own number is replaced, but must not be passed over. */
BxPageMark
bx_paging_start(const BxPaging *paging, const char *target)
{
	const char *own = bx_paging_counts(paging) ? bx_url_field(target, paging->param) : nullptr;
	bool from_zero = !paging->first_stated && own != nullptr && strcmp(own, "0") == 0;

	return (BxPageMark) {.at = from_zero ? 0 : paging->first};
}

static const char *
target_of(const BxPaging *paging, const BxPageMark *place)
{
	const char *target = paging->target;

	if (paging->kind == BX_PAGING_LINK && place->token != nullptr)
		return place->token;
	if (bx_paging_counts(paging))
		target = bx_url_set_field(target, paging->param, psprintf(INT64_FORMAT, place->at));
	else if (place->token != nullptr)
		target = bx_url_set_field(target, paging->param, place->token);

	if (*paging->size_param != '\0' &&
		(paging->size_stated || bx_url_field(target, paging->size_param) == nullptr))
		target = bx_url_set_field(target, paging->size_param, psprintf("%d", paging->page_size));
	return target;
}

BxRequest
bx_paging_request(const BxPaging *paging, const BxPageMark *place)
{
	return (BxRequest) {.context = CurrentMemoryContext,
						.target = target_of(paging, place),
						.body = paging->body,
						.wants_body = true,
						.follows = !paging->consumes,
						.consumes = paging->consumes};
}

BxPageMark
bx_paging_step(const BxPaging *paging, const BxPageMark *place, int count)
{
	BxPageMark next = *place;

	next.number++;
	next.at += paging->kind == BX_PAGING_OFFSET ? count : 1;
	next.token = nullptr;
	return next;
}

void
bx_paging_refuse(const BxPaging *paging, const BxPage *page, const char *problem, const char *hint)
{
	const BxEndpoint *endpoint = paging->endpoint;

	bx_request_raise(endpoint,
					 bx_request_bad_answer(endpoint, &page->request,
										   ERRCODE_EXTERNAL_ROUTINE_EXCEPTION, problem, hint));
}

void
bx_paging_refuse_ignored(const BxPaging *paging, const BxPage *page, const char *sign)
{
	bx_paging_refuse(
		paging, page, psprintf("the service ignores paging: %s", sign),
		"Check offset_param, page_param, cursor_param or next_path, or choose another paging, such as 'none'.");
}

static bool
is_one_message(const BxPage *page)
{
	for (int i = 1; i < page->count; i++)
		if (page->items[i].length != page->items[0].length ||
			memcmp(page->items[i].text, page->items[0].text, page->items[0].length) != 0)
			return false;
	return true;
}

/* A service that ignores paging stays on one page, or starts again from the first. */
static void
check_items_are_new(const BxPaging *paging, BxPage *page)
{
	const BxPageMark *place = &page->place;
	bool repeated = page->digest == place->last_digest;

	page->next.repeats = repeated && !page->stashed ? place->repeats + 1 : 0;
	page->next.last_digest = page->digest;
	if (place->first_digest == 0)
		page->next.first_digest = page->digest;

	if (!paging->consumes && (repeated || page->digest == place->first_digest))
		bx_paging_refuse_ignored(paging, page, "it gave the same items again");
	if (page->next.repeats >= MAX_SAME_MESSAGE || (page->next.repeats > 0 && !is_one_message(page)))
		bx_paging_refuse(paging, page,
						 "the service gave the same items again, so it may not delete them",
						 "The page is stored.  If its items are new, restart the run.");
}

/* A short cycle is in "recent".  The anchor, which moves ever more rarely, finds any other. */
static void
check_token_is_new(BxPaging *paging, BxPage *page)
{
	uint64 digest = bx_slice_digest(bx_slice_of(page->next.token), 0);
	uint64 *recent = &paging->recent[digest % RECENT_TOKENS];
	int64 number = page->next.number;

	if (*recent == digest || page->place.anchor == digest)
		bx_paging_refuse_ignored(paging, page,
								 psprintf("it gave the same %s again", kinds[paging->kind]));
	*recent = digest;
	if ((number & (number - 1)) == 0)
		page->next.anchor = digest;
}

static char *
token_at_path(const BxPaging *paging, BxPage *page)
{
	Jsonb *found = page->at_next;
	JsonbValue value;
	char *token;

	if (found == nullptr)
		return nullptr;
	if (!JsonbExtractScalar(&found->root, &value) || (value.type == jbvBool && value.val.boolean))
		bx_paging_refuse(paging, page, "what is at next_path is neither a string nor a number",
						 nullptr);
	token = value.type == jbvBool ? nullptr : bx_json_as_text(found);
	return token != nullptr && *token != '\0' ? token : nullptr;
}

static char *
next_token(const BxPaging *paging, BxPage *page)
{
	const char *links = page->request.answer.links;
	char *token =
		paging->next_path.text ? token_at_path(paging, page) : bx_link_next(links ? links : "");

	if (token == nullptr || paging->kind == BX_PAGING_CURSOR)
		return token;
	token = bx_endpoint_follow(paging->endpoint, page->request.target,
							   paging->next_path.text ? bx_utf8(token) : token);
	if (token == nullptr)
		bx_paging_refuse(
			paging, page, "its next link leaves the service",
			"A link must stay within the server's url or, without a server, the URL's origin.");
	return token;
}

const char *
bx_paging_lack(const BxPaging *paging, const BxPage *page)
{
	if (paging->next_path.text != nullptr)
		return page->at_next ? nullptr
							 : psprintf("nothing at next_path %s", paging->next_path.text);
	return paging->kind == BX_PAGING_LINK && page->request.answer.links == nullptr
			   ? "no Link header"
			   : nullptr;
}

/* A service that can be polled has a cursor even then: the same, or a new one and a flag. */
static bool
says_nothing_yet(const BxPage *page)
{
	const char *token = page->place.token;
	BxClues clues;

	if (token != nullptr && strcmp(token, page->next.token) == 0)
		return true;
	clues = bx_envelope_clues(page->envelope);
	return clues.no_more != nullptr && clues.more == nullptr;
}

static void
follow_token(BxPaging *paging, BxPage *page)
{
	page->next.token = next_token(paging, page);
	page->last = page->next.token == nullptr || (page->count == 0 && says_nothing_yet(page));
	if (page->last)
		return;
	check_token_is_new(paging, page);
	paging->empty_pages = page->count == 0 ? paging->empty_pages + 1 : 0;
	if (paging->empty_pages >= MAX_EMPTY_PAGES)
		bx_paging_refuse(paging, page,
						 psprintf("%d pages in a row have led on without an item", MAX_EMPTY_PAGES),
						 "If items are still to come, restart the run.");
}

/* A service that counts its pages from 0 would never be asked for its first. */
static void
check_none_is_earlier(const BxPaging *paging, const BxPage *page)
{
	if (paging->kind == BX_PAGING_PAGE && !paging->first_stated && page->place.at == 1 &&
		page->place.number == 0 && bx_envelope_clues(page->envelope).earlier != nullptr)
		bx_paging_refuse(paging, page, "the answer says that page 1 is not the first",
						 "If the service counts its pages from 0, give first => 0.");
}

void
bx_paging_follow(BxPaging *paging, BxPage *page)
{
	page->next = bx_paging_step(paging, &page->place, page->count);
	if (page->wrapped && bx_paging_counts(paging))
		bx_paging_refuse(
			paging, page, "the answer is an object with a list in it",
			"Say where the items are with items_path.  If the object is the one item, use paging => 'none'.");
	check_none_is_earlier(paging, page);

	/* Such an object is an error with status 200.  As an item it would take a real one's place. */
	page->next.listed |= page->listed;
	if (page->place.listed && !page->listed && page->count > 0 &&
		paging->items_path.text == nullptr && !paging->consumes)
		bx_paging_refuse(paging, page,
						 "the answer is an object, where the pages before were arrays", nullptr);
	if (page->count > 0)
		check_items_are_new(paging, page);

	if (paging->kind == BX_PAGING_CURSOR || paging->kind == BX_PAGING_LINK)
		follow_token(paging, page);
	else
		page->last = page->count == 0 || (paging->kind == BX_PAGING_NONE && !paging->consumes);
}

void
bx_paging_forget(BxPaging *paging)
{
	memset(paging->recent, 0, sizeof(uint64) * RECENT_TOKENS);
	paging->empty_pages = 0;
}

void
bx_mark_save(const BxPageMark *place, BxJsonBuilder *position)
{
	bx_json_put_int(position, "page", place->number);
	bx_json_put_int(position, "at", place->at);
	bx_json_put_text(position, "token", place->token);
	bx_json_put_int(position, "first_digest", (int64) place->first_digest);
	bx_json_put_int(position, "last_digest", (int64) place->last_digest);
	bx_json_put_int(position, "repeats", place->repeats);
	bx_json_put_int(position, "anchor", (int64) place->anchor);
	bx_json_put_bool(position, "listed", place->listed);
}

BxPageMark
bx_mark_load(Jsonb *position)
{
	return (BxPageMark) {
		.number = bx_json_int(position, "page", 0),
		.at = bx_json_int(position, "at", 0),
		.token = bx_json_text(position, "token", nullptr),
		.first_digest = bx_json_int(position, "first_digest", 0),
		.last_digest = bx_json_int(position, "last_digest", 0),
		.repeats = (int) bx_json_int(position, "repeats", 0),
		.anchor = bx_json_int(position, "anchor", 0),
		.listed = bx_json_bool(position, "listed", false),
	};
}
