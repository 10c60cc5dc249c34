#!/usr/bin/perl
#
# suite.pl [--tap-only] [NAME...]
#	Run the regression, isolation and TAP tests, and print one total.
#
# A regression test or an isolation spec counts once, and so does each TAP
# assertion.  A test that should have run and did not is a failure.  This
# program expects the environment that "sandbox" sets up.

use strict;
use warnings FATAL => 'all';

use File::Basename qw(fileparse);
use File::Temp qw(tempdir);
use Getopt::Long qw(GetOptions);
use TAP::Harness;

my %count = (passed => 0, failed => 0, skipped => 0);
my @failures;

GetOptions('tap-only' => \my $tap_only) or die "usage: suite.pl [--tap-only] [NAME...]\n";
my %matched = map { $_ => 0 } @ARGV;

sub test_name
{
	my ($path) = @_;
	return scalar fileparse($path, qr/\.\w+/);
}

# The files that were asked for.  A name may hold * and leave out a leading number.
sub chosen
{
	my ($glob) = @_;
	my @files = glob $glob;
	return @files unless %matched;

	my %chosen;
	for my $name (keys %matched)
	{
		my $pattern = join '.*', map { quotemeta } split /\*/, test_name($name), -1;
		$chosen{$_} = $matched{$name} = 1
		  for grep { test_name($_) =~ /^(?:\d+_)?$pattern$/ } @files;
	}
	return grep { $chosen{$_} } @files;
}

sub failed
{
	my ($what, $how_many) = @_;
	$count{failed} += $how_many || 1;
	push @failures, $what;
	return;
}

# Run one of the two pg_regress programs on a default server of its own.
sub run_regress
{
	my ($program, $kind, $input, @files) = @_;
	return unless @files;

	my @names = map { test_name($_) } @files;
	my $output = "tmp_check/$kind";
	my @command = (
		$program, '--bindir=',
		'--temp-instance=' . tempdir(CLEANUP => 1) . '/instance', '--load-extension=batchx',
		'--encoding=UTF8', '--no-locale',
		"--inputdir=$input", "--outputdir=$output",
		'--dbname=contrib_regression', @names);

	# pg_regress gives up at a test that has no expected output yet.
	for my $expected (grep { !-e } map { "$input/expected/$_.out" } @names)
	{
		mkdir "$input/expected";
		open my $file, '>', $expected or die "could not create $expected: $!\n";
		close $file;
	}

	my %ok;
	open my $lines, '-|', @command or die "could not run $program: $!\n";
	while (my $line = <$lines>)
	{
		print $line if $line =~ /\d+ ms$/;
		$ok{$1} = 1 if $line =~ /^(?|test (\S+) +\.\.\. ok |ok \d+ +- (\S+))/;
	}
	close $lines;

	$count{passed} += keys %ok;
	failed("$_: see $output/regression.diffs and $output/log/") for grep { !$ok{$_} } @names;
	system 'head', '-n', '60', "$output/regression.diffs" if -s "$output/regression.diffs";
	return;
}

sub count_tap
{
	my ($file, $parser) = @_;

	if (!$parser || $parser->has_problems)
	{
		failed("$file: see tmp_check/log/regress_log_" . test_name($file),
			$parser && scalar $parser->failed);
	}
	elsif ($parser->skip_all)
	{
		$count{skipped}++;
	}
	elsif (!$parser->tests_run)
	{
		failed("$file: it asserted nothing");
	}
	return unless $parser;

	my $not_proved = $parser->skipped + $parser->todo;
	$count{skipped} += $not_proved;
	$count{passed} += $parser->passed - $not_proved;
	return;
}

sub run_tap
{
	my @files = @_;
	return unless @files;

	my %parsers;
	my $harness = TAP::Harness->new(
		{
			jobs => $ENV{JOBS} || 2,
			timer => 1,
			verbosity => $ENV{VERBOSE} ? 1 : 0,
			callbacks => { after_test => sub { $parsers{ $_[0][0] } = $_[1] } },
		});
	eval { $harness->runtests(@files); 1 } or print $@;
	count_tap($_, $parsers{$_}) for @files;
	return;
}

STDOUT->autoflush(1);

# A wait that never ends should fail its test, not hang the suite.
local $ENV{PG_TEST_TIMEOUT_DEFAULT} = $ENV{PG_TEST_TIMEOUT_DEFAULT} || 120;
local $ENV{PGOPTIONS} = "-c statement_timeout=$ENV{PG_TEST_TIMEOUT_DEFAULT}s";

unless ($tap_only)
{
	run_regress($ENV{PG_REGRESS}, 'regress', '.', chosen('sql/*.sql'));
	run_regress($ENV{PG_ISOLATION_REGRESS}, 'isolation', 'test', chosen('test/specs/*.spec'));
}

# The test of pg_cron waits for the next minute, which others can use.
my @tap = chosen('test/t/*.pl');
@tap = (grep({ /cron/ } @tap), grep { !/cron/ } @tap);
failed('no TAP test was found') unless @tap || %matched;
run_tap(@tap);

failed("$_: there is no such test") for grep { !$matched{$_} } sort keys %matched;
print "FAILED $_\n" for @failures;
print "$count{passed} passed, $count{failed} failed",
  ($count{skipped} ? ", $count{skipped} skipped" : ''), "\n";
exit($count{failed} ? 1 : 0);
