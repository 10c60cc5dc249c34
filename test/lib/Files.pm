# Files.pm
#	What the tests of files share: running a one-step job, and looking at the result.

package Files;

use strict;
use warnings FATAL => 'all';

use BatchX;
use Carp qw(croak);
use Exporter qw(import);
use IO::Compress::Gzip qw(gzip);
use IO::Uncompress::Gunzip qw(gunzip);
use JSON::PP;
use PostgreSQL::Test::Utils;

our @EXPORT = qw(define_step run_step rerun_step restart_job table_rows gzipped content listing);

# SQL that defines a job of one chunk step, given that step's arguments.
sub define_step
{
	my ($job, $arguments) = @_;
	return "SELECT batch_define('$job', batch_chunk('step', $arguments));";
}

# These three return the error, or '' if the run completed.
sub run_step
{
	my ($node, $job, $arguments, %options) = @_;
	my $before = delete $options{before} // '';
	return sql_error(
		$node,
		"$before; " . define_step($job, $arguments) . "CALL batch_run('$job', if_failed => 'new')",
		%options);
}

sub rerun_step
{
	my ($node, $job) = @_;
	return sql_error($node, "CALL batch_run('$job', if_failed => 'new')");
}

sub restart_job
{
	my ($node, $job) = @_;
	return sql_error($node, "SELECT batch_restart('$job'); CALL batch_wait('$job')");
}

# A table's rows in the order stored, each a list of its values as UTF-8 text or undef.
sub table_rows
{
	my ($node, $table) = @_;
	return JSON::PP->new->decode(
		sql($node, qq{
			SELECT coalesce(json_agg((SELECT json_agg(value) FROM json_each_text(to_json(t.*)))
									 ORDER BY ctid), '[]')
			FROM $table t}));
}

sub gzipped
{
	my ($bytes) = @_;
	gzip(\$bytes, \my $compressed) or croak 'could not compress';
	return $compressed;
}

# A file's bytes, decompressed if its name says so.
sub content
{
	my ($path) = @_;
	return slurp_file($path) if $path !~ /\.gz$/;
	gunzip($path, \my $bytes, MultiStream => 1, Strict => 1, Transparent => 0)
	  or croak "could not decompress $path";
	return $bytes;
}

# All that a folder holds, hidden files too, as one text.
sub listing
{
	my ($dir) = @_;
	return join ' ', sort grep { !/^\.\.?$/ } slurp_dir($dir);
}

1;
