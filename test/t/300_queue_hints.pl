# What shared memory remembers of a queue stays right whatever happens to its tables.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Session;
use Test::More;

my $node = new_node('main', conf => "max_prepared_transactions = 10\nautovacuum = off");
my $session = Session->new($node, '-At');

# Poll until the heads have passed all that they can, and return the payloads.
sub drain
{
	my (%options) = @_;
	my $poll = "SELECT payload FROM batch_poll('q', 100) WHERE batch_complete('q', receipt);";
	return join ',', split /\n/, sql($node, $poll x 3, %options);
}

sub send_messages
{
	my ($first, $last) = @_;
	return "SELECT count(batch_enqueue('q', to_jsonb(n))) FROM generate_series($first, $last) n;";
}

# The index entries that a hundred polls read.
sub entries_read
{
	my $entries = "SELECT pg_stat_get_xact_tuples_returned('batchx.message_pkey'::regclass)";
	my $poll = "SELECT batch_complete('q', receipt) FROM batch_poll('q');";

	$session->query(send_messages(1, 103) . $poll x 3);
	my $before = $session->query("BEGIN; $entries");
	$session->query($poll x 100);
	return $session->query("$entries; COMMIT") - $before;
}

sql($node, "SELECT batch_queue_create('q')");

my %laggards = (
	'an old snapshot' => 'SELECT 1',
	'an open sender' => "SAVEPOINT s; SELECT batch_enqueue('q', '0');" x 10,
	'an open poller' => "SAVEPOINT s; SELECT * FROM batch_poll('q');" x 10);
for my $name (sort keys %laggards)
{
	my $laggard = Session->new($node);
	sql($node, send_messages(0, 0) x 10) if $name =~ /poller/;
	$laggard->query("BEGIN ISOLATION LEVEL REPEATABLE READ; $laggards{$name}");
	sql($node,
		send_messages(1, 20_000)
		  . "SELECT batch_complete_many('q', array_agg(receipt)) FROM batch_poll('q', 20000)");
	cmp_ok(entries_read(), '<', 2000, "polls do not read 20,000 removed messages under $name");

	$laggard->query($name =~ /poller/ ? 'ROLLBACK' : 'COMMIT');
	$laggard->quit;
	is(drain(), $name =~ /snapshot/ ? '' : join(',', (0) x 10), "nothing is stranded by $name");
}

sql($node, send_messages(1, 9));
$session->query(join '', 'BEGIN;', map { "SAVEPOINT s$_; SELECT batch_poll('q');" } 1 .. 9);
$session->query('ROLLBACK TO s8');
is(drain(), '8,9', "a savepoint's rollback frees its messages, and no others");
$session->query('ROLLBACK TO s2');
is(drain(), '2,3,4,5,6,7', 'however deep it is');
$session->query('ROLLBACK');
is(drain(), '1', 'and so does the whole transaction');
$session->quit;

# More open transactions than a head has holds for.
sql($node, "BEGIN; SELECT batch_enqueue('q', '$_'); PREPARE TRANSACTION 'p$_'") for 1 .. 8;
is(drain(), '', 'a prepared message is not handed out');
sql($node, "COMMIT PREPARED 'p8'; ROLLBACK PREPARED 'p7'; COMMIT PREPARED 'p1'");
is(drain(), '1,8', 'it is once it commits');

sql($node, send_messages(10, 12) . "SELECT * FROM batch_poll('q', lease => '1 hour')");
sql($node, "BEGIN; SELECT * FROM batch_poll('q'); PREPARE TRANSACTION 'poll'");
my $messages = 'SELECT * FROM batch_messages ORDER BY id';
my $before = sql($node, $messages);
crash_server($node);
is(sql($node, $messages), $before, 'after a crash the queue is as it was');
is(drain(), '12', 'its leases and prepared transactions stand');
sql($node, join ';', "ROLLBACK PREPARED 'poll'", map { "COMMIT PREPARED 'p$_'" } 2 .. 6);
is(drain(), '2,3,4,5,6,11', 'and their messages come when they end');

# A copy has the same OIDs, and here even the database's OID is used twice.
sql($node, send_messages(1, 2));
sql($node, 'CREATE DATABASE original TEMPLATE postgres', db => 'template1');
is(drain(), '1,2', 'the messages of a database that was copied');
for my $copy (1, 2)
{
	sql($node, 'CREATE DATABASE copy TEMPLATE original OID = 500000');
	is(drain(db => 'copy'), '1,2', "are also in copy $copy");
	sql($node, 'DROP DATABASE copy');
}

# The messages are restored last, when the empty queue has been polled.
my $dump = server_dir() . '/queue.dump';
$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, '-d', 'original' ], 'dump');
sql($node, 'DROP EXTENSION batchx; CREATE EXTENSION batchx');
my @restore = ('pg_restore', '--data-only', '--exit-on-error', '-d', 'postgres', $dump);
$node->command_ok([ @restore, qw(-t queue -t queue_id_seq -t message_id_seq) ],
	'restore the queue');
is(drain(), '', 'a new extension has no messages');
$node->command_ok([ @restore, qw(-t message) ], 'restore the messages');
is(drain(), '1,2', 'restored messages are found');
is(sql($node, "SELECT batch_enqueue('q', '3') > max(id), max(state) FROM batch_messages"),
	't|in_progress', 'ids go on, and leases stand');

sql($node, 'VACUUM FULL batchx.message');
is(drain(), '3', 'a rewritten table loses nothing');

sql($node, 'DELETE FROM batchx.message');
$node->command_ok([ @restore, qw(-t message --disable-triggers) ], 'restore with no triggers');
is(drain(), '1,2', 'those messages are found too');

my $each = "FROM generate_series(1, 300) q";
sql($node, "SELECT batch_queue_create('q' || q) $each");
for my $round (1 .. 3)
{
	is( sql($node,
			"SELECT count(batch_enqueue('q' || q, to_jsonb(q))) $each;
			 SELECT count(*) $each, batch_poll('q' || q, 5) WHERE payload = to_jsonb(q)"),
		"300\n300",
		"more queues than heads, round $round");
}

done_testing();
