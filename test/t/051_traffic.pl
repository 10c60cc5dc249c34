# A move and a backfill lose no update that an application makes meanwhile.

use strict;
use warnings FATAL => 'all';

use BatchX;
use IPC::Run;
use Test::More;

my $seed = seed_random();
my $node = new_node('traffic');
my $rows = 6000;

# Each transaction adds to one row, a third of them to the same few, and
# records that it did.  Some also insert a row among those being read.
my $script = write_file(
	server_dir() . '/traffic.sql', qq{
	\\set id CASE WHEN random(1, 3) = 1 THEN 2000 * random(1, 3) ELSE random(1, $rows) END
	WITH hit AS (UPDATE live SET hits = hits + 1 WHERE id = :id RETURNING id)
	INSERT INTO ledger TABLE hit;
	\\if :id % 50 = 1
	WITH new AS (INSERT INTO live VALUES (nextval('newcomers'), :id / 20, 1, 0) RETURNING id)
	INSERT INTO ledger TABLE new;
	\\endif
});

sub under_traffic
{
	my ($indexes, $key, $writer) = @_;
	sql($node, qq{
		DROP TABLE IF EXISTS live, archive, ledger;
		CREATE TABLE live AS
		SELECT i AS id, i / 20 AS k, 0 AS hits, 0 AS filled FROM generate_series(1, $rows) i;
		CREATE SEQUENCE newcomers START 1000000 OWNED BY live.id;
		$indexes;
		CREATE TABLE archive (LIKE live);
		CREATE TABLE ledger (id int);
		SELECT batch_define('job', batch_chunk('step', batch_from_table('live', key => '$key'),
			$writer, 'SELECT * FROM items WHERE id % 100 > 0 OR pg_sleep(0.005) IS NOT NULL',
			chunk_size => 200, workers => 2, max_attempts => 1))});

	my @pgbench = (qw(pgbench -n -M prepared -c 3 -T 600), "--random-seed=$seed", '-f', $script);
	my $traffic = IPC::Run::start([ @pgbench, $node->connstr('postgres') ], '>&', \my $report);
	wait_until($node, 'SELECT count(*) > 100 FROM ledger');
	wait_for_run($node, sql($node, "SELECT batch_start('job')"));

	# The alarm is how pgbench ends a timed run.
	$traffic->signal('ALRM');
	ok($traffic->finish, 'the application gets no error') or diag $report;
	like($report, qr/failed transactions: 0\b/, 'and none of its transactions fails');

	is( sql($node, q{
			SELECT count(*) FROM (TABLE live UNION ALL TABLE archive) t
			FULL JOIN (SELECT id, count(*) FROM ledger GROUP BY id) l USING (id)
			WHERE hits IS DISTINCT FROM coalesce(count, 0)}),
		0,
		'every update and insert is kept');
	return;
}

my @layouts = (
	[ 'a primary key', 'ALTER TABLE live ADD PRIMARY KEY (id)', 'id' ],
	[ 'a key that repeats', 'CREATE INDEX ON live (id); CREATE INDEX ON live (k)', 'k' ],
	[ 'a key with no index', 'ALTER TABLE live ADD PRIMARY KEY (id)', 'k' ]);

for my $layout (@layouts)
{
	my ($name, @table) = @$layout;

	subtest "a move by $name" => sub {
		under_traffic(@table, "batch_to_all(ARRAY[batch_to_table('archive'), batch_delete()])");
		is(sql($node, "SELECT count(*), count(DISTINCT id) FROM archive WHERE id <= $rows"),
			"$rows|$rows", 'each row is moved once');
	};

	subtest "a backfill by $name" => sub {
		under_traffic(@table, "batch_update('filled = item.filled + 1, hits = item.hits')");
		is(sql($node, "SELECT count(*) FROM live WHERE id <= $rows AND filled = 1"),
			$rows, 'each row is updated once');
	};
}

done_testing();
