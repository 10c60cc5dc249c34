# Starting a job and reading the views after a million runs.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Bench;
use History;
use List::Util qw(pairmap);
use Session;
use Time::HiRes qw(time);

use constant TIMES => 50;

my %runs = (young => 100, old => scaled(1_000_000));
my %sessions;

sub history_session
{
	my ($age) = @_;
	return $sessions{$age} if $sessions{$age};

	my $session = Session->new(node(), '-At');
	$session->query("CREATE DATABASE history_$age;\n\\connect history_$age");
	$session->query('CREATE EXTENSION batchx;' . history_jobs() . add_history($runs{$age}));
	$session->query('VACUUM ANALYZE; SET client_min_messages = warning');
	return $sessions{$age} = $session;
}

# The mean time of some statements, in milliseconds.
sub history_time
{
	my ($age, @statements) = @_;
	my $session = history_session($age);
	my $script = join '', map { "$_;\n" } @statements;

	$session->query($script);
	my $start = time;
	$session->query($script) for 1 .. TIMES;
	return 1000 * (time - $start) / TIMES / @statements;
}

my %work = (
	'Start to finish of a one-task job' => [ ("CALL batch_run('often')") x 4 ],
	'Usual queries of the views' => [ pairmap { $b } history_queries() ]);

for my $name (sort keys %work)
{
	compare(
		name => $name,
		against => "the same after $runs{young} runs",
		unit => 'ms',
		lower => 1,
		baseline => sub { history_time('young', @{ $work{$name} }) },
		variants => [
			{
				name => "after $runs{old} runs",
				run => sub { history_time('old', @{ $work{$name} }) },
				aim => 1
			}
		]);
}

$_->quit for values %sessions;
sql(node(), "DROP DATABASE history_$_ (FORCE)") for keys %sessions;
