# Bench.pm
#	Compare batchx with what a user would write by hand.
#
# Both sides get the same durable server and take turns, a checkpoint precedes
# each turn, their results must be equal, and a figure is the median of the
# repeats.  A file in test/bench/ calls compare() once for each workload, and
# does no other work outside the steps that it passes.

package Bench;

use strict;
use warnings FATAL => 'all';

use BatchX;
use Carp qw(croak);
use Exporter qw(import);
use IPC::Run;
use List::Util qw(max sum uniq);
use Session;
use Time::HiRes qw(time);

our @EXPORT = qw(
  compare node query scaled bench_dir pgbench job_variant digest
  new_target standard_columns standard_rows standard_table standard_csv
);

# The file whose workloads are running, and whether any has gone wrong.
our ($group, $broken) = ('', 0);

my ($node, $session, $dir, %made);

# PostgreSQL's test modules send standard output to a log, so keep the real one.
my $terminal;

BEGIN
{
	open $terminal, '>&', \*STDOUT
	  or die "could not duplicate standard output: $!\n";
	$terminal->autoflush(1);
}

sub node
{
	return $node //= new_node(
		'bench',
		preload => 1,
		conf => q{
			fsync = on
			wal_level = replica
			log_statement = none
			shared_buffers = 1GB
			max_wal_size = 8GB
			checkpoint_timeout = 30min
			max_connections = 100
		});
}

# The output of SQL, run in a session that stays open.
sub query
{
	my ($sql) = @_;
	$session //= Session->new(node(), '-At');
	return $session->query($sql);
}

# A count, multiplied by SCALE.
sub scaled
{
	my ($count) = @_;
	return max(1, int($count * ($ENV{SCALE} || 1)));
}

# A directory for the server's input and output files.
sub bench_dir
{
	return $dir //= server_dir();
}

# Run a pgbench script, and return its transactions a second.
sub pgbench
{
	my ($script, @arguments) = @_;
	my $file = write_file(bench_dir() . '/script.sql', $script);
	local $ENV{PGOPTIONS} = '-c client_min_messages=warning';

	IPC::Run::run([ 'pgbench', '-n', '-f', $file, @arguments, node()->connstr('postgres') ],
		'>&', \my $report)
	  or croak "pgbench failed on: $script";
	return ($report =~ /^tps = ([\d.]+)/m)[0];
}

# A variant that runs a job of the given steps, from its start to its durable end.
sub job_variant
{
	my ($name, $steps, %goals) = @_;
	return {
		name => $name,
		setup => "SELECT batch_define('bench', $steps)",
		run => "CALL batch_run('bench', if_failed => 'new')",
		%goals
	};
}

# A check that is equal for tables with the same rows, in any order.
sub digest
{
	my ($table) = @_;
	return "SELECT count(*), sum(hash_record_extended(t, 0)) FROM $table t";
}

sub standard_columns
{
	return 'id bigint, customer int, name text, email text, amount numeric(12,2), placed timestamp';
}

# SQL that makes an empty table "target" of the standard shape, perhaps with a
# constraint.  Autovacuum would only disturb whichever side came next.
sub new_target
{
	my ($constraint) = @_;
	my $elements = join ', ', standard_columns(), $constraint || ();
	return "DROP TABLE IF EXISTS target;
			CREATE TABLE target ($elements) WITH (autovacuum_enabled = off);";
}

# A query for that many rows of the standard shape.
sub standard_rows
{
	my ($count) = @_;
	return qq{
		SELECT id, (id * 7919 % 100000)::int AS customer, 'Customer ' || id AS name,
			   'customer' || id || '\@example.com' AS email,
			   (id * 104729 % 10000000 / 100.0)::numeric(12,2) AS amount,
			   timestamp '2024-01-01' + id * interval '7 s' AS placed
		FROM (SELECT generate_series(1, $count\::bigint) AS id) AS ids};
}

