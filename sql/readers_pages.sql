-- Rows that are read a page at a time, or staged as they are stored, are those that SQL sees.
SET client_min_messages = warning;
CREATE SCHEMA pages;
SET search_path = pages, public;
\pset tuples_only on

CREATE TABLE source (id int PRIMARY KEY, n int) WITH (fillfactor = 50, autovacuum_enabled = off);
CREATE TABLE target (place serial, LIKE source);
CREATE VIEW same AS
SELECT ARRAY(SELECT (id, n) FROM target ORDER BY place) =
	   ARRAY(SELECT (id, n) FROM source ORDER BY id DESC), count(*) FROM target;
SELECT batch_define('pages', ARRAY[batch_task('empty', 'TRUNCATE target'),
	batch_chunk('copy', batch_from_table('source', key => 'id DESC'), batch_to_table('target'),
				chunk_size => 333)]);

-- Chains of versions, with some that were deleted or rolled back.
INSERT INTO source SELECT i, 0 FROM generate_series(1, 5000) i;
UPDATE source SET n = 1 WHERE id % 3 = 0;
UPDATE source SET n = 2 WHERE id % 6 = 0;
UPDATE source SET id = -id WHERE id % 10 = 0;
DELETE FROM source WHERE id % 7 = 0;
BEGIN;
UPDATE source SET n = 3 WHERE id % 4 = 0;
ROLLBACK;
CALL batch_run('pages');
TABLE same;

-- Pages that are all visible, with pointers that lead on to later versions.
VACUUM source;
CALL batch_run('pages');
TABLE same;

-- Staged values keep their compression, and a chunk counts them at their full size.
CREATE TYPE mood AS ENUM ('glad', 'sad');
CREATE TABLE large AS
SELECT i, repeat(md5(i::text), 32768) AS body, ARRAY[[i, NULL], [3, 4]] AS grid,
	   ARRAY['a', i::text] AS tags, int4range(0, i) AS span, '{sad}'::mood[] AS moods
FROM generate_series(1, 40) i;
CREATE TABLE large_copy (LIKE large);
SELECT batch_define('pages', batch_chunk('copy', batch_from_table('large'),
	batch_to_table('large_copy'), chunk_size => 100));
CALL batch_run('pages');
SELECT chunks FROM batch_steps WHERE job = 'pages' AND read = 40;
SELECT count(*) FROM large l JOIN large_copy c USING (i) WHERE l = c;

-- Staging by parallel workers, of more than a block.  The function tells where it ran.
CREATE TABLE many AS SELECT i, md5(i::text) AS digest FROM generate_series(1, 30000) i;
CREATE FUNCTION process(int) RETURNS int LANGUAGE plpgsql STABLE PARALLEL SAFE
	AS 'BEGIN RETURN pg_backend_pid(); END';
CREATE TABLE many_copy (place serial, i int, digest text, stager int,
	writer int DEFAULT pg_backend_pid());
SELECT batch_define('pages', batch_chunk('copy',
	batch_from_query('SELECT *, process(i) AS stager FROM many', 'i'), batch_to_table('many_copy')),
	settings => '{"parallel_setup_cost": 0, "parallel_tuple_cost": 0, "work_mem": "64kB",
				  "min_parallel_table_scan_size": 0, "parallel_leader_participation": false}');
CALL batch_run('pages');
SELECT count(*), bool_and(place = i AND digest = md5(i::text)), bool_and(stager <> writer)
FROM many_copy;

SELECT batch_drop('pages');
DROP SCHEMA pages CASCADE;
