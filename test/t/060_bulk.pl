# The bulk path gives the table that the executor gives, and the same rejects.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Test::More;

my $node = new_node('bulk', preload => 1, conf => "wal_level = replica\nautovacuum = off");
my $seed = seed_random();

sql($node, qq{
	CREATE EXTENSION pg_walinspect;
	CREATE ROLE loader LOGIN;
	GRANT CREATE ON DATABASE postgres TO loader;
	GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO loader;
	SELECT setseed($seed / 1e7);

	-- "key" repeats now and then at first, and all the time in one stretch.
	CREATE TABLE source AS
		SELECT id, CASE WHEN random() < 0.02 OR id BETWEEN 700 AND 1000
						THEN 1 + (random() * (id - 1))::int ELSE id END AS key,
			   CASE WHEN id % 7 > 0 THEN (random() * 9)::int END AS kind,
			   CASE WHEN id % 200 = 0
					THEN (SELECT string_agg(md5(id || '.' || n), '') FROM generate_series(1, 300) n)
					WHEN id % 200 = 100 THEN repeat('long', 5000)
					ELSE 'row ' || id END AS body
		FROM generate_series(1, 1500) id;
	ALTER TABLE source ADD PRIMARY KEY (id);
	CREATE TABLE kinds AS SELECT generate_series(0, 9) AS kind;
	ALTER TABLE kinds ADD PRIMARY KEY (kind);
	GRANT ALL ON source, kinds TO loader;

	CREATE FUNCTION count_rows() RETURNS bigint LANGUAGE plpgsql
		AS 'BEGIN RETURN (SELECT count(*) FROM t); END';
	CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN NEW.kind := count_rows(); RETURN CASE WHEN NEW.id % 9 > 0 THEN NEW END; END';
	CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN INSERT INTO log (entry) VALUES (TG_OP || NEW::text); RETURN NULL; END';
	CREATE FUNCTION audit_all() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN INSERT INTO log (entry) SELECT added::text FROM added; RETURN NULL; END';
});

my $columns = 'id int, key int, kind int, body text';
my $trigger = 'CREATE TRIGGER g';
my $each = 'FOR EACH ROW EXECUTE FUNCTION';

# One partition has its columns in another order.
sub partitioned
{
	my ($constraint) = @_;
	return "CREATE TABLE t ($columns $constraint) PARTITION BY HASH (key);
		CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE t1 (body text, gone int, kind int, key int NOT NULL, id int);
		ALTER TABLE t1 DROP gone;
		ALTER TABLE t ATTACH PARTITION t1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);";
}

