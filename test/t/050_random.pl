# A job's result does not depend on chunk size, workers, key or reader, nor on
# where it was stopped, killed or crashed: it is that of the single statement.
#
# ROUNDS in the environment makes it run longer.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Session;
use Test::More;

seed_random();

my $node = new_node('random', preload => 1);
my $session = Session->new($node, '-At');

sub query
{
	my ($sql) = @_;
	return $session->query($sql);
}

# How column "k" is made from row number "i" and a random number "r".
my @values = (
	'i',
	'(r * 7)::int',
	'CASE WHEN r > 0.2 THEN (r * 300)::int END',
	'CASE WHEN r < 0.6 THEN 5 ELSE i END',
	'md5(r::text)::uuid',
	q{nullif(translate(left(md5(r::text), 2), 'abc', 'É ''')  , '00')},
	q{CASE WHEN r < 0.1 THEN 'NaN' ELSE 1 + floor(r * 500) * 2e-16 END::float8},
	q{timestamptz '2027-10-31 00:59:59.9999+00' + r * interval '1 ms'},
	q{ARRAY[date '2027-01-02' + (r * 90)::int]});

my @keys = ('k', 'k DESC', 'k, id', 'tenant, k', 'tenant DESC, k NULLS FIRST, id');

sub make_source
{
	my ($rows, $key) = @_;
	my $value = pick(@values);
	my $partitioned = rand() < 0.25;
	my $partitions = join '', map {
		"CREATE TABLE source_$_ PARTITION OF source FOR VALUES WITH (MODULUS 3, REMAINDER $_);"
	} 0 .. 2;
	my $layout = $partitioned ? "PARTITION BY HASH (id); $partitions" : ';';
	my $indexes = join '', pick('', 'ALTER TABLE source ADD PRIMARY KEY (id);'),
	  rand() < 0.85 ? "CREATE INDEX ON source ($key);" : '';
	my ($seed, $bad) = (rand, pick(0, 0.003, 0.03));

	# Flaw 1 fails in the processor, 2 on a check, 3 in a trigger and 4 at commit.
	query(
		qq{
		SET client_min_messages = warning;
		DROP TABLE IF EXISTS model, source, target CASCADE;
		SELECT setseed($seed);
		CREATE TABLE model AS
		SELECT i AS id, nullif(i % 4, 0) AS tenant, $value AS k, 0 AS n,
			   CASE WHEN random() < $bad THEN i % 4 + 1 ELSE 0 END AS flaw
		FROM (SELECT i, random() AS r FROM generate_series(1, $rows) i ORDER BY r) numbers;
		CREATE TABLE source (LIKE model) $layout
		INSERT INTO source TABLE model;
		$indexes
		CREATE TABLE target (LIKE model)});
	return "$rows rows, k = $value, key $key, " . ($partitioned ? 'partitioned, ' : '') . $indexes;
}

sub plant_traps
{
	my ($table) = @_;
	query(
		qq{
		ALTER TABLE $table ADD CHECK (flaw <> 2 OR n = 0);
		CREATE TRIGGER now BEFORE INSERT OR UPDATE ON $table
			FOR EACH ROW WHEN (NEW.flaw = 3) EXECUTE FUNCTION refuse();
		CREATE CONSTRAINT TRIGGER later AFTER INSERT OR UPDATE ON $table INITIALLY DEFERRED
			FOR EACH ROW WHEN (NEW.flaw = 4) EXECUTE FUNCTION refuse()});
	return;
}

my $filter = 'id % 11 > 0 AND n = 0';
my $wanted = "$filter AND id % 13 > 0";
my $done = "SELECT id, tenant, k, 1 AS n, flaw FROM model WHERE $wanted AND flaw = 0";
my $left = "SELECT * FROM model WHERE NOT ($wanted AND flaw = 0)";

# It passes a gate, at which the test can hold it.
my $processor = q{SELECT id, tenant, k, n + 1 + 0 / (flaw - 1) AS n, flaw FROM items
	WHERE CASE WHEN id % 5 = 0 THEN pass_gate(id) ELSE true END AND id % 13 > 0};

sub choose_job
{
	my ($key) = @_;
	my $table = "batch_from_table('source', '$filter', '$key')";
	my $reader = pick(
		$table,
		"batch_from_query('SELECT * FROM source WHERE $filter', '$key')",
		"batch_from_query('SELECT * FROM source WHERE $filter')",
		"batch_from_all(ARRAY[batch_from_table('source', '$filter AND id % 2 = 0', '$key'),
			batch_from_query('SELECT * FROM source WHERE $filter AND id % 2 = 1')])");
	my $copy = {
		reader => $reader,
		writer => "batch_to_table('target')",
		written => 'target',
		source => 'TABLE model',
		target => $done
	};
	my $move = {
		%$copy,
		reader => $table,
		writer => "batch_to_all(ARRAY[batch_to_table('target'), batch_delete()])",
		source => $left
	};
	my $backfill = {
		reader => $table,
		writer => pick("batch_update('n = n + 1')", "batch_update('n = n + item.n')"),
		written => 'source',
		source => "$done UNION ALL $left",
		target => 'TABLE model LIMIT 0'
	};
	return pick($copy, $copy, $move, $backfill);
}

