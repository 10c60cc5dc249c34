/*
 * visit.c
 *		The rows of steps.
 */
#include "postgres.h"

#include "catalog/sql.h"
#include "catalog/staged.h"
#include "catalog/visit.h"

#define COLUMNS                                                                                    \
	"id, run_id, parent_id, name, kind, status, exit_status, replay, passed, gated, child_run_id," \
	" seq, token::text, spec, source, sqlstate, error"
#define SELECT_VISITS "SELECT " COLUMNS " FROM batchx.step"

static BxVisit *
read_visit(const BxRows *rows, int row)
{
	BxVisit *visit;
	int column = 0;

	if (row >= rows->count)
		return nullptr;
	visit = palloc(sizeof(BxVisit));
	visit->id = bx_rows_int(rows, row, column++);
	visit->run_id = bx_rows_int(rows, row, column++);
	visit->parent_id = bx_rows_int(rows, row, column++);
	visit->name = bx_rows_text(rows, row, column++);
	visit->kind = bx_rows_text(rows, row, column++);
	visit->status = bx_word_index(bx_status_names, bx_rows_text(rows, row, column++));
	visit->exit_status = bx_rows_text(rows, row, column++);
	visit->replay = bx_rows_bool(rows, row, column++);
	visit->passed = bx_rows_bool(rows, row, column++);
	visit->gated = bx_rows_bool(rows, row, column++);
	visit->child_run_id = bx_rows_int(rows, row, column++);
	visit->seq = bx_rows_int(rows, row, column++);
	visit->token = bx_rows_text(rows, row, column++);
	visit->spec = bx_rows_json(rows, row, column++);
	visit->source = bx_rows_json(rows, row, column++);
	visit->failure.sqlstate = bx_rows_text(rows, row, column++);
	visit->failure.text = bx_rows_text(rows, row, column);
	return visit;
}

static List *
read_visits(const BxRows *rows)
{
	List *visits = NIL;

	for (int i = 0; i < rows->count; i++)
		visits = lappend(visits, read_visit(rows, i));
	return visits;
}

BxVisit *
bx_visit_find(int64 id)
{
	return read_visit(bx_sql(SELECT_VISITS " WHERE id = $1", BX_INT(id)), 0);
}

BxVisit *
bx_visit_child(int64 parent_id, const char *name)
{
	return read_visit(bx_sql(SELECT_VISITS " WHERE parent_id = $1 AND name = $2", BX_INT(parent_id),
							 BX_TEXT(name)),
					  0);
}

BxVisit *
bx_visit_next_replay(int64 run_id, const char *name, int64 after)
{
	return read_visit(bx_sql(SELECT_VISITS " WHERE run_id = $1 AND name = $2 AND replay"
										   " AND seq > $3 ORDER BY seq LIMIT 1",
							 BX_INT(run_id), BX_TEXT(name), BX_INT(after)),
					  0);
}

List *
bx_visits_of_run(int64 run_id)
{
	return read_visits(bx_sql(SELECT_VISITS " WHERE run_id = $1 ORDER BY seq", BX_INT(run_id)));
}

List *
bx_visits_active(int64 run_id)
{
	return read_visits(bx_sql(SELECT_VISITS
							  " WHERE run_id = $1 AND status IN ('queued', 'running') ORDER BY seq",
							  BX_INT(run_id)));
}

List *
bx_visits_unfinished(int64 run_id)
{
	return read_visits(bx_sql(SELECT_VISITS
							  " WHERE run_id = $1 AND status IN ('failed', 'stopped') ORDER BY seq",
							  BX_INT(run_id)));
}

List *
bx_visit_children(int64 parent_id)
{
	return read_visits(
		bx_sql(SELECT_VISITS " WHERE parent_id = $1 ORDER BY seq", BX_INT(parent_id)));
}

/* "+ 0" leads to the index of active steps, which does not have those that have ended. */
bool
bx_visit_has_active_child(const BxVisit *visit)
{
	return bx_sql("SELECT FROM batchx.step WHERE run_id = $1 AND status IN ('queued', 'running')"
				  " AND parent_id + 0 = $2 LIMIT 1",
				  BX_INT(visit->run_id), BX_INT(visit->id))
			   ->count > 0;
}

BxVisit *
bx_visit_insert(int64 run_id, int64 parent_id, const char *name, const char *kind, int leaves,
				Jsonb *spec)
{
	return read_visit(
		bx_sql("INSERT INTO batchx.step (run_id, parent_id, name, kind, leaves, spec, status)"
			   " VALUES ($1, nullif($2, 0), $3, $4, $5, $6, 'queued') RETURNING " COLUMNS,
			   BX_INT(run_id), BX_INT(parent_id), BX_TEXT(name), BX_TEXT(kind), BX_INT(leaves),
			   BX_JSON(spec)),
		0);
}

