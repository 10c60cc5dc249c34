-- What the tests of the engine share.  Each works in a schema of its own, :schema.
SET client_min_messages = warning;
CREATE SCHEMA :schema;
SET search_path = :schema, public;
RESET client_min_messages;
\pset tuples_only on
\pset format unaligned

CREATE TABLE trail (n serial, mark text);
CREATE TABLE broken (name text);

-- Leaves a mark, or fails while its name is in the table "broken".
CREATE FUNCTION act(name text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	IF name IN (TABLE broken) THEN
		RAISE '% is broken', name;
	END IF;
	INSERT INTO trail (mark) VALUES (name);
END $$;

CREATE FUNCTION task(name text, rerun boolean DEFAULT false) RETURNS jsonb
	RETURN batch_task(name, format('SELECT act(%L)', name), rerun => rerun);

CREATE FUNCTION break(VARIADIC names text[] DEFAULT '{}') RETURNS void LANGUAGE sql AS
	'DELETE FROM broken; INSERT INTO broken SELECT unnest(names)';

-- Run ids depend on the tests that came before.
CREATE FUNCTION masked(message text) RETURNS text
	RETURN regexp_replace(message, '([Rr]un |_restart\(|_abandon\()\d+', '\1N', 'g');

CREATE PROCEDURE await(condition text) LANGUAGE plpgsql AS $$
DECLARE
	met boolean;
BEGIN
	FOR i IN 1..36000 LOOP
		EXECUTE 'SELECT ' || condition INTO met;
		IF met THEN
			RETURN;
		END IF;
		COMMIT;
		PERFORM pg_sleep(0.005);
	END LOOP;
	RAISE 'timed out waiting for %', condition;
END $$;

-- Waits for a job's latest run to end, and tells its steps, the marks left and its error.
CREATE PROCEDURE outcome(name text) LANGUAGE plpgsql AS $$
DECLARE
	id bigint := (SELECT last_run_id FROM batch_jobs WHERE job = name);
BEGIN
	CALL await(format('finished_at IS NOT NULL FROM batch_runs WHERE run_id = %s', id));
	RAISE NOTICE '%', (
		SELECT concat_ws(E'\n  ', status,
			(SELECT 'steps: ' || string_agg(concat(step, '=', coalesce(exit_status, s.status),
				CASE WHEN read > 0 THEN format('(%s/%s/%s/%s)', read, written, filtered, skipped) END),
				' ' ORDER BY CASE WHEN parent IS NULL THEN position END, step)
			 FROM batch_steps s WHERE run_id = id),
			(SELECT 'marks: ' || string_agg(mark, ' ' ORDER BY n) FROM trail),
			sqlstate || ' ' || masked(error))
		FROM batch_runs WHERE run_id = id);
	DELETE FROM trail;
END $$;

CREATE PROCEDURE play(name text, params jsonb DEFAULT NULL, if_failed text DEFAULT 'error')
LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch_start(name, params, if_failed => if_failed);
	COMMIT;
	CALL outcome(name);
END $$;

CREATE PROCEDURE replay(name text, from_step text DEFAULT NULL, force boolean DEFAULT false)
LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch_restart(name, from_step, force);
	COMMIT;
	CALL outcome(name);
END $$;

-- The error that a statement raises.
CREATE FUNCTION refusal(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	detail text;
	hint text;
BEGIN
	EXECUTE statement;
	RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
	RETURN masked(concat_ws(E'\n  ', SQLSTATE || ' ' || SQLERRM, nullif(detail, ''), nullif(hint, '')));
END $$;
