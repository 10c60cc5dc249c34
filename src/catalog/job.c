/*
 * job.c
 *		Jobs, their definitions and their grants.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "catalog/job.h"
#include "catalog/sql.h"
#include "shared/lock.h"

static BxJob *
read_job(const char *name, const BxRows *rows)
{
	BxJob *job;

	if (rows->count == 0)
		return nullptr;
	job = palloc(sizeof(BxJob));
	*job = (BxJob) {pstrdup(name), bx_rows_oid(rows, 0, 0), bx_rows_int(rows, 0, 1),
					bx_rows_json(rows, 0, 2), bx_rows_text(rows, 0, 3)};
	return job;
}

static BxJob *
require_found(const char *name, BxJob *job)
{
	if (job == nullptr)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("job \"%s\" does not exist", name),
				errhint("The view batch_jobs lists the jobs, and batch_define() makes one."));
	return job;
}

BxJob *
bx_job_find(const char *name)
{
	return read_job(name, bx_sql("SELECT owner::oid, definition_id, NULL::jsonb, comment"
								 " FROM batchx.job WHERE name = $1",
								 BX_TEXT(name)));
}

BxJob *
bx_job_get(const char *name)
{
	return require_found(name, bx_job_find(name));
}

BxJob *
bx_job_hold(const char *name)
{
	BxRows *rows;

	bx_lock_job_shared(name);
	rows = bx_sql("SELECT j.owner::oid, d.id, d.body, j.comment"
				  " FROM batchx.job j JOIN batchx.definition d ON d.id = j.definition_id"
				  " WHERE j.name = $1",
				  BX_TEXT(name));
	return require_found(name, read_job(name, rows));
}

void
bx_job_forget_definitions(const char *name)
{
	bx_sql("DELETE FROM batchx.definition WHERE job = $1 AND id NOT IN"
		   " (SELECT definition_id FROM batchx.run"
		   "  WHERE job = $1 COLLATE \"C\" AND status NOT IN ('completed', 'abandoned')"
		   "  UNION ALL SELECT r.definition_id FROM batchx.unit u, LATERAL"
		   "  (SELECT definition_id FROM batchx.run WHERE id = u.run_id OFFSET 0) r"
		   "  WHERE u.step_id IS NULL)",
		   BX_TEXT(name));
}

void
bx_job_store(const BxJob *job)
{
	bx_sql("WITH d AS (INSERT INTO batchx.definition (job, body) VALUES ($1, $3) RETURNING id)"
		   " INSERT INTO batchx.job AS j (name, owner, definition_id, comment)"
		   " SELECT $1, $2, id, $4 FROM d"
		   " ON CONFLICT (name)"
		   " DO UPDATE SET owner = $2, definition_id = excluded.definition_id, comment = $4",
		   BX_TEXT(job->name), BX_OID(job->owner), BX_JSON(job->body), BX_TEXT(job->comment));
}

void
bx_job_delete(const char *name)
{
	bx_sql("WITH d AS (DELETE FROM batchx.definition WHERE job = $1),"
		   " g AS (DELETE FROM batchx.job_grant WHERE job = $1),"
		   " c AS (DELETE FROM batchx.completion WHERE job = $1)"
		   " DELETE FROM batchx.job WHERE name = $1",
		   BX_TEXT(name));
}

Jsonb *
bx_job_body(int64 definition_id)
{
	BxRows *rows =
		bx_sql("SELECT body FROM batchx.definition WHERE id = $1", BX_INT(definition_id));

	return bx_rows_json(rows, 0, 0);
}

void
bx_job_require_owner(const BxJob *job)
{
	if (!has_privs_of_role(GetUserId(), job->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied: must be owner of job \"%s\"", job->name));
}

static bool
may_use(const BxJob *job)
{
	return has_privs_of_role(GetUserId(), job->owner) ||
		   bx_sql(
			   "SELECT FROM batchx.job_grant WHERE job = $1 AND pg_has_role($2, grantee, 'USAGE')",
			   BX_TEXT(job->name), BX_OID(GetUserId()))
				   ->count > 0;
}

void
bx_job_require_use(const BxJob *job)
{
	if (!may_use(job))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for job \"%s\"", job->name),
				errhint("Its owner can allow this with batch_grant()."));
}

void
bx_job_set_grant(const char *name, Oid role, bool granted)
{
	if (granted)
		bx_sql("INSERT INTO batchx.job_grant (job, grantee) SELECT $1, $2 WHERE NOT EXISTS"
			   " (SELECT FROM batchx.job_grant WHERE job = $1 AND grantee = $2)",
			   BX_TEXT(name), BX_OID(role));
	else
		bx_sql("DELETE FROM batchx.job_grant WHERE job = $1 AND grantee = $2", BX_TEXT(name),
			   BX_OID(role));
}

int64
bx_job_completion(const char *name, Jsonb *params)
{
	BxRows *rows = bx_sql("SELECT run_id FROM batchx.completion"
						  " WHERE job = $1 AND jsonb_hash(params) = jsonb_hash($2) AND params = $2",
						  BX_TEXT(name), BX_JSON(params));

	return rows->count > 0 ? bx_rows_int(rows, 0, 0) : 0;
}

void
bx_job_add_completion(int64 run_id)
{
	bx_sql("INSERT INTO batchx.completion (job, params, run_id)"
		   " SELECT job, params, id FROM batchx.run WHERE id = $1",
		   BX_INT(run_id));
}

void
bx_job_add_past_completions(const char *name)
{
	bx_sql("INSERT INTO batchx.completion (job, params, run_id)"
		   " SELECT $1, params, max(id) FROM batchx.run r"
		   " WHERE job = $1 AND status = 'completed' AND NOT EXISTS"
		   "  (SELECT FROM batchx.completion c WHERE c.job = $1"
		   "   AND jsonb_hash(c.params) = jsonb_hash(r.params) AND c.params = r.params)"
		   " GROUP BY params",
		   BX_TEXT(name));
}
