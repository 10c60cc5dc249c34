/*
 * run.c
 *		The rows of runs.
 */
#include "postgres.h"

#include "catalog/journal.h"
#include "catalog/run.h"
#include "catalog/sql.h"
#include "catalog/unit.h"
#include "shared/wake.h"

#define SELECT_RUNS                                                                                \
	"SELECT id, job, definition_id, owner::oid, params, status, attempt,"                          \
	" home, root_id, parent_step_id, entry_step_id, tuning,"                                       \
	" entry_step, queued_at, start_at, steps, sqlstate, error FROM batchx.run"

#define SAVE_RUN                                                                                   \
	"UPDATE batchx.run SET definition_id = $2, owner = $3, params = $4, status = $5,"              \
	" attempt = $6, home = coalesce($7, home), entry_step_id = nullif($8, 0), tuning = $9,"        \
	" start_at = $10, steps = $11, sqlstate = $12, error = $13, entry_step = $15,"                 \
	" started_at = coalesce(started_at, CASE WHEN $5 = 'running' THEN clock_timestamp() END),"     \
	" finished_at = CASE WHEN NOT $14 THEN coalesce(finished_at, clock_timestamp()) END"

#define SAVE_ARGS(r)                                                                               \
	BX_INT((r)->id), BX_INT((r)->definition_id), BX_OID((r)->owner), BX_JSON((r)->params),         \
		BX_TEXT(bx_status_names[(r)->status]), BX_INT((r)->attempt),                               \
		BX_TEXT((r)->copied ? nullptr : bx_extension_home()), BX_INT((r)->entry_step_id),          \
		BX_JSON((r)->tuning), BX_TIME((r)->start_at), BX_INT((r)->steps),                          \
		BX_TEXT((r)->failure.sqlstate), BX_TEXT((r)->failure.text),                                \
		BX_BOOL(bx_is_active((r)->status)), BX_TEXT((r)->entry_step)

#define UNFINISHED " WHERE job = $1 COLLATE \"C\" AND status NOT IN ('completed', 'abandoned')"
#define SAME_PARAMS " AND jsonb_hash(params) = jsonb_hash($2) AND params = $2"

static BxRun *
read_run(const BxRows *rows, int row)
{
	BxRun *run = palloc(sizeof(BxRun));
	int column = 0;

	run->id = bx_rows_int(rows, row, column++);
	run->job = bx_rows_text(rows, row, column++);
	run->definition_id = bx_rows_int(rows, row, column++);
	run->owner = bx_rows_oid(rows, row, column++);
	run->params = bx_rows_json(rows, row, column++);
	run->status = bx_word_index(bx_status_names, bx_rows_text(rows, row, column++));
	run->attempt = bx_rows_int32(rows, row, column++);
	run->copied = strcmp(bx_rows_text(rows, row, column++), bx_extension_home()) != 0;
	run->root_id = bx_rows_int(rows, row, column++);
	run->parent_step_id = bx_rows_int(rows, row, column++);
	run->entry_step_id = bx_rows_int(rows, row, column++);
	run->tuning = bx_rows_json(rows, row, column++);
	run->entry_step = bx_rows_text(rows, row, column++);
	run->queued_at = bx_rows_int(rows, row, column++);
	run->start_at = bx_rows_int(rows, row, column++);
	run->steps = bx_rows_int32(rows, row, column++);
	run->failure.sqlstate = bx_rows_text(rows, row, column++);
	run->failure.text = bx_rows_text(rows, row, column);
	return run;
}

BxRun *
bx_run_find(int64 id)
{
	BxRows *rows = bx_sql(SELECT_RUNS " WHERE id = $1", BX_INT(id));

	return rows->count > 0 ? read_run(rows, 0) : nullptr;
}

void
bx_run_missing(int64 id)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("run " INT64_FORMAT " does not exist", id),
			errhint("The view batch_runs lists the runs."));
}

int64
bx_run_root(int64 id)
{
	return bx_rows_int(bx_sql("SELECT (SELECT root_id FROM batchx.run WHERE id = $1)", BX_INT(id)),
					   0, 0);
}

int64
bx_run_latest(const char *job)
{
	return bx_rows_int(bx_sql("SELECT (SELECT id FROM batchx.run WHERE job >= $1 AND job <= $1"
							  " ORDER BY job DESC, id DESC LIMIT 1)",
							  BX_TEXT(job)),
					   0, 0);
}

static void
announce(const BxRun *run, const char *event, const char *detail)
{
	bx_event_add(run->id, nullptr, event, detail);
	bx_wake_listeners(psprintf("{\"run_id\": " INT64_FORMAT ", \"status\": \"%s\"}", run->id,
							   bx_status_names[run->status]));
	if (!bx_is_active(run->status))
		bx_wake_topic(bx_topic(BX_TOPIC_RUN, run->id));
}

