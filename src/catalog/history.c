/*
 * history.c
 *		Delete old runs.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "catalog/history.h"
#include "catalog/sql.h"
#include "catalog/staged.h"

/*
 * Runs go so many at a time.  Each batch starts where the last ended, as the
 * index still has what this transaction has deleted.
 */
constexpr int BATCH = 10000;

/* Few steps have anything staged, so this starts from them. */
#define HOLDERS                                                                                    \
	"SELECT (SELECT run_id FROM batchx.step WHERE id = d.step_id) AS run_id"                       \
	" FROM (SELECT DISTINCT step_id FROM batchx.staged WHERE precious) d"

/* The first column of "batch" is a bigint[], which is NULL for no runs. */
static int64
delete_runs(const BxRows *batch)
{
	BxArg runs = BX_ARG(INT8ARRAYOID, bx_rows_datum(batch, 0, 0), false);

	if (bx_rows_isnull(batch, 0, 0))
		return 0;
	bx_staged_free_steps(bx_rows_datum(bx_sql("SELECT ARRAY(SELECT id FROM batchx.step"
											  " WHERE run_id = ANY ($1) AND status <> 'completed')",
											  runs),
									   0, 0));
	return bx_rows_int(
		bx_sql(
			"WITH s AS (DELETE FROM batchx.step WHERE run_id = ANY ($1)),"
			" u AS (DELETE FROM batchx.unit WHERE run_id = ANY ($1)),"
			" c AS (DELETE FROM batchx.context WHERE run_id = ANY ($1)),"
			" e AS (DELETE FROM batchx.event WHERE run_id = ANY ($1)),"
			" x AS (DELETE FROM batchx.reject WHERE run_id = ANY ($1)),"
			" r AS (DELETE FROM batchx.run WHERE id = ANY ($1) RETURNING job, status, finished_at),"
			" j AS (UPDATE batchx.job j SET last_success_at = l.at"
			"  FROM (SELECT job, max(finished_at) AS at FROM r"
			"   WHERE status = 'completed' GROUP BY job) l"
			"  WHERE j.name = l.job AND l.at > coalesce(j.last_success_at, '-infinity'))"
			" SELECT count(*) FROM r",
			runs),
		0, 0);
}

static int64
purge_status(const char *status, TimestampTz before, const char *job, Oid role, int64 limit)
{
	TimestampTz from = DT_NOBEGIN;
	int64 total = 0;
	int64 deleted = BATCH;

	while (deleted == BATCH && total < limit)
	{
		BxRows *batch = bx_sql(
			"SELECT array_agg(id), max(finished_at) FROM (SELECT id, finished_at FROM batchx.run r"
			" WHERE status = $1 AND finished_at >= $2 AND finished_at < $3"
			" AND (job IN (SELECT name FROM batchx.job"
			"  WHERE name = coalesce($4, name) AND pg_has_role($5, owner, 'USAGE'))) IS TRUE"
			" AND id + 0 NOT IN (" HOLDERS ")"
			" AND (root_id = id OR (SELECT status IN ('completed', 'abandoned')"
			"  FROM batchx.run WHERE id = r.root_id) IS NOT FALSE)"
			" ORDER BY finished_at LIMIT $6 FOR UPDATE SKIP LOCKED) old",
			BX_TEXT(status), BX_TIME(from), BX_TIME(before), BX_TEXT(job), BX_OID(role),
			BX_INT(Min(limit - total, BATCH)));

		from = bx_rows_int(batch, 0, 1);
		deleted = delete_runs(batch);
		total += deleted;
	}
	return total;
}

int64
bx_history_purge(TimestampTz before, const char *job, Oid role, int64 limit)
{
	int64 completed = purge_status("completed", before, job, role, limit);

	return completed + purge_status("abandoned", before, job, role, limit - completed);
}

void
bx_history_drop(const char *job)
{
	int64 after = 0;
	BxRows *batch;

	do
	{
		batch = bx_sql("SELECT array_agg(id), max(id) FROM (SELECT id FROM batchx.run"
					   " WHERE (job, id) > ($1, $2) AND job <= $1 ORDER BY job, id LIMIT $3) r",
					   BX_TEXT(job), BX_INT(after), BX_INT(BATCH));
		after = bx_rows_int(batch, 0, 1);
	} while (delete_runs(batch) > 0);
}

int64
bx_history_holder(const char *job)
{
	return bx_rows_int(bx_sql("SELECT max(run_id) FROM (" HOLDERS ") h"
							  " WHERE (SELECT job FROM batchx.run WHERE id = h.run_id) = $1",
							  BX_TEXT(job)),
					   0, 0);
}
