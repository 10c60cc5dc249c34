-- Starting runs: parameters, the rules for runs that exist, and what a run's SQL can call.
\set schema running
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/engine.sql
\set ECHO all

-- parameters are typed, checked at start, and stay values
SELECT batch_define('running_p', ARRAY[
	batch_task('bind', 'SELECT act(concat_ws(''/'', params.day + 1, params.region, params.ids[2], params.flag))'),
	batch_task('text', $$DO 'BEGIN PERFORM act(batch_param(''ids'') || batch_param(''flag'')); END'$$)],
	params => $$day date, region text DEFAULT 'EU', ids int[] DEFAULT '{1,2}', flag bool DEFAULT true$$,
	settings => '{"DateStyle": "ISO, DMY"}');
CALL play('running_p', '{"day": "2027-01-02"}');
CALL play('running_p', '{"day": "2.1.2027", "region": "''; DROP TABLE trail; --", "ids": [7, 8]}');
SELECT params FROM batch_runs WHERE job = 'running_p';
SELECT refusal(format('SELECT batch_start(''running_p'', %L)', p))
FROM unnest(ARRAY['{}', '{"day": "soon"}', '{"day": "2027-01-02", "dya": 1}', '[1]']) p;
SELECT refusal($$SELECT batch_start('running_nothing')$$);
SELECT count(*) FROM batch_runs WHERE job = 'running_p';

-- their values do not depend on the caller's settings
SELECT batch_define('running_s', task('one'), params => 'age interval, share float8');
BEGIN;
SET LOCAL IntervalStyle = sql_standard;
SET LOCAL extra_float_digits = -10;
SELECT batch_start('running_s', '{"age": "-1 day -2 hours", "share": 0.123456789}') > 0;
COMMIT;
CALL outcome('running_s');
SELECT params FROM batch_runs WHERE job = 'running_s';

-- a run starts only if its caller commits
SELECT batch_define('running_a', ARRAY[task('one'), task('two')], params => 'n int DEFAULT 1');
BEGIN;
SELECT batch_start('running_a') > 0;
ROLLBACK;
SELECT count(*) FROM batch_runs WHERE job = 'running_a';
SELECT refusal($$CALL batch_run('running_a')$$);

-- queued or running
SELECT batch_start('running_a', start_at => now() + '1 hour') AS later \gset
SELECT status, waiting FROM batch_runs WHERE run_id = :later;
SELECT refusal($$SELECT batch_start('running_a', '{"n": "1"}')$$);
SELECT batch_start('running_a', if_running => 'skip') = :later;
SELECT refusal($$SELECT batch_start('running_a', if_running => 'wait')$$);
SELECT refusal($$SELECT batch_drop('running_a')$$);
SELECT refusal($$SELECT batch_abandon('running_a')$$);
CALL play('running_a', '{"n": 2}');
SELECT batch_start('running_a', if_running => 'queue') AS behind \gset
CALL await(format('waiting = ''run %s to end'' FROM batch_runs WHERE run_id = %s', :later, :behind));
\set VERBOSITY sqlstate
CALL batch_wait(:behind, '10 ms');
SELECT batch_stop(:later);
CALL batch_wait(:later);
\set VERBOSITY default
CALL outcome('running_a');

-- stopped
SELECT refusal($$SELECT batch_start('running_a')$$);
SELECT batch_abandon(:'later');
SELECT refusal(format('SELECT batch_restart(%s)', :later));

-- failed with nothing committed, and part-way
SELECT break('one');
CALL play('running_a');
SELECT break('two');
CALL play('running_a');
SELECT refusal($$SELECT batch_start('running_a')$$);
\set VERBOSITY sqlstate
CALL batch_run('running_a', if_failed => 'new');
\set VERBOSITY default
SELECT break();
CALL play('running_a', if_failed => 'resume');
SELECT string_agg(status || attempt, ' ') FROM batch_runs WHERE job = 'running_a';

