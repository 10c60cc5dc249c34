# CSV to table, against COPY FROM of the clean file.

use strict;
use warnings FATAL => 'all';

use BatchX qw(write_file);
use Bench;
use IPC::Run;
use Test::More ();

my $clean = bench_dir() . '/source.csv';
my $dirty = bench_dir() . '/dirty.csv';

# The clean file, with a bad line after every hundredth: by turns a number
# that is none, and a row that came a little earlier.
sub make_dirty
{
	my $table = standard_table();
	standard_csv();
	return query(
		qq{
		COPY (SELECT id, customer, name, email, amount, placed
			  FROM (SELECT id AS line, id, customer, name, email, amount::text, placed FROM $table
					UNION ALL
					SELECT id + 0.5, -id, customer, name, email, 'n/a', placed
					FROM $table WHERE id % 200 = 100
					UNION ALL
					SELECT id + 50.5, id, customer, name, email, amount::text, placed
					FROM $table WHERE id % 200 = 150) AS lines
			  ORDER BY line)
		TO '$dirty' (FORMAT csv, HEADER)});
}

sub csv_to_table
{
	my @options = @_;
	my %load = (file => $clean, setup => \&standard_csv, skip_limit => 0, @options);
	my $step = "batch_chunk('load', reader => batch_from_file('$load{file}'),
		writer => batch_to_table('target'), skip_limit => $load{skip_limit}";
	my ($must_one, $must_two) = @{ $load{must} };

	return compare(
		name => "CSV to table, $load{name}",
		against => $load{file} eq $clean ? '`COPY FROM`' : '`COPY FROM` of the clean file',
		setup => $load{setup},
		reset => new_target($load{key}),
		baseline => "COPY target FROM '$clean' (FORMAT csv, HEADER)",
		variants => [
			job_variant('1 worker', "$step)", must => $must_one),
			job_variant('2 workers', "$step, workers => 2)", must => $must_two, aim => $load{aim})
		],
		check => digest('target'));
}

csv_to_table(name => 'no index', must => [ 1.5, 2.4 ], aim => 3.5);
csv_to_table(name => 'primary key', key => 'PRIMARY KEY (id)', must => [ 1.3, 1.8 ], aim => 2.5);
csv_to_table(
	name => 'primary key, 1% bad rows',
	key => 'PRIMARY KEY (id)',
	setup => \&make_dirty,
	file => $dirty,
	skip_limit => scaled(2_000_000),
	must => [ 0.5, 0.7 ],
	aim => 1.5);

# pgloader is too slow for the whole file.
sub beside_pgloader
{
	my $file = bench_dir() . '/part.csv';
	my $step = "batch_chunk('load', batch_from_file('$file'), batch_to_table('target')";
	my $pgloader = sub {
		my $target = sprintf 'postgresql://%s@unix:%s:%d/postgres?tablename=target',
		  query('SELECT current_user'), node()->host, node()->port;
		my $commands = write_file("$file.load",
			"LOAD CSV FROM '$file' INTO $target WITH skip header = 1, fields terminated by ',';");
		IPC::Run::run([ 'pgloader', '--root-dir', bench_dir(), $commands ], '>&', \my $report)
		  or die "pgloader failed\n";
	};

	return compare(
		name => 'CSV to table, primary key, a tenth of the rows',
		against => 'pgloader',
		setup => 'COPY (' . standard_rows(scaled(200_000)) . ") TO '$file' (FORMAT csv, HEADER)",
		reset => new_target('PRIMARY KEY (id)'),
		baseline => $pgloader,
		variants =>
		  [ job_variant('1 worker', "$step)"), job_variant('2 workers', "$step, workers => 2)") ],
		check => digest('target'));
}

if (grep { -x "$_/pgloader" } split /:/, $ENV{PATH})
{
	beside_pgloader();
}
else { Test::More::diag('pgloader is not installed') }
