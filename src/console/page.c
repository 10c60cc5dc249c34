/*
 * page.c
 *		Serve a page: its transaction, its frame and its messages.
 *
 * A page appears whole or not at all.  If any of its queries fails, the frame
 * holds only the message, and goes on refreshing until the page is back.
 */
#include "console/page.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

static const BxPage *const pages[] = {
	&bx_jobs_page, &bx_start_page, &bx_history_page, &bx_run_page, &bx_queues_page, &bx_queue_page,
};

const BxPage *
bx_page_at(const char *path)
{
	for (size_t i = 0; i < lengthof(pages); i++)
	{
		if (strcmp(pages[i]->path, path) == 0)
			return pages[i];
	}
	return nullptr;
}

/* The row of the job, run or queue that a field names.  The request fails if there is none. */
BxRow
bx_page_subject(BxRequest *request, const char *sql, const char *field)
{
	const char *name = bx_request_field(request, field);
	BxRow row = bx_query(request, sql, name);
	BxText text;

	if (!bx_row_exists(row))
	{
		fprintf(bx_text_open(&text), "There is no %s \"%s\" that this role may see.", field,
				name ? name : "");
		bx_request_fail(request, MHD_HTTP_NOT_FOUND, bx_text_close(&text));
		free(text.data);
	}
	return row;
}

static char *
capture(BxRequest *request, void (*write)(BxRequest *request))
{
	BxText text;

	request->out = bx_text_open(&text);
	write(request);
	return bx_text_close(&text);
}

static void
write_top(BxRequest *request, const BxPage *page, BxRow session)
{
	bx_html(request, session,
			"<!DOCTYPE html><html lang='en'><head><meta charset='utf-8'>"
			"<meta name='viewport' content='width=device-width, initial-scale=1'>"
			"<link rel='icon' href='/icon.svg{@}'><link rel='stylesheet' href='/console.css{@}'>"
			"<script defer src='/console.js{@}'></script><title>");
	bx_html(request, session, page->title);
	fprintf(request->out, " · batchx</title></head><body class='in-%s'>", page->section);
	bx_html(request, session,
			"<header id='top'><div><a class='brand' href='/{@}'><img src='/icon.svg{@}' alt=''>"
			"batchx</a><nav><a class='tab-jobs' href='/{@}'>Jobs</a>"
			"<a class='tab-queues' href='/queues{@}'>Queues</a></nav>"
			"{?database}<span class='session'>{role} @ <b>{database}</b>"
			"<span class='wide'> · {zone}</span></span>{/}</div></header>");
}

static void
write_message(BxRequest *request, const char *id, const char *message)
{
	fprintf(request->out, "<div id='%s' class='message is-failed' role='alert'>", id);
	bx_html_text(request, message ? message : "");
	fputs("</div>", request->out);
}

/* The whole document.  "refusal" is why the change that was asked for was not made. */
static char *
render(const BxPage *page, BxRequest *request, const char *refusal)
{
	BxRow session = bx_database_begin(request, false);
	char *content = capture(request, page->show);
	bool failed = request->problem != nullptr;
	BxText text;

	request->out = bx_text_open(&text);
	write_top(request, page, session);
	write_message(request, "refusal", refusal);
	write_message(request, "problem", request->problem);
	fprintf(request->out, "<main id='page'%s>%s</main></body></html>\n",
			page->is_form && !failed ? "" : " data-live", failed ? "" : content);

	free(content);
	bx_database_end(request);
	return bx_text_close(&text);
}

/*
 * Returns the document, for the caller to free, and sets the request's status.
 * After a change that status is a redirection, and the text is its URL.
 */
char *
bx_page_serve(const BxPage *page, BxRequest *request, bool posted)
{
	char *refusal = nullptr;
	unsigned refused_with = 0;
	char *text;

	request->status = MHD_HTTP_OK;
	if (posted)
	{
		bx_database_begin(request, true);
		text = capture(request, page->change);
		bx_database_end(request);
		if (request->problem == nullptr)
		{
			request->status = MHD_HTTP_SEE_OTHER;
			return text;
		}
		free(text);
		refusal = request->problem;
		refused_with = request->status;
		request->problem = nullptr;
	}

	text = render(page, request, refusal);
	if (refusal != nullptr)
		request->status = refused_with;
	free(refusal);
	return text;
}
