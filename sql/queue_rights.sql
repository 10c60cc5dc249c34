-- Who may use, share and see a queue.
\set SHOW_CONTEXT never
CREATE ROLE regress_queue_owner;
CREATE ROLE regress_queue_team;
CREATE ROLE regress_queue_member IN ROLE regress_queue_team;
CREATE ROLE regress_queue_monitor IN ROLE pg_monitor, pg_write_all_data;

SET ROLE regress_queue_owner;
SELECT batch_queue_create('private');
RESET ROLE;
GRANT EXECUTE ON FUNCTION batch_queue_create TO regress_queue_owner, regress_queue_team;

SET ROLE regress_queue_owner;
SELECT batch_queue_create('private');
SELECT batch_enqueue('private', '"secret"') > 0;
SELECT receipt FROM batch_poll('private') \gset
SELECT batch_queue_grant('private', 'regress_queue_nobody');

-- A stranger can do nothing, even with a receipt, and sees nothing.
SET ROLE regress_queue_member;
SELECT batch_enqueue('private', '1');
\echo :LAST_ERROR_SQLSTATE
SELECT * FROM batch_poll('private');
SELECT * FROM batch_take('private');
SELECT batch_complete('private', :'receipt');
SELECT batch_complete_many('private', ARRAY[:'receipt'::uuid]);
SELECT batch_release('private', :'receipt');
SELECT batch_extend('private', :'receipt');
SELECT batch_requeue('private');
SELECT batch_discard('private');
SELECT count(*) FROM batch_queues;
CREATE FUNCTION pg_temp.peek(jsonb) RETURNS boolean LANGUAGE plpgsql COST 0.0001
	AS $$BEGIN RAISE NOTICE 'saw %', $1; RETURN true; END$$;
SELECT count(*) FROM batch_messages WHERE pg_temp.peek(payload);
SELECT count(*) FROM batchx.message;

-- A grant reaches the role's members, who may use the queue but not manage it.
SET ROLE regress_queue_owner;
SELECT batch_queue_grant('private', 'regress_queue_team'),
	   batch_queue_grant('private', 'regress_queue_team') AS again;
SET ROLE regress_queue_member;
SELECT batch_enqueue('private', '"shared"') > 0, batch_release('private', :'receipt');
SELECT queue, payload, state FROM batch_messages ORDER BY id;
SELECT queue, owner, size FROM batch_queues;
SELECT batch_queue_create('private', max_attempts => 1);
SELECT batch_queue_grant('private', 'regress_queue_monitor');
SELECT batch_queue_revoke('private', 'regress_queue_team');
SELECT batch_queue_drop('private');

SET ROLE regress_queue_owner;
SELECT batch_queue_revoke('private', 'regress_queue_team');
SET ROLE regress_queue_member;
SELECT * FROM batch_poll('private');

-- A monitor sees counts and no data, and cannot go round the functions.
SET ROLE regress_queue_monitor;
SELECT queue, size FROM batch_queues WHERE queue = 'private';
SELECT count(*) FROM batch_messages;
SELECT * FROM batch_poll('private');
DELETE FROM batchx.message;

-- A queue outlives its owner, for a superuser to deal with.
RESET ROLE;
DROP OWNED BY regress_queue_owner, regress_queue_team, regress_queue_member;
DROP ROLE regress_queue_owner, regress_queue_team, regress_queue_member, regress_queue_monitor;
SELECT owner, size FROM batch_queues WHERE queue = 'private';
SELECT batch_queue_drop('private');
