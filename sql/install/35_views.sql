
/*
 * The views of jobs and runs.  An owner sees everything of a job, a grantee all
 * but its rejects, and pg_monitor the status and counts of every job.
 */

CREATE VIEW batchx.owned_jobs AS
SELECT name FROM batchx.job WHERE pg_has_role(owner, 'USAGE');

CREATE VIEW batchx.usable_jobs AS
TABLE batchx.owned_jobs
UNION ALL
SELECT job FROM batchx.job_grant WHERE pg_has_role(grantee, 'USAGE');

CREATE FUNCTION batchx.in_readers_order_support(internal) RETURNS internal
	LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'bx_in_readers_order_support';
CREATE FUNCTION batchx.in_readers_order() RETURNS boolean
	LANGUAGE c STABLE PARALLEL SAFE SUPPORT batchx.in_readers_order_support
	AS 'MODULE_PATHNAME', 'bx_in_readers_order';
COMMENT ON FUNCTION batchx.in_readers_order IS
	'True.  It lets the ORDER BY of a query on a view pass the security barrier.';

-- The range, where "=" would do, keeps the search for the last run on the index by job.
CREATE VIEW batch_jobs WITH (security_barrier) AS
SELECT j.name AS job, (SELECT rolname FROM pg_roles WHERE oid = j.owner::oid) AS owner, j.comment,
	   CASE WHEN m.may THEN d.body ->> 'params' END AS params,
	   l.id AS last_run_id,
	   CASE WHEN l.finished_at IS NOT NULL THEN l.status
			ELSE (SELECT status FROM batchx.active_runs WHERE id = l.id) END AS last_status,
	   l.finished_at AS last_finished_at,
	   greatest(j.last_success_at,
				(SELECT finished_at FROM batchx.run
				 WHERE job >= j.name AND job <= j.name AND status = 'completed'
				 ORDER BY job DESC, finished_at DESC LIMIT 1)) AS last_success_at,
	   CASE WHEN m.may THEN d.body -> 'parameters' END AS parameters,
	   d.body -> 'flow' AS flow
FROM batchx.job j
JOIN batchx.definition d ON d.id = j.definition_id
LEFT JOIN LATERAL (SELECT id, status, finished_at FROM batchx.run
				   WHERE job >= j.name AND job <= j.name
				   ORDER BY job DESC, id DESC LIMIT 1) l ON true,
LATERAL (SELECT j.name IN (TABLE batchx.usable_jobs) AS may) m
WHERE (SELECT pg_has_role('pg_monitor', 'USAGE')) OR m.may;

CREATE VIEW batch_runs WITH (security_barrier) AS
SELECT run_id, job, status, step, progress, read, written, skipped,
	   CASE WHEN job IN (TABLE batchx.usable_jobs) THEN params END AS params,
	   attempt, queued_at, started_at, finished_at, duration, waiting,
	   CASE WHEN job IN (TABLE batchx.usable_jobs) THEN error END AS error,
	   sqlstate, percent, parent_run_id,
	   (SELECT p.id FROM batchx.run p WHERE p.job >= runs.job AND (p.job, p.id) < (runs.job, run_id)
		ORDER BY p.job DESC, p.id DESC LIMIT 1) AS previous_run_id
FROM batchx.runs
WHERE ((SELECT pg_has_role('pg_monitor', 'USAGE')) OR job IN (TABLE batchx.usable_jobs))
  AND batchx.in_readers_order()
ORDER BY run_id;

CREATE VIEW batch_steps WITH (security_barrier) AS
SELECT run_id, job, step, status, exit_status, progress, percent, read, written, filtered, skipped,
	   chunks, retries, items_per_second, eta, workers, started_at, finished_at, waiting, sqlstate,
	   CASE WHEN job IN (TABLE batchx.usable_jobs) THEN error END AS error,
	   kind, parent, position, child_run_id
FROM batchx.steps
WHERE ((SELECT pg_has_role('pg_monitor', 'USAGE')) OR job IN (TABLE batchx.usable_jobs))
  AND batchx.in_readers_order()
ORDER BY run_id, position;

CREATE VIEW batch_rejects WITH (security_barrier) AS
SELECT x.id AS reject_id, x.run_id, r.job, x.step, x.phase, x.location, x.item, x.sqlstate, x.error
FROM batchx.reject x
JOIN batchx.run r ON r.id = x.run_id
WHERE r.job IN (TABLE batchx.owned_jobs) AND batchx.in_readers_order()
ORDER BY x.run_id, x.id;

CREATE VIEW batch_events WITH (security_barrier) AS
SELECT e.run_id, r.job, e.step, e.at, e.event,
	   CASE WHEN r.job IN (TABLE batchx.usable_jobs) THEN e.detail END AS detail
FROM batchx.event e
JOIN batchx.run r ON r.id = e.run_id
WHERE ((SELECT pg_has_role('pg_monitor', 'USAGE')) OR r.job IN (TABLE batchx.usable_jobs))
  AND batchx.in_readers_order()
ORDER BY e.run_id, e.id;

GRANT SELECT ON batch_jobs, batch_runs, batch_steps, batch_rejects, batch_events TO PUBLIC;
