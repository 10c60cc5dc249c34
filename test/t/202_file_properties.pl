# Random data: reading undoes writing, workers change nothing, and the fast
# conversions agree with PostgreSQL's own.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Files;
use Test::More;

seed_random();
my $node = new_node('properties', conf => "timezone = 'America/St_Johns'");
my $dir = server_dir();

sub digits
{
	my ($most) = @_;
	return join '', map { pick(0, 0, 9, int rand 10) } 0 .. rand $most;
}

sub number
{
	return
		pick('', '', '-', '+')
	  . digits(pick(3, 6, 11, 21))
	  . pick('', '', '.', map { '.' . digits($_) } 2, 4, 18)
	  . pick(('') x 9, 'e2');
}

sub moment
{
	my $day = sprintf '%04d-%02d-%02d', pick(0, 1, 1900, 2000, 2024, 9999, rand 3000), rand 14,
	  pick(28 .. 31, rand 33);
	my $time = sprintf '%s%02d:%02d:%02d', pick(' ', 'T'), rand 25, rand 61, rand 61;
	return pick(
		$day,
		(       $day
			  . $time
			  . pick('', '.' . digits(8))
			  . pick('', '', 'Z', '+01', '-03:30', '+16', '+0530')) x 3);
}

sub uuid
{
	return join '-', map {
		join '',
		  map { rand 100 < 1 ? pick('g', ':', '@', '/') : pick(0 .. 9, 'a' .. 'f', 'A', 'F') }
		  1 .. $_
	} 8, 4, 4, 4, 12;
}

# Each text is loaded, and compared byte for byte with what the input function
# makes of it, once an integer has lost a fraction of zeroes.  The values are then
# exported, and compared with COPY and to_json.
sql($node, q{
	CREATE FUNCTION cast_or_null(value text, type text) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE result text;
	BEGIN
		IF type ~ '^int' AND value !~ '\.000$' THEN value := regexp_replace(value, '\.0+$', ''); END IF;
		EXECUTE format('SELECT record_send(ROW(%L::%s))', value, type) INTO result;
		RETURN result;
	EXCEPTION WHEN data_exception THEN RETURN NULL;
	END $$});

my %generators = (
	(   map { $_ => \&number } 'int2',
		'int4', 'int8', 'float4', 'float8', 'numeric', 'numeric(12,2)', 'numeric(30,18)',
		'numeric(3,5)', 'numeric(6,-2)'),
	(map { $_ => \&moment } 'date', 'timestamp', 'timestamp(2)', 'timestamptz'),
	uuid => \&uuid,
	bool => sub { pick(qw(t f true false tru falsy T yes 0 x)) });
