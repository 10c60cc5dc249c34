# Table to table, against one INSERT ... SELECT.

use strict;
use warnings FATAL => 'all';

use Bench;

my $transform = 'SELECT id, customer, name, email, amount * 2 AS amount, placed FROM';

sub copy_step
{
	my ($options, $filter) = @_;
	my $source = $filter ? "'source', filter => '$filter'" : "'source'";
	return "batch_chunk('copy', reader => batch_from_table($source),
		processor => '$transform items', writer => batch_to_table('target'), $options)";
}

sub table_to_table
{
	my ($name, $key, $must_one, $must_two, $aim) = @_;
	return compare(
		name => "Table to table, $name",
		against => 'one `INSERT … SELECT`',
		setup => \&standard_table,
		reset => new_target($key),
		baseline => "INSERT INTO target $transform source",
		variants => [
			job_variant('1 worker', copy_step('workers => 1'), must => $must_one),
			job_variant('2 workers', copy_step('workers => 2'), must => $must_two, aim => $aim)
		],
		check => digest('target'));
}

table_to_table('no index', '', 1.4, 2.0, 3);
table_to_table('primary key', 'PRIMARY KEY (id)', 1.2, 1.6, 2.2);

my $few = scaled(100_000);

compare(
	name => 'Chunks of 10',
	against => 'a PL/pgSQL loop that commits',
	setup => sub {
		standard_table();
		query('CREATE TABLE loop_checkpoint AS SELECT 0::bigint AS id');
	},
	reset => new_target(),
	baseline => qq{
		DO \$\$
		DECLARE
			done bigint := 0;
		BEGIN
			LOOP
				WITH chunk AS (
					INSERT INTO target
					$transform source WHERE id > done AND id <= $few ORDER BY id LIMIT 10
					RETURNING id)
				SELECT max(id) INTO done FROM chunk;
				EXIT WHEN done IS NULL;
				UPDATE loop_checkpoint SET id = done;
				COMMIT;
			END LOOP;
		END \$\$},
	variants => [
		job_variant('1 worker', copy_step('chunk_size => 10', "id <= $few"), must => 1.5, aim => 3)
	],
	check => digest('target'));
