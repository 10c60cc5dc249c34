# A backfill in place against one UPDATE: how long it takes, and what it does
# to an application that is using the table.

use strict;
use warnings FATAL => 'all';

use BatchX qw(wait_for write_file);
use Bench;
use IPC::Run;
use PostgreSQL::Test::Utils qw(slurp_file);
use Time::HiRes qw(sleep time);

my $update = 'UPDATE target SET amount = amount * 2';
my $fill = new_target() . q{
	INSERT INTO target SELECT * FROM source;
	ALTER TABLE target ADD PRIMARY KEY (id);
	VACUUM (FREEZE, ANALYZE) target};

sub backfill
{
	my ($workers, @goals) = @_;
	return job_variant(
		$workers == 1 ? '1 worker' : "$workers workers",
		"batch_chunk('backfill', reader => batch_from_table('target'),
			writer => batch_update('amount = amount * 2'), workers => $workers)", @goals);
}

compare(
	name => 'Backfill in place',
	against => 'one `UPDATE`',
	setup => \&standard_table,
	reset => $fill,
	baseline => $update,
	variants => [ backfill(1, must => 0.9), backfill(2, must => 1.5, aim => 2) ],
	check => digest('target'));

# Start 200 single-row updates a second, and return once they are arriving.
sub start_traffic
{
	my ($log, $report) = @_;
	my $script = write_file(
		"$log.sql",
		'\set id random(1, ' . scaled(2_000_000) . ")\n",
		"UPDATE target SET customer = customer + 1 WHERE id = :id;\n");
	my $pgbench = IPC::Run::start(
		[
			qw(pgbench -n -M prepared -c 8 -R 200 -T 3600 -l), "--log-prefix=$log",
			'-f', $script,
			node()->connstr('postgres')
		],
		'>&', $report);
	my $clients = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'UPDATE target SET cus%'";

	wait_for('the traffic', sub { query($clients) >= 8 });
	return $pgbench;
}

# The latencies of the transactions that were due between two times, in order.
sub latencies
{
	my ($log, $from, $to) = @_;
	my @latencies;

	for my $line (map { split /\n/, slurp_file($_) } glob "$log.[0-9]*")
	{
		my (undef, undef, $latency, undef, $second, $microsecond) = split ' ', $line;
		next if $latency =~ /\D/;
		my $due = $second + ($microsecond - $latency) / 1e6;
		push @latencies, $latency / 1000 if $due >= $from && $due <= $to;
	}
	my @sorted = sort { $a <=> $b } @latencies;
	return @sorted;
}

# Run SQL under that traffic.  Return the traffic's p99 and its failures.
sub under_traffic
{
	my ($sql) = @_;
	my $log = bench_dir() . '/traffic' . time;
	my $pgbench = start_traffic($log, \my $report);

	my $from = time;
	query($sql);
	my $to = time;

	# Transactions that were held up must get the time to be counted.  The
	# alarm is how pgbench ends a timed run.
	sleep 1 + ($to - $from) / 4;
	$pgbench->signal('ALRM');
	$pgbench->finish or die "pgbench failed: $report\n";

	my ($done, $failed) = $report =~ /actually processed: (\d+).*failed transactions: (\d+)/s;
	my $kept =
	  query('SELECT (SELECT sum(customer) FROM target) - (SELECT sum(customer) FROM source)');
	die "the application made $done updates, and $kept were kept\n" if $kept != $done;

	my @latencies = latencies($log, $from, $to) or die "no transaction was due\n";
	return ($latencies[ 0.99 * $#latencies ], "$failed failed");
}

sub with_traffic
{
	my ($variant) = @_;
	return { %$variant, run => sub { under_traffic($variant->{run}) } };
}

compare(
	name => 'p99 latency of pgbench on a table being backfilled',
	against => 'under one `UPDATE`',
	unit => 'ms',
	lower => 1,
	setup => \&standard_table,
	reset => $fill,
	baseline => sub { under_traffic($update) },
	variants => [
		map { with_traffic($_) } backfill(1, must => 10),
		backfill(2),
		{ name => 'with no job at all', run => 'SELECT pg_sleep(3)' }
	]);
