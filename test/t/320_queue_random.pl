# Senders, pollers and workers share a queue through rollbacks, late commits,
# prepared transactions and crashes.  Each writes to a ledger in the same
# transaction as its call, and in the end the ledgers must agree.

use strict;
use warnings FATAL => 'all';

use BatchX;
use IPC::Run;
use Test::More;

seed_random();
my $node = new_node(
	'main',
	preload => 1,
	conf => "max_prepared_transactions = 20\nlog_statement = none\nautovacuum_naptime = 1");

sql($node, q{
	SELECT batch_queue_create('q', '50 ms', 1000);
	CREATE TABLE toasted AS SELECT jsonb_agg(md5(n::text)) AS large FROM generate_series(1, 200) n;
	CREATE TABLE sent (id bigint);
	CREATE TABLE handled (id bigint, by text);
	CREATE TABLE receipts (receipt uuid PRIMARY KEY, id bigint);
	CREATE TABLE leases (id bigint, attempt int, during tstzrange);

	CREATE FUNCTION send(count int) RETURNS void LANGUAGE sql AS $$
		INSERT INTO sent
		SELECT batch_enqueue('q', CASE n WHEN 7 THEN large ELSE to_jsonb(n) END,
							 CASE WHEN n % 5 = 0 THEN interval '20 ms' END)
		FROM generate_series(1, count) n, toasted $$;

	-- The range lies within the lease, unless the lease is given back early.
	CREATE FUNCTION poll(count int, keep boolean) RETURNS uuid[] LANGUAGE sql AS $$
		WITH start AS MATERIALIZED (SELECT clock_timestamp() + '50 ms' AS ends),
		polled AS MATERIALIZED (
			SELECT p.*, ends, clock_timestamp() AS at
			FROM start, batch_poll('q', CASE WHEN ends > now() THEN count END) p),
		noted AS (
			INSERT INTO leases
			SELECT id, attempt, CASE WHEN keep AND at < ends THEN tstzrange(at, ends) END FROM polled),
		known AS (INSERT INTO receipts SELECT receipt, id FROM polled)
		SELECT coalesce(array_agg(receipt), '{}') FROM polled $$;

	CREATE FUNCTION complete(uuid[]) RETURNS void LANGUAGE sql AS $$
		INSERT INTO handled
		SELECT (SELECT id FROM receipts WHERE receipt = r), 'poller' FROM unnest($1) r
		WHERE batch_complete('q', r) $$;

	SELECT batch_define('worker', batch_chunk('handle', batch_from_queue('q', follow => true),
		batch_to_table('handled'),
		$$SELECT id, 'worker' AS by FROM items WHERE 1 / (id % 97 + attempt - 1) >= 0$$,
		workers => 2, chunk_size => 5, rate => 1000));
	SELECT batch_start('worker')});

my $prepare = "PREPARE TRANSACTION 'p:client_id';\n\\sleep :pause ms";
my $key = "SELECT batch_enqueue('q', '0', dedupe_key => (:count % 3)::text)";
my @scripts = (
	'SELECT send(:count);',
	"BEGIN; SELECT send(:count);\n\\sleep :pause ms\nCOMMIT;",
	"BEGIN; SELECT send(:count);\n\\sleep :pause ms\nROLLBACK;",
	'BEGIN; SELECT send(1); SAVEPOINT s; SELECT send(2); SELECT poll(3, true); ROLLBACK TO s; COMMIT;',
	"BEGIN; SELECT send(:count); $prepare\nCOMMIT PREPARED 'p:client_id';",
	"BEGIN; SELECT poll(:count, true); $prepare\nROLLBACK PREPARED 'p:client_id';",
	"INSERT INTO sent $key;",
	"BEGIN; $key;\n\\sleep 1 ms\nROLLBACK;",
	"SELECT poll(:count, true) \\gset\n\\sleep :pause ms\nSELECT complete(':poll');",
	"SELECT poll(:count, true) \\gset\nBEGIN; SELECT complete(':poll'); ROLLBACK;",
	"SELECT poll(1, true) \\gset\nSELECT batch_extend('q', (':poll'::uuid[])[1]);\n"
	  . "SELECT complete(':poll');",
	"SELECT poll(1, false) \\gset\nSELECT batch_release('q', (':poll'::uuid[])[1]);",
	'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT complete(poll(:count, true)); COMMIT;');

my $dir = server_dir();
my $preamble = "\\set count random(1, 10)\n\\set pause random_exponential(0, 80, 8)\n";
my @files = map { ('-f', write_file("$dir/$_.sql", $preamble, $scripts[$_], "\n")) } 0 .. $#scripts;

sub start_clients
{
	my ($report, @options) = @_;
	return IPC::Run::start(
		[
			qw(pgbench -n -c 8 --max-tries 10 --random-seed), int rand 1_000_000,
			@options, @files,
			$node->connstr('postgres')
		],
		'>&', $report);
}

for my $round (1 .. 3)
{
	my $goal = sql($node, 'SELECT count(*) FROM sent') + 500 + int rand 1000;
	my $clients = start_clients(\my $output, qw(-T 600));

	wait_until($node, "SELECT count(*) >= $goal FROM sent");
	pick(\&crash_server, \&kill_backend)->($node);
	$clients->finish;
	unlike($output, qr/ERROR/, "no call fails in round $round");

	sql($node, pick('COMMIT', 'ROLLBACK') . " PREPARED '$_'")
	  for split /\n/, sql($node, 'SELECT gid FROM pg_prepared_xacts');
}

# A crash would set free a message that a wrong hint had stranded, so the last round has none.
my $report;
ok(start_clients(\$report, qw(-t 250))->finish, 'no call fails in the last round')
  or diag $report;
wait_until($node, 'SELECT size = 0 FROM batch_queues');
pass('no message is stranded');

is(sql($node, 'SELECT count(*) FROM (SELECT id FROM sent EXCEPT SELECT id FROM handled) lost'),
	0, 'none is lost');
is( sql($node,
		'SELECT count(*) FROM (SELECT id FROM handled EXCEPT ALL SELECT DISTINCT id FROM sent) more'
	),
	0,
	'none is handled twice, or without having been sent');
is( sql($node,
		'SELECT count(*) FROM leases a JOIN leases b ON a.id = b.id AND a.ctid < b.ctid
		 WHERE a.during && b.during OR a.attempt = b.attempt'),
	0,
	'none is leased twice at once');
is(sql($node, 'SELECT count(DISTINCT by), (SELECT max(attempt) > 1 FROM leases) FROM handled'),
	'2|t', 'workers and pollers both took part, and leases expired');

done_testing();
