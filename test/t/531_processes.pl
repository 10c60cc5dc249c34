# The launcher and its workers, through shutdowns, kills, crashes and prepared
# transactions, with and without preloading.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Operations;
use Test::More;

my $node = new_node('processes', conf => "max_prepared_transactions = 2\nautovacuum = off");
my $launcher = "backend_type = 'batchx launcher'";

create_source($node);
sql($node, <<'SQL');
SELECT batch_define('probe', batch_task('nothing', 'SELECT'));
SELECT batch_define('sleep', batch_task('sleep', 'SELECT pg_sleep(allows) FROM gate WHERE allows < 1000'));
SQL

my $run = start_half_way($node, 'on_demand');
sql($node, "SELECT batch_start('sleep')");
wait_until($node, "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'", '1');
like(
	sql($node, "SELECT state, query FROM pg_stat_activity WHERE wait_event = 'PgSleep'"),
	qr/^active\|.*job sleep, step sleep/,
	'a worker reports what it is doing');
ok($node->stop('fast'), 'a fast shutdown does not wait for a task or a pause');
$node->start;
open_gate($node);
like(
	sql($node, "SELECT status, waiting FROM batch_runs WHERE run_id = $run"),
	qr/^queued\|.*next start, wait or restart call/,
	'without preloading, a run says what it needs');
copied_exactly($node, 'on_demand', 'and resumes at a wait');

sql($node, 'UPDATE gate SET allows = 400');
$run = start_half_way($node, 'killed');
ok(kill_backend($node, $launcher), 'the launcher is killed');
wait_until_paused($node, $run);
sql($node,
	"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE backend_type ~ 'batchx'");
open_gate($node);
ok(wait_for_run($node, $run), 'it comes back by itself, also when terminated');
copied_exactly($node, 'killed', 'and the run is exact');

sql($node, "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE $launcher");
sql($node, "CALL batch_run('probe')");
is(sql($node, "SELECT count(*) FROM pg_stat_activity WHERE $launcher"), 1, 'there is one launcher');

sub prepare_start
{
	return sql($node, "BEGIN; SELECT batch_start('probe'); PREPARE TRANSACTION 'start'");
}

$run = prepare_start();
sql($node, "COMMIT PREPARED 'start'");
ok(wait_for_run($node, $run), 'a run starts at COMMIT PREPARED');
$run = prepare_start();
is(sql($node, "ROLLBACK PREPARED 'start'; SELECT count(*) FROM batch_runs WHERE run_id = $run"),
	0, 'and not at ROLLBACK PREPARED');

sql($node, 'UPDATE gate SET allows = 400');
$run = start_half_way($node, 'preloaded');
my $unlogged = start_half_way($node, 'unlogged', unlogged => 1);
ok( wait_until(
		$node, "SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'preloaded'", '400'),
	'autovacuum hears of writes while the run is under way');

$node->append_conf('postgresql.conf', "shared_preload_libraries = 'batchx'");
$node->restart;
sql($node, 'UPDATE gate SET allows = 500');
ok(wait_until($node, "SELECT written FROM batch_runs WHERE run_id = $unlogged", '500'),
	'a clean restart keeps an unlogged target, so its run goes on');

my $prepared = prepare_start();
crash_server($node);
open_gate($node);
ok(wait_for_run($node, $run), 'with preloading, runs resume as the server starts');
copied_exactly($node, 'preloaded', 'exactly');
like(
	sql_error($node, "CALL batch_wait($unlogged)"),
	qr/Table public.unlogged is unlogged, and was emptied by a crash/,
	'but not into an unlogged table that a crash has emptied');
sql($node, "SELECT batch_restart($unlogged, from_step => 'copy')");
copied_exactly($node, 'unlogged', 'which from_step fills afresh');

wait_for_no_workers($node);
sql($node, "COMMIT PREPARED 'start'");
ok(wait_for_run($node, $prepared), 'a start that was prepared before the crash is noticed');

# The task has its own worker killed, as the kernel does to one that uses too much memory.
sql($node, 'UPDATE gate SET allows = 400');
my $bystander = start_half_way($node, 'bystander');
my $offset = -s $node->logfile;
$run = sql($node, <<'SQL') =~ s/\s//gr;
SELECT batch_define('fatal', batch_task('fatal',
	$$DO 'BEGIN EXECUTE format(''COPY (SELECT) TO PROGRAM %L'', ''kill -KILL '' || pg_backend_pid()); END'$$));
SELECT batch_start('fatal', start_at => now() + '200 ms');
SQL
wait_until($node, "SELECT status FROM batch_runs WHERE run_id = $run", 'failed');
like(
	sql($node, "SELECT error FROM batch_runs WHERE run_id = $run"),
	qr/interrupted 5 times in a row without progress/,
	'a job that keeps crashing the server is failed');
my $crashes = log_since($node, $offset, qr/terminated by signal 9/);
ok($crashes == 5 || $crashes == 6, "after five crashes on record ($crashes in all)");
open_gate($node);
copied_exactly($node, 'bystander', 'and a run that only suffered them finishes');

done_testing();
