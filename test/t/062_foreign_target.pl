# batch_to_table into a foreign table, and into a partitioned table that has one.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Test::More;

my $node = new_node('foreign', preload => 1);
my ($host, $port) = ($node->host, $node->port);

sql($node, "
	CREATE EXTENSION postgres_fdw;
	CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw
		OPTIONS (host '$host', port '$port', dbname 'postgres', batch_size '7');
	CREATE USER MAPPING FOR CURRENT_USER SERVER self;
	CREATE TABLE source (id int PRIMARY KEY);
	CREATE TABLE remote (id int PRIMARY KEY CHECK (id <> 0));
	CREATE FOREIGN TABLE far (id int) SERVER self OPTIONS (table_name 'remote');
	CREATE TABLE whole (id int) PARTITION BY RANGE (id);
	CREATE TABLE near PARTITION OF whole DEFAULT;
	CREATE FOREIGN TABLE part PARTITION OF whole FOR VALUES FROM (20) TO (30)
		SERVER self OPTIONS (table_name 'remote')");

sub counts_of
{
	my ($before, $writer) = @_;
	sql($node,
		"TRUNCATE source, remote; INSERT INTO source SELECT generate_series(1, 50); $before;
		 SELECT batch_drop('load', if_exists => true);
		 SELECT batch_define('load', batch_chunk('load', batch_from_table('source'), $writer,
												 chunk_size => 20, skip_limit => 1));
		 CALL batch_run('load')");
	return sql($node,
		'SELECT written, filtered, skipped, (SELECT count(*) FROM remote) FROM batch_steps');
}

is(counts_of('', "batch_to_table('far')"), '50|0|0|50', 'rows reach a foreign table');
is(counts_of('', "batch_to_table('whole')"), '50|0|0|10', 'and a foreign partition');

is(counts_of('INSERT INTO remote VALUES (23)', "batch_to_table('far')"),
	'49|0|1|50', 'a row that the other server refuses is set aside');
is(sql($node, 'SELECT item FROM batch_rejects'), '{"id": 23}', 'though rows go in batches');

is( counts_of(
		'INSERT INTO remote VALUES (23), (42)',
		"batch_to_all(ARRAY[batch_to_table('far', 'ignore'), batch_delete()])"),
	'48|2|0|50',
	'rows are moved to a foreign table');
is(sql($node, 'SELECT array_agg(id ORDER BY id) FROM source'),
	'{23,42}', 'except those that it did not store');

done_testing();
