# Jobs of ten rows, and the calls that manage runs.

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

# Plain SQL has nothing like these, so they stand beside as many one-row commits.
sub calls
{
	my ($name, @statements) = @_;
	return compare(
		name => $name,
		against => 'as many one-row `INSERT`s',
		unit => 'a second',
		setup => $ten
		  . new_target()
		  . "SELECT batch_define('tiny', batch_chunk('step', batch_from_table('ten'), batch_to_table('target')))",
		baseline => sub { pgbench("INSERT INTO target (id) VALUES (1);\n" x @statements, @times) },
		variants => [
			{
				run => sub {
					pgbench(join('', map { "SELECT $_;\n" } @statements), @times);
				}
			}
		]);
}

calls(
	'Define, grant, revoke, describe, preview and drop',
	"batch_define('j', batch_chunk('step', batch_from_table('ten'), batch_to_table('target')))",
	"batch_grant('j', current_user)",
	"batch_revoke('j', current_user)",
	"batch_describe('j')",
	"batch_preview('j')",
	"batch_drop('j')");
calls(
	'Start, tune, stop, restart, stop, abandon and purge',
	"batch_start('tiny', start_at => now() + '1 day')",
	"batch_tune('tiny', rate => 1)",
	"batch_stop('tiny')",
	"batch_restart('tiny')",
	"batch_stop('tiny')",
	"batch_abandon('tiny')",
	"batch_purge('0', 'tiny')");
calls(
	'Create, grant, revoke and drop a queue',
	"batch_queue_create('q')",
	"batch_queue_grant('q', current_user)",
	"batch_queue_revoke('q', current_user)",
	"batch_queue_drop('q')");
