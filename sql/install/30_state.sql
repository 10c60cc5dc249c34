
/*
 * What the tables and the workers together say of runs and steps, for anyone.
 * The public views add who may see what.
 *
 * Only active rows need the workers, so each view is a union of those and the
 * rest, whose stored status an index can find.  The rest is picked outside the
 * union, by "shown": a branch with a WHERE clause is planned on its own, and
 * could not be read in the order of an index, nor probed for a join.
 */

CREATE FUNCTION batchx.worker_state(epoch bigint) RETURNS text
	LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'bx_worker_state';
CREATE FUNCTION batchx.holdup() RETURNS text
	LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'bx_holdup';
CREATE FUNCTION batchx.pool_full() RETURNS boolean
	LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'bx_pool_full';

-- Of what has not completed.
CREATE FUNCTION batchx.percent(done float8) RETURNS numeric
	LANGUAGE sql IMMUTABLE PARALLEL SAFE
	RETURN CASE WHEN done <> 'NaN' THEN round(least(100 * done, 99.9)::numeric, 1) END;

CREATE FUNCTION batchx.bar(percent numeric) RETURNS text
	LANGUAGE sql IMMUTABLE PARALLEL SAFE
	RETURN '[' || rpad(repeat('#', coalesce(floor(percent / 5)::int, 0)), 20, '.') || '] ' ||
		   lpad(coalesce(floor(percent)::int::text, '?'), 3) || '%';

-- A partition that has not said how far it is counts as unknown only once it has read something.
-- Unknown is NaN, which carries through any sum.
CREATE VIEW batchx.unit_sums AS
SELECT step_id, sum(read)::bigint AS read, sum(written)::bigint AS written,
	   sum(filtered)::bigint AS filtered, sum(skipped)::bigint AS skipped,
	   sum(chunks)::bigint AS chunks, sum(retries)::bigint AS retries,
	   CASE WHEN bool_or(done IS NULL AND read > 0) THEN 'NaN'
			ELSE coalesce(sum(weight * done) / nullif(sum(weight), 0), 0) END AS done
FROM batchx.unit
GROUP BY step_id;

-- A step, the steps inside it and those of its child runs, each with what it adds to the
-- step's share done.  Asking for the token keeps it from callers other than the views.
CREATE FUNCTION batchx.steps_in(step bigint, token uuid) RETURNS TABLE (id bigint, done float8)
	LANGUAGE sql STABLE SECURITY DEFINER PARALLEL RESTRICTED COST 1 ROWS 1
	SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
WITH RECURSIVE tree AS (
	SELECT id, status, done, child_run_id, leaves, 1::float8 AS share
	FROM batchx.step
	WHERE id = $1 AND token = $2
	UNION ALL
	SELECT c.id, c.status, c.done, c.child_run_id, c.leaves, t.share * c.leaves / c.whole
	FROM tree t,
		 LATERAL (SELECT *, t.leaves AS whole FROM batchx.step WHERE parent_id = t.id
				  UNION ALL
				  SELECT s.*, r.steps FROM batchx.run r JOIN batchx.step s ON s.run_id = r.id
				  WHERE r.id = t.child_run_id AND s.parent_id IS NULL OFFSET 0) c
	WHERE t.status <> 'completed')
SELECT id, share * CASE WHEN status = 'completed' THEN 1
						ELSE coalesce((SELECT done FROM batchx.unit_sums WHERE step_id = tree.id),
									  done, 0) END
FROM tree
$$;
GRANT EXECUTE ON FUNCTION batchx.steps_in TO PUBLIC;

CREATE VIEW batchx.live_units AS
SELECT u.run_id, u.step_id, w.state IS NOT NULL AS alive,
	   w.state IS NULL AND (u.status = 'running' OR batchx.holdup() IS NOT NULL) AS stranded,
	   CASE WHEN w.state IS NOT NULL THEN nullif(w.state, '')
			WHEN batchx.holdup() IS NOT NULL THEN batchx.holdup()
			WHEN u.parked OR u.due_at > statement_timestamp() THEN coalesce(u.waiting, 'a worker')
			WHEN batchx.pool_full() THEN 'a worker: there is no free worker'
			ELSE coalesce(u.waiting, 'a worker') END AS waiting
