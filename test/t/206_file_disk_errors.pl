# An export whose disk reports an error publishes nothing, and a restart loses nothing.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Files;
use IPC::Run;
use Test::More;

my $failing = server_dir();
my $library = "$failing/failing.so";
plan
  skip_all => 'this takes Linux and a C compiler'
  unless $^O eq 'linux' && grep { -x "$_/cc" } split /:/,
  $ENV{PATH};
IPC::Run::run([ qw(cc -shared -fPIC -o), $library, 'test/lib/failing.c', '-ldl' ])
  or BAIL_OUT('could not build test/lib/failing.c');

my $node = do
{
	local @ENV{qw(LD_PRELOAD FAILING)} = ($library, $failing);
	new_node('disk', conf => 'fsync = on');
};
my $rows = join '', map { "$_\n" } 'id', 1 .. 1000;

for my $case ([ close => 'close', 1 ], [ close => 'close', 2 ], [ fsync => 'sync', 2 ])
{
	my ($call, $verb, $workers) = @$case;
	my $dir = server_dir();
	my $title = "$call fails, workers => $workers";

	write_file("$dir/out.csv", 'old');
	write_file("$failing/$call", '');
	like(
		run_step(
			$node, 'move',
			"reader => batch_from_table('t'), workers => $workers, chunk_size => 100,
			 writer => batch_to_all(ARRAY[batch_to_file('$dir/out.csv', if_exists => 'replace'), batch_delete()])",
			before => 'DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY);
					   INSERT INTO t SELECT generate_series(1, 1000); ANALYZE t'),
		qr/58030.*could not $verb file ".*out\.csv": Input\/output error/,
		"$title: the run says so");
	is(content("$dir/out.csv"), 'old', "$title: the old file stays");

	unlink "$failing/$call";
	is(restart_job($node, 'move') || content("$dir/out.csv"),
		$rows, "$title: a restart writes each row once");
	is(listing($dir), 'out.csv', "$title: nothing else is left");
}

done_testing();
