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

# Six statements, each of which commits, in every kind of step.
my $noted = "$insert; SELECT batch_set('n', 1), batch_log('ticked'), batch_exit('done')";
compare(
	name => 'Six tasks in a sequence, parallel steps and a child job, with a route',
	against => 'connecting and running the statements',
	unit => 'a second',
	setup => "CREATE TABLE IF NOT EXISTS ticks (at timestamptz DEFAULT now());
			  SELECT batch_define('tick', batch_task('tick', '$insert'));
			  SELECT batch_define('ticks', ARRAY[batch_task('a', \$\$$noted\$\$),
				batch_sequence('rest', ARRAY[batch_task('b', '$insert'),
					batch_parallel('both', ARRAY[batch_task('c', '$insert'), batch_task('d', '$insert')]),
					batch_subjob('e', 'tick'), batch_task('f', '$insert')])],
				routes => ARRAY[batch_on('a', 'done', goto => 'rest')])",
	reset => "CALL batch_run('ticks'); TRUNCATE ticks",
	baseline => sub { pgbench("$insert;\n" x 6, '--connect', @times) },
	variants => [ { run => sub { pgbench("CALL batch_run('ticks')", @times) } } ],
	check => 'SELECT count(*) FROM ticks');