for my $type (sort keys %generators)
{
	write_file(
		"$dir/in.csv",
		map { "$_\n" } 'n,original,v',
		map { join ',', $_, ($generators{$type}->()) x 2 } 1 .. 600);
	my $error = run_step(
		$node, 'convert',
		"reader => batch_from_file('$dir/in.csv', columns => 'n int, v $type'), skip_limit => 600,
		 writer => batch_to_all(ARRAY[batch_to_table('got'), batch_to_file('$dir/out.csv'), batch_to_file('$dir/out.jsonl')])",
		before => "DROP TABLE IF EXISTS got, texts;
			CREATE TABLE got (n int, v $type);
			CREATE TABLE texts (n int, original text, v text);
			COPY texts FROM '$dir/in.csv' CSV HEADER");
	is( $error || sql(
			$node, qq{
			SELECT count(got.v) > 20, string_agg(original, ' ') FILTER (WHERE
				CASE WHEN got.v IS NOT NULL THEN record_send(ROW(got.v))::text END
				IS DISTINCT FROM cast_or_null(original, '$type'))
			FROM texts LEFT JOIN got USING (n)}),
		't|',
		"$type is read as by its input function");
	is( content("$dir/out.csv") . content("$dir/out.jsonl"),
		sql($node,
			'COPY (TABLE got ORDER BY n) TO STDOUT CSV HEADER; SELECT to_json(got) FROM got ORDER BY n'
		  )
		  . "\n",
		"$type is written as by its output function");
}

# Round trips
my @pieces = (
	'a', 'Z', 'é', '€', '😀', ' ', "\t", ',', ';', '|', '"', '\\', "'", '=', '+', '-', '@', '1',
	'NA', '\\.', "\xEF\xBB\xBF", "\n", "\r", "\r\n");
my $words = join '', map {
	"$_\t" . unpack('H*', join '', map { pick(@pieces) } 1 .. rand 7) . "\n"
} 1 .. 1500;
sql($node, qq{
	CREATE TYPE pair AS (a int, b text);
	CREATE TABLE words (id int, hex text);
	COPY words FROM STDIN;\n$words\\.
	CREATE TABLE original AS
	SELECT word, id, ((id - 700) * 1234.567)::numeric(12,3) AS amount, 1.0::float8 / id AS ratio,
		   timestamptz '1999-12-31' + id * interval '5 days 1.5 s' AS at, id % 2 = 0 AS even,
		   ARRAY[word, NULL] AS list, ROW(id, word)::pair AS pair, jsonb_build_object(hex, word) AS doc,
		   decode(hex, 'hex') AS bytes, id * interval '-1 day' AS span
	FROM words, LATERAL (SELECT CASE WHEN id % 20 > 0 THEN convert_from(decode(hex, 'hex'), 'UTF8') END AS word) w;
	ALTER TABLE original ADD PRIMARY KEY (id);
	CREATE TABLE padded AS
	SELECT nullif(btrim(translate(word, E'\\r\\n\\uFEFF', '')), '') AS word, id, amount, at FROM original;
	CREATE TABLE lines AS SELECT coalesce(word, '') AS line FROM padded});

sub round_trip
{
	my ($table, $name, @options) = @_;
	my $arguments = join ', ', "'$dir/$name'", @options;
	my $newline = pick('lf', 'crlf', 'cr');
	my @pace = map { 'workers => ' . pick(1, 2, 3) . ', chunk_size => ' . pick(97, 5000) } 1, 2;
	my $error = run_step($node, 'out',
		"reader => batch_from_query('TABLE $table'), writer => batch_to_file($arguments, newline => '$newline'), $pace[0]"
	  )
	  || run_step(
		$node, 'in',
		"reader => batch_from_file($arguments), writer => batch_to_table('back'), $pace[1]",
		before => "DROP TABLE IF EXISTS back; CREATE TABLE back (LIKE $table)");
	return is(
		$error || sql(
			$node, qq{
			(SELECT t::text FROM $table t EXCEPT ALL SELECT t::text FROM back t) UNION ALL
			(SELECT t::text FROM back t EXCEPT ALL SELECT t::text FROM $table t) LIMIT 4}),
		'',
		"$name comes back the same (@options)");
}

round_trip('original', 'a.csv');
round_trip('original', 'a.csv.gz', q{delimiter => ';', decimal_mark => ',', null_as => 'NA'});
round_trip('original', 'a.csv', q{decimal_mark => ',', quote => '''', escape => '\'});
round_trip('original', 'a.tsv', q{header => false, encoding => 'UTF-16LE', formulas => 'keep'});
round_trip('original', $_) for 'a.jsonl', 'a.json';
round_trip('original', 'a.json.gz', q{encoding => 'UTF-16BE'});
round_trip('padded', 'a.txt', 'widths => ARRAY[14, 4, 12, 32]', $_)
  for 'header => true', q{encoding => 'GB18030'}, q{encoding => 'UTF-16'};
round_trip('lines', 'a.txt', q{format => 'lines'});

sql($node, q{
	CREATE TABLE numbers AS SELECT nullif(i % 3, 0) AS n FROM generate_series(0, 9) i;
	CREATE TABLE sparse AS SELECT n::text AS word, n, n AS again FROM numbers;
	CREATE TABLE names AS SELECT word FROM sparse});
round_trip($_, 'a.csv') for 'numbers', 'sparse';
round_trip($_, 'a.csv', q{null_as => ''}) for 'sparse', 'names';
round_trip('names', 'a.txt', q{widths => ARRAY[1], null_as => ''});

# A file of noise, in which quotes open and close anywhere
for my $name ('noise.csv', 'noise.csv.gz')
{
	my $noise = "a,b\n" . join '',
	  map { pick('"', '"', ',', ',', "\n", "\n", "\r\n", '""', qq{\n"x\ny",}, 'some text ' x 9) }
	  1 .. 15_000;
	my @results;

	write_file("$dir/$name", $name =~ /gz/ ? gzipped($noise) : $noise);
	for my $workers (1, 2, 5)
	{
		my $error = run_step(
			$node, 'noise',
			"reader => batch_from_file('$dir/$name', columns => 'a text, b text', delimiter => ','),
			 writer => batch_to_file('$dir/out.jsonl'), skip_limit => 99999, workers => $workers,
			 chunk_size => " . pick(200, 9999));
		push @results, ($error || content("$dir/out.jsonl")) . sql(
			$node, q{
			SELECT location, item, error FROM batch_rejects
			WHERE run_id = (SELECT max(run_id) FROM batch_runs) ORDER BY 1});
	}
	like($results[0], qr/^\{"a":.*never closes/s, "$name has both rows and rejects");
	ok($results[$_] eq $results[0], "$name split between workers reads as with one") for 1, 2;
}

done_testing();