# Make table "source", with 2,000,000 standard rows and a primary key.
sub standard_table
{
	my $rows = standard_rows(scaled(2_000_000));
	query(
		"CREATE TABLE source AS $rows;
		 ALTER TABLE source ADD PRIMARY KEY (id);
		 VACUUM (FREEZE, ANALYZE) source") unless $made{table}++;
	return 'source';
}

# Make a CSV file of the same rows, with a header, and return its path.
sub standard_csv
{
	my $path = bench_dir() . '/source.csv';
	my $rows = standard_rows(scaled(2_000_000));
	query("COPY ($rows) TO '$path' (FORMAT csv, HEADER)") unless $made{csv}++;
	return $path;
}

sub perform
{
	my ($step) = @_;
	return unless defined $step;
	return ref $step ? $step->() : query($step);
}

sub print_row
{
	my @cells = @_;
	unless ($made{heading}++)
	{
		printf {$terminal} "PostgreSQL %s, %d cores, scale %s\n\n", query('SHOW server_version'),
		  qx{getconf _NPROCESSORS_ONLN}, $ENV{SCALE} || 1;
		print_row(qw(Workload Against Baseline batchx Ratio Must Aim Notes));
		print_row(('---') x 2, ('--:') x 5, '---');
	}
	print {$terminal} '| ', join(' | ', @cells), " |\n";
	return;
}

sub median
{
	my @figures = @_;
	my @sorted = sort { $a <=> $b } @figures;
	return ($sorted[ $#sorted / 2 ] + $sorted[ @sorted / 2 ]) / 2;
}

# The host of a virtual machine may take back memory that has lain free, and
# whichever side is next to touch it would pay for that.
sub warm_memory
{
	my $bytes = 'x';
	$bytes x= scaled(500) << 20;
	undef $bytes;
	return;
}

# One turn of one side.  Returns what the workload's check then says.
sub take_turn
{
	my ($workload, $side) = @_;

	perform($_) for $workload->{reset}, $side->{setup}, 'CHECKPOINT';
	warm_memory() unless $workload->{unit};
	my $start = time;
	my ($figure, $note) = perform($side->{run});
	my $elapsed = time - $start;

	push @{ $side->{figures} }, $workload->{unit} ? $figure : $elapsed;
	push @{ $side->{notes} }, $note if $workload->{unit} && $note;
	return scalar(perform($workload->{check})) // '';
}

sub print_result
{
	my ($workload, $baseline, $side) = @_;
	my ($theirs, $ours) = map { median(@{ $_->{figures} }) } $baseline, $side;
	my $unit = $workload->{unit} // 's';
	my $ratio = $workload->{lower} || !$workload->{unit} ? $theirs / $ours : $ours / $theirs;

	my @notes = uniq @{ $side->{notes} // [] };
	push @notes, map { "baseline: $_" } uniq @{ $baseline->{notes} // [] };
	push @notes, '**under the must**' if $ratio < ($side->{must} // 0);

	print_row(
		join(', ', grep { $_ } $workload->{name}, $side->{name}),
		$workload->{against} // '',
		(map { sprintf $_ < 100 ? '%.3g %s' : '%.0f %s', $_, $unit } $theirs, $ours),
		sprintf('%.2f×', $ratio),
		(map { $_ ? "$_×" : '' } @{$side}{qw(must aim)}),
		join '; ',
		@notes);
	return;
}

# Three turns, and up to nine while they are short enough for chance to matter.
sub needs_turn
{
	my ($workload, $baseline) = @_;
	my @figures = @{ $baseline->{figures} // [] };
	my $wanted = $workload->{repeats} || $ENV{REPEATS};

	return @figures < $wanted if $wanted;
	return @figures < 3 || (!$workload->{unit} && @figures < 9 && sum(@figures) < 2);
}

sub measure
{
	my ($workload) = @_;
	my $baseline = { run => $workload->{baseline} };
	my @variants = map { +{%$_} } @{ $workload->{variants} };
	my @turns = ($baseline, @variants);
	my $expected;

	perform($workload->{setup});
	while (needs_turn($workload, $baseline))
	{
		for my $side (@turns)
		{
			my $result = take_turn($workload, $side);
			$expected //= $result;
			die "the results differ: $expected and $result\n" if $result ne $expected;
		}
		push @turns, shift @turns;
	}
	print_result($workload, $baseline, $_) for @variants;
	perform($workload->{teardown});
	return;
}

# Measure a workload, and print a row for each of its variants.  A step is SQL
# or a function.
#
#	name, against	what to call the workload and its baseline
#	setup, teardown	steps to run once
#	reset			a step to run before each turn
#	baseline		the step to beat
#	variants		a list of { name, setup, run, must, aim }
#	check			a step that must give the same text after every turn
#	unit, lower		if given, turns are not timed but return a figure in that
#					unit, and perhaps a note; "lower" says that less is better
#	repeats			overrides REPEATS
sub compare
{
	my (%workload) = @_;
	return if $ENV{ONLY} && "$group $workload{name}" !~ /$ENV{ONLY}/i;

	eval { measure(\%workload); 1 } or report_failure($workload{name}, $@);
	return;
}

sub report_failure
{
	my ($name, $error) = @_;
	$broken = 1;
	undef $session;
	print_row($name, ('') x 6, '**failed**: ' . join ' ', split ' ', $error =~ tr/|/ /r);
	return;
}

1;
