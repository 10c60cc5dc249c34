/*
 * table.c
 *		Show rows as a table, whole or a page at a time.
 */
#include "console/table.h"

constexpr int PAGE_SIZE = 25;

static void
write_rows(BxRequest *request, const BxTable *table, BxRow row, int count)
{
	if (count == 0)
	{
		fprintf(request->out, "<p class='empty'>%s</p>", table->empty);
		return;
	}

	fprintf(request->out, "<table class='%s%s'><thead><tr>%s</tr></thead><tbody>", table->name,
			table->folds ? " folds" : "", table->head);
	for (; row.number < count; row.number++)
		bx_html(request, row, table->row);
	fputs("</tbody></table>", request->out);
}

void
bx_table(BxRequest *request, const BxTable *table, BxRow rows)
{
	write_rows(request, table, rows, bx_row_count(rows));
}

static void
write_link(BxRequest *request, const BxTable *table, const char *link, long offset,
		   const char *label)
{
	fputs("<a class='button' href='", request->out);
	bx_html(request, BX_NO_ROW, link);
	fprintf(request->out, "&amp;%s=%ld#%s'>%s</a>", table->name, offset, table->name, label);
}

/*
 * Show the page that the request asks for.  The query gets the subject as $1,
 * its LIMIT as $2 and its OFFSET as $3.  "link" is the markup of the page's URL.
 */
void
bx_table_paged(BxRequest *request, const BxTable *table, const char *sql, const char *subject,
			   const char *link)
{
	long offset = bx_request_number(request, table->name);
	char limit_text[24];
	char offset_text[24];
	BxRow rows;
	bool more;
	int count;

	/* One row too many tells whether there is a next page. */
	snprintf(limit_text, sizeof(limit_text), "%d", PAGE_SIZE + 1);
	snprintf(offset_text, sizeof(offset_text), "%ld", offset);
	rows = bx_query(request, sql, subject, limit_text, offset_text);
	more = bx_row_count(rows) > PAGE_SIZE;
	count = more ? PAGE_SIZE : bx_row_count(rows);

	write_rows(request, table, rows, count);
	if (offset == 0 && !more)
		return;

	fputs("<nav class='pager'>", request->out);
	if (count > 0)
		fprintf(request->out, "<span>%ld to %ld</span>", offset + 1, offset + count);
	if (offset > 0)
		write_link(request, table, link, offset > PAGE_SIZE ? offset - PAGE_SIZE : 0, "Previous");
	if (more)
		write_link(request, table, link, offset + PAGE_SIZE, "Next");
	fputs("</nav>", request->out);
}
