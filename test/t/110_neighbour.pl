# How a run behaves beside other sessions: it gives way to their locks, holds
# nothing while it waits, keeps to its rate and its skip_limit over all
# workers, and tells listeners of its status.

use strict;
use warnings FATAL => 'all';

use BatchX;
use IPC::Run;
use Test::More;

my $node = new_node('main', conf => 'max_prepared_transactions = 2');

sql($node, <<'SQL');
CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL DEFAULT 0);
INSERT INTO t SELECT generate_series(1, 1000);
ANALYZE t;
CREATE TABLE sink (id int, at timestamptz DEFAULT clock_timestamp());
SELECT batch_define('chunk', batch_chunk('c', batch_from_table('t'), batch_update('v = v + 1'),
	chunk_size => 100, max_attempts => 1));
SELECT batch_define('task', batch_task('t', 'UPDATE t SET v = v + 1', max_attempts => 1));
SQL

for my $job (qw(chunk task))
{
	sql($node,
		"UPDATE t SET v = 0; BEGIN; UPDATE t SET v = 10 WHERE id = 550; PREPARE TRANSACTION 'app'");
	my $run = sql($node, "SELECT batch_start('$job')");
	wait_until($node, "SELECT waiting LIKE '%lock%' FROM batch_runs WHERE run_id = $run");
	is(sql_error($node, "SET lock_timeout = '30s'; UPDATE t SET v = v + 100 WHERE id = 549"),
		'', "a $job that meets a lock lets go of its own");
	sql($node, "COMMIT PREPARED 'app'");
	wait_for_run($node, $run);
	is(sql($node, "SELECT sum(v), (SELECT retries FROM batch_steps WHERE run_id = $run) FROM t"),
		'1110|0', 'and completes without using an attempt or losing an update');
}

# "waiting" shows a lock for as long as it is in the way, and no longer.
for my $case ([ 'gives way', 'UPDATE t SET v = 0 WHERE id = 1; SELECT pg_sleep(180)' ],
	[ 'has committed', 'DO $$ BEGIN COMMIT; UPDATE t SET v = 0; PERFORM pg_sleep(180); END $$' ])
{
	my ($name, $task) = @$case;
	sql($node, "BEGIN; UPDATE t SET v = 1 WHERE id = 1; PREPARE TRANSACTION 'app'");
	sql($node, "SELECT batch_define('$name', batch_task('t', \$t\$$task\$t\$))");
	my $run = sql($node, "SELECT batch_start('$name')");
	wait_until($node, "SELECT waiting LIKE '%lock%' FROM batch_runs WHERE run_id = $run");
	sql($node, "COMMIT PREPARED 'app'");
	wait_until($node, "SELECT waiting IS NULL FROM batch_runs WHERE run_id = $run");
	is(sql($node, "SELECT status FROM batch_runs WHERE run_id = $run"),
		'running', "a task that $name shows a lock until it has it");
	sql($node, "SELECT batch_stop($run)");
	wait_until($node, "SELECT finished_at IS NOT NULL FROM batch_runs WHERE run_id = $run");
}

# Pausing, and waiting for the paused run.
sql($node, <<'SQL');
CREATE TABLE pause AS SELECT true AS wanted;
SELECT batch_define('paused', batch_chunk('c', batch_from_table('t'), batch_to_table('sink'),
	'SELECT id FROM items', pause_when => '(TABLE pause)'));
SQL
my $waiter = IPC::Run::start(
	[ 'psql', '-X', '-d', $node->connstr('postgres'), '-c', "CALL batch_run('paused')" ],
	'>', \my $output, '2>', \my $notices);
wait_until($node, "SELECT waiting LIKE '%pause_when%' FROM batch_runs WHERE job = 'paused'");
ok( wait_until(
		$node, q{SELECT count(*) = 2 FROM pg_stat_activity a
	WHERE (backend_type = 'batchx worker' AND state = 'active' OR query LIKE 'CALL batch_run%')
	  AND wait_event_type = 'Extension' AND backend_xmin IS NULL
	  AND NOT EXISTS (SELECT FROM pg_locks WHERE pid = a.pid AND locktype = 'relation')}),
	'neither a paused worker nor batch_run holds a snapshot or a table lock');
wait_for('a notice', sub { $waiter->pump_nb; $notices =~ /waiting for pause_when/ });
sql($node,
	"SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE query LIKE 'CALL batch_run%'");
ok(!$waiter->finish, 'cancelling ends the wait');
is(sql_error($node, "UPDATE pause SET wanted = false; CALL batch_wait('paused')"),
	'', 'and only the wait');

# The rate is a ceiling, however slow the machine is.
sql($node, <<'SQL');
TRUNCATE sink;
SELECT batch_define('rated', batch_chunk('c', batch_from_table('t'), batch_to_table('sink'),
	'SELECT id FROM items', chunk_size => 20, workers => 3, rate => 1000));
CALL batch_run('rated');
SQL
is( sql($node, q{SELECT count(*), bool_and(n <= 1000 * extract(epoch FROM at - started_at) + 40)
	FROM (SELECT at, row_number() OVER (ORDER BY at) AS n FROM sink) s, batch_runs WHERE job = 'rated'}
	),
	'1000|t',
	'three workers together never get ahead of the rate');

# Each partition alone would stay within the limit.
sql($node, <<'SQL');
SELECT batch_define('limited', batch_chunk('c', batch_from_table('t'),
	batch_to_sql('SELECT pg_sleep(0.01), sum(1 / (id % 100)) FROM items'),
	chunk_size => 1000, workers => 4, skip_limit => 6));
SQL
like(
	sql_error($node, "CALL batch_run('limited')"),
	qr/22012: .*skip_limit of 6/,
	'skip_limit holds over all partitions');
cmp_ok(sql($node, "SELECT count(*) FROM batch_rejects WHERE job = 'limited'"),
	'<=', 6, 'and is never passed');

my $heard = sql($node, "LISTEN batchx; CALL batch_run('chunk'); SELECT;");
is_deeply(
	[ $heard =~ /"\{"run_id": \d+, "status": "(\w+)"\}"/g ],
	[qw(queued running completed)],
	'listeners hear each change of status, and nothing of chunks');

done_testing();
