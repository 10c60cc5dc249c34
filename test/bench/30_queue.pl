# Queues, against one table that is driven by prepared SKIP LOCKED statements.

use strict;
use warnings FATAL => 'all';

use Bench;
use BatchX;
use IPC::Run;
use Session;
use Time::HiRes qw(sleep time);

my $payload = q{jsonb_build_object('order', n, 'customer', 'customer@example.com', 'total', 19.99)};
my $one = q{'{"order": 1, "customer": "customer@example.com", "total": 19.99}'};
my @clients = qw(-M prepared -c 4 -j 2);

my $reset = q{
	DROP TABLE IF EXISTS plain, handled;
	CREATE TABLE plain (
		id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, queue int NOT NULL,
		due_at timestamptz NOT NULL DEFAULT now(), enqueued_at timestamptz NOT NULL DEFAULT now(),
		attempt int NOT NULL DEFAULT 0, payload jsonb NOT NULL);
	CREATE INDEX ON plain (queue, due_at, id);
	CREATE TABLE handled (id bigint, payload jsonb);
	SELECT batch_queue_drop('bench', true), batch_queue_create('bench', '10 min');
	VACUUM batchx.message;
	REINDEX TABLE batchx.message;};
my $left = 'SELECT (SELECT count(*) FROM plain) + (SELECT count(*) FROM batch_messages)';

sub plain_fill
{
	my ($count) = @_;
	return
	  "INSERT INTO plain (queue, payload) SELECT 1, $payload FROM generate_series(1, $count) n";
}

sub fill
{
	my ($count) = @_;
	return "SELECT count(batch_enqueue('bench', $payload)) FROM generate_series(1, $count) n";
}

sub plain_oldest
{
	my ($count) = @_;
	return "ARRAY(SELECT id FROM plain WHERE queue = 1 AND due_at <= now()
				  ORDER BY due_at, id LIMIT $count FOR UPDATE SKIP LOCKED)";
}

sub plain_poll
{
	my ($count) = @_;
	return "UPDATE plain SET due_at = now() + '10 min', attempt = attempt + 1
			WHERE id = ANY (@{[ plain_oldest($count) ]}) RETURNING id, payload, attempt, enqueued_at";
}

# Scripts that lease so many messages in one transaction, and complete them in the next.
sub plain_script
{
	my ($count) = @_;
	return plain_poll(1) . " \\gset\nDELETE FROM plain WHERE id = :id;" if $count == 1;
	return "WITH m AS (@{[ plain_poll($count) ]}) SELECT array_agg(id) AS ids FROM m \\gset
			DELETE FROM plain WHERE id = ANY (:ids);";
}

sub script
{
	my ($count) = @_;
	return "SELECT * FROM batch_poll('bench') \\gset\nSELECT batch_complete('bench', :receipt);"
	  if $count == 1;
	return "SELECT array_agg(receipt) AS receipts FROM batch_poll('bench', $count) \\gset
			SELECT batch_complete_many('bench', :receipts);";
}

# Messages a second, when four clients share "total" messages, "count" at a time.
sub rate
{
	my ($script, $total, $count) = @_;
	return $count * pgbench($script, @clients, '-t', $total / 4 / $count);
}

# A multiple of what four clients take in one round.
sub messages
{
	my ($count) = @_;
	return 400 * scaled($count / 400);
}

my %queue = (against => 'the plain queue', unit => 'a second', reset => $reset, check => $left);
my $few = messages(20_000);
my $many = messages(400_000);
my $plain_send =
  sub { rate("INSERT INTO plain (queue, payload) VALUES (1, $one) RETURNING id", $few, 1) };

compare(
	%queue,
	name => 'Enqueue singly, 4 clients',
	baseline => $plain_send,
	variants => [
		{
			run => sub { rate("SELECT batch_enqueue('bench', $one)", $few, 1) },
			must => 1,
			aim => 1.4
		}
	]);

# Waiting for the disk is most of a single call, so this is the best that any queue could do.
compare(
	%queue,
	name => 'A durable commit of nothing, 4 clients',
	against => 'enqueueing singly in the plain queue',
	check => undef,
	baseline => $plain_send,
	variants => [ { run => sub { rate("SELECT pg_logical_emit_message(true, '', '')", $few, 1) } } ]
);

