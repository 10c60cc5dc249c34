# What an export writes, and that no crash or failure changes it.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Files;
use IPC::Run;
use Session;
use Test::More;

seed_random();

# Small WAL files, so that a limit on file size stops only the export.
my $node = new_node('export', preload => 1, init => { extra => ['--wal-segsize=1'] });
my $dir = server_dir();

sub writes
{
	my ($title, $query, $name, $options, $expected) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $writer = join ', ', "'$dir/$name'", $options || ();
	my $error = run_step($node, 'out',
		"reader => batch_from_query(\$q\$$query\$q\$), writer => batch_to_file($writer)");

	return like($error, $expected, $title) if ref $expected;
	return is($error || content("$dir/$name"), $expected, $title);
}

my $two = q{SELECT * FROM (VALUES (1, 'a, "b"', 1.50), (-2, '', NULL)) v (id, name, amount)};
writes('CSV', $two, 'a.csv', '', qq{id,name,amount\n1,"a, ""b""",1.50\n-2,"",\n});
writes(
	'CSV with options',
	$two,
	'a.csv',
	q{delimiter => ';', decimal_mark => ',', null_as => 'NA', newline => E'\r\n', header => false},
	qq{1;"a, ""b""";1,50\r\n-2;"";NA\r\n});
my $nulls = 'SELECT NULL::text AS a, NULL::int AS b';
writes('a row of NULLs is no empty row', $nulls, 'a.csv', '', qq{a,b\n,""\n});
writes('unless it is to be as COPY has it', $nulls, 'a.csv', q{null_as => ''}, "a,b\n,\n");
writes(
	'fixed width', $two, 'a.txt',
	'widths => ARRAY[3, 7, 5]',
	qq{  1a, "b"  1.50\n -2            \n});
writes('a JSON array', $two, 'a.json', '',
	qq{[\n{"id":1,"name":"a, \\"b\\"","amount":1.50},\n{"id":-2,"name":"","amount":null}\n]\n});
writes(
	'a lone JSON column is the record',
	qq{SELECT '{"a":\n1}'::json},
	'a.jsonl', '', qq{{"a": 1}\n});
writes(
	'UTF-16 is marked once',
	q{SELECT 'é' AS a},
	'a.csv',
	q{encoding => 'UTF-16'},
	"\xFF\xFEa\0\n\0\xE9\0\n\0");
writes("no rows in $_->[0]", "$two LIMIT 0", $_->[0], '', $_->[1])
  for [ 'a.csv', "id,name,amount\n" ], [ 'a.json', "[\n]\n" ], [ 'a.jsonl.gz', '' ];
writes(
	'heading and footer',
	'SELECT 7 AS n',
	'a.csv',
	q{heading => $$VALUES ('Report, draft'), (NULL)$$, footer => $$SELECT 'rows, all', batch_get('written')$$},
	qq{Report, draft\n\nn\n7\n"rows, all",1\n});

write_file("$dir/empty.csv", '');
is( run_step($node, 'out',
		"reader => batch_from_file('$dir/empty.csv'), writer => batch_to_file('$dir/a.csv')")
	  . content("$dir/a.csv"),
	'',
	'an empty input replaces the last export');

