# Distributed tables, on a Citus coordinator with two worker nodes.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Operations;
use Test::More;

my $node = new_node('coordinator', init => { allows_streaming => 1 });
plan skip_all => 'Citus is not installed'
  unless sql($node, "SELECT count(*) FROM pg_available_extensions WHERE name = 'citus'");

# Citus connects to localhost unless it is told otherwise.
my $host = $node->host;
my @workers = map { new_node("worker$_") } 1, 2;
for my $member ($node, @workers)
{
	$member->append_conf(
		'postgresql.conf', "
		shared_preload_libraries = 'citus, batchx'
		citus.local_hostname = '$host'
		citus.enable_statistics_collection = off
		citus.shard_count = 4
		citus.recover_2pc_interval = -1
		max_prepared_transactions = 40");
	$member->restart;
	sql($member, 'CREATE EXTENSION citus');
}
sql($node, "SELECT citus_set_coordinator_host('$host', ${\ $node->port})");
sql($node, "SELECT citus_add_node('$host', ${\ $_->port})") for @workers;

create_source($node);
sql($node, <<'SQL');
CREATE TABLE inserted (LIKE source);
CREATE TABLE upserted (LIKE source INCLUDING ALL);
CREATE TABLE crashed (LIKE source);
CREATE TABLE picky (LIKE source, CHECK (id % 100 <> 0));
CREATE TABLE counters (id int PRIMARY KEY, n int);
SELECT create_distributed_table(name, 'id')
FROM unnest('{source, inserted, upserted, crashed, picky, counters}'::regclass[]) name;
INSERT INTO upserted SELECT id, 'old' FROM source WHERE id % 3 = 0;
INSERT INTO counters SELECT id, 0 FROM source;
SQL
open_gate($node);

my %jobs = (
	inserted => [ step => 'chunk_size => 300, workers => 2' ],
	upserted => [ writer => "batch_to_table('upserted', on_conflict => 'update')" ],
	gathered => [ step => 'chunk_size => 300' ],
	by_key => [ reader => "batch_from_query('TABLE source', key => 'id')" ],
	staged => [ reader => "batch_from_query('TABLE source')" ],
	by_sql => [
		writer =>
		  "batch_to_sql('INSERT INTO by_sql SELECT s.* FROM items JOIN source s USING (id)')"
	]);
for my $job (sort keys %jobs)
{
	define_copy($node, $job, @{ $jobs{$job} });
	sql($node, "SELECT batch_start('$job')");
	copied_exactly($node, $job, "$job: equals the distributed source");
}
is(sql($node, "SELECT string_agg(DISTINCT written::text, ',') FROM batch_runs"),
	1000, 'and is counted');

define_copy($node, 'picky', step => 'chunk_size => 250, skip_limit => 10');
is( sql($node,
		"CALL batch_run('picky'); SELECT count(*) FROM picky; SELECT count(*) FROM batch_rejects"),
	"990\n10",
	'rows that a shard refuses are set aside');

# Whatever chunk is committing when the coordinator goes stays prepared on the nodes.
define_copy($node, 'crashed', step => 'chunk_size => 10');
sql($node, <<'SQL');
SELECT batch_define('count', ARRAY[
	batch_chunk('add', batch_from_table('counters'), batch_update('n = n + 1'),
				chunk_size => 10, workers => 2),
	batch_task('check', 'SELECT batch_log(sum(n)::text) FROM counters')]);
SELECT batch_start('crashed'), batch_start('count');
SQL
for my $rows (100, 300)
{
	wait_until(
		$node, "SELECT sum(written) >= $rows OR bool_or(status = 'failed') FROM batch_runs
					   WHERE job IN ('crashed', 'count')");
	crash_server($node);
}
copied_exactly($node, 'crashed', 'inserts are exact through coordinator crashes');
is(sql($node, "CALL batch_wait('count'); SELECT n, count(*) FROM counters GROUP BY n"),
	'1|1000', 'and so are updates');

sql($node, <<'SQL');
SELECT batch_define('thin', batch_chunk('thin',
	batch_from_table('upserted', 'id % 2 = 0', key => 'note'), batch_delete(), chunk_size => 30));
UPDATE upserted SET note = id / 200;
CALL batch_run('thin');
SQL
is(sql($node, 'SELECT id % 2, count(*) FROM upserted GROUP BY 1'),
	'1|500', 'deletes follow a key that repeats');

# A standby that never answers holds a commit between the coordinator and the nodes.
sql($node, <<'SQL');
TRUNCATE inserted;
SELECT batch_define('torn', ARRAY[
	batch_chunk('copy', batch_from_table('source'), batch_to_table('inserted'), chunk_size => 600,
				pause_when => '(SELECT count(*) FROM inserted) >= (TABLE gate)'),
	batch_task('check', 'SELECT batch_log(count(*)::text) FROM inserted')]);
UPDATE gate SET allows = 400;
SQL
wait_until_paused($node, sql($node, "SELECT batch_start('torn')"));
change_settings($node, synchronous_standby_names => 'absent');
sql($node, 'SET synchronous_commit = local; UPDATE gate SET allows = 1000000');
wait_until($node, "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
isnt(sql($workers[0], 'SELECT count(*) FROM pg_prepared_xacts'), 0, 'a chunk is half committed');
$node->append_conf('postgresql.conf', "synchronous_standby_names = ''");
crash_server($node);
is( sql($node,
		"CALL batch_wait('torn'); SELECT detail FROM batch_events WHERE job = 'torn' AND event = 'log'"
	),
	1000,
	'after a crash the next step sees that chunk');

done_testing();
