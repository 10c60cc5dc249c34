-- Sending, leasing and settling messages.
\set SHOW_CONTEXT never
CREATE TEMP VIEW sizes AS
	SELECT size, pending, in_progress, dead, oldest_age IS NOT NULL AS aged
	FROM batch_queues WHERE queue = 'mail';
CREATE TEMP VIEW messages AS
	SELECT payload, state, attempt, error FROM batch_messages WHERE queue = 'mail' ORDER BY id;
CREATE FUNCTION pg_temp.await_expiry() RETURNS void LANGUAGE sql
	AS $$SELECT pg_sleep_until(max(due_at)) FROM batch_messages
		 WHERE queue = 'mail' AND state = 'in_progress'$$;

SELECT batch_queue_create('mail');
SELECT lease, max_attempts FROM batch_queues WHERE queue = 'mail';

-- Creating it again changes only what is given.
SELECT batch_queue_create('mail', max_attempts => 2), batch_queue_create('mail');
SELECT lease, max_attempts FROM batch_queues WHERE queue = 'mail';
TABLE sizes;

-- The oldest come first, and each only once.
SELECT count(batch_enqueue('mail', to_jsonb(n))) FROM generate_series(1, 5) n;
SELECT receipt AS first FROM batch_poll('mail') \gset
SELECT payload, attempt FROM batch_poll('mail', 2);
TABLE sizes;
SELECT batch_complete('mail', :'first'), batch_complete('mail', :'first') AS again;

-- A released message goes ahead of younger ones, and its receipt is spent.
SELECT receipt AS fourth FROM batch_poll('mail') \gset
SELECT batch_release('mail', :'fourth', error => 'busy'), batch_complete('mail', :'fourth');
TABLE messages;
SELECT receipt AS fourth, payload, attempt FROM batch_poll('mail') \gset
SELECT :'payload' AS payload, :attempt AS attempt;

-- Out of attempts it is dead, whatever the delay, and blocks no other.
SELECT batch_release('mail', :'fourth', delay => '1 hour', error => 'still busy');
SELECT payload, batch_complete('mail', receipt) FROM batch_poll('mail', 10);
TABLE messages;
TABLE sizes;

-- Only a dead message can be revived.
SELECT payload, batch_requeue('mail', id) FROM batch_messages WHERE queue = 'mail' ORDER BY id;
TABLE messages;
SELECT batch_queue_drop('mail'), batch_queue_create('mail', '1 ms', 2);

-- An expired lease makes a message pending.  Its receipt holds until it is handed out again.
SELECT count(batch_enqueue('mail', to_jsonb(n))) FROM generate_series(1, 3) n;
CREATE TEMP TABLE old AS SELECT * FROM batch_poll('mail', 2);
SELECT pg_temp.await_expiry();
TABLE messages;
SELECT batch_complete('mail', receipt) FROM old WHERE payload = '2';
SELECT payload, attempt FROM batch_poll('mail');
SELECT batch_complete('mail', receipt), batch_release('mail', receipt),
	   batch_extend('mail', receipt, '1 hour')
FROM old WHERE payload = '1';

-- The last lease to expire leaves it dead.
SELECT pg_temp.await_expiry();
TABLE messages;
SELECT batch_requeue('mail'), batch_requeue('mail') AS again;

-- A receipt outlasts any number of extensions.
TRUNCATE old;
INSERT INTO old SELECT * FROM batch_poll('mail', 2);
SELECT batch_extend('mail', receipt, '1 hour'), batch_extend('mail', receipt, '2 hours') FROM old;
SELECT state, due_at > now() + '119 min' AS later FROM batch_messages WHERE queue = 'mail';
SELECT count(*) FROM batch_poll('mail');

-- Another queue's receipt, or no receipt at all, changes nothing.
SELECT batch_queue_create('other');
SELECT batch_complete('other', receipt), batch_release('other', receipt),
	   batch_extend('other', receipt)
