# A worker's private memory follows the chunk, not the input.

use strict;
use warnings FATAL => 'all';

use BatchX qw(wait_for);
use Bench;
use List::Util qw(max);
use PostgreSQL::Test::Utils qw(slurp_file);

my $workers =
  "SELECT pid FROM pg_stat_activity WHERE backend_type LIKE '%batchx%' AND datname IS NOT NULL";
my $many = scaled(20_000_000);
my $big_csv = bench_dir() . '/big.csv';

sub private_megabytes
{
	my ($pid) = @_;
	my $status = eval { slurp_file("/proc/$pid/status") } // '';
	return $status =~ /^RssAnon:\s*(\d+)/m ? $1 / 1024 : 0;
}

# Load "target" in a new worker, and return the most memory that it was seen to hold.
sub peak_memory
{
	my ($reader, $rows) = @_;
	my $peak = 0;

	wait_for('idle workers to leave', sub { !query($workers) });
	query("SELECT batch_define('bench', batch_chunk('load', $reader, batch_to_table('target')))");
	my $run = query("SELECT batch_start('bench', if_failed => 'new')");
	wait_for(
		'the load',
		sub {
			$peak = max($peak, map { private_megabytes($_) } split /\n/, query($workers));
			return query(
				"SELECT status IN ('completed', 'failed') FROM batch_runs WHERE run_id = $run") eq
			  't';
		});

	query("CALL batch_wait($run)");
	query('SELECT count(*) FROM target') == $rows or die "not all rows were loaded\n";
	return ($peak, $peak < 100 ? '' : '**over 100 MB**');
}

sub flat_memory
{
	my ($name, $small, $big, @steps) = @_;
	return compare(
		name => "Private memory of a worker, $name",
		against => 'a tenth of the rows',
		unit => 'MB',
		lower => 1,
		repeats => 1,
		reset => new_target(),
		baseline => sub { peak_memory($small->(), scaled(2_000_000)) },
		variants =>
		  [ { name => "$many rows", run => sub { peak_memory($big, $many) }, must => 0.9 } ],
		@steps);
}

flat_memory(
	'table to table',
	sub { sprintf "batch_from_table('%s')", standard_table() },
	"batch_from_table('big')",
	setup => 'CREATE UNLOGGED TABLE big AS '
	  . standard_rows($many) . ';
			  ALTER TABLE big ADD PRIMARY KEY (id); ANALYZE big',
	teardown => 'DROP TABLE big, target');

flat_memory(
	'CSV to table',
	sub { sprintf "batch_from_file('%s')", standard_csv() },
	"batch_from_file('$big_csv')",
	setup => 'COPY (' . standard_rows($many) . ") TO '$big_csv' (FORMAT csv, HEADER)",
	teardown => sub { unlink $big_csv; query('DROP TABLE target') });
