# batch_stop does not wait behind a chunk, takes effect only if it commits, and
# rolls back the chunk in flight.  The second chunk here sleeps.

setup
{
	CREATE TABLE stopping (id int);
	SELECT batch_define('stopping', batch_chunk('c',
		batch_from_query('SELECT generate_series(1, 4) AS id'),
		batch_to_all(ARRAY[batch_to_table('stopping'),
			batch_to_sql('SELECT batch_exit(''x''), pg_sleep(600) FROM items WHERE id = 4')]),
		chunk_size => 2));
	CREATE PROCEDURE await(condition text) LANGUAGE plpgsql AS $$
	DECLARE
		met boolean;
	BEGIN
		LOOP
			EXECUTE 'SELECT ' || condition INTO met;
			EXIT WHEN met;
			COMMIT;
			PERFORM pg_sleep(0.005);
		END LOOP;
	END $$;
	SELECT batch_start('stopping') > 0 AS started;
}

teardown
{
	DO $$ BEGIN PERFORM batch_drop('stopping'); END $$;
	DROP TABLE stopping;
	DROP PROCEDURE await;
}

session stopper
step begin		{ BEGIN; }
step repeatable	{ BEGIN ISOLATION LEVEL REPEATABLE READ; DO 'BEGIN PERFORM FROM batch_runs; END'; }
step stop		{ DO $$ BEGIN PERFORM batch_stop('stopping'); END $$; }
step savepoint	{ SAVEPOINT s; }
step undo		{ ROLLBACK TO s; }
step commit		{ COMMIT; }

session watcher
step in_flight	{ CALL await($$EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'batchx worker' AND wait_event = 'PgSleep')$$); }
step stopped	{ CALL await($$status = 'stopped' FROM batch_runs WHERE job = 'stopping'$$); }
step look		{ SELECT status, read, (SELECT count(*) FROM stopping) FROM batch_steps WHERE job = 'stopping'; }

permutation in_flight begin stop look commit stopped look
permutation repeatable in_flight stop commit stopped look
permutation in_flight begin savepoint stop undo commit in_flight look stop stopped look
