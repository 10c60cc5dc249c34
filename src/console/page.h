/*
 * page.h
 *		What a page is, and how one is served.
 */
#ifndef BX_CONSOLE_PAGE_H
#define BX_CONSOLE_PAGE_H

#include "console/html.h"

/* Markup for a row that has the columns that it names. */
#define BX_JOB_URL "/job{@}&amp;job={job:url}"
#define BX_START_URL "/start{@}&amp;job={job:url}"
#define BX_RUN_URL "/run{@}&amp;run={run_id}"
#define BX_BADGE "<span class='badge is-{status}'>{status}</span>"
#define BX_PROGRESS                                                                                \
	"<span class='meter is-{status}'>"                                                             \
	"{?percent}<progress max='100' value='{percent}'></progress><span>{percent}%</span>{/}"        \
	"{!percent}<progress max='100' value='0' class='unknown'></progress><span></span>{/}</span>"

/* SQL for a run's parameters on one line. */
#define BX_PARAMS_TEXT                                                                             \
	"(SELECT string_agg(key || ' = ' || coalesce(value, 'null'), ', ') FROM jsonb_each_text(params))"

typedef struct BxPage
{
	const char *path;
	const char *title;	 /* markup */
	const char *section; /* the tab that it is under */
	bool is_form;		 /* a form does not refresh */

	void (*show)(BxRequest *request);

	/* Carry out a POST to the page's own URL, and write the URL to go to. */
	void (*change)(BxRequest *request);
} BxPage;

extern const BxPage bx_jobs_page;
extern const BxPage bx_start_page;
extern const BxPage bx_history_page;
extern const BxPage bx_run_page;
extern const BxPage bx_queues_page;
extern const BxPage bx_queue_page;

extern const BxPage *bx_page_at(const char *path);
extern BxRow bx_page_subject(BxRequest *request, const char *sql, const char *field);
extern char *bx_page_serve(const BxPage *page, BxRequest *request, bool posted);

#endif
