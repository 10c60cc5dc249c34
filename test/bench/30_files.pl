# Exports and the other formats, against the best that plain PostgreSQL can do.

use strict;
use warnings FATAL => 'all';

use Bench;

my $dir = bench_dir();

# COPY passes a line through untouched when these two never occur in it.
my $verbatim = q{FORMAT csv, DELIMITER E'\x01', QUOTE E'\x02'};
my $widths = 'widths => ARRAY[8, 6, 17, 28, 10, 19]';
my $fixed =
  q{SELECT lpad(id::text, 8) || lpad(customer::text, 6) || rpad(name, 17) || rpad(email, 28)
				|| lpad(amount::text, 10) || placed::text FROM source};
my $quoted = q{SELECT id, customer, name || ', "Jr."' AS name, email, amount, placed FROM source};

sub by_workers
{
	my ($step, $one, $two, @aim) = @_;
	return (
		variants => [
			job_variant('1 worker', "batch_chunk('step', $step)", must => $one),
			job_variant(
				'2 workers', "batch_chunk('step', $step, workers => 2)",
				must => $two,
				@aim)
		]);
}

sub file_export
{
	my (%how) = @_;
	my $path = "$dir/$how{file}";
	my $writer = join ', ', "'$path'", $how{options} // ();

	return compare(
		name => "Table to $how{name}",
		against => $how{against},
		setup => \&standard_table,
		reset => sub { unlink $path },
		baseline => $how{baseline} =~ s/PATH/$path/r,
		by_workers(
			"reader => batch_from_table('source'), writer => batch_to_file($writer)",
			@{ $how{goals} // [ 1, 1 ] }),
		check => sub { qx{gzip -dcf '$path' | cksum} },
		teardown => sub { unlink $path });
}

sub file_load
{
	my (%how) = @_;
	my $path = "$dir/$how{file}";
	my $reader = join ', ', "'$path'", $how{options} // ();
	my $processor = $how{processor} ? ", processor => '$how{processor}'" : '';

	return compare(
		name => "$how{name} to table",
		against => $how{against},
		setup => sub { standard_table(); query($how{make} =~ s/PATH/$path/r) },
		reset => new_target(),
		baseline => $how{baseline} =~ s/PATH/$path/r,
		by_workers(
			"reader => batch_from_file($reader), writer => batch_to_table('target')$processor",
			1, 1),
		check => digest('target'),
		teardown => sub { unlink $path });
}

sub file_staged
{
	my ($type, $query) = @_;
	return "CREATE TEMP TABLE raw (line $type); COPY raw FROM 'PATH' ($verbatim);
			INSERT INTO target $query; DROP TABLE raw";
}

my %make = (
	csv => q{COPY source TO 'PATH' (FORMAT csv, HEADER)},
	gzip => q{COPY source TO PROGRAM 'gzip -3 > PATH' (FORMAT csv, HEADER)},
	jsonl => "COPY (SELECT to_json(source) FROM source) TO 'PATH' ($verbatim)",
	fixed => "COPY ($fixed) TO 'PATH'");

file_export(
	name => 'CSV',
	file => 'out.csv',
	against => '`COPY TO`',
	baseline => $make{csv},
	goals => [ 1, 1.5, aim => 2.5 ]);
file_export(
	name => 'gzipped CSV',
	file => 'out.csv.gz',
	against => '`COPY TO PROGRAM` with `gzip -3`',
	baseline => $make{gzip});
file_export(
	name => 'JSON Lines',
	file => 'out.jsonl',
	against => '`COPY TO` of `to_json`',
	baseline => $make{jsonl});
file_export(
	name => 'fixed width',
	file => 'out.txt',
	options => $widths,
	against => '`COPY TO` of padded text',
	baseline => $make{fixed});

file_load(
	name => 'Quoted CSV',
	file => 'in.csv',
	against => '`COPY FROM`',
	make => "COPY ($quoted) TO 'PATH' (FORMAT csv, HEADER, FORCE_QUOTE *)",
	baseline => q{COPY target FROM 'PATH' (FORMAT csv, HEADER)});
file_load(
	name => 'Gzipped CSV',
	file => 'in.csv.gz',
	against => '`COPY FROM PROGRAM`',
	make => $make{gzip},
	baseline => q{COPY target FROM PROGRAM 'gzip -dc PATH' (FORMAT csv, HEADER)});
file_load(
	name => 'JSON Lines',
	file => 'in.jsonl',
	against => '`COPY`, then `json_populate_record`',
	make => $make{jsonl},
	baseline =>
	  file_staged('text', 'SELECT r.* FROM raw, json_populate_record(NULL::target, line::json) r'));
file_load(
	name => 'Fixed width',
	file => 'in.txt',
	options => $widths,
	against => '`COPY`, then `substr`',
	make => $make{fixed},
	baseline => file_staged(
		'text', q{
		SELECT substr(line, 1, 8)::bigint, substr(line, 9, 6)::int, rtrim(substr(line, 15, 17)),
			   rtrim(substr(line, 32, 28)), substr(line, 60, 10)::numeric, substr(line, 70)::timestamp
		FROM raw}));
file_load(
	name => 'A JSON array',
	file => 'in.json',
	against => '`json_populate_recordset` of `pg_read_file`',
	make => "COPY (SELECT array_to_json(array_agg(source)) FROM source WHERE id % 4 = 0)
			 TO 'PATH' ($verbatim)",
	baseline => q{INSERT INTO target
				  SELECT * FROM json_populate_recordset(NULL::target, pg_read_file('PATH')::json)});
file_load(
	name => 'Lines',
	file => 'in.log',
	options => "format => 'lines'",
	processor => 'SELECT line AS email FROM items',
	against => '`COPY FROM`',
	make => q{COPY (SELECT email FROM source) TO 'PATH'},
	baseline => q{COPY target (email) FROM 'PATH'});
