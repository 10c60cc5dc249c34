# Operations.pm
#	Jobs that can be held half-way, for the tests of backups, failover and the like.
#
# Each copies table "source" into a table that has the job's name and no key, so
# that a repeated row would show.  It pauses once that has the number of rows
# that table "gate" allows.

package Operations;

use strict;
use warnings FATAL => 'all';

use BatchX;
use Exporter qw(import);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

our @EXPORT = qw(
  create_source define_copy start_half_way wait_until_paused open_gate copied_exactly
  wait_for_no_workers change_settings log_since
);

# These pass their options, db and user, on to sql().
sub create_source
{
	my ($node, %options) = @_;
	return sql(
		$node, "
		CREATE TABLE source AS SELECT id, md5(id::text) AS note FROM generate_series(1, 1000) id;
		ALTER TABLE source ADD PRIMARY KEY (id);
		ANALYZE source;
		CREATE TABLE gate AS SELECT 400 AS allows;
		GRANT SELECT ON source, gate TO PUBLIC", %options);
}

# Further options are reader, writer, step (arguments of batch_chunk), owner and unlogged.
sub define_copy
{
	my ($node, $job, %options) = @_;
	my $reader = $options{reader} // "batch_from_table('source')";
	my $writer = $options{writer} // "batch_to_table('$job')";
	my $step = $options{step} // 'chunk_size => 50';
	my $owner = $options{owner} ? ", owner => '$options{owner}'" : '';
	my $kind = $options{unlogged} ? 'UNLOGGED' : '';

	return sql(
		$node, "
		CREATE $kind TABLE IF NOT EXISTS $job (LIKE source);
		GRANT ALL ON $job TO PUBLIC;
		SELECT batch_define('$job', batch_chunk('copy', $reader, $writer, $step,
			pause_when => '(SELECT count(*) FROM $job) >= (TABLE gate)') $owner)", %options);
}

# Define such a job, start it, wait until it pauses, and return the run's id.
sub start_half_way
{
	my ($node, $job, %options) = @_;
	define_copy($node, $job, %options);
	my $run = sql($node, "SELECT batch_start('$job')", %options);
	wait_until_paused($node, $run, %options);
	return $run;
}

# If the run fails instead, the cast of its error ends the wait and shows that.
sub wait_until_paused
{
	my ($node, $run, %options) = @_;
	return wait_until(
		$node, "
		SELECT CASE WHEN status = 'failed' THEN error::int > 0 ELSE waiting LIKE 'pause_when%' END
		FROM batch_runs WHERE run_id = $run", 't', %options);
}

sub open_gate
{
	my ($node, %options) = @_;
	return sql($node, 'UPDATE gate SET allows = 1000000', %options);
}

# Assert that the job's latest run completes, with each row of the source once.
sub copied_exactly
{
	my ($node, $job, $name, %options) = @_;
	my $rows = 'SELECT count(*), sum(hashtext(id || note)) FROM';
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is(sql($node, "CALL batch_wait('$job'); $rows $job", %options),
		sql($node, "$rows source", %options), $name);
}

sub wait_for_no_workers
{
	my ($node) = @_;
	return wait_until(
		$node,
		"SELECT count(*) FROM pg_stat_activity WHERE backend_type IN ('batchx worker', 'batchx scout')",
		'0');
}

# Change settings, and wait until new sessions have them.
sub change_settings
{
	my ($node, %settings) = @_;
	$node->append_conf('postgresql.conf', "$_ = '$settings{$_}'") for keys %settings;
	$node->reload;
	wait_until($node, "SHOW $_", $settings{$_}) for keys %settings;
	return;
}

# The lines of the server's log, from an offset on, that match a pattern.
sub log_since
{
	my ($node, $offset, $pattern) = @_;
	return grep { /$pattern/ } split /\n/, slurp_file($node->logfile, $offset);
}

1;
