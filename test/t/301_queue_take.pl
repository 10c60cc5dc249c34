# A sleeping batch_take wakes for whatever makes a message available.

use strict;
use warnings FATAL => 'all';

use BatchX;
use IPC::Run;
use Session;
use Test::More;

my $node = new_node('main', conf => 'max_prepared_transactions = 2');
my $other = Session->new($node, '-At');
my $taker = "FROM pg_stat_activity WHERE application_name = 'taker'";

# Start a take, run statements once it sleeps, and return what it got.
sub take_during
{
	my ($statements, $prelude) = @_;
	my $take = "SELECT payload FROM batch_take('q') WHERE batch_complete('q', receipt)";
	local $ENV{PGAPPNAME} = 'taker';

	my $psql = IPC::Run::start(
		[ 'psql', '-XAtq', '-d', $node->connstr('postgres'), '-c', ($prelude // '') . $take ],
		'>&', \my $output, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	wait_for(
		'the take to sleep',
		sub {
			$other->query("SELECT pg_stat_clear_snapshot(); SELECT wait_event_type $taker") =~
			  /Extension/;
		});
	$other->query($statements);
	$psql->finish;
	chomp $output;
	return $output;
}

sql($node, "SELECT batch_queue_create('q', '1 hour')");
is(take_during("SELECT batch_enqueue('q', '1')"), 1, 'a commit');
is(take_during("SELECT batch_enqueue('q', to_jsonb(backend_xmin IS NULL)) $taker"),
	'true', 'it holds no snapshot meanwhile');
is( take_during(
		"SET lock_timeout = '5 s'; VACUUM FULL batchx.queue, batchx.queue_grant, batchx.message;
		RESET lock_timeout; SELECT batch_enqueue('q', '1')"),
	1,
	'nor a lock on a table');
is( take_during("SELECT batch_enqueue('q', '2')", 'SET TRANSACTION ISOLATION LEVEL SERIALIZABLE;'),
	2,
	'a commit after its snapshot');
is(take_during("SELECT batch_enqueue('q', '3', '100 ms')"), 3, 'the end of a delay');
is( take_during(
		"BEGIN; SELECT batch_enqueue('q', '4'); SELECT batch_poll('q', 1, '100 ms'); COMMIT"),
	4,
	'the end of a lease');

sql($node, "BEGIN; SELECT batch_enqueue('q', '5'); PREPARE TRANSACTION 'late'");
is(take_during("COMMIT PREPARED 'late'"), 5, 'a prepared transaction');
sql($node, "BEGIN; SELECT batch_enqueue('q', '6'); PREPARE TRANSACTION 'late'");
$other->quit;
crash_server($node);
$other = Session->new($node, '-At');
is(take_during("COMMIT PREPARED 'late'"), 6, 'one prepared before a crash');

$other->query("SELECT batch_enqueue('q', '7'); BEGIN; SELECT batch_poll('q')");
is(take_during('ROLLBACK'), 7, "a poller's rollback");

my $lease = "SELECT batch_enqueue('q', '8') \\gset\nSELECT receipt FROM batch_poll('q')";
my $receipt = $other->query($lease);
is(take_during("SELECT batch_release('q', '$receipt')"), 8, 'a release');
$receipt = $other->query($lease);
is(take_during("SELECT batch_extend('q', '$receipt', '1 ms')"), 8, 'a lease cut short');

sql($node, "SELECT batch_queue_create('q', max_attempts => 1)");
$receipt = $other->query($lease);
sql($node, "SELECT batch_release('q', '$receipt')");
is(take_during("SELECT batch_requeue('q')"), 8, 'a requeue');

like(take_during("SELECT pg_cancel_backend(pid) $taker"), qr/canceling statement/, 'a cancel');
like(take_during("SELECT batch_queue_drop('q')"), qr/queue "q" does not exist/, 'a drop');

$other->quit;
done_testing();
