/*
 * reader.c
 *		batch_from_http: the items of a paged JSON service.
 *
 * A position is a page and how many of its items have been delivered.  If any
 * have, the page is staged with the checkpoint, so that the rest come from the
 * same answer whatever the service has done since.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "io/http/pager.h"
#include "io/http/rows.h"
#include "util/attempt.h"

typedef struct Cursor
{
	BxPageMark place;
	int skip;	 /* the items of that page before it */
	int64 count; /* all items before it */
} Cursor;

typedef struct HttpReader
{
	BxReader base;
	BxEndpoint *endpoint;
	BxPaging *paging;
	BxHttpColumns *columns;
	BxPager *pager;
} HttpReader;

/* What is known of one chunk. */
typedef struct Reading
{
	HttpReader *reader;
	BxChunk *chunk;
	BxRowMaker *maker;
	Cursor from;
	Cursor to;
	const BxPage *page; /* the last that it came to */
	int64 *numbers;		/* of its items among all, from 1 */
	BxSlice *texts;		/* of its items */
	List *bad;			/* of BxReject */
} Reading;

static const char *const methods[] = {"GET", "POST", "DELETE", nullptr};

static BxReader *
http_create(BxScope *scope, Jsonb *spec)
{
	HttpReader *reader = palloc0(sizeof(HttpReader));

	reader->endpoint = bx_endpoint_create(scope, spec, methods);
	reader->paging = bx_paging_create(reader->endpoint, spec);
	reader->columns = bx_http_columns(&reader->base, scope, spec);
	reader->base.consumes = reader->paging->consumes;
	if (reader->base.consumes && scope->mode == BX_MODE_PREVIEW)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot preview a service that is read with DELETE"),
				errdetail("Reading a page would take it from the service."));
	return &reader->base;
}

static Cursor
load_cursor(Jsonb *position)
{
	return (Cursor) {bx_mark_load(position), (int) bx_json_int(position, "skip", 0),
					 bx_json_int(position, "count", 0)};
}

static Jsonb *
save_cursor(const HttpReader *reader, const Cursor *cursor)
{
	BxJsonBuilder position;

	bx_json_begin(&position);
	bx_mark_save(&cursor->place, &position);
	bx_json_put_int(&position, "skip", cursor->skip);
	bx_json_put_int(&position, "count", cursor->count);
	bx_http_columns_save(reader->columns, &position);
	return bx_json_end(&position);
}

/* The URL is filled in once, because the step itself may change a value that is in it. */
static void
http_split(BxReader *base, BxSplit *split)
{
	HttpReader *reader = (HttpReader *) base;
	char *target = bx_endpoint_target(reader->endpoint, bx_endpoint_run_value, base->scope);
	Cursor start = {.place = bx_paging_start(reader->paging, target)};
	BxJsonBuilder shared;

	bx_json_begin(&shared);
	bx_json_put_text(&shared, "target", target);
	split->shared = bx_json_end(&shared);
	bx_split_add(split, save_cursor(reader, &start), 1);
}

static void
http_open(BxReader *base, Jsonb *shared, Jsonb *position)
{
	HttpReader *reader = (HttpReader *) base;

	reader->paging->target =
		MemoryContextStrdup(base->scope->context, bx_json_text(shared, "target", nullptr));
	if (reader->pager == nullptr)
		reader->pager = bx_pager_create(reader->paging, base->part);
}

static void
http_fetch(BxReader *base, Jsonb *position, int limit)
{
	HttpReader *reader = (HttpReader *) base;
	BxPager *pager = reader->pager;
	Cursor cursor = load_cursor(position);
	const BxPage *sample = nullptr;

	bx_pager_fetch(pager, &cursor.place, cursor.skip, limit);
	for (int i = 0; i < pager->ready && sample == nullptr; i++)
	{
		const BxPage *page = list_nth(pager->pages, i);

		if (page->count > 0 && page->error == nullptr)
			sample = page;
	}
	bx_http_columns_adopt(reader->columns, position, sample);
}

static char *
location_of(int64 number)
{
	return psprintf("item " INT64_FORMAT, number);
}

/* What jsonb cannot hold is kept as its text. */
static Jsonb *
content_of(BxSlice slice)
{
	char *text = bx_fault_printable(slice.text, slice.length);
	Jsonb *json = bx_slice_parse(bx_slice_of(text));

	return json ? json : bx_json_string(text);
}

static void
note_bad(Reading *reading, Jsonb *content, ErrorData *error)
{
	BxReject *reject = palloc(sizeof(BxReject));

	*reject = (BxReject) {
		.location = location_of(reading->to.count + 1), .content = content, .error = error};
	reading->bad = lappend(reading->bad, reject);
}

