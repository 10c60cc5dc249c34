-- batch_to_table: columns, conversion, conflicts and kinds of target.
\i test/lib/step.psql
CREATE SCHEMA inserting;
SET search_path = inserting, public;
SET DateStyle = 'ISO, MDY';

CREATE PROCEDURE load(query text, writer jsonb, chunk_size int DEFAULT NULL,
					  skip_limit int DEFAULT NULL) LANGUAGE plpgsql AS $$
BEGIN
	CALL pg_temp.run_step(batch_chunk('load', batch_from_query(query), writer,
									  chunk_size => chunk_size, skip_limit => skip_limit));
END $$;
CREATE FUNCTION refusal(query text, writer jsonb) RETURNS text LANGUAGE sql
	AS $$SELECT pg_temp.refusal(batch_chunk('load', batch_from_query(query), writer))$$;

-- Columns match by name.  The others get their defaults, and generated ones are computed.
CREATE TABLE "Odd Names" (
	id int GENERATED ALWAYS AS IDENTITY, "Full Name" text, "select" int DEFAULT 7,
	twice int GENERATED ALWAYS AS (id * 2) STORED);
CALL load($$SELECT 'Ann' AS full_name$$, batch_to_table('"Odd Names"'));
CALL load($$SELECT 0 AS twice, NULL::int AS select, 40 AS id$$,
		  batch_to_table('inserting."Odd Names"'));
TABLE "Odd Names";

-- Text goes into typed columns by the reader's rules: nothing is guessed.
CREATE TYPE mood AS ENUM ('calm', 'cross');
CREATE DOMAIN price AS numeric(6,2) CHECK (VALUE > 0);
CREATE TABLE typed (n int, day date, cost price, mood mood, tags text[], doc jsonb, code char(2));
CALL load($$SELECT * FROM (VALUES
		(' 1 ', '2027-03-04', '1.505', 'calm', '{a,b}', '{"a": 1}', 'ab'),
		('', '', NULL, NULL, NULL, NULL, ''),
		('x', NULL, NULL, NULL, NULL, NULL, NULL),
		('4', '03/04/2027', NULL, NULL, NULL, NULL, NULL),
		('5', NULL, '1,50', NULL, NULL, NULL, NULL),
		('6', NULL, '-1', NULL, NULL, NULL, NULL),
		('7', NULL, NULL, 'glad', NULL, NULL, NULL),
		('8', NULL, NULL, NULL, NULL, NULL, 'abc')) v(n, day, cost, mood, tags, doc, code)$$,
	batch_to_table('typed'), skip_limit => 10);
TABLE typed;
SELECT item->>'n' AS n, phase, sqlstate, error FROM pg_temp.rejects ORDER BY 1;

-- Conflicts
CREATE TABLE stock (id int PRIMARY KEY, amount numeric, note json, code text UNIQUE);
INSERT INTO stock VALUES (1, 1.0, '{}', 'a'), (2, 2, '{}', 'b'), (3, 3, '{}', 'c');
CALL load('SELECT 3 AS id', batch_to_table('stock'));
CALL load('SELECT generate_series(2, 3) AS id', batch_to_table('stock'), skip_limit => 1);
CALL load($$SELECT * FROM (VALUES (3, 'x'), (4, 'a'), (5, 'e'), (5, 'f')) v(id, code)$$,
		  batch_to_table('stock', 'ignore'));
CALL load($$SELECT 6 AS id, 'a' AS code$$, batch_to_table('stock', 'ignore', 'id'));

-- An update sets the supplied columns.  The last item wins, and an unchanged row is left alone.
CREATE TABLE places AS SELECT id, ctid AS place FROM stock;
CALL load($$SELECT id, amount, '{}'::json AS note
			FROM (VALUES (1, 1.00), (2, 2), (3, 30), (7, 70), (3, 31), (7, 71)) v(id, amount)$$,
		  batch_to_table('stock', 'update'));
SELECT stock.*, stock.ctid = place AS untouched FROM stock LEFT JOIN places USING (id) ORDER BY id;

-- With only the key there is nothing to set, and without the primary key another one serves.
CALL load('SELECT generate_series(7, 8) AS id', batch_to_table('stock', 'update'));
CREATE TABLE people (id serial PRIMARY KEY, email text UNIQUE, name text);
CALL load($$SELECT 'a@x' AS email, name FROM unnest('{Ann,Anne}'::text[]) name$$,
		  batch_to_table('people', 'update'));
