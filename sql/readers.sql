-- batch_from_table, batch_from_query and batch_from_all read each row once.
SET client_min_messages = warning;
CREATE SCHEMA readers;
SET search_path = readers, public;

CREATE TABLE seen (n bigserial, item text);
CREATE TABLE outcomes (n serial, test text, items bigint, outcome text);

-- Reads at several chunk sizes and worker counts, and compares with a query.
-- With one worker the order must match too, as far as "ordered_by" gives one.
CREATE PROCEDURE try(test text, reader jsonb, query text, ordered_by text DEFAULT NULL,
					 sizes int[] DEFAULT '{1, 7, 50}')
LANGUAGE plpgsql AS $$
DECLARE
	size int;
	workers int;
	outcome text := 'ok';
	right_rows boolean;
	right_order boolean;
BEGIN
	FOREACH size IN ARRAY sizes LOOP
		workers := CASE WHEN size = sizes[2] THEN 3 ELSE 1 END;
		DELETE FROM seen;
		PERFORM batch_define('readers', batch_chunk('read', reader,
			batch_to_sql('INSERT INTO seen (item) SELECT i::text FROM items i'),
			chunk_size => size, workers => workers));
		COMMIT;
		CALL batch_run('readers');

		EXECUTE format('SELECT ARRAY(SELECT item FROM seen ORDER BY 1) =
							   ARRAY(SELECT q::text FROM (%s) q ORDER BY 1),
							   ARRAY(SELECT item FROM seen ORDER BY n) =
							   ARRAY(SELECT q::text FROM (%1$s) q ORDER BY %s)',
					   query, coalesce(ordered_by, '1'))
		INTO right_rows, right_order;
		IF NOT right_rows OR (NOT right_order AND workers = 1 AND ordered_by IS NOT NULL) THEN
			outcome := format('wrong %s at size %s',
							  CASE WHEN right_rows THEN 'order' ELSE 'rows' END, size);
		END IF;
	END LOOP;
	INSERT INTO outcomes (test, items, outcome) SELECT test, count(*), outcome FROM seen;
END
$$;

CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TYPE pair AS (a int, b text);
CREATE DOMAIN code AS varchar(8) CHECK (VALUE <> '');

CREATE TABLE shapes AS
SELECT i AS id,
	   nullif(i % 5, 0) AS few,
	   nullif(i % 4, 3) AS other,
	   md5(i::text)::uuid AS random,
	   (ARRAY['a', 'B', '', 'é', 'it''s', NULL])[i % 6 + 1] || repeat('x', i % 7) AS word,
	   (ARRAY['NaN', '-Infinity', '-0', '0', NULL, 0.1 + i * 1e-16::float8])[i % 6 + 1] AS float,
	   timestamptz '2027-03-04 05:06:07+00' + i % 40 * interval '1 microsecond' AS moment,
	   round(i % 9, i % 3) AS amount,
	   (enum_range(NULL::mood))[i % 4] AS mood,
	   CASE WHEN i % 9 > 0 THEN (nullif(i % 3, 0), nullif(i % 2, 0))::pair END AS pair,
	   ARRAY[date '2027-01-02' + i % 20] AS dates,
	   ('c' || i % 30)::code AS code
FROM generate_series(1, 60) i;

-- Keys of every kind, each with its index and no unique key to fall back on.
DO $$
DECLARE
	key text;
BEGIN
	FOREACH key IN ARRAY ARRAY['id', 'id DESC', 'few', 'few NULLS FIRST', 'random', 'word',
		'word COLLATE "POSIX"', 'float', 'moment', 'amount', 'mood', 'pair', 'dates', 'code',
		'few, other, id', 'few DESC, other, id DESC', 'few, other DESC NULLS LAST, word']
	LOOP
		EXECUTE format('CREATE INDEX shapes_key ON shapes (%s)', key);
		CALL try(key, batch_from_table('shapes', key => key), 'TABLE shapes',
				 CASE WHEN key ~ 'id' THEN key END);
		DROP INDEX shapes_key;
	END LOOP;
END
$$;

-- With no index the rows are staged, values of all those types included.
CALL try('no key', batch_from_table('shapes'), 'TABLE shapes');
CALL try('no index', batch_from_table('shapes', key => 'word, id'), 'TABLE shapes', 'word, id');

