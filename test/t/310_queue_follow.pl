# A worker that follows its queue: idling, waking, outages, and a message that kills it.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Test::More;

my $node = new_node('main', preload => 1, conf => 'max_prepared_transactions = 1');

sql($node, q{
	SELECT batch_queue_create('q', max_attempts => 2);
	CREATE TABLE handled (payload text, attempt int);
	CREATE TABLE outage ();
	CREATE SEQUENCE tries;
	CREATE FUNCTION handle(payload text, attempt int) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		IF EXISTS (TABLE outage) THEN
			PERFORM nextval('tries');
			RAISE connection_failure;
		ELSIF payload = 'fatal' THEN
			PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60);
		END IF;
		IF payload = 'deadlock' THEN
			RAISE deadlock_detected;
		END IF;
		WHILE payload = 'slow' LOOP
			PERFORM pg_sleep(0.01);
		END LOOP;
		INSERT INTO handled VALUES (payload, attempt);
	END $$;
	SELECT batch_define('follow', batch_chunk('handle', batch_from_queue('q', follow => true),
		batch_to_sql($$SELECT handle(payload #>> '{}', attempt) FROM items$$), max_attempts => 2))});

sub enqueue
{
	my (@payloads) = @_;
	return join ';', map { "SELECT batch_enqueue('q', '\"$_\"')" } @payloads;
}

# Wait until the queue has nothing left to hand out, and return what was handled since last time.
sub handled
{
	wait_until($node, 'SELECT size = dead FROM batch_queues');
	return sql(
		$node,
		"WITH gone AS (DELETE FROM handled RETURNING *)
		 SELECT string_agg(payload || attempt, ' ') FROM gone");
}

my $run = sql($node, "SELECT batch_start('follow')");
wait_until($node, "SELECT waiting LIKE '%message%' FROM batch_runs");
wait_until($node,
	"SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type LIKE '%batchx%' AND datid > 0");
is(sql($node, 'SELECT error IS NULL AND finished_at IS NULL FROM batch_runs'),
	't', 'an idle follower gives up its worker and goes on');

sql($node, enqueue('a', 'b'));
is(handled(), 'a1 b1', 'a commit wakes it');
sql($node, 'BEGIN;' . enqueue('c') . "; PREPARE TRANSACTION 'late'; COMMIT PREPARED 'late'");
is(handled(), 'c1', 'so does a prepared transaction');
sql($node, q{SELECT batch_enqueue('q', '"d"', '200 ms')});
is(handled(), 'd1', 'and the end of a delay');

crash_server($node);
sql($node, enqueue('e'));
is(handled(), 'e1', 'it follows on after a crash');

sql($node, 'INSERT INTO outage DEFAULT VALUES;' . enqueue('f'));
wait_until($node, 'SELECT last_value > 2 FROM tries');
sql($node, 'DELETE FROM outage');
is(handled(), 'f1', 'an outage is waited out and costs no attempt');

sql($node, enqueue('g', 'fatal', 'h'));
is(handled(), 'g1 h1', 'a message that kills its worker costs the others nothing');
wait_until($node, "SELECT attempt = 2 AND state = 'dead' FROM batch_messages");
like(sql($node, 'SELECT error FROM batch_messages'), qr/worker ended/, 'and is dead');

sql($node, enqueue('slow'));
wait_until($node, 'SELECT in_progress = 1 FROM batch_queues');
sql($node, "SELECT batch_stop($run)");
wait_for_run($node, $run, 'stopped');
is(sql($node, q{SELECT payload, attempt FROM batch_poll('q')}),
	'"slow"|1', 'a stop gives back the message in progress');

sql($node, "SELECT batch_restart($run);" . enqueue('i'));
wait_until($node, 'SELECT count(*) = 1 FROM handled');
sql($node, "SELECT batch_queue_drop('q')");
wait_for_run($node, $run, 'failed');
like(
	sql($node, 'SELECT error FROM batch_runs'),
	qr/"q" does not exist/,
	'dropping its queue ends it');

sql($node, q{
	SELECT batch_queue_create('q', max_attempts => 1);
	SELECT batch_define('hasty', batch_chunk('handle', batch_from_queue('q'),
		batch_to_sql($$SELECT handle(payload #>> '{}', attempt) FROM items$$),
		timeout => '300 ms', max_attempts => 1));
	TRUNCATE handled});
for my $bad ('slow', 'deadlock')
{
	sql($node, enqueue('j', $bad, 'k') . "; CALL batch_run('hasty')");
	is(handled() . sql($node, "SELECT ' ' || batch_discard('q')"),
		'j1 k1 1', "the message \"$bad\" dies alone");
}

sql($node, q{
	SELECT count(batch_enqueue('q', '0')) FROM generate_series(1, 13000);
	SELECT batch_define('hopeless', batch_chunk('handle', batch_from_queue('q', follow => true),
		batch_to_sql('SELECT 1 / payload::int FROM items')));
	SELECT batch_start('hopeless')});
wait_until($node, 'SELECT dead = 13000 FROM batch_queues');
is( sql($node, "SELECT count(*) BETWEEN 10000 AND 11000 FROM batch_rejects WHERE job = 'hopeless'"),
	't',
	'a follower keeps only its latest rejects');

done_testing();
