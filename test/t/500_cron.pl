# Jobs scheduled with pg_cron.  Its schedules fire on the minute, so all of them
# are set up first and waited for once.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Operations;
use Test::More;

my $node = new_node('cron');
plan skip_all => 'pg_cron is not installed'
  unless sql($node, "SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_cron'");

# pg_cron connects to localhost unless it is told otherwise.
$node->append_conf('postgresql.conf',
	"shared_preload_libraries = 'pg_cron'\ncron.host = '" . $node->host . "'");
$node->restart;

sql($node, 'CREATE EXTENSION pg_cron; CREATE DATABASE other');
sql($node, <<'SQL', db => 'other');
CREATE EXTENSION batchx;
CREATE TABLE marks (mark text);
SELECT batch_define('elsewhere', batch_task('mark', $$INSERT INTO marks VALUES (current_database())$$));
SQL
sql($node, <<'SQL');
CREATE TABLE marks (mark text);
SELECT batch_define('daily', batch_task('mark', 'INSERT INTO marks VALUES (params.day::text)'),
					params => 'day date');
SELECT batch_define('broken', batch_task('divide', 'SELECT 1 / count(*) FROM marks WHERE false'));
SQL
create_source($node);
my $busy = start_half_way($node, 'slow');

# In one transaction, so that they all fire in the same minute.
sql($node, <<'SQL');
BEGIN;
SELECT cron.schedule(name, '* * * * *', command) FROM (VALUES
	('start', $$SELECT batch_start('daily', '{"day": "2027-01-01"}')$$),
	('run', $$CALL batch_run('daily', jsonb_build_object('day', date '2027-01-02'))$$),
	('broken', $$CALL batch_run('broken')$$),
	('overlap', $$CALL batch_run('slow')$$),
	('skip', $$SELECT batch_start('slow', if_running => 'skip')$$)) AS s (name, command);
SELECT cron.schedule_in_database('other', '* * * * *', $$CALL batch_run('elsewhere')$$, 'other');
COMMIT;
SQL
wait_until($node,
	"SELECT count(*) >= 6 FROM cron.job_run_details WHERE status IN ('succeeded', 'failed')");
sql($node, 'UPDATE cron.job SET active = false');

sub outcome
{
	my ($name) = @_;
	return sql(
		$node,
		"SELECT status, return_message FROM cron.job_run_details JOIN cron.job USING (jobid)
		 WHERE jobname = '$name' ORDER BY runid LIMIT 1");
}

like(outcome('start'), qr/^succeeded/, 'a schedule fires batch_start');
like(outcome('run'), qr/^succeeded/, 'and batch_run');
wait_until($node, "SELECT bool_and(status = 'completed') FROM batch_runs WHERE job = 'daily'");
is(sql($node, 'TABLE marks ORDER BY 1'), "2027-01-01\n2027-01-02", 'both runs do their work');

like(
	outcome('broken'),
	qr/^failed\|.*job "broken" failed: step "divide": division by zero/,
	'a failing batch_run shows as failed, with its error');

like(outcome('overlap'), qr/^failed\|.*job "slow" is already running/, 'an overlap is an error');
like(outcome('skip'), qr/^succeeded/, 'unless it is to be skipped');
is(sql($node, "SELECT run_id FROM batch_runs WHERE job = 'slow'"), $busy, 'neither makes a run');

like(outcome('other'), qr/^succeeded/, 'a job in another database is scheduled from here');
is(sql($node, 'TABLE marks', db => 'other'), 'other', 'and runs there');

$node->stop('immediate');
done_testing();
