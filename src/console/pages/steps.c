/*
 * steps.c
 *		The steps of a run: their progress, and a timeline.
 *
 * A loop can visit a step any number of times, so only the latest visits are shown.
 */
#include "console/pages/steps.h"

#include <math.h>

#include "console/page.h"
#include "console/table.h"

#define MAX_VISITS "200"

/*
 * A step that is under way has not ended; "starts" and "ends" count from the
 * first start.  A group's error only repeats that of one of its steps.
 */
static const char steps_sql[] =
	"SELECT step, kind, status, nullif(exit_status, status) AS exit_status, parent, child_run_id,"
	"       CASE WHEN kind <> 'task' OR status = 'completed' THEN floor(percent) END AS percent,"
	"       kind = 'chunk' AS has_items, read, written, filtered, skipped,"
	"       chunks, nullif(retries, 0) AS retries, CASE WHEN workers > 1 THEN workers END AS workers,"
	"       items_per_second, extract(epoch FROM eta) AS eta, waiting,"
	"       CASE WHEN kind NOT IN ('sequence', 'parallel') THEN left(error, 500) END AS error,"
	"       visits, visits > " MAX_VISITS " AS is_cut,"
	"       extract(epoch FROM ended_at - started_at) AS duration,"
	"       extract(epoch FROM started_at - min(started_at) OVER ()) AS starts,"
	"       extract(epoch FROM ended_at - min(started_at) OVER ()) AS ends,"
	"       min(started_at) OVER () AS origin"
	" FROM (SELECT *, count(*) OVER () AS visits,"
	"              coalesce(finished_at, statement_timestamp()) AS ended_at"
	"       FROM batch_steps WHERE run_id = $1::bigint"
	"       ORDER BY position DESC LIMIT " MAX_VISITS ") AS latest"
	" ORDER BY position";

static const BxTable steps_table = {
	.name = "steps",
	.folds = true,
	.head =
		"<th>Step</th><th>Status</th><th>Progress</th><th class='number'>Read</th>"
		"<th class='number'>Written</th><th class='number'>Filtered</th>"
		"<th class='number'>Skipped</th><th class='number'>Items/s</th><th class='number'>ETA</th>",
	.row = "<tr><td class='text'><b>{step}</b><small>{kind}{?parent} in {parent}{/}"
		   "{?workers} · {workers} workers{/}{?retries} · retries: {retries:count}{/}"
		   "{?child_run_id} · <a href='/run{@}&amp;run={child_run_id}'>run {child_run_id}</a>{/}"
		   "</small></td>"
		   "<td>" BX_BADGE "{?exit_status}<small>as <code>{exit_status}</code></small>{/}</td>"
		   "<td class='text'>" BX_PROGRESS
		   "{?waiting}<small class='waiting'>Waiting for {waiting}</small>{/}"
		   "{?error}<small class='fault'>{error}</small>{/}</td>"
		   "<td class='number' data-label='Read'>{?has_items}{read:count}{/}</td>"
		   "<td class='number' data-label='Written'>{?has_items}{written:count}{/}</td>"
		   "<td class='number' data-label='Filtered'>{?has_items}{filtered:count}{/}</td>"
		   "<td class='number' data-label='Skipped'>{?has_items}{skipped:count}{/}</td>"
		   "<td class='number' data-label='Items/s'>{?has_items}{items_per_second:count}{/}</td>"
		   "<td class='number' data-label='ETA'>{eta:duration}</td></tr>",
	.empty = "No step has begun.",
};

static void
write_timeline(BxRequest *request, BxRow steps)
{
	/* The share of the width that even the briefest step gets. */
	const double sliver = 0.6;
	double span = 0;

	bx_each_row(step, steps)
		span = fmax(span, bx_row_number(step, "ends"));
	if (span <= 0)
		return;

	fputs("<section id='timeline'><h2>Timeline</h2><div class='timeline'>", request->out);
	bx_each_row(step, steps)
	{
		if (!bx_row_has(step, "starts"))
			continue;
		bx_html(request, step, "<span title='{step}'>{step}</span><svg class='is-{status}'>");
		fprintf(request->out, "<rect x='%.2f%%' width='%.2f%%' height='100%%' rx='3'/>",
				fmin(100 * bx_row_number(step, "starts") / span, 100 - sliver),
				fmax(100 * bx_row_number(step, "duration") / span, sliver));
		bx_html(request, step, "</svg><span class='number'>{duration:duration}</span>");
	}
	bx_html(request, steps, "<div class='axis'><time>{origin:time}</time><span>+");
	bx_html_duration(request, span);
	fputs("</span></div></div></section>", request->out);
}

void
bx_steps_show(BxRequest *request, const char *run_id)
{
	BxRow steps = bx_query(request, steps_sql, run_id);

	bx_html(request, steps,
			"<section id='steps'><h2>Steps{?is_cut} <span class='quiet'>the latest " MAX_VISITS
			" of {visits:count} visits</span>{/}</h2>");
	bx_table(request, &steps_table, steps);
	fputs("</section>", request->out);
	write_timeline(request, steps);
}
