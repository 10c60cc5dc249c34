# What a job costs before it does anything.

use strict;
use warnings FATAL => 'all';

use Bench;

my $insert = 'INSERT INTO ticks DEFAULT VALUES';
my @times = ('-t', scaled(500));

compare(
	name => 'Start to finish of a one-task job',
	against => 'connecting and running the statement',
	unit => 'a second',
	setup => "CREATE TABLE ticks (at timestamptz DEFAULT now());
			  SELECT batch_define('tick', batch_task('tick', '$insert'))",
	reset => "CALL batch_run('tick'); TRUNCATE ticks",
	baseline => sub { pgbench($insert, '--connect', @times) },
	variants => [
		{
			name => 'warm',
			run => sub { pgbench("CALL batch_run('tick')", @times) },
			must => 1,
			aim => 3
		}
	],
	check => 'SELECT count(*) FROM ticks');
