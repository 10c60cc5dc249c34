/*
 * history.c
 *		Delete old runs.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/history.h"
#include "catalog/sql.h"
#include "shared/wake.h"

#define BATCH 10000

/* Few steps have anything staged, so this starts from them. */
#define HOLDERS                                                                                    \
	"SELECT (SELECT run_id FROM batchx.step WHERE id = d.step_id) AS run_id"                       \
	" FROM (SELECT DISTINCT step_id FROM batchx.staged WHERE precious) d"

/* "ids" is a result with one bigint[], which is NULL for no runs. */
static int64
delete_runs(const BxRows *ids)
{
	BxArg runs = BX_ARG(INT8ARRAYOID, bx_rows_datum(ids, 0, 0), false);
	BxRows *files;

	if (bx_rows_isnull(ids, 0, 0))
		return 0;
	files = bx_sql("WITH s AS (DELETE FROM batchx.step WHERE run_id = ANY ($1) RETURNING id),"
				   " u AS (DELETE FROM batchx.unit WHERE run_id = ANY ($1)),"
				   " c AS (DELETE FROM batchx.context WHERE run_id = ANY ($1)),"
				   " e AS (DELETE FROM batchx.event WHERE run_id = ANY ($1)),"
				   " x AS (DELETE FROM batchx.reject WHERE run_id = ANY ($1)),"
				   " d AS (DELETE FROM batchx.staged WHERE step_id = ANY (ARRAY(TABLE s))"
				   "  RETURNING file)"
				   " SELECT file FROM d WHERE file IS NOT NULL",
				   runs);
	for (int i = 0; i < files->count; i++)
		bx_wake_unlink(bx_rows_text(files, i, 0));
	bx_sql("UPDATE batchx.job j SET last_success_at = r.at"
		   " FROM (SELECT job, max(finished_at) FILTER (WHERE status = 'completed') AS at"
		   "  FROM batchx.run WHERE id = ANY ($1) GROUP BY job) r"
		   " WHERE j.name = r.job AND r.at > coalesce(j.last_success_at, '-infinity')",
		   runs);
	return (int64) bx_sql("DELETE FROM batchx.run WHERE id = ANY ($1)", runs)->processed;
}

int64
bx_history_purge(TimestampTz before, const char *job, Oid role, int64 limit)
{
	int64 total = 0;
	int64 deleted;

	do
	{
		deleted = delete_runs(bx_sql(
			"SELECT array_agg(id) FROM (SELECT id FROM batchx.run r"
			" WHERE status IN ('completed', 'abandoned') AND finished_at < $1"
			" AND job IN (SELECT name FROM batchx.job"
			"  WHERE name = coalesce($2, name) AND pg_has_role($3, owner, 'USAGE'))"
			" AND id <> ALL (ARRAY(" HOLDERS "))"
			" AND (root_id = id OR (SELECT finished_at IS NOT NULL AND status IN"
			"  ('completed', 'abandoned') FROM batchx.run WHERE id = r.root_id) IS NOT FALSE)"
			" LIMIT $4 FOR UPDATE SKIP LOCKED) old",
			BX_TIME(before), BX_TEXT(job), BX_OID(role), BX_INT(Min(limit - total, BATCH))));
		total += deleted;
	} while (deleted == BATCH && total < limit);
	return total;
}

void
bx_history_drop(const char *job)
{
	while (delete_runs(bx_sql(
			   "SELECT array_agg(id) FROM (SELECT id FROM batchx.run WHERE job = $1 LIMIT $2) r",
			   BX_TEXT(job), BX_INT(BATCH))) > 0)
		CHECK_FOR_INTERRUPTS();
}

int64
bx_history_holder(const char *job)
{
	return bx_rows_int(bx_sql("SELECT max(run_id) FROM (" HOLDERS ") h"
							  " WHERE (SELECT job FROM batchx.run WHERE id = h.run_id) = $1",
							  BX_TEXT(job)),
					   0, 0);
}
