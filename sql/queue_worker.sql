-- Steps that read and write queues.
\set SHOW_CONTEXT never
SET client_min_messages = warning;
CREATE TEMP VIEW counts AS
	SELECT job, status, read, written, filtered, skipped FROM batch_steps
	WHERE run_id = (SELECT max(run_id) FROM batch_runs);
CREATE TEMP VIEW messages AS
	SELECT payload, state, attempt, error FROM batch_messages WHERE queue = 'work' ORDER BY id;
CREATE TABLE queue_done (seq serial, n int, attempt int);

SELECT batch_define('queue_lost', batch_chunk('s', batch_from_queue('work'), batch_to_table('queue_done')));
SELECT batch_define('queue_lost', batch_chunk('s', batch_from_query('SELECT 1'), batch_to_queue('work')));
SELECT batch_queue_create('work', max_attempts => 2);

-- A row is sent as an object, and a lone jsonb column as it is.
SELECT batch_define('queue_rows',
	batch_chunk('s', batch_from_query($$SELECT 1 AS n, '[2]'::jsonb AS j$$), batch_to_queue('work')));
CALL batch_run('queue_rows');
SELECT payload, batch_complete('work', receipt) FROM batch_poll('work', 10);

SELECT batch_define('queue_fill', batch_chunk('s',
	batch_from_query('SELECT to_jsonb(n) FROM generate_series(1, 100) n'), batch_to_queue('work'),
	chunk_size => 7));
CALL batch_run('queue_fill');
TABLE counts;

SELECT batch_define('queue_drain', batch_chunk('s', batch_from_queue('work'),
	batch_to_table('queue_done'),
	'SELECT payload::int AS n, attempt FROM items WHERE payload <> ''50''', chunk_size => 9));

-- A preview consumes nothing.
SELECT batch_preview('queue_drain', 's', count => 2);
SELECT pending FROM batch_queues WHERE queue = 'work';

-- One worker goes in order, and leaves what is delayed or leased.
SELECT batch_enqueue('work', '101', '1 day') > 0;
SELECT payload FROM batch_poll('work', lease => '1 day');
CALL batch_run('queue_drain');
TABLE counts;
SELECT array_agg(n ORDER BY seq) = array_agg(n ORDER BY n) AS in_order, max(attempt) FROM queue_done;
TABLE messages;
SELECT batch_queue_drop('work'), batch_queue_create('work', max_attempts => 2);
TRUNCATE queue_done;

-- A message that fails is tried again and then dead, whatever the error, and blocks no other.
CREATE FUNCTION queue_handle(n int, attempt int) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO queue_done (n, attempt) VALUES (n, attempt);
	IF n = 2 AND attempt = 1 THEN
		RAISE 'not yet';
	ELSIF n = 3 THEN
		RAISE 'never' USING DETAIL = 'It is three.';
	ELSIF n = 4 THEN
		PERFORM FROM queue_missing;
	END IF;
END $$;
SELECT batch_define('queue_drain', batch_chunk('s', batch_from_queue('work'),
	batch_to_sql('SELECT queue_handle(payload::int, attempt) FROM items')));
SELECT count(batch_enqueue('work', to_jsonb(n))) FROM generate_series(1, 5) n;
CALL batch_run('queue_drain');
TABLE counts;
SELECT n, attempt FROM queue_done ORDER BY seq;
TABLE messages;

-- A handler can send the key of its own message, also in a chunk that is tried again.
SELECT batch_queue_drop('work'), batch_queue_create('work', max_attempts => 1);
SELECT batch_define('queue_drain', batch_chunk('s', batch_from_queue('work'), batch_to_sql($$
	SELECT batch_enqueue('work', to_jsonb(payload::int - 1), dedupe_key => 'countdown')
	FROM items WHERE payload <> '0'$$)));
SELECT batch_enqueue('work', '3', dedupe_key => 'countdown') < batch_enqueue('work', '"bad"');
CALL batch_run('queue_drain');
TABLE counts;
TABLE messages;

-- One that then fails has sent nothing, and its toasted message keeps the key and the payload.
SELECT batch_define('queue_drain', batch_chunk('s', batch_from_queue('work'), batch_to_sql($$
	SELECT 1 / (0 * batch_enqueue('work', '0', dedupe_key => 'large')) FROM items$$)));
SELECT batch_discard('work');
SELECT jsonb_agg(md5(n::text)) AS large FROM generate_series(1, 1000) n \gset
SELECT batch_enqueue('work', :'large', dedupe_key => 'large') > 0 AS sent;
CALL batch_run('queue_drain');
SELECT state, dedupe_key, error, payload = :'large' AS whole FROM batch_messages WHERE queue = 'work';

SELECT batch_drop(job) FROM unnest('{queue_rows, queue_fill, queue_drain}'::text[]) job;
SELECT batch_queue_drop('work');
DROP FUNCTION queue_handle;
DROP TABLE queue_done;
