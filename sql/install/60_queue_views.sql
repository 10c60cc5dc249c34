
-- Views of queues

CREATE FUNCTION batchx.may_use_queue(name text, id integer) RETURNS boolean
	LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'bx_may_use_queue';

CREATE FUNCTION batchx.message_state(lane smallint, leased boolean, due_at timestamptz, xmax xid)
	RETURNS text LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'bx_message_state_of';

CREATE VIEW batch_queues WITH (security_barrier) AS
SELECT q.name AS queue, m.size, m.pending, m.in_progress, m.dead, m.oldest_age,
	   (SELECT r.rolname FROM pg_catalog.pg_roles r WHERE r.oid = q.owner::oid) AS owner,
	   q.lease, q.max_attempts
FROM batchx.queue q,
	 LATERAL (SELECT count(*) AS size,
					 count(*) FILTER (WHERE state = 'pending') AS pending,
					 count(*) FILTER (WHERE state = 'in_progress') AS in_progress,
					 count(*) FILTER (WHERE state = 'dead') AS dead,
					 clock_timestamp() - min(enqueued_at) FILTER (WHERE state <> 'dead') AS oldest_age
			  FROM (SELECT batchx.message_state(lane, receipt IS NOT NULL, due_at, xmax) AS state,
						   enqueued_at
					FROM batchx.message WHERE queue_id = q.id
					OFFSET 0) AS states) AS m
WHERE batchx.may_use_queue(q.name, q.id) OR pg_has_role('pg_monitor', 'USAGE');

GRANT SELECT ON batch_queues TO PUBLIC;
COMMENT ON VIEW batch_queues IS 'The size of each queue that you may use; pg_monitor sees all.';
COMMENT ON COLUMN batch_queues.queue IS 'The queue''s name.';
COMMENT ON COLUMN batch_queues.size IS 'All its messages: pending, in progress and dead.';
COMMENT ON COLUMN batch_queues.pending IS 'Messages that wait, whether due yet or not.';
COMMENT ON COLUMN batch_queues.in_progress IS 'Messages under a lease or in a worker''s hands.';
COMMENT ON COLUMN batch_queues.dead IS 'Messages that are out of attempts.';
COMMENT ON COLUMN batch_queues.oldest_age IS 'The age of the oldest message that is not dead.';
COMMENT ON COLUMN batch_queues.owner IS 'The role that may change, share and drop it.';
COMMENT ON COLUMN batch_queues.lease IS 'How long a polled message is kept from others, by default.';
COMMENT ON COLUMN batch_queues.max_attempts IS 'How often a message is handed out before it is dead.';

CREATE VIEW batch_messages WITH (security_barrier) AS
SELECT q.name AS queue, m.id,
	   batchx.message_state(m.lane, m.receipt IS NOT NULL, m.due_at, m.xmax) AS state,
	   m.payload, m.attempt, m.enqueued_at, m.due_at,
	   CASE WHEN m.error IS NULL AND m.receipt IS NOT NULL AND m.due_at <= clock_timestamp()
			THEN 'the lease expired' ELSE m.error END AS error,
	   m.dedupe_key COLLATE "default" AS dedupe_key
FROM batchx.queue q JOIN batchx.message m ON m.queue_id = q.id
WHERE batchx.may_use_queue(q.name, q.id);

GRANT SELECT ON batch_messages TO PUBLIC;
COMMENT ON VIEW batch_messages IS 'The messages of the queues that you may use.';
COMMENT ON COLUMN batch_messages.queue IS 'The queue''s name.';
COMMENT ON COLUMN batch_messages.id IS 'The number that batch_enqueue returned.';
COMMENT ON COLUMN batch_messages.state IS 'pending, in_progress or dead.';
COMMENT ON COLUMN batch_messages.payload IS 'What was sent.';
COMMENT ON COLUMN batch_messages.attempt IS 'How often it has been handed out.';
COMMENT ON COLUMN batch_messages.enqueued_at IS 'When it was sent.';
COMMENT ON COLUMN batch_messages.due_at IS
	'When it may next be handed out, or when its lease expires, or when it died.';
COMMENT ON COLUMN batch_messages.error IS 'Why it last failed.';
COMMENT ON COLUMN batch_messages.dedupe_key IS 'The key that it was sent with.';
