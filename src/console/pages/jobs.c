/*
 * jobs.c
 *		The page of all jobs, each with its last outcome.
 */
#include "console/page.h"
#include "console/table.h"

/* OFFSET 0 keeps the run's id a filter, which a security barrier lets in; a join it does not. */
static const char jobs_sql[] =
	"SELECT j.job, j.comment, r.*,"
	"       extract(epoch FROM clock_timestamp() - j.last_success_at) AS since_success,"
	"       j.last_success_at"
	" FROM batch_jobs j LEFT JOIN LATERAL ("
	"   SELECT run_id, status, floor(percent) AS percent, read, skipped,"
	"          status IN ('running', 'stopping') AS active,"
	"          left(coalesce('Waiting for ' || waiting, error), 200) AS note,"
	"          extract(epoch FROM duration) AS duration,"
	"          extract(epoch FROM clock_timestamp() - finished_at) AS since_finish, finished_at"
	"   FROM batch_runs WHERE run_id = j.last_run_id OFFSET 0) AS r ON true"
	" ORDER BY j.job";

static const BxTable jobs_table = {
	.name = "jobs",
	.head =
		"<th>Job</th><th>Last run</th><th class='number wide'>Items</th>"
		"<th class='number wide'>Duration</th><th class='number wide'>Last success</th><th></th>",
	.row = "<tr><td class='text'><a class='name' href='" BX_JOB_URL "'>{job}</a>"
		   "<small>{comment}</small></td>"
		   "<td class='text'><div class='outcome'>{!run_id}<span class='quiet'>No runs</span>{/}"
		   "{?run_id}<a href='" BX_RUN_URL "'>" BX_BADGE "</a>{/}"
		   "{?finished_at}<time title='{finished_at:time}'>{since_finish:duration} ago</time>{/}"
		   "{?active}" BX_PROGRESS "{/}</div><small class='clipped'>{note}</small></td>"
		   "<td class='number wide'>{read:count}</td>"
		   "<td class='number wide'>{duration:duration}</td>"
		   "<td class='number wide'>{?last_success_at}"
		   "<time title='{last_success_at:time}'>{since_success:duration} ago</time>{/}</td>"
		   "<td class='action'><a class='button' href='" BX_START_URL "'"
		   " aria-label='Run {job}'>Run</a></td></tr>",
	.empty = "This role has no jobs. <code>batch_define</code> makes one, and "
			 "<code>batch_grant</code> shares it.",
};

static void
show_jobs(BxRequest *request)
{
	fputs("<div class='heading'><h1>Jobs</h1></div><section>", request->out);
	bx_table(request, &jobs_table, bx_database_query(request, jobs_sql, 0, nullptr));
	fputs("</section>", request->out);
}

const BxPage bx_jobs_page = {.path = "/", .title = "Jobs", .section = "jobs", .show = show_jobs};
