
/*
 * The tables.  A run is these rows and nothing else.
 *
 * There are no foreign keys: their checks would not see rows that are newer
 * than a REPEATABLE READ caller's snapshot.
 */

CREATE TYPE batchx.role;
CREATE FUNCTION batchx.role_in(cstring) RETURNS batchx.role
	LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'bx_role_in';
CREATE FUNCTION batchx.role_out(batchx.role) RETURNS cstring
	LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'bx_role_out';
CREATE TYPE batchx.role (INPUT = batchx.role_in, OUTPUT = batchx.role_out, LIKE = oid,
						 CATEGORY = 'N');
CREATE CAST (batchx.role AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS batchx.role) WITHOUT FUNCTION AS ASSIGNMENT;
COMMENT ON TYPE batchx.role IS 'a role that follows renaming and is dumped by name';

-- Made here and left out of dumps.  With the database's OID it tells a
-- restored or cloned database from the one in which a run was started.
CREATE TABLE batchx.instance (id uuid PRIMARY KEY);
INSERT INTO batchx.instance VALUES (gen_random_uuid());

CREATE VIEW batchx.here AS
	SELECT i.id || '/' || d.oid AS home
	FROM batchx.instance i, pg_database d
	WHERE d.datname = current_database();

CREATE TABLE batchx.job (
	name text PRIMARY KEY,
	owner batchx.role NOT NULL,
	definition_id bigint NOT NULL,
	comment text,
	last_success_at timestamptz		-- of the runs that have been purged
);

-- Autovacuum may never come to so small a table.  Until it does the planner would
-- assume hundreds of jobs, and compile a query on batch_jobs for longer than it runs.
ANALYZE batchx.job;

-- Kept while it is a job's current one, or an unfinished run uses it.
CREATE TABLE batchx.definition (
	id bigserial PRIMARY KEY,
	job text NOT NULL,
	body jsonb NOT NULL
);
CREATE INDEX ON batchx.definition (job);

CREATE TABLE batchx.job_grant (
	id bigserial PRIMARY KEY,
	job text NOT NULL,
	grantee batchx.role NOT NULL
);
CREATE INDEX ON batchx.job_grant (job);

-- The parameters with which a job that may run only once has completed.
CREATE TABLE batchx.completion (
	id bigserial PRIMARY KEY,
	job text NOT NULL,
	params jsonb NOT NULL,
	run_id bigint NOT NULL
);
CREATE INDEX ON batchx.completion (job, jsonb_hash(params));

CREATE TABLE batchx.run (
	id bigserial PRIMARY KEY,
	job text NOT NULL,
	definition_id bigint NOT NULL,
	owner batchx.role NOT NULL,
	params jsonb NOT NULL,
	status text NOT NULL,
	attempt int NOT NULL DEFAULT 1,
	home text NOT NULL,
	root_id bigint NOT NULL,		-- itself, unless it is a child run
	parent_run_id bigint,
	parent_step_id bigint,
	entry_step text,				-- where restarts begin, after one with from_step
	entry_step_id bigint,			-- and the visit of the top-level step that is or holds it
	tuning jsonb,					-- step name to batch_tune's values
	queued_at timestamptz NOT NULL DEFAULT clock_timestamp(),
	start_at timestamptz NOT NULL,
	started_at timestamptz,
	finished_at timestamptz,
	step text,						-- these five are as they were when it last ended
	read bigint NOT NULL DEFAULT 0,
	written bigint NOT NULL DEFAULT 0,
	skipped bigint NOT NULL DEFAULT 0,
	percent numeric,
	steps int NOT NULL,				-- how many the definition has, for the progress bar
	sqlstate text,
	error text
);
CREATE INDEX ON batchx.run (job, id);
-- Queries name its collation, so that no statistics can lead them to the index above.
CREATE INDEX ON batchx.run (job COLLATE "C", jsonb_hash(params))
	WHERE status NOT IN ('completed', 'abandoned');
