/*
 * start.c
 *		The form that starts a job, made from the job's parameters.
 *
 * A field that is left empty is left out, so that the database applies the
 * default or says what is missing.
 */
#include <stdlib.h>
#include <string.h>

#include "console/page.h"

/* What sets a parameter's field apart from the form's own. */
#define PREFIX "param."

static const char job_sql[] = "SELECT job, comment FROM batch_jobs WHERE job = $1";

/* $2 holds what was typed, if the form is being shown again. */
static const char fields_sql[] =
	"SELECT name, type, position, value, p->>'default' AS preset, NOT p ? 'default' AS required,"
	"       type = 'boolean' AS is_choice, value = 'true' AS is_true, value = 'false' AS is_false,"
	"       CASE type WHEN 'date' THEN 'date' ELSE 'text' END AS input"
	" FROM batch_jobs, jsonb_array_elements(parameters) WITH ORDINALITY AS e (p, position),"
	"      LATERAL (SELECT p->>'name', p->>'type', jsonb_object($2::text[])->>(p->>'name'))"
	"        AS f (name, type, value)"
	" WHERE job = $1 ORDER BY position";

static const char start_sql[] =
	"SELECT batch_start($1::text,"
	"  (SELECT coalesce(jsonb_object_agg(key, CASE WHEN p->>'type' IN ('json', 'jsonb')"
	"                                         THEN value::jsonb ELSE to_jsonb(value) END), '{}')"
	"   FROM jsonb_each_text(jsonb_object($2::text[]))"
	"   LEFT JOIN jsonb_array_elements((SELECT parameters FROM batch_jobs WHERE job = $1)) AS e (p)"
	"     ON p->>'name' = key),"
	"  if_running => coalesce($3::text, 'error'), if_failed => coalesce($4::text, 'error')"
	") AS run_id";

static const char field_markup[] =
	"<div class='field'><label for='field{position}'>{name} <code>{type}</code></label>"
	"{!is_choice}<input id='field{position}' name='" PREFIX "{name}' type='{input}' value='{value}'"
	" autocomplete='off' {?required}required{/}>{/}"
	"{?is_choice}<select id='field{position}' name='" PREFIX "{name}' {?required}required{/}>"
	"<option></option><option {?is_true}selected{/}>true</option>"
	"<option {?is_false}selected{/}>false</option></select>{/}"
	"{!required}<small>If left empty: {?preset}<code>{preset}</code>{/}{!preset}null{/}</small>{/}"
	"</div>";

static const char choices_markup[] =
	"<details {?$do}open{/}><summary>If there is an unfinished run already</summary>"
	"<div class='field'><label for='if_running'>Queued or running <code>if_running</code></label>"
	"<select id='if_running' name='if_running'><option value='error'>Do not start</option>"
	"<option value='skip'>Show that run</option><option value='queue'>Start after it</option>"
	"</select></div>"
	"<div class='field'><label for='if_failed'>Failed part-way <code>if_failed</code></label>"
	"<select id='if_failed' name='if_failed'><option value='error'>Do not start</option>"
	"<option value='resume'>Resume it</option>"
	"<option value='new'>Start anew, which may write rows twice</option></select></div></details>"
	"<div class='actions'><button class='primary' name='do' value='start'>Run</button>"
	"<a class='button' href='/{@}'>Cancel</a></div>";

static void
write_element(FILE *out, const char *text)
{
	fputc('"', out);
	for (; *text != '\0'; text++)
	{
		if (*text == '"' || *text == '\\')
			fputc('\\', out);
		fputc(*text, out);
	}
	fputc('"', out);
}

/* The parameters that were filled in, as a text[] of names and values in turn. */
static char *
given_parameters(const BxRequest *request)
{
	const char *separator = "";
	BxText text;
	FILE *out = bx_text_open(&text);

	fputc('{', out);
	for (const BxField *field = request->fields; field != nullptr; field = field->next)
	{
		if (strncmp(field->name, PREFIX, strlen(PREFIX)) != 0 || field->size == 0)
			continue;
		fputs(separator, out);
		write_element(out, field->name + strlen(PREFIX));
		fputc(',', out);
		write_element(out, field->value);
		separator = ",";
	}
	fputc('}', out);
	return bx_text_close(&text);
}

static void
show_form(BxRequest *request)
{
	BxRow job = bx_page_subject(request, job_sql, "job");
	char *given = given_parameters(request);
	BxRow fields = bx_query(request, fields_sql, bx_row_text(job, "job"), given);

	bx_html(request, job,
			"<div class='heading'><div><h1>Run <a href='" BX_JOB_URL "'>{job}</a></h1>"
			"<p>{comment}</p></div></div>"
			"<section class='form'><form method='post' action='" BX_START_URL "'>");
	if (!bx_row_exists(fields))
		fputs("<p class='quiet'>This job has no parameters.</p>", request->out);
	bx_html_each(request, fields, field_markup);
	bx_html(request, job, choices_markup);
	fputs("</form></section>", request->out);
	free(given);
}

static void
start_job(BxRequest *request)
{
	char *given = given_parameters(request);
	BxRow run =
		bx_query(request, start_sql, bx_request_field(request, "job"), given,
				 bx_request_field(request, "if_running"), bx_request_field(request, "if_failed"));

	bx_html(request, run, "/run{@}&run={run_id}");
	free(given);
}

const BxPage bx_start_page = {
	.path = "/start",
	.title = "Run {$job}",
	.section = "jobs",
	.is_form = true,
	.show = show_form,
	.change = start_job,
};
