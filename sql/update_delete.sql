-- batch_update and batch_delete change exactly the rows that reach them.
SET client_min_messages = warning;
CREATE SCHEMA changes;
SET search_path = changes, public;
\set SHOW_CONTEXT never

CREATE PROCEDURE run(reader jsonb, writer jsonb, processor text DEFAULT NULL,
					 skip_limit int DEFAULT 0, size int DEFAULT 7)
LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch_define('changes', batch_chunk('change', reader, writer, processor,
		chunk_size => size, workers => 2, skip_limit => skip_limit));
	COMMIT;
	CALL batch_run('changes', if_failed => 'new');
END
$$;

CREATE VIEW last_step AS
SELECT status, read, written, filtered, skipped, sqlstate, error
FROM batch_steps WHERE job = 'changes' ORDER BY run_id DESC LIMIT 1;

-- The same rows, stored in every way that needs its own means of finding them again.
CREATE TABLE model AS
SELECT i AS id, nullif(i % 4, 0) AS k, 0 AS n, ''::text AS note FROM generate_series(1, 40) i;
CREATE TABLE keyed (LIKE model, PRIMARY KEY (id), CHECK (n < 100));
CREATE TABLE repeating (LIKE model, CHECK (n < 100));
CREATE INDEX ON repeating (k);
CREATE TABLE heap (LIKE model, CHECK (n < 100));
CREATE TABLE parts (LIKE keyed INCLUDING ALL) PARTITION BY HASH (id);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE loose (LIKE repeating INCLUDING ALL) PARTITION BY RANGE (id);
CREATE TABLE loose_0 PARTITION OF loose FOR VALUES FROM (0) TO (20);
CREATE TABLE loose_1 PARTITION OF loose DEFAULT;
CREATE TABLE behind (LIKE keyed INCLUDING ALL);
CREATE VIEW viewed AS TABLE behind;
CREATE TABLE archive (LIKE model, UNIQUE (id));

CREATE TABLE outcomes (n serial, test text, differing text[]);

-- Runs a step on each of them, and lists those that do not end up as "wanted" has it.
CREATE PROCEDURE try(test text, writer jsonb, wanted text, processor text DEFAULT NULL,
					 filter text DEFAULT NULL, skip_limit int DEFAULT 0)
LANGUAGE plpgsql AS $$
DECLARE
	relation text;
	key text;
	same boolean;
	differing text[] := '{}';
