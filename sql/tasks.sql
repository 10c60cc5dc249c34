-- Tasks: transactions, statements that need none, repeat, retries and timeouts.
\set schema tasks
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/engine.sql
\set ECHO all

CREATE TABLE t (id int, v int);
INSERT INTO t SELECT g, g % 5 FROM generate_series(1, 25) g;

-- several statements are one transaction, and each sees the one before
SELECT batch_define('tasks_many', batch_task('t',
	'CREATE TABLE made AS SELECT params.n AS n; INSERT INTO made VALUES (2); SELECT act(''t'')'), params => 'n int');
SELECT break('t');
CALL play('tasks_many', '{"n": 1}');
SELECT to_regclass('made') IS NULL, break();
CALL replay('tasks_many');
TABLE made;

-- statements that cannot run in a transaction
CREATE PROCEDURE two_parts() LANGUAGE plpgsql AS 'BEGIN PERFORM act(''part1''); COMMIT; PERFORM act(''part2''); END';
SELECT batch_define('tasks_own', ARRAY[batch_task('vacuum', 'VACUUM ANALYZE t'),
	batch_task('index', 'CREATE INDEX CONCURRENTLY t_id ON t (id)'),
	batch_task('drop', 'DROP INDEX CONCURRENTLY t_id'), batch_task('call', 'CALL two_parts()')]);
SELECT break('part2');
CALL play('tasks_own');
SELECT break();
CALL replay('tasks_own');
SELECT refusal($$SELECT batch_define('tasks_no', batch_task('t', 'REINDEX TABLE CONCURRENTLY t; ANALYZE t'))$$);

-- an invalid index fails the step, even under IF NOT EXISTS
SELECT batch_define('tasks_index', batch_task('i', 'CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS t_v ON t (v)'));
SELECT batch_start('tasks_index') > 0;
CALL await($$last_status = 'failed' FROM batch_jobs WHERE job = 'tasks_index'$$);
SELECT sqlstate, split_part(error, E'\n', 1) FROM batch_steps WHERE job = 'tasks_index';
CALL replay('tasks_index');

-- repeat, for statements that say what they changed and those that do not
CREATE FUNCTION nibble() RETURNS void LANGUAGE sql AS
	'SELECT batch_log(''bite''); DELETE FROM t WHERE id IN (SELECT id FROM t LIMIT 4)';
DROP INDEX t_v;
SELECT batch_define('tasks_repeat', ARRAY[
	batch_task('update', 'UPDATE t SET v = -1 WHERE id IN (SELECT id FROM t WHERE v >= 0 LIMIT 10)', repeat => true),
	batch_task('function', 'SELECT nibble()', repeat => true)]);
CALL play('tasks_repeat');
SELECT step, chunks, (SELECT count(*) FROM t) FROM batch_steps WHERE job = 'tasks_repeat';

-- passing errors are retried, up to max_attempts tries
CREATE SEQUENCE tries;
CREATE FUNCTION flaky(code text, failures int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM act('try');
	IF nextval('tries') <= failures THEN
		RAISE 'flaky' USING ERRCODE = code;
	END IF;
END $$;
SELECT batch_define('tasks_retry', batch_task('t', 'SELECT flaky(params.code, params.n)', max_attempts => 3),
	params => 'code text, n int');
CALL play('tasks_retry', '{"code": "40001", "n": 2}');
SELECT setval('tries', 1, false);
CALL play('tasks_retry', '{"code": "40P01", "n": 3}');
SELECT setval('tries', 1, false);
CALL play('tasks_retry', '{"code": "08006", "n": 1}');
SELECT setval('tries', 1, false);
CALL play('tasks_retry', '{"code": "42501", "n": 1}');
SELECT retries, (SELECT count(*) FROM batch_events e WHERE e.run_id = s.run_id AND event = 'retry')
FROM batch_steps s WHERE job = 'tasks_retry';

-- timeout, and a clock that moves
SELECT batch_define('tasks_time', ARRAY[
	batch_task('first', 'SELECT batch_set(''then'', extract(epoch FROM now()))', timeout => '1 min'),
	batch_task('second', 'SELECT act((extract(epoch FROM now()) > batch_get(''then'')::numeric)::text)'),
	batch_task('slow', 'SELECT pg_sleep(180)', timeout => '50 ms')]);
CALL play('tasks_time');

-- a read-only task cannot write, but can record things and commit by itself
CREATE PROCEDURE look() LANGUAGE plpgsql AS 'BEGIN SET TRANSACTION READ ONLY; COMMIT; END';
SELECT batch_define('tasks_read_only', ARRAY[
	batch_task('decide', $$SET TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ ONLY;
		SELECT batch_set('seen', current_setting('transaction_isolation')), batch_log('hi'), batch_exit('fine')$$),
	batch_task('call', 'CALL look()'),
	batch_task('use', $$SELECT act(batch_get('seen'))$$),
	batch_task('write', $$SET TRANSACTION READ ONLY; SELECT batch_log('hi'); SELECT act('no')$$)]);
CALL play('tasks_read_only');
SELECT refusal($$SELECT batch_define('tasks_no', task('a'), settings => '{"default_transaction_read_only": true}')$$);

-- batch_get() sees each change, though it is called from one place
SELECT batch_define('tasks_get', ARRAY[
	batch_task('rows', $$SELECT act(batch_get('v')), batch_set('v', i) FROM generate_series(1, 3) i$$),
	batch_task('names', $$SELECT act(batch_get(name)) FROM unnest('{v,w,v}'::text[]) name$$),
	batch_task('undone', $$DO 'DECLARE seen text := ''''; BEGIN
		FOR i IN 1..2 LOOP BEGIN
			IF i = 1 THEN PERFORM batch_set(''v'', 9); END IF;
			seen := seen || batch_get(''v'');
			RAISE division_by_zero;
		EXCEPTION WHEN division_by_zero THEN END; END LOOP;
		PERFORM act(seen); END'$$)]);
CALL play('tasks_get');

-- and another task's commit, whatever its own snapshot
SELECT batch_define('tasks_await', batch_parallel('both', ARRAY[
	batch_task('await', $$DO 'DECLARE seen text; BEGIN
		FOR i IN 1..3000 LOOP seen := batch_get(''go''); EXIT WHEN seen IS NOT NULL; PERFORM pg_sleep(0.01); END LOOP;
		PERFORM act(coalesce(seen, ''never'')); END'$$),
	batch_task('signal', $$SELECT pg_sleep(0.2), batch_set('go', 'now')$$)]),
	settings => '{"default_transaction_isolation": "repeatable read"}');
CALL play('tasks_await');

SELECT count(batch_drop(job)) FROM batch_jobs WHERE job LIKE 'tasks\_%';