FROM batchx.unit u,
	 LATERAL (SELECT CASE WHEN u.status = 'running' THEN batchx.worker_state(u.epoch) END AS state
			  OFFSET 0) w
WHERE u.status IN ('queued', 'running') AND u.step_id IS NOT NULL;

CREATE VIEW batchx.active_runs AS
SELECT r.id, r.job, r.params, r.attempt, r.parent_run_id, r.queued_at, r.started_at,
	   r.finished_at, r.sqlstate, r.error,
	   CASE WHEN r.home <> here.home THEN 'stopped'
			WHEN r.status = 'running' AND u.stranded THEN 'queued'
			ELSE r.status END AS status,
	   CASE WHEN r.home = here.home THEN u.waiting END AS waiting
FROM batchx.run r, (SELECT (SELECT home FROM batchx.here)) here,
	 LATERAL (SELECT bool_or(stranded) AND NOT bool_or(alive) AS stranded,
					 CASE WHEN every(waiting IS NOT NULL)
						  THEN coalesce(max(waiting) FILTER (WHERE alive), max(waiting)) END AS waiting
			  FROM batchx.live_units
			  WHERE run_id = ANY (r.id || ARRAY(SELECT id FROM batchx.run
												WHERE root_id = r.id AND parent_step_id IS NOT NULL))) u
WHERE r.status IN ('queued', 'running', 'stopping');

-- These are stored when a run ends, so that only active runs pay for them.
CREATE VIEW batchx.run_figures AS
SELECT r.id, f.read, f.written, f.skipped, batchx.percent(f.done / r.steps) AS percent
FROM batchx.run r,
	 LATERAL (SELECT coalesce(sum(s.read + coalesce(u.read, 0)), 0)::bigint AS read,
					 coalesce(sum(s.written + coalesce(u.written, 0)), 0)::bigint AS written,
					 coalesce(sum(s.skipped + coalesce(u.skipped, 0)), 0)::bigint AS skipped,
					 coalesce(sum(CASE WHEN s.status = 'completed' THEN 1
									   WHEN s.kind = 'subjob'
									   THEN (SELECT sum(done) FROM batchx.steps_in(s.id, s.token))
									   ELSE u.done END), 0) AS done
			  FROM batchx.step s
			  LEFT JOIN LATERAL (SELECT * FROM batchx.unit_sums WHERE step_id = s.id OFFSET 0) u ON true
			  WHERE s.run_id = r.id AND s.kind NOT IN ('sequence', 'parallel')) f;

CREATE VIEW batchx.run_states AS
SELECT id, job, params, attempt, parent_run_id, queued_at, started_at, finished_at, sqlstate, error,
	   status, NULL::text AS waiting, step, read, written, skipped, percent,
	   finished_at IS NOT NULL AS shown
FROM batchx.run
UNION ALL
SELECT a.*,
	   (SELECT string_agg(name, ', ' ORDER BY seq) FROM batchx.step
		WHERE run_id = a.id AND finished_at IS NULL AND kind NOT IN ('sequence', 'parallel')),
	   f.read, f.written, f.skipped, f.percent, true
FROM batchx.active_runs a, LATERAL (SELECT * FROM batchx.run_figures WHERE id = a.id OFFSET 0) f;

CREATE VIEW batchx.step_states AS
SELECT id, run_id, seq, parent_id, name, kind, exit_status, child_run_id, read, written, filtered,
	   skipped, chunks, retries, done, started_at, finished_at, resumed_at, resumed_read,
	   resumed_done, sqlstate, error, token, status,
	   CASE WHEN kind IN ('chunk', 'task') THEN coalesce(workers, 1) END AS workers,
	   NULL::text AS waiting, finished_at IS NOT NULL AS shown
