# A random tree of sequences, parallel steps and child jobs does each piece of its work
# once, whatever is stopped, restarted, tuned, redefined, failed or killed on the way.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Test::More;

my $ROWS = 40;
my $JOBS = $ENV{ROUNDS} // 6;

seed_random();
my $node = new_node('main', preload => 1);

sql($node, <<"SQL");
CREATE TABLE source AS SELECT generate_series(1, $ROWS) AS id;
ALTER TABLE source ADD PRIMARY KEY (id);
ANALYZE source;
SQL
sql($node, <<'SQL');
CREATE TABLE done (step text, id int);
CREATE FUNCTION flaky(id int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
	IF random() < 0.01 THEN
		RAISE 'unlucky';
	END IF;
	RETURN id;
END $$;

CREATE PROCEDURE harass(name text, seed float8) LANGUAGE plpgsql AS $$
DECLARE
	run bigint := batch_start(name);
	state text;
	dice float8;
BEGIN
	PERFORM setseed(seed);
	FOR i IN 1..100000 LOOP
		COMMIT;
		SELECT status, random() INTO state, dice FROM batch_runs WHERE run_id = run;
		EXIT WHEN state = 'completed';
		PERFORM sum(percent), max(waiting) FROM batch_steps WHERE run_id = run;
		BEGIN
			IF state IN ('failed', 'stopped') OR dice < 0.1 THEN
				PERFORM batch_restart(run);
			ELSIF dice < 0.2 THEN
				PERFORM batch_stop(run);
			ELSIF dice < 0.25 THEN
				PERFORM batch_stop(max(run_id)) FROM batch_runs WHERE parent_run_id = run
				HAVING count(*) > 0;
			ELSIF dice < 0.35 THEN
				PERFORM batch_tune(run, chunk_size => (dice * 100)::int - 24);
			ELSIF dice < 0.4 THEN
				EXECUTE batch_describe(name);
			ELSIF dice < 0.43 THEN
				PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
				WHERE backend_type = 'batchx worker' LIMIT 1;
			END IF;
		EXCEPTION WHEN object_not_in_prerequisite_state OR wrong_object_type THEN
			IF SQLERRM !~ 'which is (stopping|completed)|no chunk step' THEN
				RAISE;
			END IF;
		END;
		COMMIT;
		PERFORM pg_sleep(random() * 0.01);
	END LOOP;
END $$;
SQL

my ($steps, $leaves) = (0, 0);

sub random_step
{
	my ($depth) = @_;
	my $name = 's' . ++$steps;
	my $kind = $depth == 0 ? pick(qw(task chunk)) : pick(qw(chunk sequence parallel subjob));

	if ($kind eq 'subjob')
	{
		sql($node, "SELECT batch_define('$name', " . random_steps($depth - 1) . ')');
		return "batch_subjob('$name', '$name')";
	}
	return "batch_$kind('$name', " . random_steps($depth - 1) . ')' if $kind !~ /task|chunk/;

	$leaves++;
	return "batch_task('$name', 'INSERT INTO done SELECT ''$name'', flaky(id) FROM source')"
	  if $kind eq 'task';
	return
		"batch_chunk('$name', batch_from_table('source'), batch_to_table('done'),"
	  . " 'SELECT ''$name'' AS step, flaky(id) AS id FROM items', chunk_size => 5, workers => "
	  . pick(1, 3) . ')';
}

sub random_steps
{
	my ($depth) = @_;
	return 'ARRAY[' . join(', ', map { random_step($depth) } 1 .. pick(1, 2, 3)) . ']';
}

for my $job (map { "job$_" } 1 .. $JOBS)
{
	sql($node, "SELECT batch_define('$job', " . random_steps(3) . ')');
	sql($node, "CALL harass('$job', " . rand() . ')');
	is( sql($node, 'SELECT count(*), count(DISTINCT (step, id)) FROM done'),
		join('|', ($leaves * $ROWS) x 2),
		"$job writes each row once");
}
is(sql($node, "SELECT count(*) FROM batch_steps WHERE status <> 'completed'"),
	0, 'every step of every run has completed');

done_testing();
