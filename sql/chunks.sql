-- Chunk steps: failing, resuming, skipping and pacing.  Counts are read/written/filtered/skipped.
\set schema chunks
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/engine.sql
\set ECHO all

CREATE TABLE src (id int PRIMARY KEY, v text);
INSERT INTO src SELECT g, g FROM generate_series(1, 100) g;
CREATE TABLE parent (id int PRIMARY KEY);
INSERT INTO parent SELECT g FROM generate_series(1, 100) g WHERE g <> 70;
ANALYZE src, parent;
CREATE TABLE dst (id int PRIMARY KEY REFERENCES parent DEFERRABLE INITIALLY DEFERRED, v int CHECK (v <> 50));
CREATE FUNCTION vet() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	IF NEW.id = 60 THEN
		RAISE 'not sixty';
	END IF;
	RETURN NEW;
END $$;
CREATE TRIGGER vet AFTER INSERT ON dst FOR EACH ROW EXECUTE FUNCTION vet();
UPDATE src SET v = 'x' WHERE id = 35;
CREATE FUNCTION load(skip_limit int DEFAULT 0, chunk_size int DEFAULT 10, skip_on text DEFAULT NULL,
	target text DEFAULT 'dst', workers int DEFAULT 1) RETURNS jsonb
	RETURN batch_chunk('load', batch_from_table('src'), batch_to_table(target),
		'SELECT id, v::int FROM items WHERE id > 5', chunk_size, workers, skip_limit, skip_on);

-- a failed run keeps what it committed, and a higher skip_limit applies at a restart
SELECT batch_define('chunks_load', load());
CALL play('chunks_load');
SELECT count(*), max(id) FROM dst;
SELECT batch_define('chunks_load', load(2));
CALL replay('chunks_load');
SELECT batch_define('chunks_load', load(9, skip_on => 'raise_exception'));
CALL replay('chunks_load');
SELECT batch_define('chunks_load', load(4));
CALL replay('chunks_load');

-- an item may fail in the processor, on a constraint, in a trigger or at commit
SELECT phase, location, item, sqlstate, split_part(error, E'\n', 1) FROM batch_rejects WHERE job = 'chunks_load';
SELECT count(*), count(DISTINCT id) FROM dst;
SELECT chunks, percent, progress FROM batch_steps WHERE job = 'chunks_load';

-- the same at any chunk size
TRUNCATE dst;
SELECT batch_define('chunks_load', load(4, NULL, workers => 3));
CALL play('chunks_load');

-- a half-done step is not resumed into another source or target, or one that lost its rows
TRUNCATE dst;
CREATE TABLE other (LIKE dst);
SELECT batch_define('chunks_load', load());
CALL play('chunks_load');
SELECT batch_define('chunks_load', load(target => 'other'));
SELECT refusal($$SELECT batch_restart('chunks_load')$$);
SELECT batch_define('chunks_load', load(1));
VACUUM FULL dst;
CALL replay('chunks_load');
TRUNCATE dst;
SELECT refusal($$SELECT batch_restart('chunks_load')$$);
CALL replay('chunks_load', 'load');
SELECT count(*) FROM batch_rejects WHERE run_id = (SELECT last_run_id FROM batch_jobs WHERE job = 'chunks_load');
TRUNCATE dst;
SELECT batch_define('chunks_load', load(4));
CALL replay('chunks_load', force => true);
SELECT min(id) FROM dst;

-- nor after a failure route has run
TRUNCATE dst;
SELECT batch_define('chunks_undo', ARRAY[load(), batch_task('undo', 'DELETE FROM dst')],
	routes => ARRAY[batch_on('load', 'failed', goto => 'undo'), batch_on('undo', '*', finish => 'failed')]);
CALL play('chunks_undo');
SELECT refusal($$SELECT batch_restart('chunks_undo')$$);

-- however many items are bad, the transaction keeps few subtransaction ids
CREATE TABLE evens (id int CHECK (id % 2 = 0));
CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER pass BEFORE INSERT ON evens FOR EACH ROW EXECUTE FUNCTION pass();
SELECT batch_define('chunks_half', batch_chunk('c', batch_from_query('SELECT generate_series(1, 1000) AS id'),
	batch_to_table('evens'), chunk_size => 1000, skip_limit => 500));
CALL play('chunks_half');
SELECT count(DISTINCT id), count(DISTINCT xmin::text) <= 60 FROM evens;

-- an item that turns bad while its chunk is being written is skipped like any other
CREATE SEQUENCE tries;
ALTER TABLE evens ADD CHECK (CASE WHEN id = 300 THEN nextval('tries') = 1 END) NOT VALID;
SELECT batch_define('chunks_half', batch_chunk('c', batch_from_query('SELECT generate_series(1, 400) AS id'),
	batch_to_table('evens'), chunk_size => 400, skip_limit => 201));
CALL play('chunks_half');

-- pause_when, rate and batch_tune, with the reason for each wait
TRUNCATE other;
SELECT break('pause');
SELECT batch_define('chunks_pace', batch_chunk('c', batch_from_table('parent'), batch_to_table('other'),
	chunk_size => 10, rate => 0.01, pause_when => $$'pause' IN (TABLE broken)$$));
SELECT batch_start('chunks_pace') > 0;
CALL await($$waiting LIKE '%pause_when%' FROM batch_runs WHERE job = 'chunks_pace'$$);
SELECT status, read FROM batch_steps WHERE job = 'chunks_pace';
SELECT break();
CALL await($$waiting LIKE '%rate%' FROM batch_steps WHERE job = 'chunks_pace'$$);
SELECT status, read, percent BETWEEN 1 AND 99, items_per_second > 0, eta > '0' FROM batch_steps WHERE job = 'chunks_pace';
SELECT refusal($$SELECT batch_tune('chunks_pace', 'c', rate => -1)$$);

-- a live run keeps its definition until it is restarted
SELECT batch_define('chunks_pace', batch_chunk('c', batch_from_table('parent'), batch_to_table('other'),
	'SELECT id, 1 AS v FROM items', chunk_size => 10, rate => 0.01));
SELECT batch_restart('chunks_pace') > 0;
SELECT batch_tune('chunks_pace', rate => 100000, chunk_size => 50);
CALL outcome('chunks_pace');
SELECT chunks, (SELECT count(v) FROM other) FROM batch_steps WHERE job = 'chunks_pace';

SELECT count(batch_drop(job)) FROM batch_jobs WHERE job LIKE 'chunks\_%';
