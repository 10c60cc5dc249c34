# Processors and writers on distributed tables, whose rows the bulk path must not take.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Test::More;

my $node = new_node('citus');
plan skip_all => 'Citus is not installed'
  unless sql($node, "SELECT count(*) FROM pg_available_extensions WHERE name = 'citus'");

my ($host, $port) = ($node->host, $node->port);
$node->append_conf('postgresql.conf',
	"shared_preload_libraries = 'citus, batchx'\ncitus.local_hostname = '$host'");
$node->restart;
sql($node, "
	CREATE EXTENSION citus;
	SELECT citus_set_coordinator_host('$host', $port);
	SELECT citus_set_node_property('$host', $port, 'shouldhaveshards', true);
	CREATE TABLE spread (id int PRIMARY KEY, label text, doc json);
	SELECT create_distributed_table('spread', 'id', shard_count => 2);
	CREATE TABLE kinds (kind int PRIMARY KEY, name text);
	SELECT create_reference_table('kinds');
	INSERT INTO kinds VALUES (0, 'even'), (1, 'odd');
	CREATE TABLE source AS SELECT generate_series(1, 6) AS n;
	ALTER TABLE source ADD PRIMARY KEY (n)");

sub after_step
{
	my ($processor, $writer) = @_;
	sql($node,
		"SELECT batch_define('spread', batch_chunk('write', batch_from_table('source'), $writer,
												   \$\$$processor\$\$, chunk_size => 4));
		 CALL batch_run('spread')");
	return sql($node, "SELECT string_agg(id || label, ' ' ORDER BY id) FROM spread");
}

is(after_step("SELECT n AS id, 'a' AS label FROM items WHERE n < 4", "batch_to_table('spread')"),
	'1a 2a 3a', 'rows reach the shards');
after_step("SELECT n AS id FROM items WHERE n < 5", "batch_to_table('spread', 'ignore')");
is(sql($node, 'SELECT written, filtered FROM batch_steps ORDER BY run_id DESC LIMIT 1'),
	'1|5', 'rows that a shard ignores count as filtered');
is( after_step(
		"SELECT n % 3 + 2 AS id, chr(96 + n) AS label, json '{}' AS doc FROM items",
		"batch_to_table('spread', 'update')"),
	'1a 2f 3d 4e',
	'in an upsert the last item wins');
is( after_step(
		'SELECT j.n AS id, j.label || j.name AS label
		 FROM (items JOIN spread ON id = n JOIN kinds ON kind = id % 2) j',
		"batch_to_sql('UPDATE spread s SET label = i.label FROM items i WHERE s.id = i.id')"),
	'1aodd 2feven 3dodd 4eeven',
	'a processor and a statement join items with distributed tables');

after_step("SELECT n, n AS id, '' AS label FROM items",
	"batch_to_sql('DELETE FROM spread WHERE id = item.id AND id > 2', per => 'item')");
sql($node, 'ALTER TABLE source RENAME n TO id');
after_step('TABLE items',
	"batch_to_all(ARRAY[batch_to_table('spread', 'ignore'), batch_delete()])");
is(sql($node, 'SELECT array_agg(id ORDER BY id) FROM source'),
	'{1,2}', 'a move leaves the rows that a shard did not store');

done_testing();
