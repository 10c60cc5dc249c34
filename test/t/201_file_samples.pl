# Public sample files read to their known values.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Digest::MD5 qw(md5_hex);
use Files;
use JSON::PP;
use Test::More;

my $data = shared_data();
my $node = new_node('samples');
my $dir = server_dir();

sub json_file
{
	my ($name) = @_;
	return JSON::PP->new->decode(content("$data/$name"));
}

# The server may not be able to read the samples where they are.
sub reader
{
	my ($name, @options) = @_;
	my $path = write_file("$dir/" . ($name =~ s{.*/}{}r), content("$data/$name"));
	return 'reader => batch_from_file(' . join(', ', "'$path'", @options) . ')';
}

# The items as objects, and the lines that were rejected.
sub items
{
	my ($name, @options) = @_;
	my $error = run_step($node, 'load',
		reader($name, @options)
		  . ", writer => batch_to_file('$dir/out.json'), skip_limit => 9, chunk_size => 2");
	die "$name: $error\n" if $error;
	my $lines = sql(
		$node, q{
		SELECT substring(location FROM '\d+$') FROM batch_rejects
		WHERE run_id = (SELECT max(run_id) FROM batch_runs)});
	return (content("$dir/out.json"), [ split /\n/, $lines ]);
}

# The values of each object, in the order written.
sub as_lists
{
	my ($json) = @_;
	my $string = qr/"(?:[^"\\]|\\.)*"/;
	return [ map { JSON::PP->new->decode('[' . join(',', /$string:($string|null)/g) . ']') }
		  $json =~ /^\{.*/mg ];
}

sub sql_value
{
	my ($value) = @_;
	return "ARRAY[" . join(', ', @$value) . ']' if ref $value eq 'ARRAY';
	return JSON::PP::is_bool($value) ? ($value ? 'true' : 'false') : "'$value'";
}

for my $name (map { m{(csv-spectrum/.*)\.csv$} } glob "$data/csv-spectrum/*.csv")
{
	is_deeply(JSON::PP->new->decode((items("$name.csv"))[0]), json_file("$name.json"), $name);
}

my $cases = json_file('cases/expected.json');
for my $name (sort keys %$cases)
{
	my ($options, $rows, $rejected) = @{ $cases->{$name} }{qw(options rows rejected_lines)};
	my ($json, $lines) =
	  items("cases/$name", map { "$_ => " . sql_value($options->{$_}) } keys %$options);
	is_deeply([ ref $rows->[0] eq 'HASH' ? JSON::PP->new->decode($json) : as_lists($json), $lines ],
		[ $rows, $rejected ], $name);
}

# With no option at all.  A footer has all its fields, so it is an item like any other.
for my $name (map { m{(published/.*)\.csv$} } glob "$data/published/*.csv")
{
	my $expected = json_file("$name.expected.json");
	my $rows = as_lists((items("$name.csv"))[0]);
	my $width = @{ $expected->{header} };

	splice @$rows, -$expected->{footer_rows} if $expected->{footer_rows};
	for my $row (@$rows)
	{
		$row = join "\x1F", map { $_ // '' } @{$row}[ 0 .. $width - 1 ];
	}
	is(md5_hex(join "\x1E", @$rows), $expected->{data_md5}, $name);
}

sub loads
{
	my ($reader, $columns, $query, $expected) = @_;
	my $error = run_step(
		$node, 'load',
		"$reader, writer => batch_to_table('t')",
		before => "DROP TABLE IF EXISTS t; CREATE TABLE t ($columns)");
	return is($error || sql($node, $query), $expected, $query);
}

loads(
	reader('fixed-width/trades.txt', 'widths => ARRAY[12, 3, 5, 9]'),
	'isin text, quantity int, price numeric, customer text',
	'SELECT count(*), sum(quantity), sum(price) FROM t',
	'5|1065|165.55');
loads(
	reader('published/kbc_card_semicolon.csv', q{decimal_mark => ',', date_order => 'DMY'}),
	'datum_verrichting date, bedrag numeric',
	'SELECT max(datum_verrichting), sum(bedrag) FROM t',
	'2020-02-01|2.73');
loads(
	reader('published/airedale_spend.csv', q{decimal_mark => '.', date_order => 'DMY'})
	  . ', skip_limit => 1',
	'payment_date date NOT NULL, amount numeric',
	'SELECT count(*), max(payment_date), bool_or(amount = 43774.58) FROM t',
	'53|2010-07-30|t');
loads(
	reader('published/va_edu_fy10.csv', q{decimal_mark => '.'}),
	'state_name text, total int',
	q{SELECT count(total), max(total) FILTER (WHERE state_name = 'ALABAMA') FROM t}, '53|19582');

done_testing();
