# Tables whose rows are stored elsewhere: foreign ones, and those that Citus distributes.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Test::More;

my $node = new_node('remote');
my ($host, $port) = ($node->host, $node->port);
my $rows = 'SELECT i AS id, i % 4 AS k, 0 AS n FROM generate_series(1, 30) i';

sub is_available
{
	my ($name) = @_;
	return sql($node, "SELECT count(*) FROM pg_available_extensions WHERE name = '$name'");
}

sub run_step
{
	my ($step) = @_;
	return sql(
		$node,
		"TRUNCATE copy;
		 SELECT batch_define('remote', batch_chunk('step', $step, chunk_size => 7, workers => 2));
		 CALL batch_run('remote')");
}

sub totals
{
	my ($table) = @_;
	return sql($node, "SELECT count(*), sum(id), sum(n) FROM $table");
}

sql($node, "CREATE TABLE original AS $rows; CREATE TABLE copy (LIKE original)");

SKIP:
{
	skip 'postgres_fdw is not installed', 2 unless is_available('postgres_fdw');
	sql($node, "
		CREATE EXTENSION postgres_fdw;
		CREATE SERVER loop FOREIGN DATA WRAPPER postgres_fdw
			OPTIONS (host '$host', port '$port', dbname 'postgres');
		CREATE USER MAPPING FOR CURRENT_USER SERVER loop;
		CREATE FOREIGN TABLE far (id int, k int, n int) SERVER loop OPTIONS (table_name 'original')");

	for my $reader ("batch_from_table('far')", "batch_from_table('far', 'id > 0', 'k')")
	{
		run_step("$reader, batch_to_table('copy')");
		is(totals('copy'), '30|465|0', "$reader reads a foreign table");
	}
}

SKIP:
{
	skip 'Citus is not installed', 4 unless is_available('citus');
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = 'citus, batchx'\ncitus.local_hostname = '$host'");
	$node->restart;
	sql($node, "
		CREATE EXTENSION citus;
		SELECT citus_set_coordinator_host('$host', $port);
		SELECT citus_set_node_property('$host', $port, 'shouldhaveshards', true);
		CREATE TABLE spread (LIKE original, PRIMARY KEY (id));
		SELECT create_distributed_table('spread', 'id', shard_count => 2);
		INSERT INTO spread TABLE original");

	run_step("batch_from_table('spread'), batch_to_table('copy')");
	is(totals('copy'), '30|465|0', 'a distributed table is read');
	run_step("batch_from_table('spread'), batch_update('n = n + id')");
	is(totals('spread'), '30|465|465', 'and backfilled');
	run_step(
		"batch_from_table('spread', 'id > 10'),
			  batch_to_all(ARRAY[batch_to_table('copy'), batch_delete()])");
	is(totals('spread'), '10|55|55', 'rows are moved out of it');
	is(totals('copy'), '20|410|410', 'and arrive');
}

done_testing();