compare(
	name => 'Enqueue many',
	against => 'one `INSERT … SELECT` into the plain queue',
	reset => $reset,
	check => $left,
	baseline => plain_fill($many),
	variants => [
		{ name => 'from a `SELECT`', run => fill($many), must => 0.9 },
		job_variant(
			'`batch_to_queue`',
			"batch_chunk('send', writer => batch_to_queue('bench'), reader => batch_from_query(
				\$\$SELECT $payload FROM generate_series(1, $many) n\$\$))",
			must => 0.9)
	]);

compare(
	%queue,
	name => 'Poll, extend and release, 4 clients',
	reset => "$reset " . plain_fill($few) . ';' . fill($few),
	baseline => sub {
		rate(
			plain_poll(1) . " \\gset
			UPDATE plain SET due_at = now() + '20 min' WHERE id = :id;
			UPDATE plain SET due_at = now() + '1 hour' WHERE id = :id;", $few, 1);
	},
	variants => [
		{
			must => 0.9,
			run => sub {
				rate(
					"SELECT * FROM batch_poll('bench') \\gset
			SELECT batch_extend('bench', :receipt, '20 min');
			SELECT batch_release('bench', :receipt, '1 hour');", $few, 1);
			}
		}
	]);

# Half of the messages are revived one by one, and the rest are deleted together.
my $dead = "$reset " . plain_fill($few) . "; UPDATE plain SET due_at = 'infinity';
	SELECT batch_queue_create('bench', '10 min', 1); " . fill($few) . ";
	SELECT count(batch_release('bench', receipt)) FROM batch_poll('bench', $few)";
compare(
	name => 'Requeue and discard dead messages',
	against => 'the plain queue',
	reset => $dead,
	check => $left,
	baseline => "DO 'DECLARE m bigint; BEGIN FOR m IN SELECT id FROM plain WHERE id % 2 = 0 LOOP
					UPDATE plain SET due_at = now(), attempt = 0 WHERE id = m; END LOOP; END';
				 DELETE FROM plain WHERE queue = 1 AND due_at = 'infinity'",
	variants => [
		{
			must => 0.9,
			run => "SELECT count(batch_requeue('bench', id)) FROM batch_messages WHERE id % 2 = 0;
		SELECT batch_discard('bench')"
		}
	]);

for my $case ([ 'singly', 1, $few, 1, 1.4 ], [ '100 at a time', 100, $many / 2, 1.4, 2 ])
{
	my ($name, $count, $total, $must, $aim) = @$case;
	$total -= $total % 400 if $total > 400;
	$total = 400 if $total < 400;

	compare(
		%queue,
		name => "Poll and complete $name, 4 clients",
		baseline => sub {
			query(plain_fill($total) . '; ANALYZE plain');
			return rate(plain_script($count), $total, $count);
		},
		variants => [
			{
				setup => fill($total),
				run => sub { rate(script($count), $total, $count) },
				must => $must,
				aim => $aim
			}
		]);
}

sub worker
{
	my ($options, $follow) = @_;
	return "SELECT batch_define('worker', batch_chunk('handle', $options,
				reader => batch_from_queue('bench', follow => $follow)))";
}

sub worker_variant
{
	my ($workers) = @_;
	return {
		name => "$workers worker" . ($workers > 1 ? 's' : ''),
		setup => fill($many) . ';' . worker(
			"workers => $workers, processor => 'SELECT id, payload FROM items',
			 writer => batch_to_table('handled')", 'false'),
		run => sub {
			my $start = time;
			query("CALL batch_run('worker')");
			return $many / (time - $start);
		},
		must => 3,
		aim => 6
	};
}

# The plain worker does the least it can: it takes, deletes and inserts in one statement.
compare(
	%queue,
	name => 'A queue worker that inserts each message',
	against => 'the plain queue, 100 at a time',
	baseline => sub {
		query(plain_fill($many) . '; ANALYZE plain');
		return 100 * pgbench(
			"WITH m AS (DELETE FROM plain WHERE id = ANY (@{[ plain_oldest(100) ]})
						RETURNING id, payload)
			 INSERT INTO handled SELECT * FROM m",
			qw(-M prepared -t), $many / 100);
	},
	variants => [ worker_variant(1), worker_variant(2) ],
	check => "$left, count(*), sum(jsonb_hash(payload)) FROM handled");

