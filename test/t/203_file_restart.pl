# Globs, files that change under a checkpoint, and loading each file once.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Files;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('restart');
my $dir = server_dir();
my $table = 'DROP TABLE IF EXISTS t; CREATE TABLE t (id int, name text)';

sub rows
{
	my @ids = @_;
	return map { "$_,the name of number $_\n" } @ids;
}

sub put
{
	my ($name, @ids) = @_;
	my $text = join '', "id,name\n", rows(@ids);
	return write_file("$dir/$name", $name =~ /gz$/ ? gzipped($text) : $text);
}

sub load
{
	my ($job, $reader, @options) = @_;
	return run_step(
		$node, $job,
		join(', ', "reader => batch_from_file($reader), writer => batch_to_table('t')", @options),
		before => $table);
}

sub ids
{
	return sql($node, q{SELECT string_agg(id::text, ' ' ORDER BY id) FROM t});
}

# Globs
mkdir "$dir/$_" for qw(g g/sub.csv h);
put('g/b.csv.gz', 3, 4);
put('g/.hidden.csv', 99);
write_file("$dir/g/a.csv", "Title\nname;id\nx;1\ny;2\n");
write_file("$dir/g/c.csv", "id\n5\n");
write_file("$dir/g/d.csv", '');
is( run_step(
		$node,
		'glob',
		"reader => batch_from_file('$dir/g/*.csv*', file_column => 'source'), writer => batch_to_table('t')",
		before => "$table; ALTER TABLE t ALTER name SET DEFAULT 'none', ADD source text")
	  || sql($node, 'SELECT id, left(name, 4), source FROM t ORDER BY ctid'),
	"1|x|a.csv\n2|y|a.csv\n3|the |b.csv.gz\n4|the |b.csv.gz\n5|none|c.csv",
	'a glob reads its files in name order, each by its own header');
like(
	sql($node, q{SELECT detail FROM batch_events WHERE event = 'missing_columns'}),
	qr{^\S+/c.csv: columns "name" are missing},
	'an event names the file that lacks a column');
is(load('glob', "'$dir/*/*.csv*'", 'workers => 3') || ids(), '1 2 3 4 5', 'workers share them');
put('h/report [final].csv', 7);
is(load('glob', "'$dir/h/report [final].csv'") || ids(), '7', 'a name with brackets is a name');
like(load('glob', "'$dir/$_'"), qr/no file matches.*if_missing/s, "$_ is missed")
  for 'no.csv', 'no/*.csv';
is( load(
		'glob',
		"'$dir/no*.csv', if_missing => 'skip'",
		q{processor => 'SELECT id, name FROM items'})
	  . ids(),
	'',
	'unless it may be');
like(load('glob', "'$dir/g'"), qr/not a regular file/, 'a folder is no file');

utime 0, time - 7200, "$dir/g/a.csv";
is(load('glob', "'$dir/g/*.csv*', min_age => '1 hour'") || ids(),
	'1 2', 'min_age passes over young files');

