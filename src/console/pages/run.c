/*
 * run.c
 *		The page of one run, and the buttons that stop, restart and abandon it.
 */
#include <microhttpd.h>
#include <string.h>

#include "console/page.h"
#include "console/pages/flow.h"
#include "console/pages/steps.h"
#include "console/table.h"

#define OWN_URL "/run{@}&amp;run={$run:url}"

#define PARAMS_EXCERPT BX_EXCERPT(BX_PARAMS_TEXT)
#define ITEM_EXCERPT BX_EXCERPT("item #>> '{}'")
#define DETAIL_EXCERPT BX_EXCERPT("detail")

static const char run_sql[] =
	"SELECT run_id, job, status, floor(percent) AS percent, read, written, skipped, attempt,"
	"       parent_run_id, queued_at, started_at, finished_at, waiting, sqlstate,"
	"       extract(epoch FROM duration) AS duration,"
	"       " BX_ERROR_EXCERPT " AS error, " PARAMS_EXCERPT " AS params,"
	"       status IN ('queued', 'running') AS can_stop,"
	"       status IN ('failed', 'stopped') AS can_restart"
	" FROM batch_runs WHERE run_id = $1::bigint";

static const char top_steps_sql[] =
	"SELECT s->>'name' AS step FROM batch_jobs, jsonb_array_elements(flow->'steps') AS s"
	" WHERE job = $1";

/* The view keeps its rows in order, so that a page need not sort them all. */
static const char rejects_sql[] =
	"SELECT step, phase, location, sqlstate, " BX_ERROR_EXCERPT " AS error, " ITEM_EXCERPT
	" AS item"
	" FROM (SELECT * FROM batch_rejects WHERE run_id = $1::bigint LIMIT $2 OFFSET $3) AS page";

static const char events_sql[] = "SELECT at, step, event, " DETAIL_EXCERPT " AS detail"
								 " FROM (SELECT * FROM batch_events WHERE run_id = $1::bigint"
								 "       ORDER BY at DESC LIMIT $2 OFFSET $3) AS page";

static const char heading_markup[] =
	"<div class='heading'><div><h1><a href='" BX_JOB_URL "'>{job}</a>"
	" <span class='quiet'>run {run_id}</span> <span id='status'>" BX_BADGE "</span></h1>"
	"<p>{?params}<code>{params}</code> · {/}Attempt {attempt}{?parent_run_id} · part of "
	"<a href='/run{@}&amp;run={parent_run_id}'>run {parent_run_id}</a>{/}"
	"{?waiting} · <span class='waiting'>Waiting for {waiting}</span>{/}</p></div>"
	"<form class='actions' method='post' action='" OWN_URL "'>"
	"{?can_stop}<button id='stop' name='do' value='stop'>Stop</button>{/}";

static const char restart_markup[] =
	"<button id='restart' class='primary' name='do' value='restart'>Restart</button>"
	"<button id='abandon' class='danger' name='do' value='abandon'"
	" data-confirm='Abandon run {run_id}? It can never be restarted.'>Abandon</button>"
	"<details id='options' class='menu'><summary class='button'>Options</summary><div>"
	"<div class='field'><label for='from_step'>Restart from</label>"
	"<select id='from_step' name='from_step'><option value=''>where it left off</option>";

static const char force_markup[] =
	"</select></div><label class='check'><input type='checkbox' name='force' value='true'>"
	"Force, even if that loses or repeats work</label></div></details>";

static const char summary_markup[] =
	"{?error}<div id='error' class='message is-failed'>{error}"
	"{?sqlstate} (SQLSTATE {sqlstate}){/}</div>{/}"
	"<section id='summary'>" BX_PROGRESS "<dl>"
	"<div><dt>Read</dt><dd>{read:count}</dd></div>"
	"<div><dt>Written</dt><dd>{written:count}</dd></div>"
	"<div><dt>Skipped</dt><dd>{skipped:count}</dd></div>"
	"<div><dt>Duration</dt><dd>{duration:duration}</dd></div>"
	"{!started_at}<div><dt>Queued</dt><dd><time>{queued_at:time}</time></dd></div>{/}"
	"{?started_at}<div><dt>Started</dt><dd><time>{started_at:time}</time></dd></div>{/}"
	"<div><dt>Finished</dt><dd>{?finished_at}<time>{finished_at:time}</time>{/}</dd></div></dl>"
	"</section>";

static const BxTable rejects_table = {
	.name = "rejects",
	.folds = true,
	.head = "<th>Where</th><th>Item</th><th>Error</th>",
	.row = "<tr><td class='text'>{location}<small>{step} · {phase}</small></td>"
		   "<td class='text'><pre>{item}</pre></td>"
		   "<td class='text'>{error}<small>SQLSTATE {sqlstate}</small></td></tr>",
	.empty = "There are no rejects here that this role may see.",
};

static const BxTable events_table = {
	.name = "events",
	.folds = true,
	.head = "<th>Time</th><th>Step</th><th>Event</th><th>Detail</th>",
	.row = "<tr><td><time title='{at}'>{at:time}</time></td><td class='text'>{step}</td>"
		   "<td><b>{event}</b></td><td class='text'>{detail}</td></tr>",
	.empty = "There are no events here that this role may see.",
};

static void
write_heading(BxRequest *request, BxRow run)
{
	bx_html(request, run, heading_markup);
	if (bx_row_has(run, "can_restart"))
	{
		bx_html(request, run, restart_markup);
		bx_html_each(request, bx_query(request, top_steps_sql, bx_row_text(run, "job")),
					 "<option value='{step}'>{step}, afresh</option>");
		bx_html(request, run, force_markup);
	}
	fputs("</form></div>", request->out);
}

static void
show_run(BxRequest *request)
{
	BxRow run = bx_page_subject(request, run_sql, "run");
	const char *id = bx_row_text(run, "run_id");

	write_heading(request, run);
	bx_html(request, run, summary_markup);
	bx_flow_show(request, id, bx_row_text(run, "job"));
	bx_steps_show(request, id);

	if (bx_row_number(run, "skipped") > 0)
	{
		fputs("<section id='rejects'><h2>Rejects</h2>", request->out);
		bx_table_paged(request, &rejects_table, rejects_sql, id, OWN_URL);
		fputs("</section>", request->out);
	}

	fputs("<section id='events'><h2>Events</h2>", request->out);
	bx_table_paged(request, &events_table, events_sql, id, OWN_URL);
	fputs("</section>", request->out);
}

static void
change_run(BxRequest *request)
{
	const char *action = bx_request_field(request, "do");
	const char *id = bx_request_field(request, "run");
	const char *force = bx_request_field(request, "force") ? "true" : "false";

	action = action ? action : "";
	if (strcmp(action, "stop") == 0)
		bx_query(request, "SELECT batch_stop($1::bigint)", id);
	else if (strcmp(action, "restart") == 0)
		bx_query(request, "SELECT batch_restart($1::bigint, $2::text, $3::boolean)", id,
				 bx_request_field(request, "from_step"), force);
	else if (strcmp(action, "abandon") == 0)
		bx_query(request, "SELECT batch_abandon($1::bigint, $2::boolean)", id, force);
	else
		bx_request_fail(request, MHD_HTTP_BAD_REQUEST,
						"The field \"do\" must be stop, restart or abandon.");
	bx_html(request, BX_NO_ROW, "/run{@}&run={$run:url}");
}

const BxPage bx_run_page = {
	.path = "/run",
	.title = "Run {$run}",
	.section = "jobs",
	.show = show_run,
	.change = change_run,
};
