# A half-done step goes on only while its target still holds what it wrote.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Test::More;

my $node = new_node('target', preload => 1);
sql($node, 'CREATE TABLE source AS SELECT generate_series(1, 100) AS id;
			ALTER TABLE source ADD PRIMARY KEY (id)');

my $plain = 'CREATE TABLE t (id int CONSTRAINT gate CHECK (id < 55))';
my $unlogged = $plain =~ s/TABLE/UNLOGGED TABLE/r;
my $partitioned = "$plain PARTITION BY RANGE (id);
	CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (80);
	CREATE TABLE high PARTITION OF t DEFAULT";

# Fail a load half-way, do something to its target, and return what a restart says.
sub restart_after
{
	my ($table, $change) = @_;
	sql($node,
		"DROP TABLE IF EXISTS t, old; $table;
		 SELECT batch_drop('load', if_exists => true);
		 SELECT batch_define('load',
			batch_chunk('load', batch_from_table('source'), batch_to_table('t'), chunk_size => 10))");
	my $run = sql($node, "SELECT batch_start('load')");
	wait_for_run($node, $run, 'failed');
	sql($node, 'ALTER TABLE t DROP CONSTRAINT gate');
	ref $change ? $change->() : sql($node, $change);

	my $error = sql_error($node, "SELECT batch_restart($run)");
	return $error if $error;
	wait_for_run($node, $run);
	return sql($node, 'SELECT count(*), count(DISTINCT id) FROM t');
}

for (
	[ $plain, 'VACUUM (FULL, FREEZE) t' ],
	[ $plain, 'CREATE INDEX i ON t (id); CLUSTER t USING i' ],
	[ $plain, 'ALTER TABLE t ALTER id TYPE bigint' ],
	[ $plain, 'ALTER TABLE t SET UNLOGGED' ],
	[ $plain, 'BEGIN; TRUNCATE t; ROLLBACK' ],
	[ $partitioned, 'TRUNCATE high' ])
{
	is(restart_after(@$_), '100|100', "it resumes after $_->[1]");
}
is(restart_after($unlogged, sub { $node->restart }),
	'100|100', 'it resumes into an unlogged table after a clean restart');

for (
	[ $plain, 'TRUNCATE t', 'public.t was truncated' ],
	[ $plain, 'TRUNCATE t; INSERT INTO t VALUES (1)', 'public.t was truncated' ],
	[ $plain, 'DROP TABLE t; CREATE TABLE t (id int)', 'public.t was recreated' ],
	[ $plain, 'ALTER TABLE t RENAME TO old; CREATE TABLE t (id int)', 'public.t was recreated' ],
	[ $partitioned, 'TRUNCATE low', 'public.low was truncated' ],
	[ $partitioned, 'DROP TABLE low', 'public.low was dropped' ])
{
	like(restart_after(@$_), qr/\Q$_->[2]/, "it refuses after $_->[1]");
}
like(
	restart_after($unlogged, sub { crash_server($node) }),
	qr/public\.t is unlogged, and was emptied by a crash/,
	'it refuses after a crash has emptied an unlogged table');

# Hold a load half-way, do something to its target, let it go on, and return how it ends.
sub running_through
{
	my ($table, $change, %parts) = @_;
	my $reader = $parts{reader} // "batch_from_table('source')";
	my $writer = $parts{writer} // "batch_to_table('t')";
	sql($node,
		"DROP TABLE IF EXISTS t, old; $table; ALTER TABLE t DROP CONSTRAINT gate; TRUNCATE go;
		 SELECT batch_drop('load');
		 SELECT batch_define('load', batch_chunk('load', $reader, $writer,
			chunk_size => 10,
			pause_when => \$\$batch_get('read')::int >= 50 AND NOT EXISTS (TABLE go)\$\$))");
	my $run = sql($node, "SELECT batch_start('load')");
	my $of_run = "FROM batch_runs WHERE run_id = $run";
	wait_until($node, "SELECT read >= 50 AND waiting LIKE 'pause_when%' $of_run", 't');
	sql($node, $_) for $change, 'INSERT INTO go DEFAULT VALUES';
	wait_until($node, "SELECT finished_at IS NOT NULL $of_run", 't');
	return sql($node, "SELECT coalesce(error, (SELECT count(*) FROM t)::text) $of_run");
}

sql($node, 'CREATE TABLE go ()');
for (
	[ $plain, 'VACUUM FULL t' ],
	[ $plain, 'ALTER TABLE t ALTER id TYPE bigint' ],
	[ $plain, 'ALTER TABLE t SET UNLOGGED' ],
	[ "$partitioned; INSERT INTO high VALUES (-1)", 'TRUNCATE high' ])
{
	is(running_through(@$_), 100, "a running step completes after $_->[1]");
}
for (
	[ $plain, 'TRUNCATE t', 'public.t was truncated' ],
	[ $plain, 'ALTER TABLE t RENAME TO old; CREATE TABLE t (id int)', 'public.t was recreated' ],
	[ $partitioned, 'TRUNCATE low', 'public.low was truncated' ])
{
	like(
		running_through(@$_[ 0, 1 ]),
		qr/lost rows.*\Q$_->[2]/s,
		"a running step fails after $_->[1]");
}
like(sql_error($node, "SELECT batch_restart('load')"), qr/low was truncated/, 'and is not resumed');
sql($node, "SELECT batch_restart('load', force => true); CALL batch_wait('load')");
is(sql($node, 'SELECT count(*) FROM t'), 50, 'unless by force');

my $halves = join ', ', map { "batch_from_table('source', filter => 'id $_ 50')" } qw(<= >);
like(running_through($plain, 'TRUNCATE t', reader => "batch_from_all(ARRAY[$halves])"),
	qr/lost rows/, 'it fails though the partition that wrote the rows has ended');

sql($node, <<'SQL');
CREATE FUNCTION flush(id int) RETURNS void LANGUAGE plpgsql
	AS 'BEGIN IF id % 30 = 0 THEN TRUNCATE t; END IF; END';
SQL
is( running_through(
		$plain,
		'SELECT',
		writer =>
		  "batch_to_all(ARRAY[batch_to_table('t'), batch_to_sql('SELECT flush(id) FROM items')])"),
	10,
	'a step may truncate its target itself');

done_testing();