-- exclusive and once
SELECT batch_define('running_x', task('x'), params => 'n int', exclusive => true, once => true);
SELECT batch_start('running_x', '{"n": 1}', now() + '1 hour') > 0;
SELECT refusal($$SELECT batch_start('running_x', '{"n": 2}')$$);
SELECT batch_stop('running_x'), batch_abandon('running_x');
BEGIN;
SELECT batch_start('running_x', '{"n": 1}') < batch_start('running_x', '{"n": 1}', if_running => 'queue');
COMMIT;
CALL outcome('running_x');
SELECT batch_purge('0', 'running_x');
SELECT last_status, last_success_at IS NOT NULL FROM batch_jobs WHERE job = 'running_x';
SELECT refusal($$SELECT batch_start('running_x', '{"n": 1}')$$);
CALL play('running_x', '{"n": 2}');

-- the context outlives a restart, and rolls back with its transaction
SELECT batch_define('running_c', ARRAY[
	batch_task('set', $$SELECT batch_set('n', 41), batch_set('word', 'kept'), batch_log('hello')$$),
	batch_task('get', $$SELECT batch_set('n', batch_get('n')::int + 1), batch_log('again');
		SELECT act('get'), act(concat(batch_get('n'), batch_get('word'), batch_get('none'), batch_run_id() > 0))$$)],
	on_failure => $$INSERT INTO trail (mark) SELECT sqlstate FROM batch_runs WHERE run_id = batch_run_id()$$);
SELECT break('get');
\set VERBOSITY sqlstate
CALL batch_run('running_c');
\set VERBOSITY default
SELECT mark FROM trail;
SELECT break();
CALL replay('running_c');
SELECT step, event, detail FROM batch_events WHERE job = 'running_c';
SELECT batch_run_id() IS NULL, refusal($$SELECT batch_param('n')$$);

-- on_failure's own error is an event
SELECT batch_define('running_f', batch_task('t', 'SELECT 1 / 0'), on_failure => 'SELECT ''x''::text::int');
\set VERBOSITY sqlstate
CALL batch_run('running_f');
\set VERBOSITY default
SELECT detail FROM batch_events WHERE job = 'running_f' AND event = 'on_failure';

-- a job keeps its settings, and leaves nothing of its session to the next
SET timezone = 'Asia/Tokyo';
SELECT batch_define('running_s', ARRAY[
	batch_task('dirty', 'SET work_mem = ''1GB''; CREATE TEMP TABLE t (); PREPARE p AS SELECT; SELECT pg_advisory_lock(7)'),
	batch_task('look', $$SELECT act(concat_ws(' ', current_setting('TimeZone'), current_setting('work_mem'),
		to_regclass('pg_temp.t'), (SELECT count(*) FROM pg_prepared_statements),
		(SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND objid = 7)))$$)],
	settings => '{"work_mem": "7MB"}');
RESET timezone;
CALL play('running_s');

-- how far a run is, is unknown while that of any step in it is
SELECT batch_queue_create('running_queue'), batch_enqueue('running_queue', '1') > 0;
SELECT batch_define('running_endless', batch_sequence('all', ARRAY[task('a'),
	batch_chunk('c', batch_from_queue('running_queue', follow => true), batch_to_sql('SELECT FROM items'))]));
SELECT batch_define('running_outer', batch_subjob('child', 'running_endless'));
CREATE VIEW bars AS
	SELECT job, NULL AS step, status, progress, percent FROM batch_runs WHERE job ~ 'running_(endless|outer)'
	UNION ALL
	SELECT job, step, status, progress, percent FROM batch_steps WHERE job ~ 'running_(endless|outer)';
SELECT batch_start('running_outer') > 0;
CALL await($$read = 1 FROM batch_runs WHERE job = 'running_endless'$$);
SELECT job, step, progress, percent FROM bars ORDER BY 1, 2;
SELECT batch_stop('running_outer');
CALL outcome('running_outer');
SELECT batch_abandon('running_outer'), batch_queue_drop('running_queue');
TABLE bars ORDER BY 1, 2;

SELECT count(batch_drop(job)) FROM batch_jobs WHERE job LIKE 'running\_%';
SELECT count(*) FROM batch_runs WHERE job LIKE 'running\_%';
