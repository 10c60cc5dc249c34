-- What batch_define accepts and refuses, and batch_describe and batch_preview.
\set schema define
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/engine.sql
\set ECHO all

CREATE TABLE src (id int PRIMARY KEY, name text);
INSERT INTO src SELECT g, 'n' || g FROM generate_series(1, 100) g;
CREATE TABLE dst (LIKE src);
CREATE FUNCTION define(arguments text) RETURNS text
	RETURN refusal('SELECT batch_define(''define_x'', ' || arguments || ')');
CREATE FUNCTION chunk(options text) RETURNS text
	RETURN define('batch_chunk(''c'', batch_from_table(''src''), batch_to_table(''dst''), ' || options || ')');

-- steps and options
SELECT define($$'{}'::jsonb[]$$);
SELECT define($$'SELECT 1'$$);
SELECT define($$ARRAY[task('a'), NULL]$$);
SELECT define($$ARRAY[task('a'), batch_sequence('s', ARRAY[task('a')])]$$);
SELECT define($$batch_parallel('p', '{}')$$);
SELECT define($$task('')$$);
SELECT define($$batch_from_table('src')$$);
SELECT define($$task('a') || '{"retries": 1}'$$);
SELECT define($$batch_task('a', NULL)$$);
SELECT define($$batch_chunk('c', batch_to_table('dst'), batch_from_table('src'))$$);
SELECT chunk(o) FROM unnest(ARRAY['chunk_size => 0', 'workers => 1000', 'skip_limit => -1', 'rate => 0',
	$$rate => 'NaN'$$, 'max_attempts => 0', $$timeout => '-1s'$$, $$skip_on => '22, no_such'$$,
	$$skip_on => '22, 23505, P0001, division_by_zero'$$, $$pause_when => 'name'$$, $$pause_when => '1'$$,
	$$pause_when => 'true) OR (true'$$]) o;

-- SQL
SELECT define($$batch_task('a', 'SELEC 1')$$);
SELECT define($$batch_task('a', 'DELETE FROM nowhere')$$);
SELECT define($$batch_task('a', 'SELECT params.day')$$);
SELECT define($$batch_task('a', 'BEGIN; SELECT 1; COMMIT')$$);
SELECT define($$batch_task('a', 'SELECT 1; VACUUM')$$);
SELECT define($$batch_task('a', 'COPY src TO STDOUT')$$);
SELECT define($$task('a'), on_failure => 'SELECT FROM'$$);
SELECT chunk($$processor => 'SELECT id, nme FROM items'$$);
SELECT define($$batch_chunk('c', batch_from_file('/tmp/{day}.csv'), batch_to_table('dst'))$$);

-- after a task an unknown object is only a warning, but a syntax error is not
\set VERBOSITY terse
SELECT define($$ARRAY[task('a'), batch_chunk('c', batch_from_table('later'), batch_to_table('dst'))]$$);
SELECT define($$ARRAY[task('a'), batch_chunk('c', batch_from_table('later'), batch_to_table('dst'), 'SELEC')]$$);
SELECT define($$batch_parallel('p', ARRAY[task('a'), batch_task('b', 'TABLE later')])$$);
\set VERBOSITY default

-- routes
SELECT define($$ARRAY[task('a'), task('b'), batch_sequence('s', ARRAY[task('c')])], routes => ARRAY[$$ || r || ']')
FROM unnest(ARRAY[$$batch_on('a', '*', goto => 'b')$$, $$batch_on('a', '*', goto => 'z')$$,
	$$batch_on('a', '*', goto => 'c')$$, $$batch_on('a', '*')$$, $$batch_on('a', '*', finish => 'done')$$,
	$$batch_on('a', '*', goto => 'b', finish => 'failed')$$,
	$$batch_on('a', 'B*', goto => 'b'), batch_on('a', 'big?', goto => 's')$$,
	$$batch_on('a', '?', goto => 'b'), batch_on('a', '*', goto => 's'), batch_on('a', 'failed', goto => 'b')$$]) r;

-- parameters and settings
SELECT define($$task('a'), $$ || p) FROM unnest(ARRAY[$$params => 'day'$$, $$params => 'n int, n text'$$,
	$$params => 'n nothing'$$, $$params => 'n int NOT NULL'$$, $$params => 'n int DEFAULT ''x'''$$,
	$$params => 'day date DEFAULT current_date'$$, $$params => 'n int); DROP TABLE src; CREATE TABLE t (n int'$$,
	$$settings => '{"work_mem": "lots"}'$$, $$settings => '[]'$$, $$owner => 'regress_nobody'$$]) p;

-- child jobs
SELECT batch_define('define_child', task('a'), params => 'n int');
SELECT define($$batch_subjob('s', 'nobody')$$);
SELECT define($$batch_subjob('s', 'define_child')$$);
SELECT define($$batch_subjob('s', 'define_child', '{"n": 1, "m": 2}')$$);
SELECT define($$batch_subjob('s', 'define_child'), params => 'n int'$$);
SELECT refusal($$SELECT batch_define('define_child', batch_subjob('s', 'define_x'), params => 'n int')$$);

-- batch_describe gives a call that makes the same job
SET timezone = 'UTC';
SET datestyle = 'ISO';
SELECT batch_define('define_all', ARRAY[
	batch_parallel('p', ARRAY[task('a', rerun => true), batch_subjob('s', 'define_child')]),
	batch_chunk('c', batch_from_table('src', filter => 'id > params.n'),
		batch_to_all(ARRAY[batch_to_table('dst'), batch_delete()]),
		processor => $$SELECT id, name || '\''' AS name FROM items WHERE id % 10 = 0$$,
		rate => 1.5, timeout => '90 s')],
	params => 'n int DEFAULT 5', routes => ARRAY[batch_on('p', '*', goto => 'c')], exclusive => true,
	on_failure => 'SELECT 1', settings => '{"Work_Mem": "8MB"}', comment => 'all of it');
SELECT batch_describe('define_all') AS described \gset
SELECT regexp_replace(:'described', 'owner => .*', 'owner => ...');
SELECT batch_drop('define_all');
:described
SELECT batch_describe('define_all') = :'described';

-- batch_preview changes nothing
SELECT batch_preview('define_all', count => 2);
SELECT batch_preview('define_all', 'c', '{"n": 95}');
SELECT refusal($$SELECT batch_preview('define_all', 'a')$$);
SELECT (SELECT count(*) FROM src), (SELECT count(*) FROM dst), last_run_id FROM batch_jobs WHERE job = 'define_all';

-- nor does it show what the step would skip
SELECT batch_define('define_x', batch_chunk('c', batch_from_table('src'), batch_to_table('dst'),
	processor => 'SELECT id FROM items WHERE 1 / (id % 3) >= 0', skip_limit => 1));
SELECT batch_preview('define_x', count => 4);
SELECT refusal($$SELECT batch_preview('define_x', count => 5)$$);

-- on_failure comes after tasks too
SELECT batch_define('define_x', task('a'), on_failure => 'DELETE FROM made');

SELECT batch_drop('define_all'), batch_drop('define_x'), batch_drop('define_child');
SELECT refusal($$SELECT batch_drop('define_x')$$);
SELECT batch_drop('define_x', if_exists => true);
