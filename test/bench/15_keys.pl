# Keys, filters and queries that are less kind than the standard table's.

use strict;
use warnings FATAL => 'all';

use Bench;

my $rows = scaled(1_000_000);
my $columns = 'id, customer, name, email, amount, placed';

sub make_shaped
{
	my ($value, $index) = @_;
	return "CREATE TABLE shaped AS SELECT $value AS k, * FROM (" . standard_rows($rows) . ") s;
			$index; VACUUM (FREEZE, ANALYZE) shaped";
}

sub with_workers
{
	my ($step) = @_;
	return [
		job_variant('1 worker', "batch_chunk('step', $step)", must => 0.9),
		job_variant('2 workers', "batch_chunk('step', $step, workers => 2)", must => 0.9)
	];
}

sub compare_copy
{
	my ($name, $setup, $reader, $query) = @_;
	return compare(
		name => "Table to table, $name",
		against => 'one `INSERT … SELECT`',
		setup => $setup,
		reset => new_target(),
		baseline => "INSERT INTO target SELECT $columns FROM ($query) q",
		variants => with_workers("$reader, batch_to_table('target'), 'SELECT $columns FROM items'"),
		check => digest('target'),
		teardown => 'DROP TABLE shaped');
}

my $by_id = 'ALTER TABLE shaped ADD PRIMARY KEY (id)';
my $by_k = 'ALTER TABLE shaped ADD PRIMARY KEY (k)';

for my $shape (
	[ 'random uuid key', 'md5(id::text)::uuid', $by_k ],
	[ 'random text key', 'md5(id::text)', $by_k ],
	[ 'a source with no index', 'id', 'SELECT' ])
{
	my ($name, @definition) = @$shape;
	compare_copy($name, make_shaped(@definition), "batch_from_table('shaped')", 'TABLE shaped');
}

# A key other than the primary key asks for an order, so the statement gives it too.
for my $shape (
	[ 'in the order of a key with 1,000 values', 'customer % 1000' ],
	[ 'in the order of a key with one value for 90%', 'CASE WHEN id % 10 = 0 THEN id ELSE 0 END' ])
{
	my ($name, $value) = @$shape;
	compare_copy(
		$name,
		make_shaped($value, "$by_id; CREATE INDEX ON shaped (k)"),
		"batch_from_table('shaped', key => 'k')",
		'TABLE shaped ORDER BY k');
}

compare_copy(
	'key of two columns',
	make_shaped('customer % 100', 'ALTER TABLE shaped ADD PRIMARY KEY (k, id)'),
	"batch_from_table('shaped')", 'TABLE shaped');
compare_copy(
	'filter that leaves 1%',
	make_shaped('customer % 100', $by_id),
	"batch_from_table('shaped', 'k = 7')",
	'SELECT * FROM shaped WHERE k = 7');

my $query = "SELECT $columns FROM shaped WHERE k > 0";
compare_copy('keyed query', make_shaped('id', $by_id), "batch_from_query('$query', 'id')", $query);
compare_copy('staged query', make_shaped('id', $by_id), "batch_from_query('$query')", $query);

# Rows whose size lies in a few values, which staging has to write twice.
sub compare_values
{
	my ($name, $count, $value) = @_;
	my @variants;
	for my $way (
		[ 'by key', "batch_from_table('shaped')" ],
		[ 'staged', "batch_from_query('TABLE shaped')" ])
	{
		my ($how, $reader) = @$way;
		push @variants, { %$_, name => "$how, $_->{name}" }
		  for @{ with_workers("$reader, batch_to_table('target')") };
	}
	return compare(
		name => "Table to table, $name",
		against => 'one `INSERT … SELECT`',
		setup => "CREATE TABLE shaped AS SELECT id, $value FROM ("
		  . standard_rows(scaled($count)) . ") s;
				  $by_id; VACUUM (FREEZE, ANALYZE) shaped",
		reset =>
		  'DROP TABLE IF EXISTS target; CREATE TABLE target (LIKE shaped) WITH (autovacuum_enabled = off)',
		baseline => 'INSERT INTO target TABLE shaped',
		variants => \@variants,
		check => digest('target'),
		teardown => 'DROP TABLE shaped');
}

compare_values('JSON and arrays', 300_000, 'to_jsonb(s) AS document, ARRAY[name, email] AS tags');
compare_values(
	'11 kB of text a row',
	20_000,
	"(SELECT string_agg(md5(name || i) || repeat(' and so on', 8), '') FROM generate_series(1, 100) i)"
);

my $fifty = join ', ', map { $_ % 2 ? "customer % $_ AS c$_" : "'v' || id % $_ AS c$_" } 1 .. 49;
compare(
	name => 'Table to table, 2 of 50 columns',
	against => 'one `INSERT … SELECT`',
	setup => "CREATE TABLE shaped AS SELECT id, $fifty FROM ("
	  . standard_rows($rows / 2) . ") s;
			  $by_id; VACUUM (FREEZE, ANALYZE) shaped",
	reset => new_target(),
	baseline => 'INSERT INTO target SELECT id, c7 FROM shaped',
	variants => with_workers(
		"batch_from_table('shaped'), batch_to_table('target'), 'SELECT id, c7 AS customer FROM items'"
	),
	check => digest('target'),
	teardown => 'DROP TABLE shaped');

sub compare_change
{
	my ($name, $shape, $statement, $step) = @_;
	return compare(
		name => $name,
		against => 'one statement',
		reset => 'DROP TABLE IF EXISTS shaped;' . make_shaped(@$shape) . ';' . new_target(),
		baseline => $statement,
		variants => with_workers($step),
		check => digest('shaped') . ';' . digest('target'),
		teardown => 'DROP TABLE shaped');
}

compare_change(
	'Backfill, random uuid key',
	[ 'md5(id::text)::uuid', $by_k ],
	'UPDATE shaped SET amount = amount * 2',
	"batch_from_table('shaped'), batch_update('amount = amount * 2')");
compare_change(
	'Purge of half a table',
	[ 'id', $by_k ],
	'DELETE FROM shaped WHERE customer % 2 = 0',
	"batch_from_table('shaped', 'customer % 2 = 0'), batch_delete()");
compare_change(
	'Purge of half a table, random uuid key',
	[ 'md5(id::text)::uuid', $by_k ],
	'DELETE FROM shaped WHERE customer % 2 = 0',
	"batch_from_table('shaped', 'customer % 2 = 0'), batch_delete()");
compare_change(
	'Move of half a table',
	[ 'id', $by_k ],
	"WITH moved AS (DELETE FROM shaped WHERE customer % 2 = 0 RETURNING $columns)
	 INSERT INTO target TABLE moved",
	"batch_from_table('shaped', 'customer % 2 = 0'),
	 batch_to_all(ARRAY[batch_to_table('target'), batch_delete()]), 'SELECT $columns FROM items'");