my $formulas =
  q{SELECT unnest(ARRAY['=1+1', '@SUM(A1)', '-2+3', '+A1', '''=x', '-5', '-1.5e-3', '+1 (555) 010-0100', '-']) AS "=h"};
writes(
	'formulas stay text',
	$formulas, 'a.csv', '', join "\n",
	qw{'=h '=1+1 '@SUM(A1) '-2+3 '+A1 ''=x -5 -1.5e-3},
	'+1 (555) 010-0100', "-\n");
writes('unless they are kept', q{SELECT '=1+1' AS h}, 'a.csv', q{formulas => 'keep'}, "h\n=1+1\n");

$dir = server_dir();
writes(
	'a value is never cut',
	$two, 'a.txt',
	'widths => ARRAY[3, 5, 5]',
	qr/6 characters do not fit column "name"/);
writes(
	'a line holds no line end',
	q{SELECT E'a\nb'},
	'a.txt',
	q{format => 'lines'},
	qr/holds a line end/);
writes(
	'a character is never replaced',
	q{SELECT '€' AS a},
	'a.csv',
	q{encoding => 'LATIN1'},
	qr/no character "€"/);
writes('a folder is not made', $two, 'no/a.csv', '', qr/No such file or directory/);
sql($node, q{SELECT batch_drop('out')});
is(listing($dir), '', 'failed exports leave nothing behind');

chmod 0640, write_file("$dir/a.csv", 'old');
writes('if_exists', $two, 'a.csv', q{if_exists => 'error'}, qr/already exists/);
writes('replacing', 'SELECT 1 AS n', 'a.csv', '', "n\n1\n");
is((stat "$dir/a.csv")[2] & oct 777, oct 640, 'keeps who may read the file');

# A larger export, as an undisturbed run writes it
sql($node, q{CREATE TABLE t (id int PRIMARY KEY, name text);
			 INSERT INTO t SELECT i, repeat('x', i % 300) FROM generate_series(1, 6000) i});
my $rows = sql($node, 'SELECT to_json(t) FROM t ORDER BY id');
my %whole = (
	'out.json.gz' => "[\n" . ($rows =~ s/\n/,\n/gr) . "\n]\n",
	'out.jsonl' => "$rows\n",
	'out.csv' => sql($node, 'COPY (TABLE t ORDER BY id) TO STDOUT CSV HEADER') . "\n");
my $from = q{reader => batch_from_table('t')};

sub all_whole
{
	my ($title, @names) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	ok(content("$dir/$_") eq $whole{$_}, "$title: $_ is whole and in order") for @names;
	return ok(wait_for('the parts to go', sub { listing($dir) eq join ' ', sort @names }),
		"$title: nothing else is left");
}

$dir = server_dir();
my $all = join ', ', map { "batch_to_file('$dir/$_')" } sort keys %whole;
sql($node,
	define_step(
		'crash',
		"$from, writer => batch_to_all(ARRAY[$all]), workers => 3, chunk_size => 100, rate => 3000")
);
my $run = sql($node, q{SELECT batch_start('crash')});
for my $written (map { $_ + int rand 1000 } 100, 1500, 3000)
{
	wait_until($node, "SELECT written >= $written FROM batch_runs WHERE run_id = $run");
	unlike(listing($dir), qr/out\./, 'an unfinished file has no name') if $written < 1500;
	pick(\&crash_server, \&kill_backend)->($node);
}
wait_for_run($node, $run);
all_whole('crashes', keys %whole);

# The second file's footer waits for a lock: the first is then published, the
# second not, and the step has not completed.
for my $if_exists ('replace', 'error')
{
	$dir = server_dir();
	my $holder = Session->new($node, '-At');
	$holder->query('SELECT pg_advisory_lock(1)');
	sql($node,
		define_step(
			'window', qq{$from, workers => 2, writer => batch_to_all(ARRAY[
		batch_to_file('$dir/out.csv', if_exists => '$if_exists'),
		batch_to_file('$dir/out.json.gz', if_exists => '$if_exists',
					  footer => 'SELECT 1 FROM pg_advisory_xact_lock(1) HAVING count(*) = 0')])}));
	$run = sql($node, q{SELECT batch_start('window')});
	wait_for('the first file', sub { -e "$dir/out.csv" });
	ok(!-e "$dir/out.json.gz", "$if_exists: one file is published and one is not");

	$node->stop('immediate');
	rename "$dir/out.csv", "$dir/out.jsonl" or die "$!\n" if $if_exists eq 'replace';
	$node->start;
	wait_for_run($node, $run);
	if ($if_exists eq 'replace')
	{
		ok(!-e "$dir/out.csv", 'a file that was fetched is not published twice');
		rename "$dir/out.jsonl", "$dir/out.csv" or die "$!\n";
	}
	all_whole("$if_exists: a crash on either side of the rename", 'out.csv', 'out.json.gz');
}

$dir = server_dir();
is( run_step($node, 'skip',
		"$from, writer => batch_to_file('$dir/out.gz', widths => ARRAY[5, 298]), skip_limit => 20, chunk_size => 6000"
	  )
	  || content("$dir/out.gz"),
	sql($node, q{SELECT format('%5s%-298s', id, name) FROM t WHERE length(name) <= 298 ORDER BY id})
	  . "\n",
	'rows around a rejected one are written once');

# Lost parts, and changed columns
$dir = server_dir();
my $failing = "$from, writer => batch_to_file('$dir/out.csv'), chunk_size => 1000";
run_step($node, 'lost',
	"$failing, processor => 'SELECT id, name FROM items WHERE 1 / (id - 2500) < 9'");
sql($node, define_step('lost', "$failing, processor => 'SELECT id FROM items'"));
like(restart_job($node, 'lost'), qr/columns of file .* have changed/, 'a file keeps its columns');
sql($node, define_step('lost', $failing));
truncate "$dir/" . listing($dir), 10;
like(restart_job($node, 'lost'), qr/missing or cut short/, 'a part that is too short is noticed');
unlink "$dir/" . listing($dir);
like(restart_job($node, 'lost'), qr/missing or cut short/, 'and so is one that has gone');
is( sql_error($node, q{SELECT batch_restart('lost', from_step => 'step'); CALL batch_wait('lost')}),
	'',
	'the step can start afresh');
all_whole('afresh', 'out.csv');

# A file that comes while the step runs
$dir = server_dir();
like(
	run_step(
		$node, 'late',
		"$from, writer => batch_to_file('$dir/out.csv', if_exists => 'error', footer => 'SELECT intrude()')",
		before => "CREATE FUNCTION intrude() RETURNS void LANGUAGE sql
				   AS \$\$COPY (SELECT) TO '$dir/out.csv'\$\$"),
	qr/already exists/,
	'a file that comes at the last moment is not replaced');
unlink glob "$dir/out.csv $dir/.batchx-*.0";
like(
	restart_job($node, 'late'),
	qr/missing or cut short/,
	'a lost part does not pass for published');

# Moving rows, when the file can take no more
$dir = server_dir();
my $move =
  "$from, chunk_size => 500, writer => batch_to_all(ARRAY[batch_to_file('$dir/out.txt', widths => ARRAY[5, 1000]), batch_delete()])";
my $moved = sql($node, q{SELECT format('%5s%-1000s', id, name) FROM t ORDER BY id}) . "\n";
write_file("$dir/out.txt", 'old');
like(run_step($node, 'move', $move), qr/already exists/, 'a move replaces no file');
is(sql($node, 'SELECT count(*) FROM t'), 6000, 'and says so before it takes a row');
unlink "$dir/out.txt";
SKIP:
{
	$node->restart;
	my ($postmaster) = split /\n/, content($node->data_dir . '/postmaster.pid');
	skip 'prlimit cannot limit the server', 4
	  unless eval { IPC::Run::run([ 'prlimit', "--pid=$postmaster", '--fsize=4000000' ]) };

	like(rerun_step($node, 'move'), qr/could not write to file/, 'a full disk fails the step');
	like(sql_error($node, q{SELECT batch_abandon('move')}),
		qr/force/, 'whose rows are not given up');
	$node->restart;
	is(restart_job($node, 'move') || sql($node, 'SELECT count(*) FROM t'),
		0, 'with room it goes on');
	ok(content("$dir/out.txt") eq $moved, 'and has lost nothing');
}

done_testing();
