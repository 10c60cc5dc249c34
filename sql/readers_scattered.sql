-- A large table whose key is unrelated to how its rows are stored is read as
-- it is stored, unless the result could show that.
SET client_min_messages = warning;
CREATE SCHEMA scattered;
SET search_path = scattered, public;
\pset tuples_only on

CREATE TABLE source (k uuid PRIMARY KEY, id int, n int) WITH (fillfactor = 10);
INSERT INTO source SELECT md5(i::text)::uuid, i, 0 FROM generate_series(1, 36000) i;
CREATE TABLE target (LIKE source, CONSTRAINT halfway CHECK (id <> 5500));
CREATE VIEW differing AS
SELECT count(*) FROM source s FULL JOIN target t USING (k) WHERE s IS DISTINCT FROM t;

SELECT batch_define('scattered', batch_chunk('copy', batch_from_table('source'),
	batch_to_table('target'), chunk_size => 1000));
\set VERBOSITY sqlstate
CALL batch_run('scattered');
\set VERBOSITY default
SELECT count(*), max(id) FROM target;

-- Rows are found though they have been updated, or others have taken their place.
UPDATE source SET n = 1 WHERE id > 5000 AND id % 7 = 0;
DELETE FROM source WHERE id > 5000 AND id % 11 = 0;
VACUUM source;
UPDATE source SET n = 2 WHERE id > 5000 AND id % 5 = 0;
ALTER TABLE target DROP CONSTRAINT halfway, ADD CONSTRAINT halfway CHECK (id <> 20501);
\set VERBOSITY sqlstate
CALL batch_run('scattered', if_failed => 'resume');
\set VERBOSITY default

-- And after the table has been rewritten.
CLUSTER source USING source_pkey;
ALTER TABLE target DROP CONSTRAINT halfway;
CALL batch_run('scattered', if_failed => 'resume');
TABLE differing;
SELECT count(*) = count(DISTINCT k) FROM target;

-- A backfill, with a dense filter and then a sparse one.
TRUNCATE source;
INSERT INTO source SELECT md5(i::text)::uuid, i, 0 FROM generate_series(1, 36000) i;
SELECT batch_define('scattered', ARRAY[
	batch_chunk('dense', batch_from_table('source', 'n < 5'), batch_update('n = n + 1'),
				workers => 2),
	batch_chunk('sparse', batch_from_table('source', 'id % 100 = 0'), batch_update('n = n + 1'),
				chunk_size => 50)]);
CALL batch_run('scattered');
SELECT n, count(*) FROM source GROUP BY n ORDER BY n;

-- A sequence shows the order, and a table that refers to itself may need it.
CREATE TABLE numbered (number int GENERATED ALWAYS AS IDENTITY, LIKE source);
CREATE TABLE chained (k uuid PRIMARY KEY, previous uuid REFERENCES chained);
CREATE TABLE links AS SELECT k, lag(k) OVER (ORDER BY k) AS previous FROM source;
CREATE INDEX ON links (k);
SELECT batch_define('scattered', ARRAY[
	batch_chunk('number', batch_from_table('source'), batch_to_table('numbered')),
	batch_chunk('chain', batch_from_table('source'), batch_to_table('chained'),
				'SELECT k, previous FROM items JOIN links USING (k)')]);
CALL batch_run('scattered');
SELECT array_agg(k ORDER BY number) = array_agg(k ORDER BY k), count(*) FROM numbered;

-- Nothing stays staged, and a preview, which keeps the key's order, stages nothing.
SELECT batch_define('scattered', batch_chunk('copy', batch_from_table('source'),
	batch_to_table('target')));
SELECT ARRAY(SELECT (item->>'k')::uuid FROM batch_preview('scattered', count => 3) item) =
	   ARRAY(SELECT k FROM source ORDER BY k LIMIT 3);
SELECT batch_define('scattered', batch_chunk('copy',
	batch_from_query('SELECT generate_series(1, 1000000000) AS id'), batch_to_table('target'),
	'SELECT * FROM items WHERE id % 3000 = 0'));
SELECT batch_preview('scattered', count => 2);
SELECT count(*) FROM batchx.staged s JOIN batchx.step v ON v.id = s.step_id
JOIN batch_runs USING (run_id) WHERE job = 'scattered';

SELECT batch_drop('scattered');
DROP SCHEMA scattered CASCADE;
