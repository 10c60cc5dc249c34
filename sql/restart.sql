-- What a restart keeps, runs again and refuses, so that no row is lost or written twice.
\set schema restart
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/engine.sql
\set ECHO all

CREATE TABLE source AS SELECT generate_series(1, 8) AS id;
ALTER TABLE source ADD PRIMARY KEY (id);
CREATE TABLE target (id int);

-- Fails at the fifth row while its name is broken.
CREATE FUNCTION load(name text, filter text DEFAULT NULL) RETURNS jsonb
	RETURN batch_chunk(name, batch_from_table('source', filter => filter), batch_to_table('target'),
		processor => format('SELECT id / (id <> 5 OR %L NOT IN (TABLE broken))::int AS id FROM items', name),
		chunk_size => 2);

-- a step that is run again may empty the target of a half-done one
SELECT batch_define('restart_empty', ARRAY[batch_task('empty', 'TRUNCATE target', rerun => true), load('load')]);
SELECT break('load');
CALL play('restart_empty');
SELECT break();
CALL replay('restart_empty');
CALL replay('restart_empty', 'load');
SELECT count(*), count(DISTINCT id) FROM target;

-- but a step that follows a queue is not held to its target
SELECT batch_queue_create('restart_queue'), batch_enqueue('restart_queue', '1') > 0;
SELECT batch_define('restart_follow', batch_chunk('c', batch_from_queue('restart_queue', follow => true),
	batch_to_table('target'), processor => 'SELECT payload::int AS id FROM items'));
SELECT batch_start('restart_follow') > 0;
CALL await($$written = 1 FROM batch_runs WHERE job = 'restart_follow'$$);
SELECT batch_stop('restart_follow');
CALL outcome('restart_follow');
TRUNCATE target;
SELECT batch_restart('restart_follow') > 0, batch_stop('restart_follow');
SELECT batch_drop('restart_follow'), batch_queue_drop('restart_queue');

-- rerun repeats only the last round of a loop
SELECT batch_define('restart_loop', ARRAY[task('body', rerun => true),
		batch_task('decide', $$SELECT batch_exit((count(*) < 3)::text) FROM trail$$), task('end')],
	routes => ARRAY[batch_on('body', '*', goto => 'decide'), batch_on('decide', 'true', goto => 'body'),
		batch_on('decide', 'false', goto => 'end')]);
SELECT break('end');
CALL play('restart_loop');
SELECT break();
CALL replay('restart_loop');

-- later restarts begin at from_step, though the step was mended, or is inside another
SELECT batch_define('restart_entry', ARRAY[task('a'), load('b', 'id >= 5')]);
SELECT break('b');
CALL play('restart_entry');
CALL replay('restart_entry', 'b');
SELECT batch_define('restart_entry', ARRAY[task('a'), task('other')]);
SELECT refusal($$SELECT batch_restart('restart_entry')$$);
SELECT batch_define('restart_entry', ARRAY[task('a'), load('b', 'id > 5')]);
CALL replay('restart_entry');
SELECT batch_define('restart_inside', batch_sequence('all', ARRAY[task('a'), task('b'), task('c')]));
SELECT break('a', 'c');
CALL play('restart_inside');
CALL replay('restart_inside', 'c');
SELECT break();
CALL replay('restart_inside');

-- a step is held to the source that it began with, through any number of definitions
SELECT batch_define('restart_stale', ARRAY[batch_parallel('both', ARRAY[task('a'), load('b')]), task('c')]);
SELECT break('b', 'c');
CALL play('restart_stale');
SELECT batch_define('restart_stale', ARRAY[batch_parallel('both', ARRAY[task('a'), load('b', 'id > 6')]), task('c')]);
CALL replay('restart_stale', 'c');
SELECT refusal($$SELECT batch_restart('restart_stale', 'a')$$);

-- of a sequence whose exit status failed the run, only the step that gave it is run again
SELECT batch_define('restart_verdict', batch_sequence('all', ARRAY[task('work'),
		batch_task('check', $$SELECT act('check'), batch_exit(CASE WHEN 'data' IN (TABLE broken) THEN 'bad' ELSE 'good' END)$$)]),
	routes => ARRAY[batch_on('all', 'bad', finish => 'failed'), batch_on('all', '*', finish => 'completed')]);
SELECT break('data');
CALL play('restart_verdict');
SELECT break();
CALL replay('restart_verdict');

