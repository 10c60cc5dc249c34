# Who may use which files, and that nothing leads out of a server's directory.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Files;
use POSIX qw(mkfifo);
use Test::More;

my $node = new_node('access');
my $top = server_dir();

mkdir "$top/$_" for 'in[1]', 'in[1]/sub', 'in[1]-other', 'out';
my $in = "$top/in[1]";
write_file("$in/sub/a.csv", "v\ninside\n");
write_file("$in/*.txt", "v\nstar\n");
write_file("$in/b.txt", "v\nother\n");
write_file("$in-other/a.csv", "v\noutside\n");
symlink "$in/sub/a.csv", "$in/within.csv";
symlink "$in-other/a.csv", "$in/link.csv";
symlink "$in-other/a.csv", "$top/out/link.csv";
symlink "$in-other", $_ for "$in/door", "$top/out/door";
mkfifo("$in/pipe", oct 600);

sql($node, qq{
	CREATE ROLE etl LOGIN;
	GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO etl;
	CREATE TABLE t (v text);
	GRANT ALL ON t TO etl;
	CREATE SERVER inbox FOREIGN DATA WRAPPER batchx OPTIONS (directory '$in');
	CREATE SERVER outbox FOREIGN DATA WRAPPER batchx OPTIONS (directory '$top/out', writable 'true');
	CREATE SERVER private FOREIGN DATA WRAPPER batchx OPTIONS (directory '$top');
	GRANT USAGE ON FOREIGN SERVER inbox, outbox TO etl});

sub as_etl
{
	my ($step, $value) = @_;
	$value //= '';
	return sql_error(
		$node, qq{
		SELECT batch_define('job', batch_chunk('step', $step), params => 'p text');
		CALL batch_run('job', '{"p": "$value"}', if_failed => 'new')}, user => 'etl');
}

sub reading
{
	my ($arguments, $value) = @_;
	sql($node, 'TRUNCATE t');
	return as_etl("reader => batch_from_file($arguments), writer => batch_to_table('t')", $value)
	  || sql($node, 'TABLE t');
}

sub writing
{
	my ($arguments, $value) = @_;
	return as_etl(
		"reader => batch_from_query('SELECT 1 AS v'), writer => batch_to_file($arguments)", $value);
}

my ($inbox, $outbox) = (q{server => 'inbox'}, q{server => 'outbox'});
is(reading("'$_', $inbox"), 'inside', "$_ is read") for 'sub/a.csv', 's*/*.csv', 'within.csv';
like(reading("'$_', $inbox"), qr/42501: .*leads outside server/, "$_ is not")
  for '../in[1]-other/a.csv', 'sub/../../x', "$in/sub/a.csv", 'link.csv', 'door/a.csv', '*/a.csv';
like(reading("'$_', $inbox", '..'), qr/no file matches/, "no wildcard leads up in $_")
  for '.*/in*other/a.csv', 'sub/{p}*/b.txt';
like(reading("'pipe', $inbox"), qr/not a regular file/, 'a pipe is refused at once');
like(reading(q{'in[1]/b.txt', server => 'private'}), qr/42501/, 'a server needs USAGE');
like(reading("'$in/b.txt'"), qr/42501: .*pg_read_server_files/s, 'an absolute path needs a role');

is(reading("'{p}/a.csv', $inbox", 'sub'), 'inside', 'a value is part of a name');
is(reading("'$_', $inbox", '*'), 'star', "and no glob in $_") for '{p}.txt', '{p}.t?t';
like(reading("'{p}', $inbox", 'sub/a.csv'), qr/cannot hold a slash/, 'it adds no folder');
like(reading("'sub/{p}/b.txt', $inbox", $_), qr/cannot stand for/, "and cannot be \"$_\"")
  for '..', '';

is(writing("'{p}.csv', $outbox", 'a') || content("$top/out/a.csv"),
	"v\n1\n", 'a writable server is written');
like(writing("'a.csv', $inbox"), qr/42501: .*writable/s, 'others are read-only');
like(writing("'$_', $outbox"), qr/leads outside server/, "$_ is not written")
  for '../a.csv', 'door/a.csv';
like(writing("'link.csv', $outbox"), qr/not a regular file/, 'nor is a link');
is(listing("$in-other") . content("$in-other/a.csv"),
	"a.csvv\noutside\n", 'nothing outside has changed');

sql($node, 'GRANT pg_read_server_files TO etl');
is(reading("'$in/b.txt'"), 'other', 'pg_read_server_files reads anywhere');
like(writing("'$top/out/b.csv'"), qr/42501: .*pg_write_server_files/s, 'but does not write');
reading("'b.txt', $inbox");
sql($node, 'REVOKE USAGE ON FOREIGN SERVER inbox FROM etl');
like(
	sql_error($node, q{CALL batch_run('job', '{"p": ""}')}),
	qr/permission denied/,
	'the right is checked again at each run');

done_testing();