BEGIN
	FOR relation, key IN VALUES ('keyed', NULL), ('keyed', 'k'), ('repeating', NULL),
		('heap', NULL), ('heap', 'k'), ('parts', NULL), ('loose', NULL), ('viewed', 'k, id')
	LOOP
		EXECUTE format('DELETE FROM %s; INSERT INTO %1$s TABLE model', relation);
		DELETE FROM archive;
		INSERT INTO archive (id) VALUES (13);
		CALL run(batch_from_table(relation, filter, key), writer, processor, skip_limit);
		EXECUTE format('SELECT ARRAY(SELECT t::text FROM %s t ORDER BY 1) =
							   ARRAY(SELECT t::text FROM (%s) t ORDER BY 1)', relation, wanted)
		INTO same;
		IF NOT same THEN
			differing := differing || concat_ws(' by ', relation, key);
		END IF;
	END LOOP;
	INSERT INTO outcomes (test, differing) VALUES (test, differing);
END
$$;

CALL try('backfill', batch_update('n = n + id -- once'), 'SELECT id, k, id, note FROM model');
CALL try('changes its own filter', batch_update('n = n + 1'),
		 'SELECT id, k, (id % 3 > 0)::int, note FROM model', filter => 'n < 2 AND id % 3 > 0');
CALL try('processor drops and repeats', batch_update('n = n + 1'),
		 'SELECT id, k, (id % 3 > 0)::int, note FROM model',
		 'SELECT g FROM items, generate_series(1, id % 3) g');
CALL try('values from the processor',
		 batch_update('n = n + item.n + items . "n", note = label || ''item.n'''),
		 'SELECT id, k, 2 * id, id || ''item.n'' FROM model',
		 'SELECT id AS n, id::text AS label FROM items');
CALL try('bad items', batch_update('n = CASE WHEN id % 9 = 0 THEN 100 ELSE n + 1 END'),
		 'SELECT id, k, (id % 9 > 0)::int, note FROM model', skip_limit => 4);
CALL try('twice, then purge',
		 batch_to_all(ARRAY[batch_update('n = n + 1'), batch_update('n = n + 10'),
							batch_to_if('id > 30', batch_delete())]),
		 'SELECT id, k, 11, note FROM model WHERE id <= 30');
CALL try('purge', batch_delete(), 'SELECT * FROM model WHERE k IS DISTINCT FROM 2',
		 filter => 'k = 2');
CALL try('move leaves what is filtered or rejected',
		 batch_to_all(ARRAY[batch_to_table('archive'), batch_delete()]),
		 'SELECT * FROM model WHERE id % 10 = 0 OR id = 13',
		 'SELECT * FROM items WHERE id % 10 > 0', skip_limit => 1);
CALL try('move leaves what is not stored',
		 batch_to_all(ARRAY[batch_to_table('archive', on_conflict => 'ignore'), batch_delete()]),
		 'SELECT * FROM model WHERE id = 13');
SELECT test, differing FROM outcomes ORDER BY n;

-- One key value with many rows, with and without a primary key to tell them apart.
CREATE TABLE skewed AS SELECT i AS id, i / 3000 AS k, 0 AS n FROM generate_series(1, 6010) i;
CREATE INDEX ON skewed (k);
CALL run(batch_from_table('skewed'), batch_update('n = n + 1'), size => 100);
ALTER TABLE skewed ADD PRIMARY KEY (id);
CALL run(batch_from_table('skewed', key => 'k'), batch_update('n = n + 1'), size => 100);
CALL run(batch_from_table('skewed', key => 'k'), batch_update('n = n + 1, id = id + 10000'));
SELECT n, count(*), min(id), max(id) FROM skewed GROUP BY n;

-- Rows of a view that share a key are changed together, or not at all.
INSERT INTO behind SELECT * FROM model ON CONFLICT DO NOTHING;
CALL run(batch_from_table('viewed', 'id > 8', 'k'), batch_update('n = n + 1'));
SELECT n, count(*) FROM behind GROUP BY n ORDER BY n;
\set VERBOSITY sqlstate
CALL run(batch_from_table('viewed', 'k = 1', 'k'), batch_delete(), 'SELECT id FROM items WHERE id = 5');
TABLE last_step;
CALL run(batch_from_table('viewed', 'k = 1', 'k'), batch_update('n = item.id'));
TABLE last_step;

-- A row that may be read but not deleted fails the move, and is no item to skip.
CREATE ROLE regress_mover LOGIN;
GRANT USAGE ON SCHEMA changes TO regress_mover;
GRANT SELECT, DELETE ON behind TO regress_mover;
GRANT INSERT ON archive TO regress_mover;
ALTER TABLE behind ENABLE ROW LEVEL SECURITY;
CREATE POLICY reads ON behind FOR SELECT USING (true);
CREATE POLICY deletes ON behind FOR DELETE USING (id <> 15);
TRUNCATE archive;
SELECT batch_define('changes', batch_chunk('move', batch_from_table('behind'),
	batch_to_all(ARRAY[batch_to_table('archive'), batch_delete()]),
	chunk_size => 10, skip_limit => 5), owner => 'regress_mover');
CALL batch_run('changes', if_failed => 'new');
TABLE last_step;
SELECT (SELECT count(*) FROM behind) AS kept, (SELECT count(*) FROM archive) AS moved;
\set VERBOSITY default
SELECT batch_drop('changes');

-- A value that fails a backfill is named by its key.
CREATE TABLE digits AS SELECT i AS id, nullif(i, 5)::text AS t, 0 AS n FROM generate_series(1, 9) i;
ALTER TABLE digits ADD PRIMARY KEY (id);
\set VERBOSITY sqlstate
CALL run(batch_from_table('digits'), batch_update($$n = coalesce(t, 'x')::int$$));
SELECT split_part(error, E'\n', 1) AS error FROM last_step;
CREATE TABLE digit_uses (id int REFERENCES digits);
INSERT INTO digit_uses VALUES (6);
CALL run(batch_from_table('digits'), batch_delete());
SELECT substring(error FROM '\(at .*?\)') AS place FROM last_step;

-- A move does not let a table's key to itself take or change rows that it has yet to store.
CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree ON DELETE CASCADE);
CREATE TABLE chain (id int PRIMARY KEY, parent int REFERENCES chain ON DELETE SET NULL)
	PARTITION BY RANGE (id);
CREATE TABLE chain_all PARTITION OF chain DEFAULT;
CREATE TABLE felled (LIKE tree);
INSERT INTO tree SELECT i, nullif(i - 1, 0) FROM generate_series(1, 20) i;
INSERT INTO chain TABLE tree;
CREATE PROCEDURE fell(reader jsonb) LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch_define('changes', batch_chunk('change', reader,
		batch_to_all(ARRAY[batch_to_table('felled'), batch_delete()]), chunk_size => 7));
	COMMIT;
	CALL batch_run('changes', if_failed => 'new');
