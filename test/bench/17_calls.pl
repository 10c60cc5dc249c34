# The calls that manage jobs, runs and queues, each beside what one would write instead.

use strict;
use warnings FATAL => 'all';

use Bench;
use List::Util qw(pairkeys pairvalues);

my $step = "batch_chunk('step', batch_from_table('ten'), batch_to_table('target'))";
my $setup = new_target() . "
	DROP TABLE IF EXISTS ten, runs, run_events;
	CREATE TABLE ten AS @{[ standard_rows(10) ]};
	ALTER TABLE ten ADD PRIMARY KEY (id);
	CREATE TABLE runs (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, job text,
		status text, start_at timestamptz, rate float8, finished_at timestamptz);
	CREATE INDEX ON runs (job, status);
	CREATE TABLE run_events (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
		run bigint REFERENCES runs ON DELETE CASCADE, at timestamptz DEFAULT now(), event text);
	CREATE INDEX ON run_events (run);
	SELECT batch_define('tiny', $step)";

sub repeat
{
	my @statements = @_;
	return sub {
		pgbench(join('', map { "$_;\n" } @statements), '-t', scaled(200));
	};
}

# Each call is followed by its plain counterpart.
sub calls
{
	my ($name, $against, @pairs) = @_;
	return compare(
		name => $name,
		against => $against,
		unit => 'a second',
		setup => $setup,
		baseline => repeat(pairvalues @pairs),
		variants => [ { run => repeat(map { "SELECT $_" } pairkeys @pairs), must => 0.9 } ]);
}

sub logged
{
	my ($event, $statement) = @_;
	return "WITH r AS ($statement RETURNING id)
			INSERT INTO run_events (run, event) SELECT id, '$event' FROM r";
}

sub change_run
{
	my ($event, $status, $assignments) = @_;
	return logged($event, "UPDATE runs SET $assignments WHERE job = 'tiny' AND status = '$status'");
}

calls(
	'Define, grant, revoke, describe, preview and drop a job',
	'the same for a procedure',
	"batch_define('j', $step)" =>
	  "CREATE PROCEDURE j() LANGUAGE sql AS 'INSERT INTO target TABLE ten'",
	"batch_grant('j', current_user)" => 'GRANT EXECUTE ON PROCEDURE j TO current_user',
	"batch_revoke('j', current_user)" => 'REVOKE EXECUTE ON PROCEDURE j FROM current_user',
	"batch_describe('j')" => "SELECT pg_get_functiondef('j'::regproc)",
	"batch_preview('j')" => 'SELECT to_jsonb(t) FROM ten t ORDER BY id LIMIT 10',
	"batch_drop('j')" => 'DROP PROCEDURE j');

my $stop = change_run('stopped', 'queued', "status = 'stopped', finished_at = now()");
calls(
	'Start, tune, stop, restart, stop, abandon and purge a run',
	'a table of runs and one of events',
	"batch_start('tiny', start_at => now() + '1 day')" => logged(
		'queued',
		"INSERT INTO runs (job, status, start_at) VALUES ('tiny', 'queued', now() + '1 day')"),
	"batch_tune('tiny', rate => 1)" => change_run('tuned', 'queued', 'rate = 1'),
	"batch_stop('tiny')" => $stop,
	"batch_restart('tiny')" =>
	  change_run('restarted', 'stopped', "status = 'queued', finished_at = NULL"),
	"batch_stop('tiny')" => $stop,
	"batch_abandon('tiny')" => change_run('abandoned', 'stopped', "status = 'abandoned'"),
	"batch_purge('0', 'tiny')" =>
	  "DELETE FROM runs WHERE job = 'tiny' AND status = 'abandoned' AND finished_at < now()");

calls(
	'Create, grant, revoke and drop a queue',
	'the same for a table',
	"batch_queue_create('q')" => 'CREATE TABLE q (id bigint GENERATED ALWAYS AS IDENTITY,
		due_at timestamptz, attempt int, payload jsonb, PRIMARY KEY (due_at, id))',
	"batch_queue_grant('q', current_user)" => 'GRANT ALL ON q TO current_user',
	"batch_queue_revoke('q', current_user)" => 'REVOKE ALL ON q FROM current_user',
	"batch_queue_drop('q')" => 'DROP TABLE q');
