-- The soak's jobs, one of every kind.  The rates stretch each over several faults.
-- psql variables: dir, a directory; url, the service.

CREATE TABLE source AS
SELECT i AS id, md5(i::text)::uuid AS uid, i % 97 AS k,
	   CASE WHEN i % 500 = 0 THEN 'bad' ELSE (i * 7)::text END AS amount,
	   E'note, "quoted"\n' || i AS note
FROM generate_series(1, 20000) i;
ALTER TABLE source ADD PRIMARY KEY (id), ADD UNIQUE (uid);
CREATE INDEX ON source (k);
ANALYZE source;
\set csv :dir/source.csv
COPY (SELECT id, amount, note FROM source ORDER BY id) TO :'csv' (FORMAT csv, HEADER);

CREATE TABLE copied (id int, amount int);
CREATE TABLE loaded (id int PRIMARY KEY, amount int, note text);
CREATE TABLE reloaded (id int, note text);
CREATE TABLE sums (k int PRIMARY KEY, total bigint);
CREATE TABLE parts (id int, branch text) PARTITION BY HASH (id);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE live (id int PRIMARY KEY, hits int, filled int);
CREATE TABLE moving (LIKE live INCLUDING ALL);
CREATE TABLE moved (LIKE live);
CREATE TABLE ledger (tab text, id int);
CREATE TABLE draining (id int PRIMARY KEY);
CREATE TABLE drained (id int);
CREATE TABLE handled (id int);
CREATE TABLE fetched (id int);
CREATE TABLE pushed (id int);
CREATE TABLE laps (n int);
SELECT batch_queue_create('work', max_attempts => 100);

CREATE PROCEDURE reset() LANGUAGE sql AS $$
	TRUNCATE copied, loaded, reloaded, sums, parts, live, moving, moved, ledger, draining, drained,
			 fetched, pushed, laps;
	DELETE FROM handled;
	INSERT INTO live SELECT id, 0, 0 FROM source;
	INSERT INTO moving TABLE live;
	INSERT INTO draining SELECT id FROM source;
	ANALYZE live, moving, draining;
$$;

SELECT batch_define('copy', batch_chunk('c', batch_from_table('source', key => 'uid'),
	batch_to_table('copied'), 'SELECT id, amount::int FROM items',
	workers => 3, skip_limit => 40, rate => 6000));

SELECT batch_define('load', batch_chunk('c', batch_from_file(:'csv'), batch_to_table('loaded'),
	workers => 2, skip_limit => 40, rate => 6000));

SELECT batch_define('backfill', batch_chunk('c', batch_from_table('live'),
	batch_update('filled = filled + 1'), workers => 2, rate => 6000));

SELECT batch_define('move', batch_chunk('c', batch_from_table('moving', 'id % 3 > 0'),
	batch_to_all(ARRAY[batch_to_table('moved'), batch_delete()]), workers => 2, rate => 4000));

SELECT batch_define('export', ARRAY[
	batch_chunk('out', batch_from_query('SELECT id, note FROM source ORDER BY id'),
		batch_to_file(:'dir' || '/{run_id}.jsonl.gz'), workers => 2, rate => 12000),
	batch_chunk('in', batch_from_file(:'dir' || '/{run_id}.jsonl.gz'), batch_to_table('reloaded'),
		rate => 12000)]);

SELECT batch_define('drain', ARRAY[
	batch_chunk('out', batch_from_table('draining'),
		batch_to_all(ARRAY[batch_to_file(:'dir' || '/{run_id}.csv'), batch_delete()]),
		workers => 2, rate => 8000),
	batch_chunk('in', batch_from_file(:'dir' || '/{run_id}.csv'), batch_to_table('drained'))]);

SELECT batch_define('produce', batch_chunk('c', batch_from_table('source', key => 'k'),
	batch_to_queue('work'), 'SELECT id FROM items', rate => 6000));
SELECT batch_define('consume', batch_chunk('c', batch_from_queue('work', follow => true),
	batch_to_table('handled'), $$SELECT (payload ->> 'id')::int AS id FROM items$$, workers => 2));

