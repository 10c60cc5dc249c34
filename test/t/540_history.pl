# Purging, by hand and by itself, and the cost of everything beside a long history.

use strict;
use warnings FATAL => 'all';

use BatchX;
use History;
use List::Util qw(max pairs);
use Operations;
use Session;
use Test::More;

my $node = new_node(
	'history',
	conf => "shared_preload_libraries = 'batchx, pg_stat_statements'
			 pg_stat_statements.track = all
			 autovacuum = off
			 batchx.max_workers = 2");

sql($node, 'CREATE ROLE ann LOGIN; CREATE DATABASE small; CREATE DATABASE lasting');
my @small = (db => 'small');
sql($node, <<"SQL", @small);
CREATE EXTENSION batchx;
CREATE TABLE evens (n int CHECK (n % 2 = 0));
SELECT batch_define('done', ARRAY[
	batch_chunk('load', batch_from_query('SELECT generate_series(1, 2) AS n'), batch_to_table('evens'),
				skip_limit => 1),
	batch_task('note', \$\$SELECT batch_set('a', 1)\$\$)], once => true);
SELECT batch_define('hers', batch_task('nothing', 'SELECT'), owner => 'ann');
SELECT batch_define('broken', ARRAY[batch_subjob('child', 'hers'), batch_task('fail', 'SELECT 1 / 0')]);
SELECT batch_define('later', batch_task('nothing', 'SELECT'));
CALL batch_run('done');
CALL batch_run('hers');
SELECT batch_start('later', start_at => now() + '1 day'), batch_start('broken');
SQL
wait_until($node, "SELECT last_status FROM batch_jobs WHERE job = 'broken'", 'failed', @small);

my $runs = "SELECT string_agg(job || ' ' || status, ', ' ORDER BY job) FROM batch_runs";
my $success = "SELECT last_success_at FROM batch_jobs WHERE job = 'done'";
my $succeeded_at = sql($node, $success, @small);

is(sql($node, "SELECT batch_purge(), batch_purge('1 hour')", @small), '0|0', 'young runs are kept');
like(sql_error($node, "SELECT batch_purge('0', 'done')", @small, user => 'ann'),
	qr/42501/, "a role cannot purge another's job");
is(sql($node, "SELECT batch_purge('0')", @small, user => 'ann'), 1, 'and purges only its own');
is( sql($node, "SELECT batch_purge('0'); $runs", @small),
	"1\nbroken failed, hers completed, later queued",
	'a run that can go on is kept, with its child');
is(sql($node, $success, @small), $succeeded_at, 'the time of the last success outlives its run');
like(
	sql_error($node, "SELECT batch_start('done')", @small),
	qr/already completed/,
	'and so does once');

sql($node, "SELECT batch_abandon('broken'), batch_stop('later'), batch_abandon('later')", @small);
is(sql($node, "SELECT batch_purge('0', 'later')", @small), 1, 'a purge can be of one job');

sql($node, "CREATE EXTENSION batchx; SELECT batch_define('kept', batch_task('nothing', 'SELECT'));
			CALL batch_run('kept'); ALTER DATABASE lasting SET batchx.history = 0", db => 'lasting');
change_settings($node, 'batchx.history' => '1s');
ok(wait_until($node, 'SELECT count(*) FROM batch_runs', '0', @small),
	'batchx.history purges by itself');
is( sql($node,
		join(' + ',
			'SELECT 0',
			map { "(SELECT count(*) FROM batchx.$_)" } qw(step unit context event reject staged)),
		@small),
	0,
	'and leaves no row behind');
is(sql($node, $runs, db => 'lasting'), 'kept completed', 'except where a database sets it to 0');
change_settings($node, 'batchx.history' => '30d');

# Cost is counted in pages.  A scan of the history would take several hundred.
use constant { RUNS => 30_000, FEW_PAGES => 100 };

my $session = Session->new($node, '-At');
my $round = 0;

sub use_everything
{
	my $n = ++$round + 1;
	$session->run("CALL batch_run('rich', '{\"n\": 1}', if_failed => 'resume')");
	$session->query(
		"SELECT batch_restart('rich', from_step => 'load');
		 SELECT batch_tune('rich', rate => 0)");
	$session->run("CALL batch_wait('rich')");
	$session->query(
		"SELECT batch_abandon('rich');
		 CALL batch_run('rich', '{\"n\": $n}');
		 SELECT batch_start('often', start_at => now() + '1 day');
		 SELECT batch_start('often', if_running => 'queue');
		 SELECT batch_stop(run_id), batch_abandon(run_id) FROM batch_runs
		 WHERE status = 'queued' ORDER BY run_id DESC;
		 SELECT batch_define('often', batch_task('tick', 'SELECT'), params => 'n int DEFAULT 0');
		 SELECT batch_define('brief', batch_task('tick', 'SELECT'));
		 CALL batch_run('brief');
		 SELECT batch_drop('brief'), batch_purge()");
	return;
}

sub engine_is_quick
{
	my ($when) = @_;

	sql($node, 'SELECT pg_stat_statements_reset()');
	use_everything();
	return is(
		sql($node, "
			SELECT (shared_blks_hit + shared_blks_read) / calls, query FROM pg_stat_statements
			WHERE query ~ 'batchx[.]' AND (shared_blks_hit + shared_blks_read) / calls > ${\ FEW_PAGES}"),
		'',
		"no statement of the engine reads the history, $when");
}

sql($node, 'CREATE EXTENSION pg_stat_statements; CREATE DATABASE sparse');
for my $db (qw(sparse postgres))
{
	my $tables = $db eq 'sparse' ? 'tables of a few rows' : 'empty tables';

	$session->query(
		"\\connect $db\nCREATE EXTENSION IF NOT EXISTS batchx; VACUUM ANALYZE;" . history_jobs());
	use_everything();
	if ($db eq 'sparse')
	{
		$session->query('VACUUM ANALYZE');
		use_everything();
	}
	$session->query(add_history(RUNS));
	engine_is_quick("with plans made for $tables");

	$session->query(
		"DISCARD PLANS; SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
					 WHERE backend_type = 'batchx worker'");
	engine_is_quick("with the statistics of $tables");
}
sql($node, 'ANALYZE');
engine_is_quick('with true statistics');

for my $pair (pairs history_queries())
{
	my ($name, $query) = @$pair;
	my $plan = $session->query("EXPLAIN (ANALYZE, BUFFERS, FORMAT YAML) $query");
	my ($rows, $hit, $read) = map { $plan =~ /^    $_: (\d+)/m } 'Actual Rows',
	  'Shared Hit Blocks', 'Shared Read Blocks';
	my $most_rows = max($plan =~ /(?:Actual Rows|Rows Removed by Filter): (\d+)/g);

	ok($hit + $read < FEW_PAGES * ($rows + 1) && $most_rows < RUNS / 100,
		"reading $name does not read the history")
	  or note $plan;
}

for my $order ('run_id DESC', 'job, run_id DESC', 'started_at DESC NULLS LAST, run_id', '-run_id')
{
	my $query =
	  "SELECT run_id, job, status FROM %s WHERE job <> 'often' ORDER BY $order LIMIT 5 OFFSET 1";
	is( sql($node, sprintf $query, 'batch_runs'),
		sql($node, sprintf $query, "(SELECT * FROM batch_runs WHERE job <> 'often' OFFSET 0) r"),
		"the view keeps to ORDER BY $order");
}

is(sql($node, "SELECT batch_purge('5 days') BETWEEN 22000 AND 23000"),
	't', 'a purge takes many batches');
is( sql($node, "SELECT batch_drop('rich'), batch_drop('often'); SELECT count(*) FROM batchx.step"),
	"|\n1",
	'and a dropped job takes all its history along');

$session->quit;
done_testing();
