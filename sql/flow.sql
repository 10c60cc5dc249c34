-- Routes, sequences, parallel steps and child jobs, and how restarts go through them.
\set schema flow
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/engine.sql
\set ECHO all

-- the classic: a failure step or a success step, each reading a parameter
SELECT batch_define('flow_classic', ARRAY[task('work'),
		batch_task('good', 'SELECT act(''good:'' || params.who)'),
		batch_task('bad', 'SELECT act(''bad:'' || params.who)')],
	params => 'who text',
	routes => ARRAY[batch_on('work', '*', goto => 'good'), batch_on('work', 'FAILED', goto => 'bad')]);
CALL play('flow_classic', '{"who": "a"}');
SELECT break('work');
CALL play('flow_classic', '{"who": "b"}');

-- deciders, patterns and loops
SELECT batch_define('flow_loop', ARRAY[task('body'),
		batch_task('decide', $$SELECT batch_exit(CASE WHEN count(*) < 3 THEN 'More_' || count(*) ELSE params.word END) FROM trail$$),
		task('end')],
	params => 'word text',
	routes => ARRAY[batch_on('body', '*', goto => 'decide'), batch_on('decide', 'more_?', goto => 'body'),
		batch_on('decide', 'd*e', goto => 'end'), batch_on('decide', 'no', finish => 'failed')]);
CALL play('flow_loop', '{"word": "DONE"}');
CALL play('flow_loop', '{"word": "morex1"}');
CALL play('flow_loop', '{"word": "no"}');
-- the step whose exit status failed the run is run again, and no other
INSERT INTO trail (mark) VALUES ('-'), ('-');
CALL replay('flow_loop');
-- "*" hides no failure
SELECT break('body');
CALL play('flow_loop', '{"word": "x"}');
SELECT batch_define('flow_exit', ARRAY[batch_task('a', $$SELECT act('a'), batch_exit(CASE WHEN 'a!' IN (TABLE broken) THEN 'failed' ELSE 'fine' END)$$), task('b')]);
SELECT break('a!');
CALL play('flow_exit');
SELECT break();
CALL replay('flow_exit');

-- a gate, and rerun
SELECT batch_define('flow_gate', ARRAY[task('setup', rerun => true), task('first'), task('second')],
	routes => ARRAY[batch_on('setup', '*', goto => 'first'),
		batch_on('first', '*', goto => 'second', finish => 'stopped')]);
CALL play('flow_gate');
SELECT break('setup');
CALL replay('flow_gate');
SELECT break('second');
CALL replay('flow_gate');
SELECT break();
CALL replay('flow_gate');

-- a restart takes up the first failure, though it was routed on, and decides the rest afresh
SELECT batch_define('flow_settle', ARRAY[task('open'), task('post'), task('report'), task('undo')],
	routes => ARRAY[batch_on('open', '*', goto => 'post'), batch_on('post', 'failed', goto => 'undo'),
		batch_on('post', '*', goto => 'report'), batch_on('undo', '*', finish => 'failed')]);
SELECT break('post');
CALL play('flow_settle');
CALL replay('flow_settle');
SELECT break();
CALL replay('flow_settle');

-- from_step goes back, or on; later restarts begin there
SELECT batch_define('flow_from', ARRAY[task('a'), task('b'), task('c'), task('d')]);
SELECT break('b');
CALL play('flow_from');
CALL replay('flow_from', 'a');
SELECT refusal($$SELECT batch_restart('flow_from', 'z')$$);
SELECT break('b', 'd');
CALL replay('flow_from', 'c');
SELECT break('b');
CALL replay('flow_from');

-- a restart takes the current definition
SELECT batch_define('flow_new', ARRAY[task('a'), task('b')]);
CALL play('flow_new');
SELECT batch_define('flow_new', task('b'));
SELECT refusal($$SELECT batch_restart('flow_new')$$);
SELECT batch_define('flow_new', ARRAY[task('a'), task('mend'), task('b2')], params => 'n int DEFAULT 1');
CALL replay('flow_new');

-- a failing branch lets the others finish
SELECT batch_define('flow_nest', ARRAY[
	batch_parallel('both', ARRAY[
		batch_sequence('left', ARRAY[task('l1'), task('l2'), task('l3')]),
		batch_task('right', 'SELECT pg_sleep(0.1)')]),
	task('after')]);
SELECT break('l2');
CALL play('flow_nest');
SELECT break('after');
CALL replay('flow_nest');
SELECT break();
CALL replay('flow_nest', 'l2');

-- child runs get parameters, and failure, stop and restart pass through
SELECT batch_define('flow_child', ARRAY[batch_task('c1', 'SELECT act(params.a || params.b)'), task('c2'),
	batch_task('c3', $$SELECT pg_sleep(180) FROM broken WHERE name = 'slow'$$)], params => 'a text, b text');
SELECT batch_define('flow_parent', ARRAY[batch_subjob('sub', 'flow_child', '{"b": "B"}'), task('last')],
	params => 'a text, z int DEFAULT 0');
SELECT break('c2');
CALL play('flow_parent', '{"a": "A"}');
SELECT refusal($$SELECT batch_restart('flow_child')$$);
SELECT break('slow');
SELECT batch_restart('flow_parent') > 0;
CALL await($$status = 'running' FROM batch_steps WHERE job = 'flow_child' AND step = 'c3'$$);
SELECT batch_stop('flow_parent');
CALL outcome('flow_parent');
SELECT last_status FROM batch_jobs WHERE job = 'flow_child';
SELECT break();
CALL replay('flow_parent');
SELECT c.status, c.attempt, c.parent_run_id = p.run_id
FROM batch_runs c, batch_runs p WHERE c.job = 'flow_child' AND p.job = 'flow_parent';
SELECT break('c2');
CALL play('flow_parent', '{"a": "X"}');
SELECT batch_abandon('flow_parent');
SELECT last_status FROM batch_jobs WHERE job = 'flow_child';

-- a step that holds others is as far as they are, and waits for what they wait for
SELECT batch_define('flow_paused', ARRAY[task('p1'), batch_chunk('p2', batch_from_query('SELECT 1 AS n'),
	batch_to_sql('SELECT FROM items'), pause_when => 'true')]);
SELECT batch_define('flow_holder', batch_parallel('outer', ARRAY[task('o1'),
	batch_sequence('inner', ARRAY[task('i1'), batch_subjob('sub', 'flow_paused'), task('i3')])]));
SELECT batch_start('flow_holder') > 0;
CALL await($$count(*) = 3 FROM batch_steps WHERE job = 'flow_holder' AND waiting LIKE 'pause_when%'$$);
SELECT step, percent FROM batch_steps WHERE job = 'flow_holder' ORDER BY step;
SELECT percent FROM batch_runs WHERE job = 'flow_holder';
SELECT batch_stop('flow_holder');
CALL await($$status = 'stopped' FROM batch_runs WHERE job = 'flow_holder'$$);

SELECT count(batch_drop(job)) FROM batch_jobs WHERE job LIKE 'flow\_%';
