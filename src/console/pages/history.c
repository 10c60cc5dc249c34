/*
 * history.c
 *		A job's runs, newest first, with plots of their duration and items.
 */
#include <math.h>

#include "console/page.h"
#include "console/table.h"

#define RUNS_A_PAGE "50"

/* Few runs are drawn as wide as this many would be. */
constexpr int MIN_BARS = 16;

static const char job_sql[] =
	"SELECT job, comment, owner, nullif(params, '') AS params, last_run_id"
	" FROM batch_jobs WHERE job = $1";

#define RUN_COLUMNS                                                                                \
	"run_id, previous_run_id, job, status, params, started_at, duration, read, written, skipped"

/*
 * The view would sort the job's whole history to find its newest runs.  Going
 * from each run to the one before costs the same however long that is.
 */
static const char runs_sql[] =
	"WITH RECURSIVE page AS ("
	"   SELECT 1 AS position, " RUN_COLUMNS
	" FROM batch_runs WHERE run_id = $2::bigint AND job = $1"
	"   UNION ALL"
	"   SELECT position + 1, r.* FROM page, LATERAL ("
	"     SELECT " RUN_COLUMNS " FROM batch_runs WHERE run_id = page.previous_run_id OFFSET 0) AS r"
	"   WHERE position < " RUNS_A_PAGE ")"
	" SELECT run_id, previous_run_id, job, status, started_at, read, written, skipped,"
	"        extract(epoch FROM duration) AS duration, left(" BX_PARAMS_TEXT ", 200) AS params"
	" FROM page ORDER BY position";

static const BxTable runs_table = {
	.name = "runs",
	.head =
		"<th>Run</th><th>Status</th><th class='wide'>Parameters</th><th class='wide'>Started</th>"
		"<th class='number'>Duration</th><th class='number'>Read</th>"
		"<th class='number wide'>Written</th><th class='number wide'>Skipped</th>",
	.row = "<tr><td><a class='name' href='" BX_RUN_URL "'>{run_id}</a></td><td>" BX_BADGE "</td>"
		   "<td class='text wide'><code>{params}</code></td>"
		   "<td class='wide'><time>{started_at:time}</time></td>"
		   "<td class='number'>{duration:duration}</td><td class='number'>{read:count}</td>"
		   "<td class='number wide'>{written:count}</td>"
		   "<td class='number wide'>{skipped:count}</td></tr>",
	.empty = "There are no runs to show.",
};

typedef struct Plot
{
	const char *title;
	const char *column;
	const char *tip; /* markup for a bar */
	void (*write_label)(BxRequest *request, double value);
} Plot;

static const Plot plots[] = {
	{"Duration", "duration", "Run {run_id}, {status}: {duration:duration}", bx_html_duration},
	{"Items read", "read", "Run {run_id}, {status}: {read:count} items", bx_html_count},
};

/* One bar a run, the oldest at the left, on a scale from zero to the highest. */
static void
write_plot(BxRequest *request, const Plot *plot, BxRow runs)
{
	int count = bx_row_count(runs);
	double slot = 100.0 / fmax(count, MIN_BARS);
	double highest = 0;

	bx_each_row(run, runs)
		highest = fmax(highest, bx_row_number(run, plot->column));

	fprintf(request->out, "<section><h2>%s</h2><div class='plot'><div class='scale'><span>",
			plot->title);
	if (highest > 0)
		plot->write_label(request, highest);
	fprintf(request->out,
			"</span><span>0</span></div><svg role='group' aria-label='%s of each run'>",
			plot->title);

	bx_each_row(run, runs)
	{
		double height = highest > 0 ? 100 * bx_row_number(run, plot->column) / highest : 0;

		/* Even a run with nothing to show keeps its colour in sight. */
		height = fmax(height, 1.5);
		bx_html(request, run, "<a class='is-{status}' href='" BX_RUN_URL "'><title>");
		bx_html(request, run, plot->tip);
		fprintf(request->out,
				"</title><rect x='%.2f%%' y='%.2f%%' width='%.2f%%' height='%.2f%%' rx='1.5'/></a>",
				slot * (count - run.number - 0.85), 100 - height, slot * 0.7, height);
	}
	bx_html(request, bx_row_last(runs), "</svg><div class='axis'><span>Runs {run_id} to ");
	bx_html(request, runs, "{run_id}</span></div></div></section>");
}

static void
show_history(BxRequest *request)
{
	BxRow job = bx_page_subject(request, job_sql, "job");
	const char *from = bx_request_field(request, "from");
	BxRow runs = bx_query(request, runs_sql, bx_row_text(job, "job"),
						  from ? from : bx_row_text(job, "last_run_id"));

	bx_html(request, job,
			"<div class='heading'><div><h1>{job}</h1><p>{comment}</p>"
			"<p>Owned by {owner}{?params} · takes <code>{params}</code>{/}</p></div>"
			"<a class='button primary' href='" BX_START_URL "'>Run</a></div>");

	if (bx_row_exists(runs))
	{
		fputs("<div class='pair'>", request->out);
		for (size_t i = 0; i < lengthof(plots); i++)
			write_plot(request, &plots[i], runs);
		fputs("</div>", request->out);
	}

	fputs("<section id='runs'><h2>History</h2>", request->out);
	bx_table(request, &runs_table, runs);
	bx_html(request, job,
			"<nav class='pager'>{?$from}<a class='button' href='" BX_JOB_URL "'>Newest</a>{/}");
	bx_html(request, bx_row_last(runs),
			"{?previous_run_id}<a class='button' href='" BX_JOB_URL
			"&amp;from={previous_run_id}'>Older</a>{/}</nav></section>");
}

const BxPage bx_history_page = {
	.path = "/job",
	.title = "{$job}",
	.section = "jobs",
	.show = show_history,
};