FROM batchx.step
UNION ALL
SELECT s.id, s.run_id, s.seq, s.parent_id, s.name, s.kind, s.exit_status, s.child_run_id, s.read,
	   s.written, s.filtered, s.skipped, s.chunks, s.retries, s.done, s.started_at, s.finished_at,
	   s.resumed_at, s.resumed_read, s.resumed_done, s.sqlstate, s.error, s.token,
	   CASE WHEN r.status <> 'running' THEN r.status
			WHEN u.stranded THEN 'queued'
			ELSE s.status END,
	   CASE WHEN r.status = 'stopped' THEN 0 WHEN s.kind IN ('chunk', 'task') THEN u.workers END,
	   CASE WHEN r.status <> 'stopped' THEN u.waiting END, true
FROM batchx.step s,
	 LATERAL (SELECT status FROM batchx.active_runs WHERE id = s.run_id OFFSET 0) r,
	 LATERAL (SELECT bool_or(stranded) AND NOT bool_or(alive) AS stranded,
					 count(*) FILTER (WHERE alive)::int AS workers,
					 CASE WHEN every(waiting IS NOT NULL)
						  THEN coalesce(max(waiting) FILTER (WHERE alive), max(waiting)) END AS waiting
			  FROM batchx.live_units
			  WHERE step_id = ANY (CASE WHEN s.kind IN ('chunk', 'task') THEN ARRAY[s.id]
										ELSE ARRAY(SELECT id FROM batchx.steps_in(s.id, s.token))
										END)) u
WHERE s.status IN ('queued', 'running');

CREATE VIEW batchx.runs AS
SELECT r.id AS run_id, r.job, r.status, r.step, batchx.bar(r.percent) AS progress, r.percent,
	   r.read, r.written, r.skipped, r.params, r.attempt, r.queued_at, r.started_at, r.finished_at,
	   coalesce(r.finished_at, greatest(statement_timestamp(), r.started_at)) - r.started_at AS duration,
	   r.waiting, r.sqlstate, r.error, r.parent_run_id
FROM batchx.run_states r
WHERE r.shown;

CREATE VIEW batchx.steps AS
SELECT s.run_id, r.job, s.name AS step, s.status, s.exit_status,
	   batchx.bar(p.percent) AS progress, p.percent, c.read,
	   s.written + coalesce(u.written, 0) AS written,
	   s.filtered + coalesce(u.filtered, 0) AS filtered,
	   s.skipped + coalesce(u.skipped, 0) AS skipped,
	   s.chunks + coalesce(u.chunks, 0) AS chunks,
	   s.retries + coalesce(u.retries, 0) AS retries,
	   CASE WHEN s.kind = 'chunk' AND c.seconds > 0
			THEN round(((c.read - s.resumed_read) / c.seconds)::numeric, 1) END AS items_per_second,
	   CASE WHEN s.status = 'running' AND s.kind = 'chunk' AND c.done - s.resumed_done BETWEEN 1e-9 AND 1
			THEN make_interval(secs => ceil(least(
					 c.seconds * (1 - c.done) / (c.done - s.resumed_done), 1e9))) END AS eta,
	   s.workers, s.started_at, s.finished_at, s.waiting, s.sqlstate, s.error, s.kind,
	   (SELECT name FROM batchx.step WHERE id = s.parent_id) AS parent, s.seq AS position,
	   s.child_run_id
FROM batchx.step_states s
JOIN batchx.run r ON r.id = s.run_id
LEFT JOIN LATERAL (SELECT * FROM batchx.unit_sums
				   WHERE step_id = s.id AND s.status <> 'completed' OFFSET 0) u ON true,
LATERAL (SELECT s.read + coalesce(u.read, 0) AS read,
				CASE WHEN s.kind NOT IN ('chunk', 'task') AND s.status <> 'completed'
					 THEN (SELECT sum(done) FROM batchx.steps_in(s.id, s.token))
					 ELSE coalesce(u.done, s.done, 0) END AS done,
				extract(epoch FROM coalesce(s.finished_at, statement_timestamp()) -
								   s.resumed_at)::float8 AS seconds) c,
LATERAL (SELECT CASE WHEN s.status = 'completed' THEN 100.0 ELSE batchx.percent(c.done) END AS percent) p
WHERE s.shown;