# What to do to one row, as a user would write it.
my %clause = (
	error => '',
	ignore => 'ON CONFLICT DO NOTHING',
	update => 'ON CONFLICT (key) DO UPDATE
			   SET id = excluded.id, kind = excluded.kind, body = excluded.body');

sub as_loader
{
	my ($schema, $sql) = @_;
	return sql($node, "SET search_path = $schema, public; $sql", user => 'loader');
}

sub contents
{
	my ($schema, $rejects) = @_;
	return as_loader(
		$schema, "
		SELECT count(*), md5(string_agg(t::text, ',' ORDER BY id)) FROM t;
		SELECT count(*), md5(string_agg(entry, ',' ORDER BY place)) FROM log;
		SET enable_seqscan = off;
		SELECT sum(id) FROM t WHERE key > 0;
		SELECT id, sqlstate, error FROM ($rejects) r(id, sqlstate, error) ORDER BY id");
}

# The reference inserts one row at a time, each checked in full before the next.
sub by_hand
{
	my ($on_conflict) = @_;
	as_loader(
		'plain', "
		CREATE TABLE rejects (id int, sqlstate text, error text);
		DO \$\$
		DECLARE
			item source;
		BEGIN
			SET CONSTRAINTS ALL IMMEDIATE;
			FOR item IN TABLE source ORDER BY id LOOP
				BEGIN
					INSERT INTO t (id, key, kind, body) SELECT item.* $clause{$on_conflict};
				EXCEPTION WHEN integrity_constraint_violation OR insufficient_privilege THEN
					INSERT INTO rejects VALUES (item.id, SQLSTATE, SQLERRM);
				END;
			END LOOP;
		END \$\$");
	return contents('plain', 'TABLE rejects');
}

sub by_job
{
	my ($on_conflict, $skip_limit, $writer) = @_;
	my $size = pick(37, 400, 5000);
	$writer //= "batch_to_table('t', '$on_conflict')";

	as_loader(
		'job', "
		SELECT batch_drop('load', if_exists => true);
		SELECT batch_define('load', batch_chunk('load', batch_from_table('source'), $writer,
			chunk_size => $size, skip_limit => $skip_limit, skip_on => '23, 42501'));
		CALL batch_run('load')");
	return contents('job',
		q{SELECT (item->>'id')::int, sqlstate, split_part(error, E'\n', 1) FROM batch_rejects});
}

sub create
{
	my ($tables) = @_;
	return as_loader(
		'public',
		join '',
		map {
			"DROP SCHEMA IF EXISTS $_ CASCADE; CREATE SCHEMA $_; SET search_path = $_, public;
			 CREATE TABLE log (place serial, entry text); $tables;"
		} qw(plain job));
}

sub went_in_bulk
{
	my ($since) = @_;
	return sql(
		$node, "
		SELECT count(*) > 0 FROM pg_get_wal_records_info('$since', pg_current_wal_flush_lsn())
		JOIN pg_class ON block_ref ~ ('/' || relfilenode || ' ')
		WHERE record_type LIKE 'MULTI_INSERT%' AND relnamespace = 'job'::regnamespace");
}

sub same_table
{
	my ($name, $tables, %options) = @_;
	my $on_conflict = $options{on_conflict} // 'error';

	create($tables);
	my $expected = by_hand($on_conflict);
	my $since = sql($node, 'SELECT pg_current_wal_flush_lsn()');
	is(by_job($on_conflict, $options{bad} ? 1500 : 0), $expected, "$name: the same table");
	like($expected, qr/\|(?:23...|42501)\|/, "$name: some rows were bad") if $options{bad};
	is(went_in_bulk($since), $options{plain} ? 'f' : 't', "$name: by the expected path");
	return;
}

same_table(
	'defaults, identity, generated and dropped columns, and toasted values',
	"CREATE TABLE t (gone int, $columns, tag text DEFAULT 'x', n serial,
		flag bool DEFAULT true, span interval DEFAULT '1 day', pair kinds DEFAULT ROW(1),
		label name DEFAULT 'n', list float8[] DEFAULT array_fill(1, '{20}'), small int2 DEFAULT 2,
		i bigint GENERATED ALWAYS AS IDENTITY, size int GENERATED ALWAYS AS (length(body)) STORED);
	 ALTER TABLE t DROP gone");
same_table(
	'other column types, and several kinds of index',
	'CREATE TABLE t (id bigint, key numeric(8,1), kind smallint, body varchar);
	 CREATE INDEX ON t (key) WHERE key > 0; CREATE INDEX ON t (md5(body));
	 CREATE INDEX ON t USING hash (kind); CREATE INDEX ON t USING brin (id)');
same_table(
	'checks and NOT NULL',
	"CREATE TABLE t ($columns CHECK (id % 100 > 0), CHECK (kind < 9)); ALTER TABLE t ALTER kind SET NOT NULL",
	bad => 1);
same_table('unique keys', "CREATE TABLE t ($columns, UNIQUE (key), UNIQUE (kind, id))", bad => 1);
same_table(
	'a unique key, and a foreign key that fails later',
	"CREATE TABLE t ($columns, UNIQUE (key), CHECK (kind IS DISTINCT FROM 5 OR id % 3 > 0));
	 CREATE TABLE few AS SELECT * FROM kinds WHERE kind <> 4; ALTER TABLE few ADD UNIQUE (kind);
	 ALTER TABLE t ADD FOREIGN KEY (kind) REFERENCES few (kind)",
	bad => 1);
same_table(
	'deferred constraints',
	"CREATE TABLE t ($columns, UNIQUE (key) DEFERRABLE INITIALLY DEFERRED,
		FOREIGN KEY (kind) REFERENCES kinds DEFERRABLE INITIALLY DEFERRED)",
	bad => 1);
same_table('an exclusion constraint', "CREATE TABLE t ($columns, EXCLUDE (key WITH =))", bad => 1);
same_table('AFTER triggers', "CREATE TABLE t ($columns); $trigger AFTER INSERT ON t $each audit()");
same_table('partitions', partitioned(', PRIMARY KEY (key)'), bad => 1);
same_table(
	'a partition as the target',
	"CREATE TABLE whole ($columns) PARTITION BY RANGE (id);
	 CREATE TABLE t PARTITION OF whole FOR VALUES FROM (5) TO (1495)",
	bad => 1);
same_table(
	'a partition with a BEFORE trigger, beside one without',
	partitioned(', PRIMARY KEY (key, id)') =~
	  s/id int\);/id int NOT NULL);/r . "$trigger BEFORE INSERT ON t1 $each stamp()");

for my $action (qw(ignore update))
{
	same_table(
		"$action, with triggers",
		"CREATE TABLE t ($columns, PRIMARY KEY (key));
		 $trigger AFTER INSERT OR UPDATE ON t $each audit()",
		on_conflict => $action);
	same_table("$action, in partitions", partitioned(', PRIMARY KEY (key)'),
		on_conflict => $action);
}

same_table(
	'a BEFORE trigger',
	"CREATE TABLE t ($columns); $trigger BEFORE INSERT ON t $each stamp()",
	plain => 1);
same_table(
	'a transition table',
	"CREATE TABLE t ($columns); $trigger AFTER INSERT ON t REFERENCING NEW TABLE added
	 EXECUTE FUNCTION audit_all()",
	plain => 1);
same_table(
	'a default that reads the table',
	"CREATE TABLE t ($columns, place bigint DEFAULT count_rows())",
	plain => 1);
same_table(
	'a check that reads the table',
	"CREATE TABLE t ($columns, CHECK (count_rows() < 1495))",
	plain => 1,
	bad => 1);
same_table(
	'row security',
	"CREATE TABLE t ($columns); CREATE POLICY p ON t USING (true) WITH CHECK (id % 100 > 0);
	 ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
	plain => 1,
	bad => 1);

# Inside batch_to_all a writer raises its errors, and the engine isolates them.
my $spoil = q{SELECT id, key, CASE WHEN id % 50 = 0 THEN 'n/a' ELSE kind::text END AS kind, body};
my @rejects;
for my $writer ("batch_to_table('t')", "batch_to_all(ARRAY[batch_to_table('t')])")
{
	create("CREATE TABLE t ($columns, UNIQUE (key))");
	push @rejects, as_loader(
		'job', "
		SELECT batch_drop('load');
		SELECT batch_define('load', batch_chunk('load', batch_from_table('source'), $writer,
			\$\$$spoil FROM items\$\$, skip_limit => 1500));
		CALL batch_run('load');
		SELECT read, written, filtered, skipped FROM batch_steps;
		SELECT phase, location, md5(item::text), sqlstate, error FROM batch_rejects
		ORDER BY (item->>'id')::int");
}
like($rejects[0], qr/\|22P02\|.*\|23505\|/s, 'bad numbers and repeated keys are set aside');
is($rejects[0], $rejects[1], 'a reject is the same whichever way it was found');

# Repeated loads of the same rows must not fill the table with rows that were taken back.
create("CREATE TABLE t ($columns, PRIMARY KEY (id))");
by_job('ignore', 0);
my $size = sql($node, "SELECT pg_relation_size('job.t')");
by_job(@$_) for [ 'ignore', 0 ], [ 'update', 0 ], [ 'error', 1500 ];
is(sql($node, "SELECT pg_relation_size('job.t')"), $size, 'rows that all conflict leave no bloat');

# A large load makes room ahead of itself, and must use it.
sql($node, "
	CREATE TABLE large AS SELECT id, md5(id::text) FROM generate_series(1, 150000) id;
	ALTER TABLE large ADD PRIMARY KEY (id);
	CREATE TABLE large_copy (LIKE large);
	SELECT batch_define('large', batch_chunk('copy', batch_from_table('large'),
		batch_to_table('large_copy'), chunk_size => 30000, workers => 2));
	CALL batch_run('large')");
crash_server($node);
is( sql($node, "
		SELECT count(*), count(*) FILTER (WHERE md5 = md5(id::text)), count(DISTINCT id),
			   pg_relation_size('large_copy') < 1.3 * pg_relation_size('large') FROM large_copy"),
	'150000|150000|150000|t',
	'two workers fill the pages that they add, and those survive a crash');

# A subscriber must never see a row that conflicts.
$node->append_conf('postgresql.conf', "wal_level = logical\nmax_replication_slots = 1");
$node->restart;
for my $options ([ 'ignore', 0 ], [ 'error', 1500 ])
{
	create("CREATE TABLE t ($columns, PRIMARY KEY (key))");
	sql($node, "SELECT pg_create_logical_replication_slot('changes', 'test_decoding')");
	by_job(@$options);
	is( sql($node, "
			SELECT count(*) = (SELECT count(*) FROM job.t)
			FROM pg_logical_slot_get_changes('changes', NULL, NULL) WHERE data LIKE 'table job.t:%'"),
		't',
		"logical decoding shows only the rows that stay, with on_conflict $options->[0]");
	sql($node, "SELECT pg_drop_replication_slot('changes')");
}

done_testing();
