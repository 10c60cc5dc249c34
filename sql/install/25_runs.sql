
/* Running jobs.  Where a call takes a run, a job's name stands for its latest run. */

CREATE FUNCTION batch_start(job text, params jsonb DEFAULT NULL, start_at timestamptz DEFAULT NULL,
	if_running text DEFAULT 'error', if_failed text DEFAULT 'error')
	RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_start';
COMMENT ON FUNCTION batch_start IS
	'Queues a run, which starts when the caller commits, and returns its id.';

CREATE PROCEDURE batch_run(job text, params jsonb DEFAULT NULL, if_running text DEFAULT 'error',
	if_failed text DEFAULT 'error')
	LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_run';
COMMENT ON PROCEDURE batch_run IS
	'Starts a run, waits for it, and raises its error unless it completes.';

CREATE PROCEDURE batch_wait(run_id bigint, timeout interval DEFAULT NULL)
	LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_wait';
COMMENT ON PROCEDURE batch_wait(bigint, interval) IS
	'Waits for a run, and raises its error unless it completes.';

CREATE PROCEDURE batch_wait(job text, timeout interval DEFAULT NULL)
	LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_wait';
COMMENT ON PROCEDURE batch_wait(text, interval) IS
	'Waits for a job''s latest run, and raises its error unless it completes.';

CREATE FUNCTION batch_stop(run_id bigint)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_stop';
COMMENT ON FUNCTION batch_stop(bigint) IS
	'Stops a run at its last checkpoint.';

CREATE FUNCTION batch_stop(job text)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_stop';
COMMENT ON FUNCTION batch_stop(text) IS
	'Stops a job''s latest run at its last checkpoint.';

CREATE FUNCTION batch_restart(run_id bigint, from_step text DEFAULT NULL,
	force boolean DEFAULT false)
	RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_restart';
COMMENT ON FUNCTION batch_restart(bigint, text, boolean) IS
	'Resumes a run under the current definition.';

CREATE FUNCTION batch_restart(job text, from_step text DEFAULT NULL,
	force boolean DEFAULT false)
	RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_restart';
COMMENT ON FUNCTION batch_restart(text, text, boolean) IS
	'Resumes a job''s latest run under the current definition.';

CREATE FUNCTION batch_tune(run_id bigint, step text DEFAULT NULL,
	rate double precision DEFAULT NULL, chunk_size integer DEFAULT NULL)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_tune';
COMMENT ON FUNCTION batch_tune(bigint, text, double precision, integer) IS
	'Changes the pace of a run; 0 takes a setting away.';

CREATE FUNCTION batch_tune(job text, step text DEFAULT NULL,
	rate double precision DEFAULT NULL, chunk_size integer DEFAULT NULL)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_tune';
COMMENT ON FUNCTION batch_tune(text, text, double precision, integer) IS
	'Changes the pace of a job''s latest run; 0 takes a setting away.';

CREATE FUNCTION batch_abandon(run_id bigint, force boolean DEFAULT false)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_abandon';
COMMENT ON FUNCTION batch_abandon(bigint, boolean) IS
	'Closes a run, failed or stopped, for good.';

CREATE FUNCTION batch_abandon(job text, force boolean DEFAULT false)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_abandon';
COMMENT ON FUNCTION batch_abandon(text, boolean) IS
	'Closes a job''s latest run, failed or stopped, for good.';

CREATE FUNCTION batch_purge(older_than interval DEFAULT NULL, job text DEFAULT NULL)
	RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_purge';
COMMENT ON FUNCTION batch_purge IS
	'Deletes old completed and abandoned runs of your jobs, and returns how many.';

/* Inside a run */

CREATE FUNCTION batch_run_id() RETURNS bigint
	LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'bx_batch_run_id';
COMMENT ON FUNCTION batch_run_id IS 'The id of the run that calls it; NULL outside a run.';

CREATE FUNCTION batch_param(name text) RETURNS text
	LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'bx_batch_param';
COMMENT ON FUNCTION batch_param IS 'A parameter of the run that calls it.';

CREATE FUNCTION batch_set(name text, value anycompatible) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_set';
COMMENT ON FUNCTION batch_set IS 'Saves a value in the run''s context, with the transaction.';

CREATE FUNCTION batch_get(name text) RETURNS text
	LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_batch_get';
COMMENT ON FUNCTION batch_get IS
	'A value of the run''s context, or the step''s count "read", "written", "filtered" or "skipped".';

CREATE FUNCTION batch_exit(status text) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_exit';
COMMENT ON FUNCTION batch_exit IS 'Sets the exit status of the step that calls it, for routes.';

CREATE FUNCTION batch_log(message text) RETURNS void
	LANGUAGE c AS 'MODULE_PATHNAME', 'bx_batch_log';
COMMENT ON FUNCTION batch_log IS 'Adds a message to the run''s events, with the transaction.';
