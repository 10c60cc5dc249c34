# A job with parallel steps, partitions and a child job completes with one
# worker, and through a crash in each of its steps, with every effect once.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Test::More;

my $node = new_node('main', preload => 1, conf => 'batchx.max_workers = 1');

sql($node, <<'SQL');
CREATE TABLE src AS SELECT generate_series(1, 600) AS id;
ALTER TABLE src ADD PRIMARY KEY (id);
ANALYZE src;
CREATE TABLE done (step text, id int);
CREATE TABLE trap (step text);

CREATE FUNCTION pass(name text) RETURNS text LANGUAGE sql AS
	'SELECT pg_sleep(600) FROM trap WHERE step = name; SELECT name';
CREATE FUNCTION task(name text) RETURNS jsonb
	RETURN batch_task(name, format('INSERT INTO done VALUES (%1$L, 0); SELECT pass(%1$L)', name));
CREATE FUNCTION chunk(name text) RETURNS jsonb
	RETURN batch_chunk(name, batch_from_table('src'), batch_to_table('done'),
		format('SELECT CASE WHEN id = 450 THEN pass(%1$L) ELSE %1$L END AS step, id FROM items', name),
		chunk_size => 50, workers => 3);

SELECT batch_define('child', ARRAY[task('child_task'), chunk('child_chunk')]);
SELECT batch_define('parent', ARRAY[
	task('first'),
	batch_parallel('all', ARRAY[
		chunk('branch'),
		batch_sequence('line', ARRAY[task('in_line'), chunk('after_it')]),
		batch_subjob('sub', 'child')]),
	task('last')]);
SQL

my $summary = q{SELECT string_agg(format('%s %s/%s', step, ids, n), ', ' ORDER BY step)
	FROM (SELECT step, count(DISTINCT id) AS ids, count(*) AS n FROM done GROUP BY step) s};
my $once = 'after_it 600/600, branch 600/600, child_chunk 600/600, child_task 1/1, first 1/1, '
  . 'in_line 1/1, last 1/1';
my $asleep = q{backend_type = 'batchx worker' AND wait_event = 'PgSleep'};

sql($node, "CALL batch_run('parent')");
is(sql($node, $summary), $once, 'one worker completes the job');
cmp_ok(sql($node, "SELECT workers FROM batch_steps WHERE step = 'branch'"),
	'>', 1, 'and its chunk steps had several partitions');

for my $step (qw(first branch in_line after_it child_task child_chunk last))
{
	sql($node, "TRUNCATE done; INSERT INTO trap VALUES ('$step')");
	my $run = sql($node, "SELECT batch_start('parent')");
	wait_until($node, "SELECT count(*) > 0 FROM pg_stat_activity WHERE $asleep");
	sql($node, 'DELETE FROM trap');
	if (length($step) % 2) { crash_server($node) }
	else { kill_backend($node, $asleep) }
	wait_for_run($node, $run);
	is(sql($node, $summary), $once, "a crash in step $step loses and repeats nothing");
}

# A procedure that has committed cannot be rolled back, so it is not run again unasked.
sql($node, <<'SQL');
TRUNCATE done;
INSERT INTO trap VALUES ('call');
CREATE PROCEDURE two_parts() LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO done VALUES ('call', 0);
	COMMIT;
	PERFORM pass('call');
END $$;
SELECT batch_define('commits', batch_task('call', 'CALL two_parts()'));
SQL
my $run = sql($node, "SELECT batch_start('commits')");
wait_until($node, "SELECT count(*) > 0 FROM pg_stat_activity WHERE $asleep");
crash_server($node);
wait_for_run($node, $run, 'failed');
like(sql($node, "SELECT error FROM batch_runs WHERE run_id = $run"),
	qr/cut off/, 'a task that is cut off after committing fails and says so');
is(sql($node, $summary), 'call 1/1', 'and is not repeated');

done_testing();