CREATE UNIQUE INDEX ON people (lower(name));
CALL load($$SELECT 'ANNE' AS name$$, batch_to_table('people', 'update', 'lower(name)'));
TABLE people;

-- Views: plain, with a check option, with a trigger; and rules.
CREATE TABLE base (id int PRIMARY KEY, label text DEFAULT 'base');
CREATE VIEW low AS SELECT id AS n, label FROM base WHERE id < 4 WITH CHECK OPTION;
CALL load('SELECT generate_series(1, 2) AS n', batch_to_table('low'));
CALL load($$SELECT generate_series(2, 3) AS n, 'view' AS label$$,
		  batch_to_table('low', 'update', 'n'));
CALL load('SELECT 4 AS n', batch_to_table('low'));
CREATE VIEW odd AS SELECT DISTINCT id FROM base;
CREATE FUNCTION store_odd() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO base SELECT NEW.id, 'trigger' WHERE NEW.id % 2 = 1;
	RETURN CASE WHEN FOUND THEN NEW END;
END $$;
CREATE TRIGGER store INSTEAD OF INSERT ON odd FOR EACH ROW EXECUTE FUNCTION store_odd();
CALL load('SELECT generate_series(5, 7) AS id', batch_to_table('odd'));
CREATE TABLE ruled (id int);
CREATE RULE copy AS ON INSERT TO ruled DO ALSO INSERT INTO base VALUES (NEW.id, 'rule');
CALL load('SELECT generate_series(8, 9) AS id', batch_to_table('ruled'));
SELECT * FROM base ORDER BY id;

-- A table that is altered in mid-run is planned anew.
CREATE TABLE growing (id int);
CALL load('SELECT generate_series(1, 4) AS id', chunk_size => 2, writer => batch_to_all(ARRAY[
	batch_to_table('growing'),
	batch_to_sql('ALTER TABLE growing ADD IF NOT EXISTS late int, ALTER late SET DEFAULT 1')]));
TABLE growing;

-- Mistakes
SELECT batch_define('inserting',
	batch_chunk('load', batch_from_query('SELECT 1 AS number'), batch_to_table('base')));
SELECT batch_define('inserting',
	batch_chunk('load', batch_from_query('SELECT 1 AS id'), batch_to_table('growing', 'update')));
CREATE TEMP TABLE passing (id int);
\pset tuples_only on
\pset format unaligned
SELECT refusal('SELECT 1 AS id', writer) FROM unnest(ARRAY[
	batch_to_table('missing'),
	batch_to_table('base; DROP TABLE base'),
	batch_to_table('base_pkey'),
	batch_to_table('passing'),
	batch_to_table('base', 'replace'),
	batch_to_table('base', conflict_key => 'id'),
	batch_to_table('base', 'update', 'label'),
	batch_to_table('base', 'update', 'missing'),
	batch_to_table('base', 'ignore', 'id) DO NOTHING --')]) writer;
SELECT refusal('SELECT now() AS id', batch_to_table('base'));
SELECT refusal('SELECT 1 AS id, 2 AS "ID"', batch_to_table('base'));

-- Privileges are checked when the job is defined.
CREATE ROLE regress_inserter LOGIN;
GRANT USAGE ON SCHEMA inserting TO regress_inserter;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO regress_inserter;
GRANT INSERT (id) ON base TO regress_inserter;
SELECT batch_drop('inserting');
SET ROLE regress_inserter;
SELECT refusal($$SELECT 20 AS id, 'x' AS label$$, batch_to_table('base'));
SELECT refusal('SELECT 20 AS id', batch_to_table('growing'));
SELECT refusal('SELECT 20 AS id', batch_to_sql('DELETE FROM base'));
SELECT refusal('SELECT 20 AS id', batch_to_sql('SELECT pg_reload_conf()'));
CALL load('SELECT 20 AS id', batch_to_table('base'));
RESET ROLE;

SELECT batch_drop('inserting');
DROP OWNED BY regress_inserter;
DROP ROLE regress_inserter;
DROP SCHEMA inserting CASCADE;
