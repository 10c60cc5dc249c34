# BatchX.pm
#	What the TAP tests share: servers with batchx, waiting, crashes and inputs.
#
# Every wait is for a condition, and dies if that does not come about.

package BatchX;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use Cwd qw(abs_path);
use Exporter qw(import);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

our @EXPORT = qw(
  new_node sql sql_error
  wait_for wait_until wait_for_run
  crash_server kill_backend
  shared_data server_dir write_file seed_random pick
);

# Start a server with batchx in its database "postgres".
#
#	preload => 1	put batchx in shared_preload_libraries
#	conf => TEXT	further lines for postgresql.conf
#	init => {...}	arguments for init(), such as allows_streaming
sub new_node
{
	my ($name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name // 'main');

	$node->init(%{ $options{init} // {} });
	$node->append_conf(
		'postgresql.conf',
		join "\n",
		'restart_after_crash = on',
		'shared_buffers = 32MB',
		'max_connections = 40',
		$options{preload} ? "shared_preload_libraries = 'batchx'" : (),
		$options{conf} // ());
	$node->start;
	sql($node, 'CREATE EXTENSION batchx');
	return $node;
}

# The output of statements that must succeed.  The options are db and user.
sub sql
{
	my ($node, $sql, %options) = @_;
	my ($status, $output, $error) = run_psql($node, $sql, %options);
	croak "$error\nwhile running: $sql" if $status;
	return $output;
}

# The error of statements that should fail, with its SQLSTATE; else ''.
sub sql_error
{
	my ($node, $sql, %options) = @_;
	my ($status, undef, $error) = run_psql($node, "\\set VERBOSITY verbose\n$sql", %options);
	return $status ? $error : '';
}

sub run_psql
{
	my ($node, $sql, %options) = @_;
	my @user = $options{user} ? ('-U', $options{user}) : ();
	my @result = eval { $node->psql($options{db} // 'postgres', $sql, extra_params => \@user) };
	return @result if @result;

	# A psql that cannot connect may be gone before its input is written.
	croak $@ unless $@ =~ /Broken pipe/;
	return (2, '', 'psql ended before it read its input');
}

# Call a function until it returns something true, and return that.
sub wait_for
{
	my ($what, $condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	for (my $pause = 0.005; time < $deadline; $pause *= $pause < 0.1 ? 1.5 : 1)
	{
		my $result = $condition->();
		return $result if $result;
		sleep $pause;
	}
	croak "timed out waiting for $what";
}

# Wait until a query gives true, or the expected text.  The server may be down meanwhile.
sub wait_until
{
	my ($node, $query, $expected, %options) = @_;
	$expected //= 't';

	return wait_for(
		"\"$expected\" from: $query",
		sub {
			my ($status, $output, $error) = run_psql($node, $query, %options);
			croak "$error\nwhile running: $query" if $error =~ /\bERROR: /;
			return !$status && $output eq $expected;
		});
}

# Wait until a run has a status, by default "completed".  If the run ends with
# another, die at once with its error.
sub wait_for_run
{
	my ($node, $run, $wanted, %options) = @_;
	$wanted //= 'completed';

	my $seen = '';
	my $query = "SELECT status, waiting, error FROM batch_runs WHERE run_id = $run";
	my $is_there = sub {
		(undef, $seen) = run_psql($node, $query, %options);
		return $seen =~ /^(?:\Q$wanted\E|completed|failed|stopped|abandoned)\|/;
	};

	return 1 if eval { wait_for("run $run", $is_there) } && $seen =~ /^\Q$wanted\E\|/;
	croak "run $run did not become $wanted: $seen";
}

# Stop the server with no checkpoint, and start it again.
sub crash_server
{
	my ($node) = @_;
	$node->stop('immediate');
	$node->start;
	return;
}

# SIGKILL a process of this server, and wait until the server has recovered.
# The condition is on pg_stat_activity and defaults to a batchx worker.  If no
# such process is there to kill, the checkpointer stands in and the result is
# false.
sub kill_backend
{
	my ($node, $condition) = @_;
	$condition //= "backend_type LIKE '%batchx%' AND datname IS NOT NULL";

	return 1 if kill_and_recover($node, $condition);
	kill_and_recover($node, "backend_type = 'checkpointer'") or croak 'could not crash the server';
	return 0;
}

sub kill_and_recover
{
	my ($node, $condition) = @_;
	my $offset = -s $node->logfile;
	my $pid = sql($node,
		"SELECT pid FROM pg_stat_activity WHERE ($condition) AND pid <> pg_backend_pid() LIMIT 1");
	return 0 unless $pid && kill 'KILL', $pid;

	# The process may have been leaving anyway.  Once the postmaster has reaped
	# it and answered a connection, the log tells which it was.
	wait_for("process $pid to go", sub { !kill 0, $pid });
	wait_until($node, 'SELECT true');
	return slurp_file($node->logfile, $offset) =~ /terminated by signal 9/ ? 1 : 0;
}

# The absolute path of a file among the public test data.  Where that is
# absent, this skips the whole test, so call it before any assertion.
sub shared_data
{
	my ($name) = @_;
	my $dir = "$ENV{TESTDIR}/../shared/data";

	plan skip_all => 'the test data in ../shared/data is absent' unless -d $dir;
	return join '/', abs_path($dir), $name // ();
}

# A new directory that the server can read and write.
sub server_dir
{
	return abs_path(PostgreSQL::Test::Utils::tempdir('files'));
}

# Create or replace a file with exactly these bytes, and return its path.
sub write_file
{
	my ($path, @bytes) = @_;
	open my $file, '>:raw', $path or croak "could not create $path: $!";
	print {$file} @bytes;
	close $file or croak "could not write $path: $!";
	return $path;
}

my $seed;

# Seed rand() from SEED in the environment, else from the given default, else
# at random, and return the seed.  A failing test says how to repeat it.
sub seed_random
{
	my ($default) = @_;
	$seed = $ENV{SEED} // $default // int rand 1_000_000;
	srand $seed;
	note "SEED=$seed";
	return $seed;
}

END
{
	diag "repeat this test with SEED=$seed"
	  if defined $seed && ($? || !Test::More->builder->is_passing);
}

# One of the arguments, at random.
sub pick
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

1;
