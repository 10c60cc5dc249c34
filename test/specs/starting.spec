# Two callers cannot start the same run, at any isolation level, and do not
# hold each other up over different ones.

setup
{
	SELECT batch_define('starting', batch_task('t', 'SELECT'), params => 'n int DEFAULT 1');
	CREATE FUNCTION try_start(n int, if_running text DEFAULT 'error') RETURNS text
	LANGUAGE plpgsql AS $$
	BEGIN
		PERFORM batch_start('starting', jsonb_build_object('n', n), now() + '1 hour', if_running);
		RETURN 'started';
	EXCEPTION WHEN object_in_use THEN
		RETURN SQLERRM;
	END $$;
}

teardown
{
	DO $$ BEGIN PERFORM batch_stop(run_id) FROM batch_runs WHERE job = 'starting' AND status = 'queued'; END $$;
	DO $$ BEGIN PERFORM batch_drop('starting'); END $$;
	DROP FUNCTION try_start;
}

session one
setup			{ BEGIN; }
step start_one	{ SELECT try_start(1); }
step commit_one	{ COMMIT; }
step abort_one	{ ROLLBACK; }

session two
step committed	{ BEGIN; }
step repeatable	{ BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN PERFORM FROM batch_runs; END'; }
step serial		{ BEGIN ISOLATION LEVEL SERIALIZABLE; DO 'BEGIN PERFORM FROM batch_runs; END'; }
step start_same	{ SELECT try_start(1); }
step skip_same	{ SELECT try_start(1, 'skip'); }
step start_other { SELECT try_start(2); }
step drop_job	{ DO $$ BEGIN PERFORM batch_drop('starting'); EXCEPTION WHEN object_in_use THEN RAISE NOTICE '%', SQLERRM; END $$; }
step commit_two	{ COMMIT; }
step runs		{ SELECT params, status FROM batch_runs WHERE job = 'starting'; }

permutation committed start_one start_same commit_one commit_two runs
permutation committed start_one start_same abort_one commit_two runs
permutation repeatable start_one commit_one start_same commit_two runs
permutation serial start_one skip_same commit_one commit_two runs
permutation committed start_one start_other commit_two commit_one runs
permutation committed start_one drop_job commit_one commit_two runs