static void
save(const BxVisit *visit, bool last)
{
	bx_sql("UPDATE batchx.step SET status = $2, exit_status = $3, replay = $4, passed = $5,"
		   " gated = $6, child_run_id = nullif($7, 0), source = $8, sqlstate = $9, error = $10,"
		   " finished_at = CASE WHEN NOT $11 THEN coalesce(finished_at, clock_timestamp()) END,"
		   " spec = $12, seq = CASE WHEN $13 THEN nextval('batchx.step_seq_seq') ELSE seq END"
		   " WHERE id = $1",
		   BX_INT(visit->id), BX_TEXT(bx_status_names[visit->status]), BX_TEXT(visit->exit_status),
		   BX_BOOL(visit->replay), BX_BOOL(visit->passed), BX_BOOL(visit->gated),
		   BX_INT(visit->child_run_id), BX_JSON(visit->source), BX_TEXT(visit->failure.sqlstate),
		   BX_TEXT(visit->failure.text), BX_BOOL(bx_is_active(visit->status)), BX_JSON(visit->spec),
		   BX_BOOL(last));
}

void
bx_visit_save(const BxVisit *visit)
{
	save(visit, false);
}

void
bx_visit_save_last(const BxVisit *visit)
{
	save(visit, true);
}

bool
bx_visit_begin(BxVisit *visit)
{
	int64 id = visit->id;

	if (visit->status != BX_QUEUED)
		return false;
	visit->status = BX_RUNNING;
	while (id != 0)
	{
		BxRows *rows =
			bx_sql("UPDATE batchx.step s SET status = 'running',"
				   " started_at = coalesce(started_at, clock_timestamp()),"
				   " resumed_at = clock_timestamp(), (resumed_read, resumed_done) ="
				   "  (SELECT coalesce(max(read), 0), coalesce(nullif(max(done), 'NaN'), 0)"
				   "   FROM batchx.unit_sums WHERE step_id = $1)"
				   " WHERE id = $1 AND status = 'queued' RETURNING parent_id",
				   BX_INT(id));

		id = rows->count > 0 ? bx_rows_int(rows, 0, 0) : 0;
	}
	return true;
}

void
bx_visit_set_source(int64 id, Jsonb *source, bool consumes, int workers)
{
	bx_sql("UPDATE batchx.step SET source = $2, consumes = $3, workers = $4 WHERE id = $1",
		   BX_INT(id), BX_JSON(source), BX_BOOL(consumes), BX_INT(workers));
}

void
bx_visit_fold(int64 id)
{
	bx_sql("WITH freed AS (DELETE FROM batchx.unit WHERE step_id = $1)"
		   " UPDATE batchx.step s SET spec = NULL, source = NULL, read = u.read,"
		   "  written = u.written, filtered = u.filtered, skipped = u.skipped, chunks = u.chunks,"
		   "  retries = u.retries, done = u.done"
		   " FROM batchx.unit_sums u WHERE s.id = $1 AND u.step_id = $1",
		   BX_INT(id));
	bx_staged_free(id);
}

void
bx_visit_clear(BxVisit *visit, bool delete)
{
	/* The rejects of a step that consumes its source cannot be read again. */
	bx_sql("WITH freed AS (DELETE FROM batchx.unit WHERE step_id = $2)"
		   " DELETE FROM batchx.reject WHERE run_id = $1 AND step_id = $2"
		   " AND NOT (SELECT consumes FROM batchx.step WHERE id = $2)",
		   BX_INT(visit->run_id), BX_INT(visit->id));
	bx_staged_free(visit->id);
	if (delete)
		bx_sql("DELETE FROM batchx.step WHERE id = $1", BX_INT(visit->id));
	else
		*visit = *read_visit(
			bx_sql("UPDATE batchx.step SET status = 'stopped', exit_status = NULL,"
				   " child_run_id = NULL, token = DEFAULT, spec = NULL, source = NULL,"
				   " workers = NULL, read = 0, written = 0, filtered = 0, skipped = 0, chunks = 0,"
				   " retries = 0, done = NULL, started_at = NULL, sqlstate = NULL, error = NULL"
				   " WHERE id = $1 RETURNING " COLUMNS,
				   BX_INT(visit->id)),
			0);
}

char *
bx_visit_count(int64 id, const char *name)
{
	BxRows *rows = bx_sql("SELECT CASE $2 WHEN 'read' THEN read WHEN 'written' THEN written"
						  " WHEN 'filtered' THEN filtered WHEN 'skipped' THEN skipped END::text"
						  " FROM batchx.unit_sums WHERE step_id = $1",
						  BX_INT(id), BX_TEXT(name));

	return rows->count > 0 ? bx_rows_text(rows, 0, 0) : nullptr;
}