FROM old;
SELECT batch_complete('mail', r), batch_release('mail', r), batch_extend('mail', r)
FROM (VALUES (gen_random_uuid()), ('ffffffff-ffff-ffff-ffff-ffffffffffff'), (NULL)) v (r);
SELECT batch_complete_many('mail', NULL), batch_complete_many('mail', '{}');
SELECT batch_complete_many('mail', array_agg(receipt) || array_agg(receipt) || NULL::uuid) FROM old;
TABLE sizes;

-- A delay holds back only its own message.  A take sleeps until one is due, or its timeout.
SELECT batch_queue_create('mail', '1 hour', 5);
SELECT batch_enqueue('mail', '"tomorrow"', '1 day') < batch_enqueue('mail', '"soon"', '50 ms');
SELECT payload FROM batch_take('mail', 10);
SELECT payload FROM batch_take('mail', timeout => '10 ms');
BEGIN;
DECLARE sleeper CURSOR FOR SELECT payload FROM batch_take('mail', timeout => '10 ms');
FETCH sleeper;
SAVEPOINT s;
DO $$
DECLARE
	taken record;
BEGIN
	PERFORM batch_enqueue('mail', '"in a loop"', '10 ms');
	FOR taken IN SELECT payload FROM batch_take('mail') LOOP
		RAISE NOTICE '%', taken;
	END LOOP;
END $$;
SET LOCAL statement_timeout = '50 ms';
SELECT payload FROM batch_take('mail');
ROLLBACK TO s;
COMMIT;
SELECT batch_enqueue('mail', '"overdue"', '-1 day') > 0;
SELECT (batch_poll('mail', 10)).payload;
SELECT batch_queue_drop('mail'), batch_queue_create('mail', max_attempts => 1);

-- A dedupe key is taken while its message is pending or in progress, in that queue.
SELECT batch_enqueue('mail', '1', dedupe_key => 'k') AS id \gset
SELECT batch_enqueue('mail', '2', dedupe_key => 'k') = :id AS same,
	   batch_enqueue('other', '2', dedupe_key => 'k') = :id AS elsewhere;
SELECT receipt FROM batch_poll('mail') \gset
SELECT batch_enqueue('mail', '3', dedupe_key => 'k') = :id AS same;
SELECT batch_release('mail', :'receipt', error => 'no');
SELECT batch_enqueue('mail', '4', dedupe_key => 'k') = :id AS same_as_dead;
SELECT batch_requeue('mail');
SELECT payload, batch_complete('mail', receipt) FROM batch_poll('mail', 10);
SELECT count(DISTINCT batch_enqueue('mail', '5', dedupe_key => (n % 3)::text))
FROM generate_series(1, 100) n;
BEGIN;
SELECT count(batch_enqueue('other', '6', dedupe_key => n::text)) FROM generate_series(1, 1000) n;
SELECT count(*) < 50 AS few_locks FROM pg_locks WHERE pid = pg_backend_pid();
ROLLBACK;

-- Only a dead message can be discarded, not one on its last attempt.
SELECT batch_release('mail', receipt) FROM batch_poll('mail', 2);
SELECT count(*) FROM batch_poll('mail');
SELECT batch_discard('mail', NULL);
SELECT batch_discard('mail', min(id)) AS dead, batch_discard('mail', max(id)) AS in_progress,
	   batch_discard('mail') AS others
FROM batch_messages WHERE queue = 'mail';
TABLE sizes;
SELECT batch_queue_drop('mail'), batch_queue_create('mail');

-- A poll's receipts are completed together, whatever has happened to some of them.
SELECT count(batch_enqueue('mail', to_jsonb(n))) FROM generate_series(1, 100) n;
TRUNCATE old;
INSERT INTO old SELECT * FROM batch_poll('mail', 100);
SELECT count(batch_extend('mail', receipt)) FROM old WHERE payload::int % 10 = 1;
SELECT batch_release('mail', receipt) FROM old WHERE payload = '50';
SELECT batch_complete_many('mail', array_agg(receipt ORDER BY md5(payload::text)))
FROM old WHERE payload <> '60';
TABLE messages;
SELECT batch_queue_drop('mail'), batch_queue_create('mail');

