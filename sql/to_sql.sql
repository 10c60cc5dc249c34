-- batch_to_sql, batch_to_all and batch_to_if.
\i test/lib/step.psql
CREATE SCHEMA writing;
SET search_path = writing, public;

CREATE TABLE source (id int PRIMARY KEY, kind int);
CREATE TABLE log (place serial, entry text);
CREATE VIEW entries AS SELECT string_agg(entry, ' ' ORDER BY place) AS entries FROM log;
CREATE PROCEDURE write(writer jsonb, skip_limit int DEFAULT NULL, processor text DEFAULT NULL)
LANGUAGE plpgsql AS $$
BEGIN
	TRUNCATE source, log;
	INSERT INTO source SELECT id, nullif(id % 3, 0) FROM generate_series(1, 6) id;
	CALL pg_temp.run_step(batch_chunk('write', batch_from_table('source'), writer, processor,
									  chunk_size => 4, skip_limit => skip_limit));
END $$;

\pset tuples_only on
\pset format unaligned

-- A statement runs once a chunk, and may read the items as often and in any way it likes.
CALL write(batch_to_sql('INSERT INTO log (entry) SELECT array_agg(id) FROM items'));
TABLE entries;
CALL write(batch_to_sql($$INSERT INTO log (entry)
	SELECT a.id || '=' || (SELECT max(b.id) FROM items b WHERE b.kind = a.kind) FROM items a$$));
TABLE entries;

CREATE TABLE totals (kind int PRIMARY KEY, total int);
CALL write(batch_to_sql($$MERGE INTO totals t
	USING (SELECT kind, sum(id) FROM items WHERE kind > 0 GROUP BY 1) i ON t.kind = i.kind
	WHEN MATCHED THEN UPDATE SET total = total + sum
	WHEN NOT MATCHED THEN INSERT VALUES (kind, sum)$$));
CALL write(batch_to_sql($$WITH gone AS (DELETE FROM totals USING items WHERE id = 5
										AND totals.kind = items.kind RETURNING total)
	INSERT INTO log (entry) SELECT total FROM gone$$));
TABLE entries;
CALL write(batch_to_sql('UPDATE totals SET total = -id FROM items WHERE id = 6'));
TABLE totals;

