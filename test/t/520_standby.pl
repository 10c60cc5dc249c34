# A streaming standby: views, max_lag, promotion in mid-run, and batchx.enabled.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Operations;
use PostgreSQL::Test::Cluster;
use Test::More;

my $primary = new_node('primary', preload => 1, init => { allows_streaming => 1 });
create_source($primary);
$primary->backup('base');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

# Chunks commit without waiting for the disk, and only what is there is sent.
sub catch_up
{
	sql($primary, 'UPDATE gate SET allows = allows');
	return $primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
}

define_copy($primary, 'lagging', step => "chunk_size => 10, rate => 500, max_lag => '100 ms'");
open_gate($primary);
catch_up();
sql($standby, 'SELECT pg_wal_replay_pause()');
my $run = sql($primary, "SELECT batch_start('lagging')");
my $state = wait_for(
	'a pause or the end',
	sub {
		sql($primary,
			"SELECT status, waiting, written FROM batch_runs WHERE waiting ~ 'lag' OR finished_at IS NOT NULL"
		);
	});
like(
	$state,
	qr/^running\|a standby's lag to fall below max_lag\|\d{1,3}$/,
	'max_lag pauses a run while replay is behind');
sql($primary, "SELECT batch_tune($run, rate => 0)");
sql($standby, 'SELECT pg_wal_replay_resume()');
copied_exactly($primary, 'lagging', 'and lets it go on once that has caught up');

sql($primary, 'UPDATE gate SET allows = 400');
$run = start_half_way($primary, 'held', step => 'chunk_size => 50, workers => 2');
my $unlogged = start_half_way($primary, 'unlogged', unlogged => 1);
sql($primary, "SELECT batch_queue_create('mail'); SELECT batch_enqueue('mail', '1')");
catch_up();

my $views = "SELECT job, last_status FROM batch_jobs ORDER BY 1;
			 SELECT job, status, written FROM batch_runs;
			 SELECT job, step, status, written FROM batch_steps;
			 TABLE batch_events; TABLE batch_rejects;
			 SELECT queue, pending FROM batch_queues; SELECT payload FROM batch_messages";
is(sql($standby, $views), sql($primary, $views), 'the views on a standby agree with the primary');
like(sql_error($standby, $_), qr/25006/, "a standby refuses $_")
  for "SELECT batch_start('lagging')", "SELECT batch_stop('held')", 'SELECT batch_purge()',
  "SELECT batch_poll('mail')";
is(sql_error($standby, "CALL batch_wait('lagging')"), '', 'but can wait for a run');
is(sql($standby, "SELECT count(*) FROM pg_stat_activity WHERE backend_type LIKE 'batchx%'"),
	0, 'and starts no process');

# A physical copy cannot be told from a failover, so it is started with work held.
$primary->backup('copy');
my $copy = PostgreSQL::Test::Cluster->new('copy');
$copy->init_from_backup($primary, 'copy');
$copy->append_conf('postgresql.conf', 'batchx.enabled = off');
$copy->start;
open_gate($copy);
like(sql_error($copy, "CALL batch_wait('held', '300 ms')"), qr/57014/,
	'batchx.enabled holds a run');
is( sql($copy, "SELECT status, waiting FROM batch_runs WHERE run_id = $run"),
	'queued|batchx.enabled to be on',
	'which says why');
change_settings($copy, 'batchx.enabled' => 'on');
copied_exactly($copy, 'held', 'and goes on when it is turned on');
$copy->stop;

# The primary gets further than the standby ever hears of.
define_copy($primary, 'moving', step => 'chunk_size => 5, workers => 2, rate => 500');
sql($primary, "SELECT batch_start('moving')");
catch_up();
wait_until($standby, 'SELECT count(*) > 0 FROM moving');
$standby->promote;
$primary->stop('immediate');

cmp_ok(sql($standby, 'SELECT count(*) FROM moving'), '<', 1000, 'the promotion came in mid-run');
open_gate($standby);
wait_for_run($standby, $run);
copied_exactly($standby, $_, "the $_ run finishes on the promoted standby, each row once")
  for qw(held moving);
like(
	sql_error($standby, "CALL batch_wait($unlogged)"),
	qr/Table public.unlogged is unlogged, and was emptied/,
	'a run whose unlogged target did not come along fails');

# Turning it off takes the workers away from runs under way.
define_copy($standby, 'switched', step => 'chunk_size => 1, rate => 50');
$run = sql($standby, "SELECT batch_start('switched')");
wait_until($standby, 'SELECT count(*) > 0 FROM switched');
change_settings($standby, 'batchx.enabled' => 'off');
wait_for_no_workers($standby);
is(sql($standby, "SELECT status, written < 1000 FROM batch_runs WHERE run_id = $run"),
	'queued|t', 'turning batchx.enabled off holds a run where it is');
sql($standby, "SELECT batch_tune($run, rate => 0, chunk_size => 0)");
change_settings($standby, 'batchx.enabled' => 'on');
copied_exactly($standby, 'switched', 'until it is turned on');

done_testing();