CREATE INDEX ON batchx.run (id) WHERE status IN ('queued', 'running', 'stopping');
CREATE INDEX ON batchx.run (status, finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX ON batchx.run (job, finished_at) WHERE status = 'completed';
CREATE INDEX ON batchx.run (root_id) WHERE parent_step_id IS NOT NULL;

-- One visit of a step.  Until it completes, its counts are the sums over its units.
CREATE TABLE batchx.step (
	id bigserial PRIMARY KEY,
	run_id bigint NOT NULL,
	seq bigserial,							-- the order in which the flow came by
	parent_id bigint,
	name text NOT NULL,
	kind text NOT NULL,
	leaves int NOT NULL DEFAULT 1,			-- how many chunk, task and subjob steps it is or holds
	status text NOT NULL,
	exit_status text,
	replay boolean NOT NULL DEFAULT false,	-- a restart has yet to come by it
	passed boolean NOT NULL DEFAULT false,	-- and will not run it again
	gated boolean NOT NULL DEFAULT false,	-- its route has stopped the run once
	child_run_id bigint,
	token uuid NOT NULL DEFAULT gen_random_uuid(),
	spec jsonb,								-- what a restart compares a new definition with
	source jsonb,							-- what the reader's partitions share
	consumes boolean NOT NULL DEFAULT false,
	workers int,
	read bigint NOT NULL DEFAULT 0,
	written bigint NOT NULL DEFAULT 0,
	filtered bigint NOT NULL DEFAULT 0,
	skipped bigint NOT NULL DEFAULT 0,
	chunks bigint NOT NULL DEFAULT 0,
	retries bigint NOT NULL DEFAULT 0,
	done float8,
	started_at timestamptz,
	finished_at timestamptz,
	resumed_at timestamptz,					-- with the next two, what rate and ETA count from
	resumed_read bigint NOT NULL DEFAULT 0,
	resumed_done float8 NOT NULL DEFAULT 0,
	sqlstate text,
	error text
);
CREATE INDEX ON batchx.step (run_id, name, seq);
CREATE INDEX ON batchx.step (run_id, name, seq) WHERE replay;
CREATE INDEX ON batchx.step (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX ON batchx.step (run_id) WHERE status IN ('queued', 'running');
CREATE INDEX ON batchx.step (status) WHERE status IN ('failed', 'stopped', 'abandoned');

-- A task, a partition of a chunk step, or (with no step) a job's on_failure.
-- A checkpoint changes no indexed column, so the old versions are pruned in place.
CREATE TABLE batchx.unit (
	id bigserial PRIMARY KEY,
	run_id bigint NOT NULL,
	step_id bigint,
	partition int NOT NULL DEFAULT 0,
	owner batchx.role NOT NULL,
	status text NOT NULL,			-- held, queued, running, stopped, failed or completed
	phase text NOT NULL DEFAULT 'start',
	due_at timestamptz NOT NULL,
	waiting text,
	parked boolean NOT NULL DEFAULT false,	-- it waits for a commit, not for due_at
	epoch bigint NOT NULL DEFAULT 0,
	format int NOT NULL DEFAULT 1,	-- of position, state and targets
	position jsonb,
	state jsonb,
	targets jsonb,
	uptime timestamptz,				-- the server start under which the targets were last seen
	weight float8 NOT NULL DEFAULT 1,
	done float8,
	exit_status text,
	read bigint NOT NULL DEFAULT 0,
	written bigint NOT NULL DEFAULT 0,
	filtered bigint NOT NULL DEFAULT 0,
	skipped bigint NOT NULL DEFAULT 0,
	chunks bigint NOT NULL DEFAULT 0,
	retries bigint NOT NULL DEFAULT 0,
	failures int NOT NULL DEFAULT 0,		-- in a row, like the next two
	conflicts int NOT NULL DEFAULT 0,
	interruptions int NOT NULL DEFAULT 0,
	chunk_size int NOT NULL DEFAULT 0		-- what adapting had reached
) WITH (fillfactor = 50);
CREATE INDEX ON batchx.unit (owner, due_at, id) WHERE status IN ('queued', 'running');
CREATE INDEX ON batchx.unit (step_id);
CREATE INDEX ON batchx.unit (run_id);

CREATE TABLE batchx.context (
	run_id bigint,
	name text,
	value text,
	PRIMARY KEY (run_id, name)
);

CREATE TABLE batchx.event (
	run_id bigint,
	id bigserial,
	step text,
	at timestamptz NOT NULL DEFAULT clock_timestamp(),
	event text NOT NULL,
	detail text,
	PRIMARY KEY (run_id, id)
);

CREATE TABLE batchx.reject (
	run_id bigint,
	id bigserial,
	step_id bigint NOT NULL,
	step text NOT NULL,
	phase text NOT NULL,
	location text,
	item jsonb,
	sqlstate text NOT NULL,
	error text NOT NULL,
	PRIMARY KEY (run_id, id)
);

CREATE TABLE batchx.staged (
	step_id bigint,
	part int,
	partition int,
	seq bigint,
	data bytea,
	file text,
	precious boolean NOT NULL,
	effect boolean NOT NULL DEFAULT false,	-- of something that may have happened outside
	PRIMARY KEY (step_id, part, partition, seq)
);

-- LZ4 takes less time than it saves in writing, but pglz would take many times more.
DO $$
BEGIN
	ALTER TABLE batchx.staged ALTER data SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
	ALTER TABLE batchx.staged ALTER data SET STORAGE EXTERNAL;
END
$$;