# Mending
my @all = (1 .. 9000);
for my $case ([ 'in.csv', 1 ], [ 'in.csv', 3 ], [ 'in.csv.gz', 3 ])
{
	my ($name, $workers) = @$case;
	my %bad = map { $_ => "bad $_" } 1000, 4500, 8000;
	my $job = "mend $name $workers";

	put($name, map { $bad{$_} // $_ } @all);
	like(
		load($job, "'$dir/$name'", "workers => $workers, chunk_size => 300"),
		qr/column "id".*$name:\d+/,
		"$job: fails");

	put($name, map { $bad{$_} // "0$_" } @all);
	like(
		restart_job($node, $job),
		qr/has changed in a part that was already read/,
		"$job: a change in what was read is refused");

	put($name, 1 .. 999, 1001 .. 7999, 'bad 8000', 8001 .. 9000);
	like(
		restart_job($node, $job),
		qr/column "id".*$name:8000/,
		"$job: lines are counted in the mended file");

	put($name, 1 .. 999, 1001 .. 9001);
	is( restart_job($node, $job) || ids(),
		join(' ', 1 .. 999, 1001 .. 9001),
		"$job: every row arrives once");
}

put('in.csv', 1 .. 999, 'bad', 1001 .. 9000);
load('grown', "'$dir/in.csv'", 'workers => 2, chunk_size => 999');
put('in.csv', 1 .. 9005);
is( restart_job($node, 'grown') || ids(),
	join(' ', 1 .. 9005),
	'lines added after a finished piece are read');

put('in.csv', 1, 2, 'x');
my @times = (stat "$dir/in.csv")[ 8, 9 ];
utime @times, "$dir/in.csv";
load('forged', "'$dir/in.csv'", 'chunk_size => 2');
utime @times, put('in.csv', 7, 8, 3);
like(restart_job($node, 'forged'), qr/has changed/, 'the same size and time do not hide a change');

put('in.csv', @all);
append_to_file("$dir/in.csv", "9001,Zo\xEB\n");
like(load('latin', "'$dir/in.csv'", 'workers => 2'), qr/set encoding/, 'a late byte is not UTF-8');
sql($node,
	define_step(
		'latin',
		"reader => batch_from_file('$dir/in.csv', encoding => 'LATIN1'), writer => batch_to_table('t')"
	));
is(restart_job($node, 'latin') || ids(), join(' ', 1 .. 9001), 'the encoding can be stated then');

write_file("$dir/in.csv", "id,name\n1,Zo\xC3\xAB\n2,Zo\xEB\n");
load('mixed', "'$dir/in.csv'", 'chunk_size => 1');
sql($node,
	define_step(
		'mixed',
		"reader => batch_from_file('$dir/in.csv', encoding => 'LATIN1'), writer => batch_to_table('t')"
	));
like(restart_job($node, 'mixed'), qr/has changed/, 'unless what was read would read otherwise');

mkdir "$dir/m";
put('m/a.csv', 1);
put('m/b.csv', 'x');
load('list', "'$dir/m/*'");
put('m/a.csv', 10);
like(restart_job($node, 'list'), qr/a.csv" has changed/, 'a finished file may not change');
unlink "$dir/m/a.csv";
put('m/b.csv', 2);
put('m/c.csv', 3);
is(restart_job($node, 'list') || ids(), '1 2', 'but it may go, and the list stays as it was');

put('in.csv', @all);
sql($node,
	"$table;"
	  . define_step(
		'growing',
		"reader => batch_from_file('$dir/in.csv'), writer => batch_to_table('t'), chunk_size => 100, rate => 500"
	  ));
my $run = sql($node, q{SELECT batch_start('growing')});
wait_until($node, 'SELECT count(*) > 0 FROM t');
append_to_file("$dir/in.csv", '90');
wait_for_run($node, $run, 'failed');
like(
	sql($node, "SELECT error FROM batch_runs WHERE run_id = $run"),
	qr/has changed since the step started/,
	'a file that is still being written fails the step');

# only_new
mkdir "$dir/n";
my $new = "'$dir/n/*.csv', only_new => true";
is(load('new', $new, 'chunk_size => 2, workers => 2'), '', 'no new file is a success');
put('n/a.csv', 1, 2, 3);
put('n/b.csv', 4);
is(rerun_step($node, 'new') || ids(), '1 2 3 4', 'new files are loaded');
sql($node, q{SELECT batch_purge('0')});
utime 0, 0, "$dir/n/a.csv";
put('n/c.csv', 5, 6, 'x', 8);
like(rerun_step($node, 'new'), qr/c.csv:4/, 'a bad one fails half-way');
put('n/c.csv', 50, 6 .. 8);
like(
	rerun_step($node, 'new'),
	qr/has changed in its first 3 lines/,
	'what was loaded of it may not change');
put('n/c.csv', 5 .. 8);
is( rerun_step($node, 'new') || ids(),
	'1 2 3 4 5 6 7 8',
	'a new run repeats nothing, though history was purged and a file touched');
put('n/a.csv', 1, 2, 3, 9);
put('n/b.csv', 10);
is( rerun_step($node, 'new') || ids(),
	join(' ', 1 .. 10),
	'a grown file is read on, and a replaced one is new');

mkdir "$dir/p";
put('p/b.csv', 2, 3, 'x');
load('part', "'$dir/p/*', only_new => true", 'chunk_size => 2');
put('p/a.csv', 1);
rerun_step($node, 'part');
put('p/b.csv', 9, 2 .. 4);
like(
	restart_job($node, 'part'),
	qr/has changed in its first 3 lines/,
	'a restart checks what earlier runs loaded');
put('p/b.csv', 2 .. 4);
is(restart_job($node, 'part') || ids(), '1 2 3 4', 'and reads on from there');

my $step = "reader => batch_from_file($new), writer => batch_to_table('t')";
sql($node, "TRUNCATE t; SELECT batch_define('new', batch_chunk('renamed', $step))");
is(rerun_step($node, 'new') || ids(), '', 'renaming the step loads nothing again');
sql($node,
	"SELECT batch_drop('new'); SELECT batch_define('new', ARRAY[batch_chunk('one', $step), batch_chunk('two', $step)])"
);
is(rerun_step($node, 'new') || sql($node, 'SELECT count(*) FROM t'),
	18, 'dropping the job forgets, and each step has its own record');

put("n/many$_.csv", 100 + $_) for 1 .. 30;
sql($node,
	"TRUNCATE t; SELECT batch_define('new', batch_chunk('one', $step, rate => 60, workers => 2))");
$run = sql($node, q{SELECT batch_start('new')});
wait_until($node, 'SELECT count(*) > 3 FROM t');
crash_server($node);
is( sql_error($node, "CALL batch_wait($run)") || rerun_step($node, 'new') || ids(),
	join(' ', 101 .. 130),
	'each file once, through a crash');

done_testing();
