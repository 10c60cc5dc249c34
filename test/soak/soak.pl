# Mixed jobs under application traffic and random faults, in rounds.  After each
# round every output must equal what plain SQL gives, with nothing left stuck.

use strict;
use warnings FATAL => 'all';

use BatchX;
use HttpService;
use IPC::Run;
use List::Util qw(sum0);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes qw(sleep);

seed_random();

my $wanted_faults = $ENV{SHORT} ? 30 : 300;
my $faults_a_round = 30;
my @jobs = qw(copy load backfill move export drain produce fetch push flow);
my $node = new_node(
	'soak',
	preload => 1,
	conf => "batchx.max_workers = 10\nmax_worker_processes = 16\nlog_statement = none");

# The files and the whole database are on the disk that fills, but not the WAL.
my $disk = $ENV{SOAK_DISK} // server_dir();
my $dir = "$disk/files";
mkdir $_ or BAIL_OUT("could not create $_: $!") for $dir, "$disk/tables";
sql($node,
	"CREATE TABLESPACE soak LOCATION '$disk/tables';
	 ALTER DATABASE postgres SET TABLESPACE soak; CHECKPOINT",
	db => 'template1');

my @items = map { { id => $_ } } 1 .. 2000;
my %keys;
my $service = HttpService->new(
	{
		read => sub {
			my $query = shift->{query};
			return { json => HttpService::slice(\@items, $query->{offset}, $query->{limit}) };
		},
		write => sub {
			my ($request) = @_;
			return {
				json => {},
				note => $keys{ $request->{key} }++ ? [] : [ $request->{json}{id} ]
			};
		}
	});

my $traffic_script = write_file(
	"$dir/traffic.sql",
	"\\set id random(1, 20000)\n",
	map {
		"WITH hit AS (UPDATE $_ SET hits = hits + 1 WHERE id = :id RETURNING id)
		 INSERT INTO ledger SELECT '$_', id FROM hit;\n"
	} qw(live moving));
my $traffic;

# A crash ends pgbench, so this starts it whenever it is not running.
sub keep_traffic
{
	$traffic->pump_nb if $traffic;
	return if $traffic && $traffic->pumpable;
	$traffic->finish if $traffic;
	$traffic = IPC::Run::start(
		[ qw(pgbench -n -c 2 -R 300 -T 600 -f), $traffic_script, $node->connstr('postgres') ],
		'>&', \my $report);
	return;
}

sub stop_traffic
{
	$traffic->kill_kill;
	undef $traffic;
	return wait_until($node,
		"SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'");
}

