
-- Queues

CREATE SEQUENCE batchx.queue_id_seq AS integer;
CREATE SEQUENCE batchx.message_id_seq;

CREATE TABLE batchx.queue (
	id integer PRIMARY KEY DEFAULT nextval('batchx.queue_id_seq'),
	name text NOT NULL UNIQUE,
	owner batchx.role NOT NULL,
	lease interval NOT NULL DEFAULT '30 seconds',
	max_attempts integer NOT NULL DEFAULT 5
);

-- Grantees are not unique: all those whose roles are missing are restored as the same one.
CREATE TABLE batchx.queue_grant (
	id bigserial PRIMARY KEY,
	queue_id integer NOT NULL,
	grantee batchx.role NOT NULL
);
CREATE INDEX ON batchx.queue_grant (queue_id);

-- src/queue/store.c writes this table and its indexes by itself, so it knows
-- the order of the columns and each index's name and predicate.
CREATE TABLE batchx.message (
	id bigint NOT NULL,
	due_at timestamptz NOT NULL,	-- under a lease, when that expires
	enqueued_at timestamptz NOT NULL,
	queue_id integer NOT NULL,
	attempt integer NOT NULL,		-- how often it has been handed out
	lane smallint NOT NULL,			-- 0 backing off, 1 leased before, 2 new, 3 out of attempts
	extended boolean NOT NULL,		-- the receipt no longer tells due_at
	receipt uuid,
	dedupe_key text COLLATE "C",
	error text,
	payload jsonb NOT NULL,
	CONSTRAINT message_pkey PRIMARY KEY (queue_id, lane, due_at, id)
) USING heap WITH (
	autovacuum_vacuum_scale_factor = 0.05,
	autovacuum_vacuum_threshold = 1000,
	autovacuum_vacuum_cost_delay = 0,
	toast.autovacuum_vacuum_scale_factor = 0.05,
	toast.autovacuum_vacuum_cost_delay = 0
);

-- When one queue has all the messages, the views must not scan those for each of the others.
ALTER TABLE batchx.message ALTER queue_id SET (n_distinct = 200);

CREATE UNIQUE INDEX message_dedupe_key ON batchx.message (queue_id, dedupe_key)
	WHERE dedupe_key IS NOT NULL;
CREATE INDEX message_extended ON batchx.message (queue_id, receipt) WHERE extended;
CREATE INDEX message_exhausted ON batchx.message (queue_id, id) WHERE lane = 3;

-- Sessions cache the queues, and hints say where each one's messages begin.
-- These keep both right when a restore or a subscription writes the tables.
CREATE FUNCTION batchx.queue_changed() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'bx_queue_changed';
CREATE FUNCTION batchx.message_written() RETURNS trigger
	LANGUAGE c AS 'MODULE_PATHNAME', 'bx_message_written';

REVOKE ALL ON FUNCTION batchx.queue_changed, batchx.message_written FROM PUBLIC;

CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON batchx.queue
	FOR EACH ROW EXECUTE FUNCTION batchx.queue_changed();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON batchx.queue_grant
	FOR EACH ROW EXECUTE FUNCTION batchx.queue_changed();
CREATE TRIGGER written AFTER INSERT OR UPDATE ON batchx.message
	FOR EACH ROW EXECUTE FUNCTION batchx.message_written();
ALTER TABLE batchx.queue ENABLE ALWAYS TRIGGER changed;
ALTER TABLE batchx.queue_grant ENABLE ALWAYS TRIGGER changed;
ALTER TABLE batchx.message ENABLE ALWAYS TRIGGER written;

CREATE FUNCTION batch_queue_create(queue text, lease interval DEFAULT NULL,
								   max_attempts integer DEFAULT NULL)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
REVOKE ALL ON FUNCTION batch_queue_create FROM PUBLIC;
COMMENT ON FUNCTION batch_queue_create IS
	'Creates a queue, by default with a lease of 30 seconds and 5 attempts, or changes those of one that exists.';

CREATE FUNCTION batch_queue_drop(queue text, if_exists boolean DEFAULT false)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_queue_drop IS 'Drops a queue with its messages.';

CREATE FUNCTION batch_queue_grant(queue text, role text)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_queue_grant IS 'Lets a role send, receive and see the messages of a queue.';

CREATE FUNCTION batch_queue_revoke(queue text, role text)
	RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_queue_revoke IS 'Takes back what batch_queue_grant gave.';

CREATE FUNCTION batch_enqueue(queue text, payload jsonb, delay interval DEFAULT NULL,
							  dedupe_key text DEFAULT NULL)
	RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_enqueue IS
	'Adds a message with the caller''s transaction and returns its id, or that of the message that has its dedupe_key.';

CREATE FUNCTION batch_poll(queue text, count integer DEFAULT NULL, lease interval DEFAULT NULL)
	RETURNS TABLE (id bigint, receipt uuid, payload jsonb, attempt integer, enqueued_at timestamptz)
	LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_poll IS 'Leases the oldest due messages, one by default, and never waits.';

CREATE FUNCTION batch_take(queue text, count integer DEFAULT NULL, lease interval DEFAULT NULL,
						   timeout interval DEFAULT NULL)
	RETURNS TABLE (id bigint, receipt uuid, payload jsonb, attempt integer, enqueued_at timestamptz)
	LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_take IS
	'Leases the oldest due messages, sleeping until there is one or the timeout passes.';

CREATE FUNCTION batch_complete(queue text, receipt uuid)
	RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_complete IS 'Removes a leased message.  False if the receipt is stale.';

CREATE FUNCTION batch_complete_many(queue text, receipts uuid[])
	RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_complete_many IS 'Removes leased messages, and returns how many.';

CREATE FUNCTION batch_release(queue text, receipt uuid, delay interval DEFAULT NULL,
							  error text DEFAULT NULL)
	RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_release IS
	'Gives a leased message back; out of attempts, it is dead.  False if the receipt is stale.';

CREATE FUNCTION batch_extend(queue text, receipt uuid, lease interval DEFAULT NULL)
	RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_extend IS 'Starts a message''s lease anew.  False if the receipt is stale.';

CREATE FUNCTION batch_requeue(queue text, id bigint DEFAULT NULL)
	RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_requeue IS 'Revives one dead message, or all, and returns how many.';

CREATE FUNCTION batch_discard(queue text, id bigint)
	RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_discard(text, bigint) IS 'Deletes a dead message, and returns 1 if it did.';

CREATE FUNCTION batch_discard(queue text)
	RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION batch_discard(text) IS 'Deletes all dead messages, and returns how many.';

CREATE FUNCTION batch_from_queue(queue text, follow boolean DEFAULT NULL)
	RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_from_queue IS
	'A reader of messages, until the queue is empty or, with follow, until the run is stopped.';

CREATE FUNCTION batch_to_queue(queue text)
	RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_to_queue IS
	'A writer of a message for each item: its lone jsonb column, else the row as an object.';
