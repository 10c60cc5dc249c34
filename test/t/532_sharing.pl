# Too few workers: runs wait and say so, and databases and roles take turns.

use strict;
use warnings FATAL => 'all';

use BatchX;
use IPC::Run;
use Operations;
use Test::More;

my $node = new_node(
	'sharing',
	preload => 1,
	conf => "max_logical_replication_workers = 0\nmax_worker_processes = 1");

sql($node, "SELECT batch_define('probe', batch_task('nothing', 'SELECT'))");
my $run = sql($node, "SELECT batch_start('probe')");
my $refusal = qr/waiting for a free background worker slot/;
wait_for('the launcher to say so', sub { log_since($node, 0, $refusal) });
like(
	sql($node, "SELECT status, waiting FROM batch_runs WHERE run_id = $run"),
	qr/^queued\|.*no free worker/,
	'with no free slot a run stays queued, and says why');
like(sql_error($node, "CALL batch_wait($run, '1100 ms')"), qr/57014/, 'however long it takes');
is(scalar log_since($node, 0, $refusal), 1, 'the log says it once');

$node->append_conf('postgresql.conf', "max_worker_processes = 8\nbatchx.max_workers = 2");
$node->restart;
ok(wait_for_run($node, $run), 'it runs once there is a slot');

# Each of these would keep a worker for ever, and notes how many there are.
my @databases = qw(north south west);
my @roles = qw(ann bob);
sql($node, "CREATE ROLE $_ LOGIN IN ROLE pg_monitor") for @roles;
sql($node, <<'SQL', db => 'template1');
CREATE EXTENSION batchx;
CREATE TABLE turns (who name, workers bigint);
GRANT ALL ON turns TO PUBLIC;
SELECT batch_define(who, batch_task('work', repeat => true, sql => $$
	INSERT INTO turns SELECT current_user, (SELECT count(*) FROM pg_stat_activity
											WHERE backend_type = 'batchx worker')
	FROM pg_sleep(0.02)$$), owner => who)
FROM unnest('{ann, bob}'::text[]) who;
SQL
sql($node, "CREATE DATABASE $_") for @databases;
sql($node, 'SELECT batch_start(job) FROM batch_jobs', db => $_) for @databases;

ok(wait_until($node, 'SELECT count(DISTINCT who) FROM turns', '2', db => $_),
	"both roles in $_ get a turn, though no run ends")
  for @databases;
is(sql_error($node, "CALL batch_run('probe')"), '', 'and a newcomer does too');
for my $db (@databases)
{
	sql($node, 'SELECT batch_stop(job) FROM batch_jobs', db => $db);
	cmp_ok(sql($node, 'SELECT max(workers) FROM turns', db => $db),
		'<=', 2, "$db never saw more than batchx.max_workers");
}

# Short runs of many roles, where a lost wake-up would leave one behind.
sql($node, <<'SQL');
DO $$ BEGIN FOR n IN 1..12 LOOP
	EXECUTE format('CREATE ROLE tenant%s LOGIN', n);
	PERFORM batch_define('job' || n, ARRAY[batch_task('a', 'SELECT'), batch_task('b', 'SELECT')],
						 params => 'n int', owner => 'tenant' || n);
END LOOP; END $$;
SELECT batch_start('job' || n % 12 + 1, jsonb_build_object('n', n)) FROM generate_series(1, 120) n;
SQL
ok( wait_until(
		$node, "SELECT count(*) FROM batch_runs WHERE job ~ 'job' AND status = 'completed'", '120'),
	'twelve roles get all their runs through two workers');

# More roles have work for later than shared memory has hints for.
sql($node, <<'SQL');
DO $$ BEGIN FOR n IN 1..300 LOOP
	EXECUTE format('CREATE ROLE sleeper%s LOGIN', n);
	PERFORM batch_define('later' || n, batch_task('a', 'SELECT'), owner => 'sleeper' || n);
	PERFORM batch_start('later' || n, start_at => now() + interval '1 day');
END LOOP; END $$;
SQL
is(sql_error($node, "CALL batch_run('probe')"),
	'', 'runs for tomorrow do not crowd out one for now');

# Without preloading, the launcher needs a slot too.  A parallel query has them all.
$node->append_conf('postgresql.conf', "shared_preload_libraries = ''\nmax_worker_processes = 2");
$node->restart;
sql($node, 'CREATE TABLE wide WITH (parallel_workers = 2) AS SELECT generate_series(1, 2000) n');
my $query = IPC::Run::start(
	[
		'psql', '-X', '-d', $node->connstr('postgres'), '-c',
		'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
		 SELECT count(*) FROM wide WHERE pg_sleep(n * 180) IS NULL'
	],
	'>&',
	\my $output);
wait_until($node, "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'parallel worker'",
	'2');
$run = sql($node, "SELECT batch_start('probe')");
like(
	sql($node, "SELECT status, waiting FROM batch_runs WHERE run_id = $run"),
	qr/^queued\|.*no free worker slot for the launcher/,
	'a run says so when the launcher cannot start');
sql($node, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
$query->finish;
ok(wait_for_run($node, $run), 'and goes on when it is next looked at');

done_testing();