my %faults = (
	stop => sub {
		my ($run) = @_;
		query("SELECT batch_stop($run)");
		wait_for_run($node, $run, 'stopped');
		query("SELECT batch_restart($run)");
	},
	terminate => sub {
		query(
			q{SELECT pg_terminate_backend(pid, 60000) FROM pg_locks
			  WHERE locktype = 'advisory' AND objid = 1 AND classid = 0 AND NOT granted});
	},
	kill => sub { kill_backend($node); $session = Session->new($node, '-At') },
	crash => sub { crash_server($node); $session = Session->new($node, '-At') });

# Holds the run at a random item that is still to come, and strikes it there.
sub run_with_faults
{
	my ($rows) = @_;
	my @faults = map { pick('stop', 'stop', 'terminate', 'terminate', 'kill', 'crash') } 1 .. 2;
	my @gates = map { 5 * (1 + int rand $rows / 5) } @faults;
	my @struck;

	local $" = ', ';
	query("DELETE FROM gate; INSERT INTO gate SELECT unnest(ARRAY[@gates]); CHECKPOINT");
	query('SELECT pg_advisory_lock(1)');
	my $run = query("SELECT batch_start('random')");
	my $state = qq{
		SELECT CASE WHEN EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 1
								 AND classid = 0 AND NOT granted) THEN 'held'
					WHEN status IN ('completed', 'failed') THEN status END
		FROM batch_runs WHERE run_id = $run};

	for my $fault (@faults)
	{
		last if wait_for('the run to reach a gate', sub { query($state) }) ne 'held';
		$faults{$fault}->($run);
		query('SELECT pg_advisory_unlock_all()');
		query('DELETE FROM gate WHERE id = (SELECT min(id) FROM gate); SELECT pg_advisory_lock(1)');
		push @struck, $fault;
	}
	query('DELETE FROM gate; SELECT pg_advisory_unlock_all()');
	wait_for_run($node, $run);
	return ($run, "@struck");
}

sub difference
{
	my ($found, $expected) = @_;
	return query(
		"(SELECT 'surplus', t::text FROM (($found) EXCEPT ALL ($expected)) t LIMIT 3) UNION ALL
		 (SELECT 'missing', t::text FROM (($expected) EXCEPT ALL ($found)) t LIMIT 3)");
}

query(
	q{
	CREATE TABLE gate (id int);
	CREATE FUNCTION pass_gate(item int) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
	BEGIN
		PERFORM pg_advisory_xact_lock_shared(1) FROM gate WHERE id = item;
		RETURN true;
	END $$;
	CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'refused'; END$$});

for my $round (1 .. $ENV{ROUNDS} || 12)
{
	my $size = pick(1, 3, 20, 150, 'NULL');
	my $rows = $size eq '1' || $size eq '3' ? 300 : 4000;
	my $key = pick(@keys);
	my $workers = pick(1, 2, 3);
	my $shape = make_source($rows, $key);
	my $job = choose_job($key);
	my $flaws = query('SELECT count(*) FROM model WHERE flaw > 0');

	plant_traps($job->{written}) if $flaws;
	query(
		"SELECT batch_define('random', batch_chunk('step', $job->{reader}, $job->{writer},
			'$processor', chunk_size => $size, workers => $workers, skip_limit => $flaws))");
	note "$shape\n$job->{reader}\n$job->{writer}\nsize $size, $workers workers, $flaws flaws";
	my ($run, $struck) = run_with_faults($rows);

	subtest "round $round, struck by ($struck)" => sub {
		is(difference("TABLE $_", $job->{$_}), '', "the $_ is right") for qw(source target);
		is( difference(
				"SELECT (item->>'id')::int FROM batch_rejects WHERE run_id = $run",
				"SELECT id FROM model WHERE $wanted AND flaw > 0"),
			'',
			'the bad items are the rejects');
		is( query("SELECT read, written, filtered, skipped FROM batch_steps WHERE run_id = $run"),
			query(
				"SELECT count(*), count(*) FILTER (WHERE $wanted AND flaw = 0),
						count(*) FILTER (WHERE NOT ($wanted)),
						count(*) FILTER (WHERE $wanted AND flaw > 0)
				 FROM model WHERE $filter"),
			'the counts add up');
	};
}

$session->quit;
done_testing();