END
$$;
CALL fell(batch_from_table('tree'));
SELECT written, error FROM last_step;
CALL fell(batch_from_table('tree', 'id < 3'));
CALL fell(batch_from_table('chain'));
CALL fell(batch_from_table('tree', key => 'id DESC'));
CALL fell(batch_from_table('chain', 'id < 3'));
SELECT (SELECT count(*) FROM tree) AS tree, (SELECT count(*) FROM chain) AS chain,
	   count(*) AS felled, count(parent) AS with_parent FROM felled;
CREATE TABLE grove (id int PRIMARY KEY, parent int REFERENCES grove ON DELETE CASCADE)
PARTITION BY RANGE (id);
CREATE TABLE copse PARTITION OF grove DEFAULT;
INSERT INTO grove SELECT i, nullif(i - 1, 0) FROM generate_series(1, 20) i;
CALL fell(batch_from_table('copse'));
CREATE VIEW glade AS TABLE grove;
CALL fell(batch_from_table('glade', key => 'id'));
SELECT count(*) FROM grove;
-- Nor does it let a key from its target take the copies.
TRUNCATE felled;
ALTER TABLE felled ADD FOREIGN KEY (id) REFERENCES chain ON DELETE CASCADE;
CALL fell(batch_from_table('chain', key => 'id DESC'));
SELECT count(*) FROM chain;
\set VERBOSITY default

-- A purge may find that its own cascade has been there first.
CREATE TABLE bush (id int PRIMARY KEY, parent int REFERENCES bush ON DELETE CASCADE);
CREATE TABLE nest (bush int REFERENCES bush);
INSERT INTO bush VALUES (1, NULL), (2, NULL), (3, 1), (4, 1);
INSERT INTO bush SELECT generate_series(5, 20);
INSERT INTO nest VALUES (2);
CALL run(batch_from_table('bush'), batch_delete(), skip_limit => 1);
TABLE bush;

-- Rows are numbered in the order of their key, not as they are stored.
CREATE TABLE numbered (id int PRIMARY KEY, n int);
INSERT INTO numbered SELECT generate_series(20, 1, -1);
CREATE SEQUENCE numbers;
SELECT batch_define('numbering', batch_chunk('number', batch_from_table('numbered'),
	batch_update($$n = nextval('numbers')$$), chunk_size => 7));
CALL batch_run('numbering');
SELECT bool_and(n = id) FROM numbered;

-- A row whose key the step's own SQL raises is not read again.
CREATE INDEX ON numbered (n);
CALL run(batch_from_table('numbered', key => 'n'),
		 batch_to_sql('UPDATE numbered t SET n = t.n + 4 FROM items WHERE items.id = t.id'), size => 2);
SELECT bool_and(n = id + 4) FROM numbered;

-- A key may be a domain over an enum.
CREATE TYPE size AS ENUM ('small', 'medium', 'large');
CREATE DOMAIN stocked AS size;
CREATE TABLE sizes (size stocked PRIMARY KEY, n int) PARTITION BY LIST (size);
CREATE TABLE all_sizes PARTITION OF sizes DEFAULT;
INSERT INTO sizes SELECT unnest(enum_range(NULL::size)), 0;
CALL run(batch_from_table('sizes'), batch_update('n = n + 1'), size => 1);
SELECT sum(n) FROM sizes;

-- Mistakes.
CREATE TABLE derived (a int, b int GENERATED ALWAYS AS (a + 1) STORED PRIMARY KEY);
CREATE MATERIALIZED VIEW frozen AS TABLE model;
CREATE FOREIGN DATA WRAPPER changes_wrapper;
CREATE SERVER changes_server FOREIGN DATA WRAPPER changes_wrapper;
CREATE TABLE scattered (id int) PARTITION BY LIST (id);
CREATE FOREIGN TABLE remote PARTITION OF scattered DEFAULT SERVER changes_server;
CALL run(batch_from_table('keyed'), batch_update('n = 1, id = id + 1'));
CALL run(batch_from_table('repeating'), batch_update('(n, k) = (1, 2)'));
CALL run(batch_from_table('derived'), batch_update('a = a + 1'));
CALL run(batch_from_table('keyed'), batch_update('n = 1 WHERE id = 2'));
CALL run(batch_from_table('keyed'), batch_update('n = 1; DROP TABLE model'));
CALL run(batch_from_table('keyed'), batch_update('m = 1'));
CALL run(batch_from_table('keyed'), batch_update('n = item.m'));
CALL run(batch_from_query('TABLE keyed', 'id'), batch_delete());
CALL run(batch_from_table('SELECT * FROM keyed'), batch_delete());
CALL run(batch_from_table('viewed'), batch_delete());
CALL run(batch_from_table('frozen'), batch_delete());
CALL run(batch_from_table('remote'), batch_delete());
CALL run(batch_from_table('scattered'), batch_delete());

DROP SCHEMA changes CASCADE;
DROP FOREIGN DATA WRAPPER changes_wrapper CASCADE;
DROP ROLE regress_mover;
