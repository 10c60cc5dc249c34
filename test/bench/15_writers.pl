# Other targets and writers, each against the plain SQL that does the same work.

use strict;
use warnings FATAL => 'all';

use Bench;

my $rows = scaled(500_000);
my $columns = standard_columns();
my $source = "(SELECT * FROM source WHERE id <= $rows) source";

# "select" reads a relation written as %s; "after" ends the baseline's INSERT.
sub workload
{
	my ($name, $reset, %options) = @_;
	my $select = $options{select};
	my $step = join ', ',
	  "batch_chunk('write', " . ($options{reader} // "batch_from_table('source', 'id <= $rows')"),
	  $options{writer} // "batch_to_table('target')",
	  $select ? '$$' . $select =~ s/%s/items/r . '$$' : (), $options{step} // ();
	my $params = $options{params} ? ", $options{params}" : '';
	my $insert = 'INSERT INTO target ' . ($select // 'SELECT * FROM %s') =~ s/%s/$source/r;

	return compare(
		name => $name,
		against => $options{against} // 'one `INSERT … SELECT`',
		setup => sub { standard_table(); query($options{setup}) if $options{setup} },
		reset => $reset,
		baseline => $options{baseline} // join(' ', $insert, $options{after} // ()),
		variants => [
			job_variant('1 worker', "$step)$params", must => 0.9),
			job_variant('2 workers', "$step, workers => 2)$params", must => 0.9)
		],
		check => digest('target'),
		teardown => $options{teardown});
}

sub partitions
{
	my ($method, @bounds) = @_;
	my $number = 0;
	return "DROP TABLE IF EXISTS target;
			CREATE TABLE target ($columns, PRIMARY KEY (id)) PARTITION BY $method (id);" . join '',
	  map { 'CREATE TABLE target_' . $number++ . " PARTITION OF target FOR VALUES $_;" } @bounds;
}

my $keyed = new_target('PRIMARY KEY (id)');

workload('Three indexes',
	"$keyed CREATE INDEX ON target (customer); CREATE INDEX ON target (email)");
workload(
	'Random uuid keys',
	'DROP TABLE IF EXISTS target; CREATE TABLE target (id uuid PRIMARY KEY, name text)',
	select => 'SELECT md5(id::text)::uuid AS id, name FROM %s');
workload(
	'A foreign key',
	new_target('FOREIGN KEY (customer) REFERENCES customers'),
	setup => 'CREATE TABLE customers AS SELECT generate_series(0, 99999) AS id;
			  ALTER TABLE customers ADD PRIMARY KEY (id); VACUUM ANALYZE customers',
	teardown => 'DROP TABLE customers CASCADE');
workload(
	'A BEFORE trigger',
	new_target()
	  . 'CREATE TRIGGER tidy BEFORE INSERT ON target FOR EACH ROW EXECUTE FUNCTION tidy()',
	setup => q{CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql
			   AS 'BEGIN NEW.name := upper(NEW.name); RETURN NEW; END'});
workload('64 hash partitions',
	partitions('HASH', map { "WITH (MODULUS 64, REMAINDER $_)" } 0 .. 63));
workload(
	'100 range partitions',
	partitions(
		'RANGE',
		map { sprintf 'FROM (%d) TO (%d)', $_ * $rows / 99, ($_ + 1) * $rows / 99 } 0 .. 99));

my @wide = map { ("id + $_ AS n$_", "name AS t$_") } 1 .. 25;
my $wide = 'SELECT ' . join(', ', @wide) . ' FROM %s';
workload(
	'50 columns',
	'DROP TABLE IF EXISTS target; CREATE TABLE target AS ' . $wide =~
	  s/%s/source/r . ' WITH NO DATA',
	select => $wide);

my @changed = qw(customer name email amount placed);
my $upsert =
  sprintf 'ON CONFLICT (id) DO UPDATE SET (%1$s) = (%2$s) WHERE (%3$s) IS DISTINCT FROM (%2$s)',
  map {
	my $prefix = $_;
	join ', ', map { "$prefix$_" } @changed
  } '', 'excluded.', 'target.';
my %upsert = (
	writer => "batch_to_table('target', 'update')",
	after => $upsert,
	against => '`INSERT … ON CONFLICT`');

workload('Upsert, all rows new', $keyed, %upsert);
workload('Upsert, all rows changed',
	"$keyed INSERT INTO target (id) SELECT generate_series(1, $rows)", %upsert);
workload('Upsert, no row changed', "$keyed INSERT INTO target SELECT * FROM $source", %upsert);
workload(
	'Ignoring 2% of the rows',
	"$keyed INSERT INTO target (id) SELECT generate_series(1, $rows, 50)",
	%upsert,
	writer => "batch_to_table('target', 'ignore')",
	after => 'ON CONFLICT DO NOTHING');
workload('Skipping on, with clean data', $keyed, step => 'skip_limit => 100');

workload(
	'A processor that joins',
	new_target(),
	setup =>
	  q{CREATE TABLE names AS SELECT n, 'Name ' || n AS name FROM generate_series(0, 99999) n;
			   ALTER TABLE names ADD PRIMARY KEY (n); VACUUM ANALYZE names},
	select => 'SELECT id, customer, names.name, email, amount, placed
			   FROM %s JOIN names ON n = customer');
my $half = int($rows / 2);
workload(
	'Two readers, one after another', new_target(),
	reader => "batch_from_all(ARRAY[batch_from_table('source', 'id <= $half'),
				 batch_from_table('source', 'id > $half AND id <= $rows')])");
workload(
	'Two writers, each with a condition', new_target(),
	writer => "batch_to_all(ARRAY[batch_to_if('customer < 30000', batch_to_table('target')),
				 batch_to_if('customer >= 30000', batch_to_table('target'))])",
	against => 'two of `INSERT … SELECT`',
	baseline => "INSERT INTO target SELECT * FROM $source WHERE customer < 30000;
				 INSERT INTO target SELECT * FROM $source WHERE customer >= 30000");
workload(
	'`batch_run_id`, `batch_param` and `batch_get` for each item', new_target(),
	select =>
	  q{SELECT id, name FROM %s WHERE batch_run_id() > 0 AND name <> batch_param('p') AND name IS DISTINCT FROM batch_get('c')},
	params => q{params => $$p text DEFAULT 'x'$$},
	against => 'the same with `current_setting`',
	baseline => "INSERT INTO target (id, name) SELECT id, name FROM $source
				 WHERE name <> current_setting('TimeZone') AND name <> current_setting('DateStyle')");
workload('A statement for each chunk',
	$keyed, writer => "batch_to_sql('INSERT INTO target TABLE items')");
workload(
	'A procedure for each item',
	new_target(),
	setup => q{CREATE PROCEDURE store(a bigint, b text) LANGUAGE plpgsql
			   AS 'BEGIN INSERT INTO target (id, name) VALUES (a, b); END'},
	writer => "batch_to_sql('CALL store(item.id, item.name)', 'item')",
	against => 'a PL/pgSQL loop',
	baseline => "DO 'DECLARE r record; BEGIN
					 FOR r IN SELECT * FROM $source LOOP CALL store(r.id, r.name); END LOOP; END'");