-- The default key is a fit index, the primary key for choice.
CREATE INDEX ON shapes (lower(word));
CREATE INDEX ON shapes (word text_pattern_ops);
CREATE INDEX ON shapes (random) WHERE few = 1;
CREATE INDEX ON shapes (few DESC, id);
CALL try('mixed index', batch_from_table('shapes'), 'TABLE shapes', 'few, id DESC');
ALTER TABLE shapes ADD PRIMARY KEY (id);
CALL try('primary key', batch_from_table('shapes'), 'TABLE shapes', 'id');
CALL try('staged by identity', batch_from_table('shapes', 'id > 5', 'moment, random'),
		 'SELECT * FROM shapes WHERE id > 5', 'moment, random');
CALL try('filter', batch_from_table('shapes', 'shapes.few = 2 OR id = 60 -- comment'),
		 'SELECT * FROM shapes WHERE few = 2 OR id = 60', 'id');
CALL try('nothing', batch_from_table('shapes', 'id < 0'), 'SELECT * FROM shapes WHERE false');

CREATE TABLE "Odd ""name""" (gone int, "Select" int PRIMARY KEY, c1 text, s text);
ALTER TABLE "Odd ""name""" DROP COLUMN gone;
INSERT INTO "Odd ""name""" SELECT i, i, i FROM generate_series(1, 20) i;
CALL try('odd names', batch_from_table('"Odd ""name"""'), 'TABLE "Odd ""name"""', '"Select"');

CREATE TABLE parts (id int PRIMARY KEY, few int) PARTITION BY HASH (id);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts SELECT id, few FROM shapes;
CALL try('partitions', batch_from_table('parts'), 'TABLE parts', 'id');

CREATE TABLE parent (id int PRIMARY KEY, side text);
CREATE TABLE child (PRIMARY KEY (id)) INHERITS (parent);
INSERT INTO parent SELECT id, 'parent' FROM shapes;
INSERT INTO child SELECT id, 'child' FROM shapes;
CALL try('inheritance', batch_from_table('parent'), 'TABLE parent');

CREATE VIEW joined AS SELECT s.word, s.id, p.few FROM shapes s JOIN parts p USING (id);
CALL try('view', batch_from_table('joined', key => 'id'), 'TABLE joined', 'id');
CALL try('view, no key', batch_from_table('joined'), 'TABLE joined');

CALL try('query', batch_from_query('SELECT word, id FROM shapes ORDER BY id DESC; -- all'),
		 'SELECT word, id FROM shapes', 'id DESC');
CALL try('keyed query', batch_from_query('SELECT * FROM joined WHERE id > 9', 'id'),
		 'SELECT * FROM joined WHERE id > 9', 'id');
CALL try('aggregate', batch_from_query('SELECT few, count(*) FROM shapes GROUP BY few', 'few'),
		 'SELECT few, count(*) FROM shapes GROUP BY few', 'few');
CALL try('window', batch_from_query('SELECT id, sum(id) OVER (ORDER BY id) FROM shapes', 'id'),
		 'SELECT id, sum(id) OVER (ORDER BY id) FROM shapes', 'id');
