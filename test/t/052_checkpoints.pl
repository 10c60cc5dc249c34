# Keys in checkpoints and staged rows mean the same under other settings, and
# in a restored dump, where the OIDs of types and enum values are different.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Test::More;

my $node = new_node('checkpoints');

sql($node, q{
	CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
	CREATE TYPE reading AS (day date, level float8, span interval);
	CREATE TABLE source AS
	SELECT i AS id, (enum_range(NULL::mood))[i % 3 + 1] AS mood, 1 + i * 2.3e-16::float8 AS level,
		   timestamptz '2027-01-02 03:04+00' + i * interval '1 h' AS moment,
		   (date '2027-01-02' + i / 8, 1 + i * 2.3e-16::float8, interval '-1 day -2 h')::reading
			   AS reading,
		   'pg_class'::regclass AS class, repeat(md5(i::text), 500) AS long
	FROM generate_series(1, 60) i;
	CREATE INDEX ON source (level);
	CREATE INDEX ON source (moment);
	CREATE INDEX ON source (reading);
	CREATE INDEX ON source (mood, id);
	CREATE TABLE copies (job text, LIKE source, CONSTRAINT halfway CHECK (id <> 31))});

my %readers = (
	float => "batch_from_table('source', key => 'level')",
	timestamp => "batch_from_table('source', key => 'moment')",
	composite => "batch_from_table('source', key => 'reading')",
	enum => "batch_from_table('source', key => 'mood, id')",
	staged => "batch_from_query('TABLE source ORDER BY id')");
my @jobs = sort keys %readers;

sub define
{
	my ($job, $settings, $db) = @_;
	my $step = "batch_chunk('copy', $readers{$job}, batch_to_table('copies'),
		'SELECT ''$job'' AS job, * FROM items', chunk_size => 4)";
	return sql($node, "SELECT batch_define('$job', $step, settings => '$settings')", db => $db);
}

for my $job (@jobs)
{
	define(
		$job, '{"DateStyle": "SQL, DMY", "TimeZone": "Asia/Kolkata",
				"IntervalStyle": "sql_standard", "extra_float_digits": "-5"}', 'postgres');
	wait_for_run($node, sql($node, "SELECT batch_start('$job')"), 'failed');
}
is(sql($node, 'SELECT count(DISTINCT job) FROM copies'), scalar @jobs, 'each run got part-way');

my $dump = server_dir() . '/dump.sql';
sql($node, 'ALTER TABLE copies DROP CONSTRAINT halfway; CREATE DATABASE restored');
$node->command_ok([ 'pg_dump', '-f', $dump, 'postgres' ], 'the database is dumped');
$node->command_ok([ qw(psql -Xq -v ON_ERROR_STOP=1 -f), $dump, 'restored' ], 'and restored');

for my $job (@jobs)
{
	define($job, '{"DateStyle": "SQL, MDY", "TimeZone": "America/Lima"}', 'restored');
	my $run = sql($node, "SELECT batch_restart('$job')", db => 'restored');
	wait_for_run($node, $run, 'completed', db => 'restored');
	is( sql($node, "SELECT ARRAY(SELECT c::text FROM copies c WHERE job = '$job' ORDER BY id) =
				ARRAY(SELECT ('$job', s.*)::text FROM source s ORDER BY id)",
			db => 'restored'),
		't',
		"$job: each row is copied once, as it is");
}

sql($node, 'ALTER TABLE source ADD PRIMARY KEY (id), ALTER level TYPE numeric');
for my $job (qw(float staged))
{
	wait_for_run($node, sql($node, "SELECT batch_restart('$job')"), 'failed');
	like(
		sql($node, "SELECT error FROM batch_runs WHERE job = '$job'"),
		qr/checkpoint no longer fits/,
		"$job: a column of another type is noticed");
}

done_testing();