-- a failure route that ends in a stop leads back to the failure
SELECT batch_define('restart_stop', ARRAY[task('post'), task('undo')],
	routes => ARRAY[batch_on('post', 'failed', goto => 'undo'), batch_on('post', '*', finish => 'completed'),
		batch_on('undo', '*', finish => 'stopped')]);
SELECT break('post');
CALL play('restart_stop');
SELECT break();
CALL replay('restart_stop');

-- a stop that comes while the step before a gate is being run again
SELECT batch_define('restart_gate', ARRAY[task('a', rerun => true), task('b')],
	routes => ARRAY[batch_on('a', '*', goto => 'b', finish => 'stopped')]);
CALL play('restart_gate');
SELECT batch_restart('restart_gate') > 0, batch_stop('restart_gate');
CALL replay('restart_gate');

-- a half-done step after a routed failure does not start afresh unasked
SELECT batch_define('restart_later', ARRAY[task('extra'), load('load')],
	routes => ARRAY[batch_on('extra', 'failed', goto => 'load'), batch_on('extra', '*', goto => 'load')]);
SELECT break('extra', 'load');
CALL play('restart_later');
SELECT break();
SELECT refusal($$SELECT batch_restart('restart_later')$$);
CALL replay('restart_later', force => true);

-- a run that has not begun takes up any new definition
SELECT batch_define('restart_queued', task('old'));
BEGIN;
SELECT batch_start('restart_queued') > 0;
SELECT batch_define('restart_queued', ARRAY[task('new1'), task('new2')]);
SELECT batch_restart('restart_queued') > 0;
COMMIT;
CALL outcome('restart_queued');

-- a run that batch_start resumes keeps to start_at
SELECT batch_define('restart_at', ARRAY[task('a'), task('b')]);
SELECT break('b');
CALL play('restart_at');
SELECT batch_start('restart_at', start_at => now() + interval '1 day', if_failed => 'resume') > 0;
SELECT status, waiting FROM batch_runs WHERE job = 'restart_at';
SELECT batch_stop('restart_at');

-- a child run takes mended parameters, and waits its turn when it is resumed
SELECT batch_define('restart_child', batch_task('c', 'SELECT act(params.name)'), params => 'name text', exclusive => true);
SELECT batch_define('restart_parent', batch_subjob('sub', 'restart_child', '{"name": "b"}'));
CALL play('restart_parent');
SELECT batch_define('restart_parent', batch_subjob('sub', 'restart_child', '{"name": "mended"}'));
CALL replay('restart_parent');
SELECT batch_start('restart_child', '{"name": "rival"}', start_at => now() + interval '1 day') AS rival \gset
SELECT break('mended');
SELECT batch_start('restart_parent') > 0;
CALL await($$waiting LIKE 'run % to end' FROM batch_steps WHERE job = 'restart_parent' AND finished_at IS NULL$$);
SELECT batch_stop('restart_parent');
CALL outcome('restart_parent');
SELECT break();
SELECT batch_restart('restart_parent') > 0;
CALL await($$waiting LIKE 'run % to end' FROM batch_steps WHERE job = 'restart_parent' AND finished_at IS NULL$$);
SELECT batch_stop(:rival);
CALL outcome('restart_parent');

-- a restart that comes before on_failure has ended leaves it the error, and waits for it
SELECT batch_define('restart_early', task('a'), on_failure => $$
	SELECT batch_restart(batch_run_id()), break();
	SELECT act(concat_ws(' ', status, sqlstate, error)) FROM batch_runs WHERE run_id = batch_run_id()$$);
SELECT break('a');
SELECT batch_start('restart_early') > 0;
CALL await($$last_status = 'completed' FROM batch_jobs WHERE job = 'restart_early'$$);
CALL outcome('restart_early');

SELECT batch_define('restart_slow', task('a'), on_failure => $$
	SELECT pg_advisory_xact_lock(4711);
	SELECT act(error) FROM batch_runs WHERE run_id = batch_run_id()$$);
SELECT break('a'), pg_advisory_lock(4711);
SELECT batch_start('restart_slow') > 0;
CALL await($$last_status = 'failed' FROM batch_jobs WHERE job = 'restart_slow'$$);
SELECT break(), batch_restart('restart_slow') > 0;
CALL await($$waiting = 'on_failure to end' FROM batch_runs WHERE job = 'restart_slow'$$);
SELECT pg_advisory_unlock(4711);
CALL outcome('restart_slow');

SELECT count(batch_drop(job)) FROM batch_jobs WHERE job LIKE 'restart\_%';