# The rate of single polls after 500,000 messages, while another session may hold a transaction.
sub rate_after_many
{
	my ($held) = @_;
	my $total = messages(500_000);
	my $holder = Session->new(node());

	$holder->query("BEGIN ISOLATION LEVEL REPEATABLE READ; $held") if $held;
	query(fill($total + $few));
	rate(script(100), $total, 100);
	query('VACUUM batchx.message; CHECKPOINT');
	my $rate = rate(script(1), $few, 1);
	$holder->query('ROLLBACK') if $held;
	$holder->quit;
	return $rate;
}

compare(
	%queue,
	name => 'Polling after 500,000 messages',
	against => 'its own rate with no transaction open',
	baseline => sub { rate_after_many() },
	variants => [
		{
			name => 'under a held snapshot',
			run => sub { rate_after_many('SELECT 1') },
			must => 0.7,
			aim => 0.95
		},
		{
			name => 'behind an open sender',
			run => sub { rate_after_many("SELECT batch_enqueue('bench', '1')") },
			must => 0.7
		}
	]);

# The median time from the end of a sender's work to a handler, in milliseconds.
sub latency
{
	my ($count, $pause) = @_;
	for my $sent (1 .. $count)
	{
		$pause->();
		query("SELECT batch_enqueue('bench', '0')");
		wait_for('the handler', sub { query('SELECT count(*) FROM handled') == $sent });
	}
	return query(
		'SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY payload::float8) FROM handled');
}

my $delay =
  'SELECT id, to_jsonb(1000 * extract(epoch FROM clock_timestamp() - enqueued_at)) AS payload';
my $workers = "SELECT count(*) FROM pg_stat_activity
			   WHERE backend_type LIKE '%batchx%' AND datname IS NOT NULL";

sub follower_latency
{
	my @arguments = @_;
	query(worker("writer => batch_to_table('handled'), processor => '$delay FROM items'", 'true'));
	my $run = query("SELECT batch_start('worker')");
	my $latency = latency(@arguments);
	query("SELECT batch_stop($run)");
	wait_for_run(node(), $run, 'stopped');
	query("SELECT batch_abandon($run)");
	return $latency;
}

sub taker_latency
{
	my ($count) = @_;
	my $script = write_file(bench_dir() . '/take.sql',
		"INSERT INTO handled $delay FROM batch_take('bench');\n" x $count);
	my $taker =
	  IPC::Run::start([ 'psql', '-Xq', '-d', node()->connstr('postgres'), '-f', $script ]);
	my $latency = latency($count, sub { sleep 0.005 });
	$taker->finish;
	return $latency;
}

compare(
	name => 'From commit to handler',
	against => 'a client that waits in `batch_take`',
	unit => 'ms',
	lower => 1,
	repeats => 1,
	reset => $reset,
	baseline => sub { taker_latency(200) },
	variants => [
		{
			name => 'busy follower',
			run => sub {
				follower_latency(200, sub { sleep 0.005 });
			}
		},
		{
			name => 'idle follower, whose worker has left',
			run => sub {
				follower_latency(
					3,
					sub {
						wait_for('idleness', sub { !query($workers) });
					});
			}
		}
	]);

# The mean size of the table, with its indexes, while half of five million messages pass.
sub mean_size
{
	my $rounds = int(scaled(2500) / 100) || 1;
	my $sum = 0;

	for (1 .. 100)
	{
		pgbench(fill(1000), qw(-M prepared -R 25 -t), $rounds);
		$sum += query("SELECT pg_total_relation_size('batchx.message') / 2 ^ 20");
	}
	return $sum / 100;
}

# The size rises and falls with each round of autovacuum, so a half must span many of those.
sub naptime
{
	my ($value) = @_;
	return "ALTER SYSTEM SET autovacuum_naptime = $value; SELECT pg_reload_conf();";
}

compare(
	name => 'Queue size over 5,000,000 messages at 25,000 a second, vacuumed every 2 s',
	against => 'the first half',
	unit => 'MB',
	lower => 1,
	repeats => 1,
	setup => $reset
	  . naptime("'2 s'")
	  . worker("writer => batch_to_sql('SELECT count(*) FROM items')", 'true')
	  . "; SELECT batch_start('worker')",
	baseline => \&mean_size,
	variants => [ { name => 'second half', run => \&mean_size, must => 0.9 } ],
	teardown => naptime('DEFAULT') . "SELECT batch_stop('worker')");