SELECT batch_define('fetch', batch_chunk('c', batch_from_http(:'url' || '/read', concurrency => 2),
	batch_to_table('fetched'), rate => 600));
SELECT batch_define('push', batch_chunk('c', batch_from_table('source', 'id <= 1000'),
	batch_to_http(:'url' || '/write/{run_id}', concurrency => 4,
				  on_response => 'INSERT INTO pushed SELECT id FROM items'),
	'SELECT id, random() FROM items', workers => 2, rate => 300));

SELECT batch_define('child', batch_chunk('c', batch_from_table('source'),
	batch_to_sql('INSERT INTO sums SELECT k, sum(id) FROM items GROUP BY k ORDER BY k
				  ON CONFLICT (k) DO UPDATE SET total = sums.total + excluded.total'),
	workers => 2, rate => 8000));
SELECT batch_define('flow', ARRAY[
		batch_parallel('both', ARRAY[
			batch_subjob('sub', 'child'),
			batch_chunk('split', batch_from_all(ARRAY[batch_from_table('source', 'id <= 9000'),
													  batch_from_table('source', 'id > 9000')]),
				batch_to_table('parts'), $$SELECT id, b AS branch FROM items, unnest('{a,b}'::text[]) b$$,
				workers => 2, rate => 8000)]),
		batch_task('lap', $$INSERT INTO laps SELECT count(*) + 1 FROM laps; SELECT pg_sleep(0.02);
							SELECT batch_exit('again') FROM laps HAVING count(*) < 30$$)],
	routes => ARRAY[batch_on('both', '*', goto => 'lap'), batch_on('lap', 'again', goto => 'lap'),
					batch_on('lap', '*', finish => 'completed')]);

-- For each output, the number of rows by which it differs from what plain SQL gives.
CREATE FUNCTION differ(actual text, expected text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
	n bigint;
BEGIN
	EXECUTE format('SELECT count(*) FROM (((%1$s) EXCEPT ALL (%2$s)) UNION ALL ((%2$s) EXCEPT ALL (%1$s))) d',
				   actual, expected) INTO n;
	RETURN n;
END $$;

CREATE VIEW verdict AS
SELECT name, differ(actual, expected) FROM (VALUES
	('copy', 'TABLE copied', $$SELECT id, amount::int FROM source WHERE amount <> 'bad'$$),
	('load', 'TABLE loaded', $$SELECT id, amount::int, note FROM source WHERE amount <> 'bad'$$),
	('rejects', $$SELECT job, count(*) FROM batch_rejects JOIN batch_jobs USING (job)
				  WHERE run_id = last_run_id AND job <> 'consume' GROUP BY job$$,
				$$VALUES ('copy', 40::bigint), ('load', 40)$$),
	('backfill', 'TABLE live', $$SELECT id, count(tab)::int, 1 FROM source
								 LEFT JOIN (SELECT * FROM ledger WHERE tab = 'live') l USING (id) GROUP BY id$$),
	('move', 'SELECT *, false FROM moving UNION ALL SELECT *, true FROM moved',
			 $$SELECT id, count(tab)::int, 0, id % 3 > 0 FROM source
			   LEFT JOIN (SELECT * FROM ledger WHERE tab = 'moving') l USING (id) GROUP BY id$$),
	('export', 'SELECT id, note FROM reloaded', 'SELECT id, note FROM source'),
	('drain', 'TABLE drained UNION ALL SELECT -id FROM draining', 'SELECT id FROM source'),
	('queue', 'TABLE handled', 'SELECT id FROM source'),
	('fetch', 'TABLE fetched', 'SELECT generate_series(1, 2000)'),
	('push', 'TABLE pushed', 'SELECT generate_series(1, 1000)'),
	('child job', 'TABLE sums', 'SELECT k, sum(id) FROM source GROUP BY k'),
	('branch', 'TABLE parts', $$SELECT id, b FROM source, unnest('{a,b}'::text[]) b$$),
	('loop', 'TABLE laps', 'SELECT generate_series(1, 30)')) v (name, actual, expected);