void
bx_run_insert(BxRun *run)
{
	BxRows *rows =
		bx_sql("INSERT INTO batchx.run (id, job, definition_id, owner, params, status, home,"
			   "  root_id, parent_step_id, parent_run_id, start_at, steps)"
			   " SELECT id, $1, $2, $3, $4, 'queued', $9,"
			   "  coalesce(nullif($5, 0), id), nullif($6, 0),"
			   "  (SELECT run_id FROM batchx.step WHERE id = $6), $7, $8"
			   " FROM nextval('batchx.run_id_seq') id RETURNING id, root_id",
			   BX_TEXT(run->job), BX_INT(run->definition_id), BX_OID(run->owner),
			   BX_JSON(run->params), BX_INT(run->root_id), BX_INT(run->parent_step_id),
			   BX_TIME(run->start_at), BX_INT(run->steps), BX_TEXT(bx_extension_home()));

	run->id = bx_rows_int(rows, 0, 0);
	run->root_id = bx_rows_int(rows, 0, 1);
	run->status = BX_QUEUED;
	run->attempt = 1;
	announce(run, "queued", nullptr);
}

void
bx_run_save(const BxRun *run)
{
	bx_sql(SAVE_RUN " WHERE id = $1", SAVE_ARGS(run));
}

/* Its step is then the first that failed, else the first that is unfinished, else the last. */
static void
save_with_figures(const BxRun *run)
{
	bx_sql(SAVE_RUN
		   ", (read, written, skipped, percent) = (SELECT read, written, skipped,"
		   "  CASE WHEN $5 = 'completed' THEN 100.0 ELSE percent END"
		   "  FROM batchx.run_figures WHERE id = $1),"
		   " step = (SELECT name FROM batchx.step"
		   "  WHERE run_id = $1 AND kind NOT IN ('sequence', 'parallel')"
		   "  ORDER BY CASE WHEN $5 = 'completed' OR status = 'completed' OR replay THEN NULL"
		   "   ELSE ARRAY[(status <> 'failed')::int, seq] END, seq DESC LIMIT 1)"
		   " WHERE id = $1",
		   SAVE_ARGS(run));
}

void
bx_run_set_status(BxRun *run, BxStatus status, const char *event, const char *detail)
{
	run->status = status;
	if (bx_is_active(status) || status == BX_ABANDONED)
		bx_run_save(run);
	else
		save_with_figures(run);
	announce(run, event ? event : bx_status_names[status], detail);
}

void
bx_run_forget_failure(BxRun *run)
{
	if (run->failure.sqlstate != nullptr && !bx_unit_on_failure_pending(run->id))
		run->failure = (BxFailure) {};
}

List *
bx_runs_unfinished(const char *job, Jsonb *params)
{
	BxRows *rows;
	List *runs = NIL;

	/* "+ 0" keeps the planner from walking the job's whole history in order. */
	if (params != nullptr)
		rows = bx_sql(SELECT_RUNS UNFINISHED SAME_PARAMS " ORDER BY id + 0 DESC", BX_TEXT(job),
					  BX_JSON(params));
	else
		rows = bx_sql(SELECT_RUNS UNFINISHED " ORDER BY id + 0 DESC", BX_TEXT(job));
	for (int i = 0; i < rows->count; i++)
		runs = lappend(runs, read_run(rows, i));
	return runs;
}

int64
bx_run_active_before(const char *job, Jsonb *params, int64 id)
{
	List *runs = bx_runs_unfinished(job, params);
	ListCell *cell;

	foreach(cell, runs)
	{
		BxRun *run = lfirst(cell);

		if (run->id < id && bx_is_active(run->status) && !run->copied)
			return run->id;
	}
	return 0;
}

bool
bx_run_holds_input(int64 id)
{
	return bx_sql(
			   "WITH RECURSIVE s AS (SELECT id, child_run_id FROM batchx.step WHERE run_id = $1"
			   "  UNION ALL SELECT c.* FROM s, LATERAL (SELECT id, child_run_id FROM batchx.step"
			   "   WHERE run_id = s.child_run_id OFFSET 0) c)"
			   " SELECT FROM s, LATERAL"
			   "  (SELECT FROM batchx.staged WHERE step_id = s.id AND precious LIMIT 1) d LIMIT 1",
			   BX_INT(id))
			   ->count > 0;
}

char *
bx_run_progress(int64 id)
{
	BxRows *rows =
		bx_sql("SELECT format('%s %s%s: %s read, %s written, %s skipped%s', progress, status,"
			   " CASE WHEN status <> 'completed' THEN ' at step \"' || step || '\"' END,"
			   " read, written, skipped, '; waiting for ' || waiting)"
			   " FROM batchx.runs WHERE run_id = $1",
			   BX_INT(id));

	return rows->count > 0 ? bx_rows_text(rows, 0, 0) : "gone";
}
