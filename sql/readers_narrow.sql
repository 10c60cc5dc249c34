-- A step reads only the columns that it uses, and its SQL means the same for that.
\set schema narrow
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/engine.sql
\set ECHO all
SET client_min_messages = warning;

CREATE TABLE source (a text, id int PRIMARY KEY, b int, c text, d int);
INSERT INTO source SELECT 'a' || i, i, i % 7, repeat('c', 50) || i, -i FROM generate_series(1, 3000) i;
CREATE TABLE other AS SELECT i AS b, 'other' || i AS e FROM generate_series(0, 5) i;
CREATE TABLE target (x text);

-- How many rows differ from those that the query gives on the table itself.
CREATE PROCEDURE try(query text, INOUT as_processor int DEFAULT 0, INOUT as_writer int DEFAULT 0)
LANGUAGE plpgsql AS $$
DECLARE
	differing text := format('WITH items AS (TABLE source), q (x) AS (%s) SELECT count(*) FROM
		((TABLE q EXCEPT ALL TABLE target) UNION ALL (TABLE target EXCEPT ALL TABLE q)) d', query);
BEGIN
	TRUNCATE target;
	PERFORM batch_define('narrow', batch_chunk('step', batch_from_table('source'),
		batch_to_table('target'), query));
	PERFORM batch_start('narrow');
	COMMIT;
	CALL await($c$last_status IN ('completed', 'failed') FROM batch_jobs WHERE job = 'narrow'$c$);
	EXECUTE differing INTO as_processor;
	TRUNCATE target;
	PERFORM batch_define('narrow', batch_chunk('step', batch_from_table('source'),
		batch_to_sql('INSERT INTO target ' || query)));
	PERFORM batch_start('narrow');
	COMMIT;
	CALL await($c$last_status IN ('completed', 'failed') FROM batch_jobs WHERE job = 'narrow'$c$);
	EXECUTE differing INTO as_writer;
END $$;

CALL try($$SELECT c AS x FROM items WHERE d < -5$$);
CALL try($$SELECT 'none' AS x FROM items$$);
CALL try($$SELECT items::text AS x FROM items$$);
CALL try($$SELECT to_jsonb(i)::text AS x FROM items i$$);
CALL try($$SELECT r::text AS x FROM items i (p, q, r)$$);
CALL try($$SELECT d::text AS x FROM items i (a, id, b, c)$$);
CALL try($$SELECT e || d AS x FROM items NATURAL JOIN other$$);
CALL try($$SELECT j::text AS x FROM (items JOIN other USING (b)) j$$);
CALL try($$SELECT s AS x FROM (items JOIN other USING (b)) j (p, q, r, s)$$);
CALL try($$SELECT (SELECT e || items.d FROM other WHERE other.b = items.b) AS x FROM items$$);
CALL try($$SELECT v AS x FROM items, LATERAL (VALUES (a), (c)) l (v)$$);
CALL try($$WITH w AS (SELECT * FROM items) SELECT c AS x FROM w$$);

-- A mended processor may want other columns, also of rows that were staged.
CREATE TABLE keyless AS TABLE source;
ALTER TABLE target ADD CONSTRAINT halfway CHECK (x <> 'a1500');
TRUNCATE target;
CREATE FUNCTION define(relation text, output text) RETURNS void
	RETURN batch_define('narrow', batch_chunk('step', batch_from_table(relation, key => 'id'),
		batch_to_table('target'), format('SELECT %s AS x FROM items', output), chunk_size => 1000));
\set VERBOSITY sqlstate
SELECT define('source', 'a');
CALL batch_run('narrow');
SELECT define('source', 'c');
CALL batch_run('narrow', if_failed => 'resume');
SELECT define('keyless', 'a');
CALL batch_run('narrow');
ALTER TABLE keyless ADD PRIMARY KEY (id);
SELECT define('keyless', 'c');
CALL batch_run('narrow', if_failed => 'resume');
\set VERBOSITY default
SELECT left(x, 1), count(*) FROM target GROUP BY 1 ORDER BY 1;

-- Rows that share a key are staged so that a restart can read them, whatever the plans are by then.
CREATE TABLE tied (LIKE source, PRIMARY KEY (id));
INSERT INTO tied SELECT a, id, least(id, 100), c, d FROM source;
CREATE INDEX ON tied (b);
ANALYZE tied;
TRUNCATE target;
SELECT batch_define('narrow', batch_chunk('step', batch_from_table('tied', key => 'b'),
	batch_to_table('target'),
	$$SELECT a AS x FROM items WHERE set_config('enable_indexscan', 'off', false) = 'off'$$,
	chunk_size => 50));
\set VERBOSITY sqlstate
CALL batch_run('narrow');
\set VERBOSITY default
UPDATE tied SET a = 'mended' WHERE a = 'a1500';
CALL batch_run('narrow', if_failed => 'resume');
SELECT count(*), count(DISTINCT x) FROM target;
TRUNCATE target;

-- A reject keeps its whole item.
SELECT batch_define('narrow', batch_chunk('step', batch_from_table('source'),
	batch_to_table('target'), 'SELECT a AS x FROM items', skip_limit => 1));
CALL batch_run('narrow');
SELECT item->>'a', item->>'d' FROM batch_rejects WHERE job = 'narrow';

-- In a backfill a bare name stays the table's, though that column is not read.
SELECT batch_define('narrow', batch_chunk('step', batch_from_table('source'),
	batch_update('d = d + item.d'), 'SELECT id * 3 AS d FROM items'));
CALL batch_run('narrow');
SELECT count(*) FROM source WHERE d = 2 * id;

-- A purge still finds each row's partition.
CREATE TABLE parts (LIKE source) PARTITION BY LIST (b);
CREATE TABLE parts_low PARTITION OF parts FOR VALUES IN (0, 1, 2);
CREATE TABLE parts_rest PARTITION OF parts DEFAULT;
CREATE INDEX ON parts (id);
INSERT INTO parts TABLE source;
SELECT batch_define('narrow', batch_chunk('step', batch_from_table('parts', 'd % 3 = 0'),
	batch_delete()));
CALL batch_run('narrow');
SELECT count(*), count(*) FILTER (WHERE d % 3 = 0) FROM parts;

SELECT batch_drop('narrow');
DROP SCHEMA narrow CASCADE;
