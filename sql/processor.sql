-- A processor's output, and the processors that are refused.
\i test/lib/step.psql
CREATE SCHEMA processing;
SET search_path = processing, public;

CREATE TABLE source AS SELECT id, 'n' || id AS name, id % 3 AS kind FROM generate_series(1, 6) id;
ALTER TABLE source ADD PRIMARY KEY (id);
CREATE TABLE kinds (kind, label) AS VALUES (0, 'none'), (1, 'one');
CREATE TABLE public.items AS SELECT 'a table' AS name;
CREATE TABLE output (place serial, item text);

-- Shows the rows that reach the writer, in their order.
CREATE PROCEDURE process(processor text, rows OUT text) LANGUAGE plpgsql AS $$
BEGIN
	TRUNCATE output;
	CALL pg_temp.run_step(batch_chunk('process', batch_from_table('source'),
		batch_to_sql('INSERT INTO output (item) SELECT items::text FROM items'),
		processor, chunk_size => 4), quiet => true);
	rows := string_agg(item, ' ' ORDER BY place) FROM output;
END $$;

\pset tuples_only on
\pset format unaligned

-- The output is in the items' order, whatever the plan's.
CALL process('TABLE items', NULL);
CALL process('SELECT id, label FROM kinds JOIN items USING (kind) ORDER BY label DESC', NULL);
CALL process('SELECT id, label FROM kinds RIGHT JOIN items USING (kind)', NULL);
CALL process('SELECT * FROM (SELECT id FROM items ORDER BY name DESC) backwards', NULL);
CALL process('SELECT id FROM items UNION ALL SELECT -id FROM items WHERE kind = 1', NULL);

-- An item may give several rows, which keep their own order.
CALL process('SELECT id, generate_series(1, kind) FROM items', NULL);
CALL process('SELECT id, n FROM items, generate_series(1, kind) n ORDER BY n DESC', NULL);
CALL process('WITH RECURSIVE t AS (SELECT id, kind FROM items WHERE id < 3
		UNION ALL SELECT id, kind - 1 FROM t WHERE kind > 0) TABLE t', NULL);

-- Subqueries may aggregate and limit other tables, for each item or once.
CALL process('SELECT id, (SELECT count(*) FROM kinds k WHERE k.kind <= i.kind) FROM items i', NULL);
CALL process('SELECT id, label FROM items i, LATERAL (SELECT label FROM kinds k
		WHERE k.kind <= i.kind ORDER BY kind DESC LIMIT 1) nearest', NULL);
CALL process('SELECT id FROM items JOIN (SELECT max(kind) AS kind FROM kinds) m USING (kind)', NULL);
CALL process('SELECT id FROM items WHERE kind NOT IN (SELECT DISTINCT kind FROM kinds)', NULL);

-- Whole rows, column aliases, and other things named "items".
CALL process('SELECT to_jsonb(items) - ''name'' FROM items WHERE id = 1', NULL);
CALL process('WITH a AS (SELECT id, kind FROM items WHERE id < 3)
		SELECT a::text FROM a UNION ALL SELECT (0, id)::text FROM a', NULL);
CALL process('SELECT b FROM items i(a, b) WHERE a > 4', NULL);
CALL process('WITH items AS (SELECT id * 2 AS id FROM items) SELECT * FROM items', NULL);
CALL process('SELECT t.name FROM items i, public.items t WHERE id = 1', NULL);

\pset tuples_only off
\pset format aligned

-- A reject names the item that its row came from, though the plan sorts.
CREATE TABLE small (n int CHECK (n <> 52));
CALL pg_temp.run_step(batch_chunk('trace', batch_from_table('source'), batch_to_table('small'),
	'SELECT id * 10 + n AS n FROM items, generate_series(1, kind) n ORDER BY 1 DESC',
	skip_limit => 1));
SELECT string_agg(n::text, ' ' ORDER BY n) FROM small;
SELECT item FROM pg_temp.rejects;

-- Parameters are typed, and a table called "params" comes first.
TRUNCATE output;
SELECT batch_define('processing', params => 'kind int, tag text DEFAULT ''it''''s''',
	steps => batch_chunk('process', batch_from_table('source'), batch_to_table('output'),
		'SELECT concat(id, params.tag, pg_typeof(params.kind),
					   (SELECT params.tag FROM (VALUES (''!'')) params(tag))) AS item
		 FROM items WHERE kind = params.kind'));
CALL batch_run('processing', '{"kind": 2}');
SELECT item FROM output ORDER BY place;

-- What would depend on where chunks fall is refused, however deep it stands.
SELECT batch_define('processing', batch_chunk('process', batch_from_table('source'),
	batch_to_table('output'), 'SELECT count(*) AS item FROM items'));

\pset tuples_only on
\pset format unaligned
SELECT processor || E'\n\t' || pg_temp.refusal(
	batch_chunk('process', batch_from_table('source'), batch_to_sql('SELECT 1'), processor))
FROM unnest(ARRAY[
	'SELECT kind FROM items GROUP BY kind',
	'SELECT * FROM (SELECT sum(id) FROM items) total',
	'SELECT (SELECT max(items.id)) FROM items',
	'SELECT id, rank() OVER (ORDER BY name) FROM items',
	'SELECT DISTINCT ON (kind) * FROM items',
	'WITH few AS (SELECT * FROM items LIMIT 3) TABLE few',
	'SELECT * FROM (SELECT * FROM items OFFSET 1) rest',
	'SELECT kind FROM items UNION SELECT kind FROM kinds',
	'SELECT * FROM (SELECT kind FROM items EXCEPT ALL SELECT kind FROM kinds) rest',
	'SELECT kind FROM items UNION ALL SELECT kind FROM kinds',
	'SELECT a.id FROM items a JOIN items b USING (kind)',
	'WITH a AS (TABLE items) SELECT a.id FROM a, LATERAL (TABLE a) b',
	'SELECT id FROM items WHERE id > (SELECT avg(id) FROM items)',
	'SELECT * FROM kinds WHERE kind IN (SELECT kind FROM items)',
	'SELECT * FROM kinds LEFT JOIN items USING (kind)',
	'SELECT * FROM items FULL JOIN kinds USING (kind)',
	'SELECT * FROM kinds',
	'DELETE FROM kinds USING items',
	'WITH gone AS (DELETE FROM kinds) TABLE items',
	'SELECT * INTO copy FROM items',
	'TABLE items; TABLE items',
	'SELECT id, kind AS id FROM items',
	'SELECT missing FROM items',
	'SELECT params.missing FROM items',
	'SELECT item.id FROM items',
	'SELECT $1 FROM items']) processor;

-- The function behind "items" gives nothing away outside a step.
SELECT * FROM batchx.items() AS t(id int);

SELECT batch_drop('processing');
DROP TABLE public.items;
DROP SCHEMA processing CASCADE;