/* Returns false if the item must wait for the next chunk. */
static bool
take_item(Reading *reading, const BxPage *page)
{
	BxItems *items = reading->chunk->items;
	const BxAnswer *answer = &page->request.answer;
	int index = reading->to.skip;
	BxFault fault;

	if (page->error != nullptr)
	{
		note_bad(reading, content_of((BxSlice) {answer->body, (int) answer->length}), page->error);
		return true;
	}
	switch (bx_row_make(reading->maker, page, index, &fault))
	{
		case BX_ROW_WIDER:
			return false;
		case BX_ROW_BAD:
			note_bad(reading, content_of(page->items[index]),
					 bx_error_make(fault.sqlstate, fault.message, nullptr, nullptr));
			break;
		case BX_ROW_ADDED:
			reading->numbers[items->count - 1] = reading->to.count + 1;
			reading->texts[items->count - 1] = page->items[index];
			break;
	}
	return true;
}

/* It keeps nothing but memory, so that it can run in a shelter. */
static void
take_items(void *arg)
{
	Reading *reading = arg;
	BxPager *pager = reading->reader->pager;
	Cursor *to = &reading->to;
	Size bytes = 0;

	for (int i = 0; i < pager->ready; i++)
	{
		const BxPage *page = reading->page = list_nth(pager->pages, i);

		for (; to->skip < page->count; to->skip++, to->count++)
		{
			CHECK_FOR_INTERRUPTS();
			if (to->count - reading->from.count == reading->chunk->limit ||
				bytes >= BX_CHUNK_BYTES || !take_item(reading, page))
				return;
			bytes += page->request.answer.length / page->count;
		}
		bx_pager_tend(pager);
		to->place = page->next;
		to->skip = 0;
		reading->chunk->last = page->last;
	}
}

static void
http_read(BxReader *base, Jsonb *position, BxChunk *chunk)
{
	HttpReader *reader = (HttpReader *) base;
	Reading *reading = chunk->private = palloc0(sizeof(Reading));
	ListCell *cell;

	reading->reader = reader;
	reading->chunk = chunk;
	reading->from = reading->to = load_cursor(position);
	reading->numbers = palloc(sizeof(int64) * Min(chunk->limit, reader->pager->items));
	reading->texts = palloc(sizeof(BxSlice) * Min(chunk->limit, reader->pager->items));

	reading->maker = bx_row_maker(reader->columns, chunk->items);
	bx_fault_shelter(take_items, reading);
	bx_row_maker_finish(reading->maker);
	foreach(cell, reading->bad)
	{
		const BxReject *reject = lfirst(cell);

		bx_chunk_reject_record(chunk, reject->location, reject->content, reject->error);
	}
	chunk->next = save_cursor(reader, &reading->to);
	chunk->done = -1;
}

static char *
http_locate(BxReader *base, const BxChunk *chunk, int item)
{
	return location_of(((const Reading *) chunk->private)->numbers[item]);
}

/* A page that is asked for again may have other items in the same places. */
static char *
http_identify(BxReader *base, const BxChunk *chunk, int item)
{
	return psprintf(UINT64_FORMAT,
					bx_slice_digest(((const Reading *) chunk->private)->texts[item], 0));
}

/* No probe has shown that more pages follow, but none may have been able to. */
static void
report_only_page(const HttpReader *reader, const BxPage *page)
{
	const char *lack = bx_paging_lack(reader->paging, page);

	if (lack != nullptr)
		bx_scope_event(reader->base.scope, "one_page",
					   psprintf("The first page has %s, so it was the only one.", lack));
}

static void
http_settle(BxReader *base, const BxChunk *chunk)
{
	HttpReader *reader = (HttpReader *) base;
	const Reading *reading = chunk->private;
	const BxStash *stash = &reader->pager->stash;
	const Cursor *from = &reading->from;
	const Cursor *to = &reading->to;
	bool moved = to->place.number > from->place.number;

	if (base->scope->mode != BX_MODE_RUN)
		return;
	if (moved && (from->skip > 0 || base->consumes))
		bx_stash_drop(stash, from->place.number, to->place.number - 1);
	if (to->skip > 0 && (moved || from->skip == 0) && !base->consumes)
		bx_stash_put(stash, reading->page);

	if (from->count == 0 && to->count > 0)
		bx_http_columns_report(reader->columns);
	if (chunk->last && reading->page->place.number == 0)
		report_only_page(reader, reading->page);
}

const BxReaderRoutine bx_http_reader = {
	.kind = "from_http",
	.identity = (const char *const[]) {"url", "server", "method", "body", "paging", "page_size",
									   "size_param", "offset_param", "page_param", "cursor_param",
									   "first", nullptr},
	.create = http_create,
	.split = http_split,
	.open = http_open,
	.fetch = http_fetch,
	.read = http_read,
	.locate = http_locate,
	.identify = http_identify,
	.settle = http_settle,
};
