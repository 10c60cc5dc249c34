-- A source that is altered between two chunks.
\set schema altered
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/engine.sql
\set ECHO all
\set SHOW_CONTEXT never

CREATE TABLE orders (id int PRIMARY KEY, amount int);
CREATE TABLE names (id int PRIMARY KEY, name text);
CREATE TABLE copied (id int, amount text, name text);
INSERT INTO orders SELECT i, i FROM generate_series(1, 6) i;
INSERT INTO names SELECT i, 'n' || i FROM generate_series(1, 6) i;

-- Copies a chunk, whose last act is the change, and then the rest.
CREATE FUNCTION alter_once() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	IF (SELECT count(*) FROM copied) = 2 THEN
		EXECUTE batch_param('change');
	END IF;
END $$;
CREATE PROCEDURE copy(reader jsonb, change text) LANGUAGE plpgsql AS $$
BEGIN
	TRUNCATE copied;
	PERFORM batch_define('altered', params => 'change text', steps => batch_chunk('copy', reader,
		batch_to_all(ARRAY[batch_to_table('copied'), batch_to_sql('SELECT alter_once()')]),
		chunk_size => 2));
	CALL play('altered', jsonb_build_object('change', change));
END $$;

-- A new column does not take the place of the next.
CALL copy(batch_from_query('SELECT o.*, name FROM orders o JOIN names USING (id)', key => 'id'),
		  'ALTER TABLE orders ADD note text');
SELECT string_agg(name, ' ' ORDER BY id) FROM copied;
ALTER TABLE orders DROP note;

-- A value of a new type is not read as one of the old.
CALL copy(batch_from_table('orders'), 'ALTER TABLE orders ALTER amount TYPE text');
CALL replay('altered');
SELECT string_agg(amount, ' ' ORDER BY id) FROM copied;

-- A staged row is a copy, and its errors say what can be done about that.
CREATE TYPE mood AS ENUM ('glad');
CREATE TABLE moods AS SELECT n, 'glad'::mood FROM generate_series(1, 4) n;
SELECT batch_define('altered', batch_chunk('copy', batch_from_table('moods'),
	batch_to_sql('SELECT 1 / (n - 3) FROM items'), chunk_size => 2));
CALL play('altered');
ALTER TYPE mood RENAME VALUE 'glad' TO 'happy';
CALL replay('altered');

SET client_min_messages = warning;
SELECT batch_drop('altered');
DROP SCHEMA altered CASCADE;
