-- Who may do and see what.
\set schema rights
\set ECHO none
\getenv srcdir PG_ABS_SRCDIR
\i :srcdir/sql/include/engine.sql
\set ECHO all

CREATE ROLE regress_owner LOGIN;
CREATE ROLE regress_user;
CREATE ROLE regress_monitor IN ROLE pg_monitor;
CREATE ROLE regress_writer IN ROLE pg_write_all_data;
GRANT ALL ON SCHEMA rights TO PUBLIC;
GRANT ALL ON trail, trail_n_seq, broken TO regress_owner;
CREATE TABLE secret (id int PRIMARY KEY);
CREATE TABLE src (id int PRIMARY KEY, who name);
INSERT INTO src VALUES (0, 'regress_owner'), (1, 'regress_owner'), (2, 'else');
ALTER TABLE src ENABLE ROW LEVEL SECURITY;
CREATE POLICY mine ON src USING (who = current_user);
GRANT SELECT ON src TO regress_owner;

SET SESSION AUTHORIZATION regress_owner;
SELECT refusal($$SELECT batch_define('rights_job', task('a'))$$);
RESET SESSION AUTHORIZATION;
GRANT EXECUTE ON FUNCTION batch_define TO regress_owner;

-- a definition is checked with its owner's rights
SET SESSION AUTHORIZATION regress_owner;
SELECT refusal($$SELECT batch_define('rights_job', batch_task('a', 'TABLE secret'))$$);
SELECT refusal($$SELECT batch_define('rights_job', task('a'), settings => '{"log_statement": "all"}')$$);
SELECT left(refusal($$SELECT batch_define('rights_job', task('a'), owner => 'regress_user')$$), 5);
CREATE DOMAIN tattler AS int CHECK (current_user = 'regress_owner');
SELECT batch_define('rights_job', ARRAY[
	batch_task('who', 'RESET ROLE; RESET SESSION AUTHORIZATION; SELECT act(session_user || ''/'' || current_user)'),
	batch_chunk('rows', batch_from_table('src'), batch_to_sql('SELECT act(q::text) FROM items'),
		'SELECT 6 / id AS q, current_user::text AS who FROM items', skip_limit => 1),
	task('last')], params => 'n tattler DEFAULT 1');

-- others have no rights until granted
SET SESSION AUTHORIZATION regress_user;
SELECT refusal($$SELECT batch_start('rights_job')$$);
SELECT refusal($$SELECT batch_grant('rights_job', 'regress_user')$$);
SELECT count(*) FROM batch_jobs;
RESET SESSION AUTHORIZATION;
SELECT batch_grant('rights_job', 'regress_user'), break('last');

-- a run is its owner's, row security included, whoever starts it
SET SESSION AUTHORIZATION regress_user;
SELECT batch_start('rights_job', '{"n": 2}') AS run \gset
RESET SESSION AUTHORIZATION;
CALL outcome('rights_job');

CREATE VIEW seen WITH (security_invoker) AS
SELECT (SELECT concat_ws(' ', status, read, params, error) FROM batch_runs WHERE job = 'rights_job') AS run,
	(SELECT count(error) || '/' || count(*) FROM batch_steps WHERE job = 'rights_job') AS step_errors,
	(SELECT count(detail) FROM batch_events WHERE job = 'rights_job') AS details,
	(SELECT count(*) FROM batch_rejects WHERE job = 'rights_job') AS rejects;
GRANT SELECT ON seen TO PUBLIC;
SET SESSION AUTHORIZATION regress_owner;
TABLE seen;
SET SESSION AUTHORIZATION regress_user;
TABLE seen;
SELECT refusal(format('SELECT %s(''rights_job'')', f))
FROM unnest(ARRAY['batch_abandon', 'batch_drop', 'batch_describe', 'batch_preview']) f;
SELECT refusal('TABLE batchx.run');
SET SESSION AUTHORIZATION regress_monitor;
TABLE seen;
SELECT refusal(format('SELECT batch_restart(%s)', :run));

-- no role writes the tables
SET SESSION AUTHORIZATION regress_writer;
TABLE seen;
SELECT refusal('UPDATE batchx.job SET owner = 10::oid');
SELECT refusal($$INSERT INTO batchx.job_grant VALUES (0, 'rights_job', 'regress_writer')$$);
SELECT batch_purge('0');
RESET SESSION AUTHORIZATION;

-- a superuser's preview and redefinition leave the job its owner's
SELECT batch_define('rights_job', batch_chunk('rows', batch_from_table('src'), batch_to_sql('TABLE items'),
	'SELECT id, current_user::text AS who FROM items'));
SELECT batch_preview('rights_job');
SELECT owner FROM batch_jobs WHERE job = 'rights_job';

SELECT batch_revoke('rights_job', 'regress_user');
SET SESSION AUTHORIZATION regress_user;
TABLE seen;
RESET SESSION AUTHORIZATION;

SELECT batch_drop('rights_job');
DROP OWNED BY regress_owner;
DROP ROLE regress_owner, regress_user, regress_monitor, regress_writer;
