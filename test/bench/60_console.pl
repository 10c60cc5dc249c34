# The console's pages after 100,000 runs.  None may take more than 200 ms.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Bench;
use Console;
use List::Util qw(max);
use Time::HiRes qw(time);

use constant { REQUESTS => 20, LIMIT_MS => 200 };

my %runs = (young => 100, old => scaled(100_000));
my %consoles;

# Make a database in which a job has really run once, and copy that run.
sub start_console
{
	my ($db) = @_;

	sql(node(), "CREATE DATABASE console_$db");
	sql(node(), qq{
		CREATE EXTENSION batchx;
		CREATE TABLE numbers (n int CHECK (n % 10 > 0));
		SELECT batch_define('job' || n, ARRAY[
			batch_chunk('load', batch_from_query('SELECT generate_series(1, 20) AS n'),
						batch_to_table('numbers'), skip_limit => 2),
			batch_task('tidy', 'SELECT 1')]) FROM generate_series(1, 20) AS n;
		SELECT batch_queue_create('mail');
		CALL batch_run('job1');

		CREATE FUNCTION copies(original anyelement, changes text) RETURNS SETOF anyelement
		LANGUAGE plpgsql AS \$\$ BEGIN
			RETURN QUERY EXECUTE format(
				'SELECT r.* FROM generate_series(2, $runs{$db}) AS n,
					jsonb_populate_record(\$1, jsonb_build_object(%s)) AS r', changes) USING original;
		END \$\$;
		INSERT INTO batchx.run SELECT c.* FROM batchx.run r, copies(r, \$\$'id', n, 'root_id', n\$\$) c;
		INSERT INTO batchx.step SELECT c.* FROM batchx.step s,
			copies(s, \$\$'run_id', n, 'id', nextval('batchx.step_id_seq')\$\$) c;
		INSERT INTO batchx.event SELECT c.* FROM batchx.event e, copies(e, \$\$'run_id', n\$\$) c;
		INSERT INTO batchx.reject SELECT c.* FROM batchx.reject r, copies(r, \$\$'run_id', n\$\$) c;
		ANALYZE},
		db => "console_$db");
	return Console->new('--dbname', node()->connstr("console_$db"));
}

# A page's mean time, with its slowest as a note.
sub page_time
{
	my ($db, @page) = @_;
	my $console = $consoles{$db} //= start_console($db);
	my ($total, $slowest) = (0, 0);

	for (1 .. REQUESTS)
	{
		my $start = time;
		my $answer = $console->get(@page);
		my $elapsed = 1000 * (time - $start);

		die "$page[0]: $answer->{content}\n" unless $answer->{success};
		$total += $elapsed;
		$slowest = max($slowest, $elapsed);
	}
	return ($total / REQUESTS, $slowest > LIMIT_MS ? '**a request took over 200 ms**' : ());
}

for my $page (
	[ 'jobs', '/' ],
	[ 'history', '/job', job => 'job1' ],
	[ 'a run', '/run', run => 50 ],
	[ 'the Run form', '/start', job => 'job1' ],
	[ 'queues', '/queues' ])
{
	my ($name, @page) = @$page;
	compare(
		name => "Console, $name",
		against => "the same after $runs{young} runs",
		unit => 'ms',
		lower => 1,
		baseline => sub { page_time('young', @page) },
		variants =>
		  [ { name => "after $runs{old} runs", run => sub { page_time('old', @page) }, aim => 1 } ]
	);
}

$_->stop for values %consoles;