CALL try('all', batch_from_all(ARRAY[batch_from_table('parts'),
									 batch_from_table('parts', 'false'),
									 batch_from_query('SELECT id + 100 AS id, few FROM parts
													   ORDER BY 1')]),
		 'TABLE parts UNION ALL SELECT id + 100, few FROM parts', 'id');

-- A key value with more rows than a chunk should hold is still read in chunks.
CREATE TABLE skewed AS
SELECT i AS id, CASE WHEN i > 2000 THEN nullif(i / 1500, 2) ELSE -i END AS k
FROM generate_series(1, 6100) i;
CREATE INDEX ON skewed (k);
CALL try('skew', batch_from_table('skewed'), 'TABLE skewed', sizes => '{90, 100}');
ALTER TABLE skewed ADD PRIMARY KEY (id);
CALL try('skew, by identity', batch_from_table('skewed', key => 'k'), 'TABLE skewed',
		 sizes => '{90, 100}');

SELECT test, items, outcome FROM outcomes ORDER BY n;

CREATE VIEW last_step AS
SELECT status, read, chunks FROM batch_steps WHERE job = 'readers' ORDER BY run_id DESC LIMIT 1;

-- A chunk closes at about 16 MB, toasted values at their full size.
CREATE TABLE wide (id int PRIMARY KEY, k int, body text);
CREATE INDEX ON wide (k);
INSERT INTO wide SELECT i, 1, repeat('x', 1100000) FROM generate_series(1, 40) i;
SELECT batch_define('readers', batch_chunk('read', batch_from_table('wide'),
	batch_to_sql('SELECT FROM items'), chunk_size => 1000));
CALL batch_run('readers');
TABLE last_step;
SELECT batch_define('readers', batch_chunk('read', batch_from_table('wide', key => 'k'),
	batch_to_sql('SELECT FROM items'), chunk_size => 1000));
CALL batch_run('readers');
SELECT status, read, chunks >= 3 AS several FROM last_step;

-- A step does not read what it inserts, wherever in the key's order that falls.
CREATE TABLE growing (k int, generation int);
CREATE INDEX ON growing (k);
INSERT INTO growing SELECT nullif(i * 100, 2000), 0 FROM generate_series(1, 20) i;
SELECT batch_define('readers', batch_chunk('read', batch_from_table('growing'),
	batch_to_table('growing'), 'SELECT k + 1 AS k, generation + 1 AS generation FROM items',
	chunk_size => 1));
CALL batch_run('readers');
SELECT generation, count(*) FROM growing GROUP BY 1 ORDER BY 1;

-- The upper bound is fixed at the start, even if NULL sorts after it.
CREATE FUNCTION grow(k int) RETURNS void LANGUAGE plpgsql
AS 'BEGIN INSERT INTO growing VALUES (k + 5000, 2); END';
SELECT batch_define('readers', batch_chunk('read', batch_from_table('growing', 'k < 9000 OR k IS NULL'),
	batch_to_sql('SELECT grow(k) FROM items WHERE k IS NOT NULL'), chunk_size => 5));
CALL batch_run('readers');
SELECT status, read FROM last_step;

-- A reject's location is its key, or else its number.
SELECT batch_define('readers', ARRAY[
	batch_chunk('one column', batch_from_table('parts'),
		batch_to_sql('SELECT 1 / (id - 10) FROM items'), skip_limit => 1),
	batch_chunk('two columns', batch_from_table('shapes', key => 'few, id'),
		batch_to_sql('SELECT 1 / (id - 10) FROM items'), skip_limit => 1),
	batch_chunk('no key', batch_from_query('SELECT generate_series(20, 1, -1) AS id'),
		batch_to_sql('SELECT 1 / (id - 10) FROM items'), skip_limit => 1, chunk_size => 4)]);
CALL batch_run('readers');
SELECT step, location FROM batch_rejects WHERE job = 'readers' ORDER BY reject_id;

-- Parameters, and a restart that sees a row that was mended.
SELECT batch_define('readers', batch_chunk('read',
	batch_from_table('shapes', 'id <= params.top', 'moment, random'),
	batch_to_sql('SELECT 1 / (other + 1) FROM items'), chunk_size => 2), params => 'top int');
UPDATE shapes SET other = -1 WHERE id = 9;
\set VERBOSITY sqlstate
CALL batch_run('readers', '{"top": 12}');
\set VERBOSITY default
UPDATE shapes SET other = 1 WHERE id = 9;
CALL batch_run('readers', '{"top": 12}', if_failed => 'resume');
TABLE last_step;

-- Mistakes.
CREATE FUNCTION define(reader jsonb) RETURNS void LANGUAGE sql
AS $$SELECT batch_define('readers', batch_chunk('read', reader, batch_to_sql('SELECT')))$$;
CREATE TEMPORARY TABLE passing (id int);
\set SHOW_CONTEXT never
SELECT define(batch_from_table('nowhere'));
SELECT define(batch_from_table('seen_n_seq'));
SELECT define(batch_from_table('passing'));
SELECT define(batch_from_table('parts', key => 'di'));
SELECT define(batch_from_table('parts', key => 'id + 1'));
SELECT define(batch_from_table('parts', key => 'id LIMIT 1'));
SELECT define(batch_from_table('parts', 'fwe = 1'));
SELECT define(batch_from_table('parts', 'true) UNION SELECT 1, (2'));
SELECT define(batch_from_query('SELECT point(1, 2) AS p', 'p'));
SELECT define(batch_from_query('DELETE FROM parts RETURNING *'));
SELECT define(batch_from_query('WITH d AS (DELETE FROM parts RETURNING *) TABLE d'));
SELECT define(batch_from_query('SELECT 1; SELECT 2'));
SELECT define(batch_from_query('SELECT'));
SELECT define(batch_from_query('SELECT ROW(1, 2) AS r'));
SELECT define(batch_from_all('{}'));
SELECT define(batch_from_all(ARRAY[batch_from_table('parts'), batch_from_table('parent')]));

SELECT batch_drop('readers');
DROP SCHEMA readers CASCADE;