-- All of it follows the caller's transaction and savepoints.
BEGIN;
SELECT batch_enqueue('mail', '"kept"') > 0;
SAVEPOINT s;
SELECT batch_enqueue('mail', '"undone"') > 0;
SELECT payload, batch_complete('mail', receipt) FROM batch_poll('mail', 10);
SELECT count(*) FROM batch_poll('mail');
ROLLBACK TO s;
SELECT payload, batch_release('mail', receipt) FROM batch_poll('mail', 10);
COMMIT;
BEGIN;
SELECT payload, attempt FROM batch_poll('mail', 10);
SELECT count(*) FROM batch_poll('mail');
ROLLBACK;
SELECT payload, attempt, batch_complete('mail', receipt) FROM batch_poll('mail', 10);

-- A large payload comes back whole, and a lease does not copy it.
CREATE TEMP TABLE large AS
	SELECT jsonb_agg(md5(n::text)) AS payload FROM generate_series(1, 30000) n;
SELECT batch_enqueue('mail', payload, dedupe_key => repeat('k', 1024)) > 0 FROM large;
SELECT reltoastrelid::regclass AS toast FROM pg_class WHERE oid = 'batchx.message'::regclass \gset
SELECT max(chunk_id) AS stored FROM :toast \gset
SELECT batch_release('mail', receipt) FROM batch_poll('mail');
SELECT receipt, payload = (TABLE large) AS whole FROM batch_poll('mail') \gset
SELECT :'whole' AS whole, max(chunk_id) = :stored AS same_copy FROM :toast;
SELECT batch_complete('mail', :'receipt');

-- An index that an administrator adds is kept up, and so is one that is rebuilt.
CREATE INDEX message_by_customer ON batchx.message ((payload->>'customer')) WHERE attempt > 0;
REINDEX TABLE CONCURRENTLY batchx.message;
SELECT batch_enqueue('mail', '{"customer": "ann"}') > 0;
SELECT payload FROM batch_poll('mail');
SET enable_seqscan = off;
SELECT count(*) FROM batchx.message WHERE payload->>'customer' = 'ann' AND attempt > 0;
RESET enable_seqscan;
DROP INDEX batchx.message_by_customer;

-- Bad input.
SELECT batch_enqueue('nowhere', '1');
\echo :LAST_ERROR_SQLSTATE
SELECT * FROM batch_poll('Mail');
SELECT batch_enqueue(NULL, '1');
SELECT batch_enqueue('mail', NULL);
SELECT batch_enqueue('mail', to_jsonb(repeat('x', 17000000)));
\echo :LAST_ERROR_SQLSTATE
SELECT batch_enqueue('mail', '1', dedupe_key => repeat('k', 1025));
SELECT batch_enqueue('mail', '1', delay => '2000 years');
SELECT * FROM batch_poll('mail', 0);
SELECT * FROM batch_poll('mail', lease => '0');
SELECT batch_queue_create('');
SELECT batch_queue_create(repeat('q', 256));
SELECT batch_queue_create('mail', lease => '-1 s');
SELECT batch_queue_create('mail', max_attempts => 0);
SELECT batch_queue_drop('nowhere');
SELECT batch_queue_drop('nowhere', if_exists => true);
BEGIN READ ONLY;
SELECT * FROM batch_poll('mail');
ROLLBACK;

-- A name is only text.
SELECT batch_queue_create($$o'; "é$$), batch_enqueue($$o'; "é$$, 'null') > 0;
SELECT payload FROM batch_poll($$o'; "é$$);

-- Dropping a queue drops its messages, and only those.
SELECT batch_queue_drop('mail'), batch_queue_drop($$o'; "é$$);
SELECT queue, size FROM batch_queues WHERE queue IN ('mail', 'other');
SELECT batch_queue_drop('other');
SELECT count(*) FROM batchx.message WHERE queue_id NOT IN (SELECT id FROM batchx.queue);
