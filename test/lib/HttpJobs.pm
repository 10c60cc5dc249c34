# HttpJobs.pm
#	Define and run the one-step jobs of the HTTP tests.

package HttpJobs;

use strict;
use warnings FATAL => 'all';

use BatchX;
use Exporter qw(import);
use Session;

our @EXPORT = qw(use_node query define_job run_job restart_job outcome);

my ($node, $session);
my $jobs = 0;

# Run all that follows on this server.  Call it again after a crash.
sub use_node
{
	($node) = @_;
	$session = Session->new($node, '-At');
	$session->query('SET client_min_messages = warning');
	return $node;
}

sub query
{
	my ($sql) = @_;
	return $session->query($sql);
}

# Define a job of one chunk step, with a new name unless one is given, and return the name.
sub define_job
{
	my ($arguments, %options) = @_;
	my $job = delete $options{job} // 'job' . ++$jobs;
	my $more = join '', map { ", $_ => '$options{$_}'" } sort keys %options;

	query("SELECT batch_define('$job', batch_chunk('step', $arguments)$more)");
	return $job;
}

# Wait for a job's run to end.  Returns "completed read/written/skipped", or else
# its status, SQLSTATE and error.
sub outcome
{
	my ($job) = @_;

	$session->run(
		"CALL batch_wait('$job', '${\ ($PostgreSQL::Test::Utils::timeout_default / 2)} s')");
	return query(
		"SELECT concat_ws(' ', status, CASE status WHEN 'completed'
							   THEN concat_ws('/', read, written, skipped)
							   ELSE concat_ws(' ', sqlstate, error) END)
		 FROM batch_steps WHERE job = '$job' ORDER BY run_id DESC LIMIT 1");
}

# Define a job, run it, and return its outcome.  The option "values" has its parameters.
sub run_job
{
	my ($arguments, %options) = @_;
	my $values = delete $options{values} // '{}';
	my $job = define_job($arguments, %options);

	query("SELECT batch_start('$job', \$j\$$values\$j\$, if_failed => 'new')");
	return outcome($job);
}

sub restart_job
{
	my ($job) = @_;
	query("SELECT batch_restart('$job')");
	return outcome($job);
}

1;