-- Or once an item, in order, each seeing what the one before did.
CREATE PROCEDURE note(id int, kind int, places INOUT int DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
	IF kind = 2 AND id > 2 THEN
		RAISE EXCEPTION 'item % is no good', id;
	END IF;
	INSERT INTO log (entry) SELECT id || ':' || count(*) FROM log;
END $$;
CALL write(batch_to_sql('CALL note(item.id, item.kind)', per => 'item'), skip_limit => 1);
TABLE entries;
SELECT item, error FROM pg_temp.rejects;
CALL write(batch_to_sql('CALL note(item.id, item.kind)', per => 'item'));
TABLE entries;
CALL write(batch_to_sql('INSERT INTO log (entry) SELECT to_jsonb(item) FROM items WHERE id < 3',
						per => 'item'));
TABLE entries;

-- A chunk is one transaction, which a procedure cannot end.
CREATE PROCEDURE commits() LANGUAGE plpgsql AS 'BEGIN COMMIT; END';
CALL write(batch_to_sql('CALL commits()'));

-- An item is written if any writer took it.  NULL does not meet a condition.
CREATE FUNCTION to_log(tag text) RETURNS jsonb
	RETURN batch_to_sql(format('INSERT INTO log (entry) SELECT %L || id FROM items', tag));
CALL write(batch_to_all(ARRAY[batch_to_if('kind = 1', to_log('a')),
							  batch_to_if('kind > 0 -- either', batch_to_if('id > 3', to_log('b')))]));
TABLE entries;

-- A bad item is undone in every writer.
CREATE TABLE archive (id int PRIMARY KEY, kind int CHECK (id <> 2));
CALL write(batch_to_all(ARRAY[to_log(''), batch_to_table('archive')]), skip_limit => 1);
TABLE entries;

-- A move leaves the rows that were not stored: by a conflict, a trigger or a rule.
CREATE VIEW places AS SELECT (SELECT array_agg(id ORDER BY id) FROM source) AS source,
							 (SELECT array_agg(id ORDER BY id) FROM archive) AS archive;
ALTER TABLE archive DROP CONSTRAINT archive_id_check;
DELETE FROM archive WHERE id <> 3;
CALL write(batch_to_all(ARRAY[batch_to_table('archive', 'ignore'), batch_delete()]));
TABLE places;

CREATE FUNCTION drop_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER picky BEFORE INSERT ON archive FOR EACH ROW WHEN (NEW.id = 5)
	EXECUTE FUNCTION drop_row();
DELETE FROM archive WHERE id > 3;
CALL write(batch_to_all(ARRAY[batch_to_table('archive', 'update'), batch_delete()]));
TABLE places;

TRUNCATE archive;
CALL write(batch_to_all(ARRAY[
	batch_to_if('true', batch_to_all(ARRAY[to_log(''), batch_to_table('archive')])),
	batch_to_if('id > 1', batch_delete())]));
TABLE places;

-- It leaves those that the processor filtered, too.
TRUNCATE archive;
CALL write(batch_to_all(ARRAY[batch_to_table('archive'), batch_delete()]),
		   processor => 'SELECT * FROM items WHERE id > 3');
TABLE places;

-- The order of the writers does not matter.
TRUNCATE archive;
CALL write(batch_to_all(ARRAY[batch_delete(), batch_to_table('archive')]));
TABLE places;

DROP TRIGGER picky ON archive;

-- Nor does it delete a row that meets no writer's condition, unless it has a condition itself.
TRUNCATE archive;
CALL write(batch_to_all(ARRAY[batch_to_if('kind = 1', batch_to_table('archive')),
	batch_to_if('kind <> 1', batch_to_table('archive')), batch_delete()]));
TABLE places;
TRUNCATE archive;
CALL write(batch_to_all(ARRAY[batch_delete(), batch_to_if('kind = 1', batch_to_table('archive'))]));
TABLE places;
TRUNCATE archive;
CALL write(batch_to_all(ARRAY[batch_to_if('kind = 1', batch_to_table('archive')),
	batch_to_if('true', batch_delete())]));
TABLE places;

-- An update stores nothing, and a delete in a list of its own has no condition.
TRUNCATE archive;
CALL write(batch_to_all(ARRAY[batch_update('kind = kind'),
	batch_to_if('kind = 1', batch_to_table('archive')), batch_delete()]));
TABLE places;
TRUNCATE archive;
CALL write(batch_to_all(ARRAY[batch_to_all(ARRAY[batch_to_if('kind = 1', batch_to_table('archive')),
	batch_to_if('kind = 2', batch_update('kind = 3'))]), batch_delete()]));
TABLE places;
SELECT id FROM source WHERE kind = 3 ORDER BY id;
TRUNCATE archive;
CALL write(batch_to_all(ARRAY[batch_to_if('kind = 1', batch_to_table('archive')),
	batch_to_all(ARRAY[batch_delete()])]));
TABLE places;
TRUNCATE archive;
CALL write(batch_to_all(ARRAY[batch_to_if('kind = 1', batch_update('kind = 3')), batch_delete()]));
TABLE places;
SELECT pg_temp.refusal(batch_chunk('write', batch_from_table('source'),
	batch_to_all(ARRAY[batch_to_if('kind = 2', batch_delete()),
		batch_to_if('kind = 1', batch_to_table('archive')), batch_delete()])));

TRUNCATE archive;
CREATE RULE picky AS ON INSERT TO archive WHERE NEW.id = 2 DO INSTEAD NOTHING;
CALL write(batch_to_all(ARRAY[batch_to_table('archive'), batch_delete()]));
TABLE places;

-- Mistakes
SELECT pg_temp.refusal(batch_chunk('write', batch_from_table('source'), writer))
FROM unnest(ARRAY[
	batch_to_sql(''),
	batch_to_sql('SELECT 1; SELECT 2'),
	batch_to_sql('SELEKT 1'),
	batch_to_sql('COMMIT'),
	batch_to_sql('COPY log FROM STDIN'),
	batch_to_sql('SELECT 1', per => 'row'),
	batch_to_sql('CALL note(item.id, item.kind)'),
	batch_to_sql('CALL note(item.id, item.sort)', per => 'item'),
	batch_to_all('{}'),
	batch_to_all(ARRAY[batch_from_table('source')]),
	batch_to_if('id', to_log('')),
	batch_to_if('sort = 1', to_log('')),
	batch_to_if('id > 1, true', to_log('')),
	batch_to_if('true) OR (false', to_log('')),
	batch_to_if('id > (SELECT avg(id) FROM items)', to_log(''))]) writer;

\set SHOW_CONTEXT never
SELECT batch_define('writing', batch_chunk('write', batch_from_table('source'),
	batch_to_sql('INSERT INTO log (entry) SELECT id FROM source')));
SELECT batch_define('writing', batch_chunk('write', batch_from_table('source'),
	batch_to_sql('DELETE FROM log WHERE place > lowest')), params => 'lowest int');

SELECT batch_drop('writing');
DROP SCHEMA writing CASCADE;
