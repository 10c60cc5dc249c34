/*
 * queues.c
 *		The page of all queues, and that of one queue with its dead messages.
 */
#include "console/page.h"
#include "console/table.h"

#define QUEUE_URL "/queue{@}&amp;queue={queue:url}"
#define OWN_URL "/queue{@}&amp;queue={$queue:url}"

#define QUEUES_SQL                                                                                 \
	"SELECT queue, owner, size, pending, in_progress, dead, dead > 0 AS has_dead, max_attempts,"   \
	"       extract(epoch FROM oldest_age) AS oldest_age, extract(epoch FROM lease) AS lease"      \
	" FROM batch_queues"

#define REQUEUE_ALL                                                                                \
	"{?has_dead}<form method='post' action='" QUEUE_URL "'>"                                       \
	"<button data-confirm='Requeue all dead messages of {queue}?'>Requeue all</button></form>{/}"

#define PAYLOAD_EXCERPT BX_EXCERPT("payload::text")

static const char dead_sql[] =
	"SELECT id, attempt, due_at, " PAYLOAD_EXCERPT " AS payload, " BX_ERROR_EXCERPT " AS error"
	" FROM (SELECT * FROM batch_messages WHERE queue = $1 AND state = 'dead'"
	"       ORDER BY id LIMIT $2 OFFSET $3) AS page";

static const BxTable queues_table = {
	.name = "queues",
	.folds = true,
	.head = "<th>Queue</th><th class='number'>Size</th><th class='number'>Pending</th>"
			"<th class='number'>In progress</th><th class='number'>Oldest</th>"
			"<th class='number'>Dead</th><th></th>",
	.row = "<tr><td class='text'><a class='name' href='" QUEUE_URL "'>{queue}</a></td>"
		   "<td class='number' data-label='Size'>{size:count}</td>"
		   "<td class='number' data-label='Pending'>{pending:count}</td>"
		   "<td class='number' data-label='In progress'>{in_progress:count}</td>"
		   "<td class='number' data-label='Oldest'>{oldest_age:duration}</td>"
		   "<td class='number' data-label='Dead'>{!has_dead}0{/}"
		   "{?has_dead}<a class='fault' href='" QUEUE_URL "'>{dead:count}</a>{/}</td>"
		   "<td class='action'>" REQUEUE_ALL "</td></tr>",
	.empty = "This role has no queues. <code>batch_queue_create</code> makes one, and "
			 "<code>batch_queue_grant</code> shares it.",
};

static const BxTable dead_table = {
	.name = "dead",
	.folds = true,
	.head = "<th>Message</th><th>Payload</th><th>Error</th><th></th>",
	.row = "<tr id='message{id}'><td><b>{id}</b><small><time>{due_at:time}</time></small></td>"
		   "<td class='text'><pre>{payload}</pre></td>"
		   "<td class='text'>{error}<small>at attempt {attempt}</small></td>"
		   "<td class='action'><form method='post' action='" OWN_URL "&amp;dead={$dead:url}'>"
		   "<button name='message' value='{id}'>Requeue</button></form></td></tr>",
	.empty = "There are no dead messages here that this role may see.",
};

static void
show_queues(BxRequest *request)
{
	fputs("<div class='heading'><h1>Queues</h1></div><section>", request->out);
	bx_table(request, &queues_table,
			 bx_database_query(request, QUEUES_SQL " ORDER BY queue", 0, nullptr));
	fputs("</section>", request->out);
}

static void
show_queue(BxRequest *request)
{
	BxRow queue = bx_page_subject(request, QUEUES_SQL " WHERE queue = $1", "queue");

	bx_html(request, queue,
			"<div class='heading'><div><h1>{queue}</h1><p>Owned by {owner} · lease {lease:duration}"
			" · dead after attempt {max_attempts}</p></div>" REQUEUE_ALL "</div>"
			"<section id='summary'><dl><div><dt>Size</dt><dd>{size:count}</dd></div>"
			"<div><dt>Pending</dt><dd>{pending:count}</dd></div>"
			"<div><dt>In progress</dt><dd>{in_progress:count}</dd></div>"
			"<div><dt>Oldest</dt><dd>{oldest_age:duration}</dd></div>"
			"<div><dt>Dead</dt><dd>{dead:count}</dd></div></dl></section>"
			"<section id='dead'><h2>Dead messages</h2>");
	if (bx_row_has(queue, "has_dead"))
		bx_table_paged(request, &dead_table, dead_sql, bx_row_text(queue, "queue"), OWN_URL);
	else
		fputs("<p class='empty'>No message is dead.</p>", request->out);
	fputs("</section>", request->out);
}

/* One message, or all if none is named. */
static void
requeue(BxRequest *request)
{
	bx_query(request, "SELECT batch_requeue($1::text, $2::bigint)",
			 bx_request_field(request, "queue"), bx_request_field(request, "message"));
	bx_html(request, BX_NO_ROW, "/queue{@}&queue={$queue:url}{?$dead}&dead={$dead:url}{/}");
}

const BxPage bx_queues_page = {
	.path = "/queues",
	.title = "Queues",
	.section = "queues",
	.show = show_queues,
};

const BxPage bx_queue_page = {
	.path = "/queue",
	.title = "{$queue}",
	.section = "queues",
	.show = show_queue,
	.change = requeue,
};
