
/*
 * Defining jobs.  A constructor's signature is the one declaration of its
 * options: bx_construct makes a jsonb object of its arguments.
 */

CREATE FUNCTION batch_chunk(name text, reader jsonb, writer jsonb, processor text DEFAULT NULL,
	chunk_size integer DEFAULT NULL, workers integer DEFAULT 1, skip_limit bigint DEFAULT 0,
	skip_on text DEFAULT NULL, rate double precision DEFAULT NULL, max_lag interval DEFAULT NULL,
	pause_when text DEFAULT NULL, max_attempts integer DEFAULT 5, timeout interval DEFAULT NULL,
	rerun boolean DEFAULT false)
	RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_chunk IS
	'A step that reads, processes, writes and checkpoints, a chunk a transaction.';

CREATE FUNCTION batch_task(name text, sql text, repeat boolean DEFAULT false,
	max_attempts integer DEFAULT 5, timeout interval DEFAULT NULL, rerun boolean DEFAULT false)
	RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_task IS
	'A step that runs SQL statements in one transaction; with repeat, until they change no row.';

CREATE FUNCTION batch_sequence(name text, steps jsonb[])
	RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_sequence IS 'Steps in order, as one step.';

CREATE FUNCTION batch_parallel(name text, steps jsonb[])
	RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_parallel IS 'Steps side by side, as one step.';

CREATE FUNCTION batch_subjob(name text, job text, params jsonb DEFAULT NULL)
	RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_subjob IS
	'A step that runs another job as a child run, with the parameters that have the same names.';

CREATE FUNCTION batch_on(step text, status text, goto text DEFAULT NULL, finish text DEFAULT NULL)
	RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_on IS
	'A route: when the step ends with a matching exit status, go to another or finish the run.';

-- "steps" is jsonb[] or jsonb.  With two functions, a GRANT would have to spell out both.
CREATE FUNCTION batch_define(job text, steps anycompatible, params text DEFAULT NULL,
	routes jsonb[] DEFAULT NULL, once boolean DEFAULT false, exclusive boolean DEFAULT false,
	on_failure text DEFAULT NULL, settings jsonb DEFAULT NULL, comment text DEFAULT NULL,
	owner text DEFAULT NULL)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_define';
COMMENT ON FUNCTION batch_define IS
	'Checks a job, and creates or replaces it.  steps is an array of steps, or a lone step.';
REVOKE ALL ON FUNCTION batch_define FROM PUBLIC;

CREATE FUNCTION batch_drop(job text, if_exists boolean DEFAULT false)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_drop';
COMMENT ON FUNCTION batch_drop IS 'Drops a job with its history.';

CREATE FUNCTION batch_grant(job text, role text)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_grant';
COMMENT ON FUNCTION batch_grant IS 'Lets a role start, stop, restart and watch a job.';

CREATE FUNCTION batch_revoke(job text, role text)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_revoke';
COMMENT ON FUNCTION batch_revoke IS 'Takes back what batch_grant gave.';

CREATE FUNCTION batch_describe(job text)
	RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_describe';
COMMENT ON FUNCTION batch_describe IS 'The batch_define call that recreates a job.';

CREATE FUNCTION batch_preview(job text, step text DEFAULT NULL, params jsonb DEFAULT NULL,
	count integer DEFAULT 10)
	RETURNS SETOF jsonb LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME', 'bx_batch_preview';
COMMENT ON FUNCTION batch_preview IS
	'A step''s first items as its writer would get them.  Changes and consumes nothing.';