sub terminate
{
	my ($type) = @_;
	return sql(
		$node, "SELECT pg_terminate_backend(pid) FROM
			(SELECT pid FROM pg_stat_activity WHERE backend_type = '$type' ORDER BY random() LIMIT 1) p");
}

sub stop_a_run
{
	return sql(
		$node,
		"SELECT 1, batch_stop(run_id) FROM
			(SELECT run_id FROM batch_runs WHERE status = 'running' ORDER BY random() LIMIT 1) r");
}

# For a moment no file and no table can grow.
sub fill_disk
{
	my $block = "\0" x (1 << 20);

	open my $ballast, '>:raw', "$disk/ballast" or BAIL_OUT("could not create the ballast: $!");
	1 while syswrite $ballast, $block;
	$!{ENOSPC} or BAIL_OUT("could not fill the disk: $!");
	close $ballast;
	sleep 0.5;
	return unlink "$disk/ballast";
}

# Each returns whether it found something to strike.
my %faults = (
	'terminated worker' => sub { terminate('batchx worker') },
	'terminated launcher' => sub { terminate('batchx launcher') },
	'killed worker' => sub { kill_backend($node) },
	'killed launcher' => sub { kill_backend($node, "backend_type = 'batchx launcher'") },
	'server crash' => sub { crash_server($node); 1 },
	'server restart' => sub { $node->restart; 1 },
	'stopped run' => \&stop_a_run,
	$ENV{SOAK_DISK} ? ('full disk' => \&fill_disk) : ());
my @odds = map { ($_) x (/terminated worker|stopped run|full disk/ ? 3 : 1) } sort keys %faults;
my (%struck, @unexplained);
my $out_of_space = 0;

# What an operator would do.  Only the faults may have failed a run.
sub restart_ended_runs
{
	my $ended = sql(
		$node, q{SELECT run_id, translate(error, E'\n', ' ') FROM batch_runs
			WHERE status IN ('failed', 'stopped') AND parent_run_id IS NULL});

	for (split /\n/, $ended)
	{
		my ($run, $error) = split /\|/, $_, 2;
		$out_of_space++ if $error =~ /No space left on device/;
		push @unexplained, $error unless $error =~ /^$|No space left on device|interrupted 5 times/;
		sql($node, "SELECT batch_restart($run)");
	}
	return;
}

sub is_round_over
{
	restart_ended_runs();
	return sql(
		$node,
		q{SELECT NOT EXISTS (SELECT FROM batch_runs WHERE status <> 'completed' AND job <> 'consume')
			AND (SELECT size FROM batch_queues) = 0}) eq 't';
}

sub play_round
{
	my ($round) = @_;

	sql($node, 'CALL reset()');
	sql($node, "SELECT batch_start('$_')") for @jobs;
	for (1 .. $faults_a_round)
	{
		keep_traffic();
		sleep rand 0.4;
		last if is_round_over();

		my $fault = pick(@odds);
		$struck{$fault}++ if $faults{$fault}->();
	}
	keep_traffic();
	wait_for("round $round to end", \&is_round_over);
	stop_traffic();

	is(sql($node, 'SELECT name, differ FROM verdict WHERE differ > 0'),
		'', "round $round: every output equals plain SQL's");
	my $push = sql($node, "SELECT last_run_id FROM batch_jobs WHERE job = 'push'");
	is_deeply(
		[ sort { $a <=> $b } map { @{ $_->{note} } } $service->requests("/write/$push") ],
		[ 1 .. 1000 ],
		"round $round: the service applied each item once");
	return;
}

sub private_kilobytes
{
	my $pids = sql($node,
		"SELECT pid FROM pg_stat_activity WHERE backend_type ~ 'batchx (worker|launcher)' ORDER BY pid"
	);
	return ($pids, sum0 map { slurp_file("/proc/$_/status") =~ /^RssAnon:\s*(\d+)/m } split /\n/,
		$pids);
}

# Faults keep the processes young, so leaks are looked for in a calm spell.
sub check_memory
{
	my $runs = $ENV{SHORT} ? 500 : 5000;
	my $work = "SET client_min_messages = warning;
		DO \$\$ BEGIN FOR i IN 1..%d LOOP CALL batch_run('small'); END LOOP; END \$\$";

	$node->append_conf('postgresql.conf', 'batchx.max_workers = 1');
	$node->restart;
	sql($node, q{SELECT batch_define('small', ARRAY[
			batch_chunk('c', batch_from_table('source', 'id BETWEEN 495 AND 505'), batch_to_table('copied'),
				'SELECT id, amount::int FROM items', chunk_size => 3, skip_limit => 1),
			batch_task('t', 'SELECT batch_set(''n'', 1)')])});
	sql($node, sprintf $work, 200);
	my ($pids_before, $before) = private_kilobytes();
	sql($node, sprintf $work, $runs);
	my ($pids_after, $after) = private_kilobytes();

	is($pids_after, $pids_before, "the same worker and launcher serve $runs runs");
	cmp_ok($after, '<', $before * 1.1 + 512,
		"and their memory is flat: $before kB, then $after kB");
	return;
}

sql($node, "\\set dir $dir\n\\set url " . $service->url . "\n" . slurp_file('test/soak/jobs.sql'));
sql($node, "SELECT batch_start('consume')");
for (my $round = 1; sum0(values %struck) < $wanted_faults; $round++)
{
	play_round($round);
}
diag join ', ', sum0(values %struck) . ' faults', map { "$_ $struck{$_}" } sort keys %struck;
diag "runs failed for lack of space $out_of_space times" if $ENV{SOAK_DISK};
is_deeply(\@unexplained, [], 'no run failed for any other reason');

sql($node, "SELECT batch_stop('consume')");
wait_until($node, "SELECT status = 'stopped' FROM batch_runs WHERE job = 'consume'");
sql($node, "SELECT batch_abandon('consume')");
is(sql($node, 'SELECT (SELECT count(*) FROM batchx.unit), (SELECT count(*) FROM batchx.staged)'),
	'0|0', 'no unit is stuck, and nothing stays staged');
opendir my $listing, $dir or BAIL_OUT("could not list $dir: $!");
is_deeply(
	[ grep { !/^(?:\.\.?|\d+\.(?:csv|jsonl\.gz)|source\.csv|traffic\.sql)$/ } readdir $listing ],
	[], 'no scratch file is left');
check_memory();

done_testing();
