# Senders, pollers and the holders of receipts race each other.

setup { SELECT batch_queue_create('race'); CREATE TABLE race_lease (receipt uuid); }
teardown { SELECT batch_queue_drop('race', true); DROP TABLE race_lease; }

session a
step a_begin { BEGIN; }
step a_send { SELECT batch_enqueue('race', '"a"') > 0 AS sent; }
step a_send_key { SELECT batch_enqueue('race', '"a"', dedupe_key => 'k') > 0 AS sent; }
step a_poll { SELECT payload, attempt FROM batch_poll('race'); }
step a_lease { INSERT INTO race_lease SELECT receipt FROM batch_poll('race'); }
step a_lease_briefly {
	INSERT INTO race_lease SELECT receipt FROM batch_poll('race', lease => '1 ms');
	SELECT pg_sleep_until(due_at) FROM batch_messages WHERE queue = 'race';
}
step a_extend { SELECT batch_extend('race', receipt) FROM race_lease; }
step a_complete { SELECT batch_complete('race', receipt) FROM race_lease; }
step a_drop { SELECT batch_queue_drop('race'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session b
step b_repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS snapshot; }
step b_send { SELECT batch_enqueue('race', '"b"') > 0 AS sent; }
step b_send_key { SELECT batch_enqueue('race', '"b"', dedupe_key => 'k') > 0 AS sent; }
step b_poll { SELECT payload, attempt FROM batch_poll('race', 10); }
step b_complete { SELECT batch_complete('race', receipt) FROM race_lease; }
step b_drop { SELECT batch_queue_drop('race'); }
step b_orphans { SELECT count(*) FROM batchx.message WHERE queue_id NOT IN (SELECT id FROM batchx.queue); }
step b_commit { COMMIT; }

session c
step c_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step c_work { SELECT payload, batch_complete('race', receipt) FROM batch_poll('race'); }
step c_commit { COMMIT; }

session d
step d_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step d_work { SELECT payload, batch_complete('race', receipt) FROM batch_poll('race'); }
step d_commit { COMMIT; }

# A late commit is not left behind the head.
permutation a_begin a_send b_send b_poll b_poll b_poll a_commit b_poll

# A poll passes over a message that another is taking, and gets it after a rollback.
permutation a_send b_send a_begin a_poll b_poll b_poll b_poll a_rollback b_poll

# The second sender of a key waits to learn what becomes of the first.
permutation a_begin a_send_key b_send_key a_commit b_poll
permutation a_begin a_send_key b_send_key a_rollback b_poll

# It does not wait for a poller.
permutation a_send_key a_begin a_poll b_send_key a_rollback b_poll

# A receipt follows an extension, completes once, and does not outlive a new lease.
permutation a_send a_lease a_begin a_extend b_complete a_commit
permutation a_send a_lease a_begin a_complete b_complete a_commit
permutation a_send a_lease_briefly a_begin a_poll b_complete a_commit
permutation a_send a_lease_briefly a_begin a_poll b_complete a_rollback

# An old snapshot neither hides a message nor fails its transaction.
permutation a_send b_repeatable a_poll a_send_key b_send_key b_poll b_commit
permutation a_send b_send c_serializable d_serializable c_work d_work c_work d_work c_commit d_commit

# No message outlives its queue.
permutation a_begin a_send b_drop a_commit b_orphans
permutation a_begin a_drop b_send a_commit b_orphans
