# Jobs of ten rows.

use strict;
use warnings FATAL => 'all';

use Bench;

my @times = ('-t', scaled(200));
my $file = bench_dir() . '/ten.csv';
my $ten = 'DROP TABLE IF EXISTS ten; CREATE TABLE ten AS ' . standard_rows(10) . ";
		   ALTER TABLE ten ADD PRIMARY KEY (id); COPY ten TO '$file' (FORMAT csv, HEADER);";

sub tiny_job
{
	my ($name, $step, $statement) = @_;
	return compare(
		name => "Ten rows, $name",
		against => 'connecting and running the statement',
		unit => 'a second',
		setup => $ten . new_target() . "SELECT batch_define('tiny', batch_chunk('step', $step))",
		reset => "CALL batch_run('tiny'); TRUNCATE target",
		baseline => sub { pgbench($statement, '--connect', @times) },
		variants => [ { run => sub { pgbench("CALL batch_run('tiny')", @times) }, must => 0.9 } ],
		check => digest('target'));
}

tiny_job(
	'table to table',
	"batch_from_table('ten'), batch_to_table('target')",
	'INSERT INTO target TABLE ten');
tiny_job(
	'query to table',
	"batch_from_query('TABLE ten'), batch_to_table('target')",
	'INSERT INTO target TABLE ten');
tiny_job(
	'CSV to table',
	"batch_from_file('$file'), batch_to_table('target')",
	"COPY target FROM '$file' (FORMAT csv, HEADER)");
tiny_job(
	'table to CSV',
	"batch_from_table('ten'), batch_to_file('$file.out')",
	"COPY ten TO '$file.out' (FORMAT csv, HEADER)");
tiny_job(
	'backfill',
	"batch_from_table('ten'), batch_update('customer = customer + 1')",
	'UPDATE ten SET customer = customer + 1');
