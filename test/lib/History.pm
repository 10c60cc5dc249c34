# History.pm
#	A long history of runs, and what must stay quick beside it.

package History;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

our @EXPORT = qw(history_jobs add_history history_queries);

# SQL that defines the jobs.  "rare" and "never" have next to no history of their own.
sub history_jobs
{
	return <<'SQL';
CREATE TABLE ticks (n int CHECK (n > 0));
SELECT batch_define(job, batch_task('tick', 'INSERT INTO ticks VALUES (1)'), params => 'n int DEFAULT 0')
FROM unnest('{often, rare, never}'::text[]) job;
SELECT batch_define('rich', ARRAY[
	batch_chunk('load', batch_from_query('SELECT generate_series(0, 3) AS n'), batch_to_table('ticks'),
				skip_limit => 1, workers => 2),
	batch_parallel('both', ARRAY[batch_subjob('child', 'often'),
								 batch_task('set', $$SELECT batch_set('a', 1), batch_get('a')$$)]),
	batch_task('fail', $$SELECT 1 / (params.n - 1)$$)],
	params => 'n int', once => true, exclusive => true, on_failure => 'SELECT');
CALL batch_run('rare');
SQL
}

# SQL that adds so many completed runs of job "often", spread over the last 20 days.
sub add_history
{
	my ($count) = @_;
	return <<"SQL";
WITH runs AS (
	INSERT INTO batchx.run (id, job, definition_id, owner, params, status, home, root_id, steps,
							queued_at, start_at, started_at, finished_at, step, percent)
	SELECT id, name, definition_id, owner, jsonb_build_object('n', n % 1000), 'completed', home, id, 1,
		   at, at, at, at, 'tick', 100
	FROM batchx.job, batchx.here,
		 (SELECT n, nextval('batchx.run_id_seq') AS id,
				 now() - interval '20 days' * (1 - n / $count.0) AS at
		  FROM generate_series(1, $count) n) AS series
	WHERE name = 'often'
	RETURNING id, finished_at),
steps AS (
	INSERT INTO batchx.step (run_id, name, kind, status, exit_status, started_at, finished_at)
	SELECT id, 'tick', 'task', 'completed', 'completed', finished_at, finished_at FROM runs)
INSERT INTO batchx.event (run_id, at, event)
SELECT id, finished_at, unnest('{queued, completed}'::text[]) FROM runs;
SQL
}

# Names and queries whose cost must not grow with the history.
sub history_queries
{
	return (
		'all jobs' => 'TABLE batch_jobs',
		'one run' => 'SELECT * FROM batch_runs WHERE run_id = 1',
		'the newest runs' => 'SELECT * FROM batch_runs ORDER BY run_id DESC LIMIT 20',
		'the newest runs of a job' =>
		  "SELECT * FROM batch_runs WHERE job = 'often' ORDER BY run_id DESC LIMIT 20",
		'the runs of a rare job' => "SELECT * FROM batch_runs WHERE job = 'rare'",
		'active runs' => "SELECT * FROM batch_runs WHERE status IN ('queued', 'running')",
		'failed runs' => "SELECT * FROM batch_runs WHERE status = 'failed'",
		'the last run of each job' => 'SELECT r.* FROM batch_jobs j,
			LATERAL (SELECT * FROM batch_runs WHERE run_id = j.last_run_id OFFSET 0) r',
		'the steps of a run' => 'SELECT * FROM batch_steps WHERE run_id = 1',
		'the steps of a rare job' => "SELECT * FROM batch_steps WHERE job = 'rare'",
		'running steps' => "SELECT * FROM batch_steps WHERE status = 'running'",
		'failed steps' => "SELECT * FROM batch_steps WHERE status = 'failed'",
		'the newest steps' => 'SELECT * FROM batch_steps ORDER BY run_id DESC LIMIT 20',
		'the events of a run' => 'SELECT * FROM batch_events WHERE run_id = 1',
		'the events of a rare job' => "SELECT * FROM batch_events WHERE job = 'rare'",
		'the newest events' => 'SELECT * FROM batch_events ORDER BY run_id DESC LIMIT 20',
		'the rejects of a job' => "SELECT * FROM batch_rejects WHERE job = 'rich'",);
}

1;
