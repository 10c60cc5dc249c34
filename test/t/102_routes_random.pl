# Random routes, gates, loops and nested steps, under random restarts, stops and new
# definitions: each call works or is refused, and a run that has ended leaves nothing active.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Test::More;

my $RUNS = $ENV{ROUNDS} // 10;
my $CALLS = 25;

seed_random();
my $node = new_node('main', preload => 1);

sql($node, <<'SQL');
CREATE TABLE sink (id int);
CREATE FUNCTION toss() RETURNS void LANGUAGE sql AS $$
	SELECT batch_exit((ARRAY['completed', 'completed', 'again', 'failed'])[1 + random() * 3])
	WHERE 1 / (random() * 3)::int >= 0
$$;
SELECT batch_define('child', ARRAY[batch_task('c1', 'SELECT toss()', rerun => true),
	batch_task('c2', 'SELECT toss()')], routes => ARRAY[
	batch_on('c1', 'again', goto => 'c2', finish => 'stopped'), batch_on('c1', '*', goto => 'c2')]);

CREATE FUNCTION try(call text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE call;
EXCEPTION WHEN object_not_in_prerequisite_state OR undefined_object THEN
	RETURN;
END $$;

CREATE PROCEDURE settle(patience float8) LANGUAGE plpgsql AS $$
DECLARE
	deadline timestamptz := clock_timestamp() + make_interval(secs => patience);
BEGIN
	WHILE clock_timestamp() < deadline AND
		EXISTS (SELECT FROM batch_runs WHERE job = 'job' AND finished_at IS NULL) LOOP
		COMMIT;
		PERFORM pg_sleep(0.001);
	END LOOP;
END $$;
SQL

sub random_step
{
	my ($name) = @_;
	my $rerun = pick(qw(false false true));
	my @kinds = (qw(task task chunk subjob), length($name) < 3 ? qw(sequence parallel) : ());
	my $kind = pick(@kinds);

	return "batch_task('$name', 'SELECT toss()', rerun => $rerun)" if $kind eq 'task';
	return "batch_subjob('$name', 'child')" if $kind eq 'subjob';
	return
		"batch_chunk('$name', batch_from_query('SELECT generate_series(1, 2) AS id'),"
	  . " batch_to_all(ARRAY[batch_to_table('sink'), batch_to_sql('SELECT toss()')]),"
	  . " chunk_size => 1, rerun => $rerun)"
	  if $kind eq 'chunk';
	return "batch_$kind('$name', ARRAY[" . join(', ', map { random_step("$name$_") } 1, 2) . '])';
}

sub random_route
{
	my ($from, $status, @names) = @_;
	my $goto = "goto => '" . pick(@names) . q{'};
	my $finish = "finish => '" . pick(qw(completed failed stopped stopped)) . q{'};

	return
	  "batch_on('$from', '$status', "
	  . pick($goto, $goto, $finish, "$goto, finish => 'stopped'") . ')';
}

sub define
{
	my ($steps) = @_;
	my @names = sort keys %$steps;
	my @routes;

	for my $i (0 .. $#names)
	{
		my $onward = $i < $#names ? "goto => '$names[$i + 1]'" : "finish => 'completed'";
		push @routes,
		  map { random_route($names[$i], $_, @names) } grep { pick(0, 1) } qw(failed again);
		push @routes, "batch_on('$names[$i]', '*', $onward"
		  . pick('', '', ", finish => 'stopped'") x ($i < $#names) . ')';
	}
	return
		"SELECT batch_define('job', ARRAY["
	  . join(', ', @$steps{@names})
	  . '], routes => ARRAY['
	  . join(', ', @routes) . ']);';
}

sub random_call
{
	my ($steps) = @_;
	my $name = pick(qw(a b c d));
	my $from = pick('NULL', 'NULL', 'NULL', "'$name'", "'$name" . pick(1, 2, 12) . q{'});
	my $restart =
	  "SELECT try(\$\$SELECT batch_restart('job', $from, " . pick(qw(true false)) . ')$$)';

	if (rand() < 0.15)
	{
		$steps->{$name} = random_step($name);
		delete $steps->{$name} if $name ne 'a' && rand() < 0.2;
		return define($steps);
	}
	return pick(
		"$restart;",
		"$restart; CALL settle(0.05);",
		"$restart; CALL settle(0.05);",
		"$restart, batch_stop('job');",
		"SELECT batch_stop('job');");
}

for my $run (1 .. $RUNS)
{
	my %steps = map { $_ => random_step($_) } qw(a b c d);

	sql($node,
		join "\n",
		'SET client_min_messages = error;',
		define(\%steps),
		"SELECT batch_start('job');",
		(map { random_call(\%steps) } 1 .. $CALLS),
		"SELECT batch_stop('job'); CALL settle(180);");
	is(sql($node, <<'SQL'), '0|0|0', "run $run ends cleanly");
SELECT (SELECT count(*) FROM batchx.step WHERE finished_at IS NULL),
	(SELECT count(*) FROM batchx.unit WHERE status IN ('queued', 'running')),
	(SELECT count(*) FROM batch_steps WHERE sqlstate NOT IN ('22012', '55000'))
SQL
	sql($node,
		"SELECT batch_drop('job'); SELECT try(format('SELECT batch_abandon(%s)', run_id)) FROM batch_runs"
	);
}
unlike(
	PostgreSQL::Test::Utils::slurp_file($node->logfile),
	qr/ERROR:|terminated by signal/,
	'no worker met an error');

done_testing();
