# What CREATE EXTENSION makes: the same objects whether fresh, updated from any
# earlier version or restored, all of them explained, and in any schema.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Operations;
use Test::More;

my $node = new_node('schema');
my $dir = server_dir();

# Every member of the extension, with all that defines it.
my $members = <<'SQL';
SET search_path = pg_catalog;
WITH m AS (SELECT classid, objid FROM pg_depend
		   WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'batchx')),
	 c AS (SELECT * FROM pg_class WHERE ('pg_class'::regclass, oid) IN (TABLE m))
SELECT concat_ws(' ', pg_describe_object(classid, objid, 0),
				 obj_description(objid, classid::regclass::name)) FROM m
UNION ALL SELECT concat_ws(' ', pg_get_functiondef(oid), proacl)
	FROM pg_proc WHERE ('pg_proc'::regclass, oid) IN (TABLE m) AND prokind <> 'a'
UNION ALL SELECT concat_ws(' ', oid::regclass, relpersistence, reloptions, relacl, pg_get_viewdef(oid),
						   oid IN (SELECT unnest(extconfig) FROM pg_extension)) FROM c
UNION ALL SELECT concat_ws(' ', attrelid::regclass, rank() OVER (PARTITION BY attrelid ORDER BY attnum),
						   attname, format_type(atttypid, atttypmod), attnotnull, attstorage, attacl,
						   pg_get_expr(adbin, adrelid), col_description(attrelid, attnum))
	FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
	WHERE attrelid IN (SELECT oid FROM c) AND attnum > 0 AND NOT attisdropped
UNION ALL SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid IN (SELECT oid FROM c)
UNION ALL SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid IN (SELECT oid FROM c)
UNION ALL SELECT pg_get_triggerdef(oid) || tgenabled::text FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM c)
ORDER BY 1
SQL

sub members_of
{
	my ($db) = @_;
	return [ split /\n/, sql($node, $members, db => $db) ];
}

sub restore_copy
{
	my ($from, $to) = @_;
	sql($node, "CREATE DATABASE $to");
	$node->command_ok([ 'pg_dump', '-Fc', '-f', "$dir/dump", $from ], "$from is dumped");
	$node->command_ok([ 'pg_restore', '-d', $to, "$dir/dump" ], 'and restored');
	return;
}

my $fresh = members_of('postgres');
cmp_ok(scalar @$fresh, '>', 500, 'the description of a fresh database is not empty');

# A new version needs no change here, only its update script.
for my $version (split /\n/,
	sql($node, "SELECT version FROM pg_available_extension_versions WHERE name = 'batchx'"))
{
	my $db = 'from_' . $version =~ tr/./_/r;

	sql($node, "CREATE DATABASE $db");
	sql($node, "CREATE EXTENSION batchx VERSION '$version'; ALTER EXTENSION batchx UPDATE",
		db => $db);
	is_deeply(members_of($db), $fresh, "updated from $version equals fresh");
	restore_copy($db, "${db}_restored");
	is_deeply(members_of("${db}_restored"), $fresh, 'and so does its restored dump');
}

is(sql($node, <<'SQL'), 'batchx.instance', 'dumps have every table and sequence but the one');
SELECT oid::regclass FROM pg_class
WHERE relnamespace = 'batchx'::regnamespace AND relkind IN ('r', 'S')
  AND oid NOT IN (SELECT unnest(extconfig) FROM pg_extension WHERE extname = 'batchx')
SQL

is(sql($node, <<'SQL'), '', 'every public function, view and column has a comment');
SELECT oid::regprocedure::text FROM pg_proc
WHERE pronamespace = 'public'::regnamespace AND obj_description(oid, 'pg_proc') IS NULL
UNION ALL
SELECT relname FROM pg_class
WHERE relnamespace = 'public'::regnamespace AND obj_description(oid, 'pg_class') IS NULL
UNION ALL
SELECT relname || '.' || attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
WHERE relnamespace = 'public'::regnamespace AND attnum > 0 AND col_description(c.oid, attnum) IS NULL
SQL

for my $schema ('batchx', '"Odd Name"')
{
	my $db = 'in_' . lc $schema =~ s/\W//gr;
	my @in = (db => $db);

	sql($node, "CREATE DATABASE $db; ALTER DATABASE $db SET search_path = public, $schema");
	sql($node, "CREATE SCHEMA $schema; CREATE EXTENSION batchx SCHEMA $schema", @in);
	create_source($node, @in);
	define_copy($node, 'copy', writer => "batch_to_sql('INSERT INTO copy TABLE items')", @in);
	open_gate($node, @in);
	sql($node, "RESET ALL; SET search_path = ''; SELECT $schema.batch_start('copy')", @in);
	copied_exactly($node, 'copy', "a job runs with batchx in schema $schema", @in);

	restore_copy($db, "${db}_restored");
	is(sql($node, "SELECT last_status FROM $schema.batch_jobs", db => "${db}_restored"),
		'completed', 'with its history');
	is(sql_error($node, 'DROP EXTENSION batchx; CREATE EXTENSION batchx', @in),
		'', 'and it can move');
}

sql($node, 'CREATE ROLE tenant LOGIN; CREATE DATABASE rented OWNER tenant');
sql($node, <<'SQL', db => 'rented', user => 'tenant');
CREATE SCHEMA batchx;
CREATE FUNCTION joined(uuid, text) RETURNS text RETURN $1::text || $2;
CREATE OPERATOR || (FUNCTION = joined, LEFTARG = uuid, RIGHTARG = text);
CREATE FUNCTION format(text, regclass) RETURNS text RETURN 1 / (random() * 0)::int;
CREATE FUNCTION round(numeric, smallint) RETURNS numeric RETURN $1;
CREATE FUNCTION floor(bigint) RETURNS bigint RETURN $1;
SQL
like(
	sql_error($node, 'CREATE EXTENSION batchx', db => 'rented'),
	qr/42501: schema "batchx" is not owned by a superuser/,
	'a schema batchx of another role is refused');
sql($node, 'DROP SCHEMA batchx; CREATE EXTENSION batchx', db => 'rented');
is_deeply(members_of('rented'), $fresh, "a user's own operators and functions do not get into it");

# An older schema, as after installing a new library.
create_source($node);
my $run = start_half_way($node, 'waiting');
my $current = sql($node, "SELECT extversion FROM pg_extension WHERE extname = 'batchx'");
my $set_version = "UPDATE pg_extension SET extversion = '%s' WHERE extname = 'batchx'";

sql($node, sprintf $set_version, '0.9');
$node->restart;
my $offset = -s $node->logfile;
like(
	sql_error($node, $_),
	qr/55000: the batchx library is version .*HINT:  Run ALTER EXTENSION batchx UPDATE/s,
	"an old schema refuses $_"
) for "SELECT batch_start('waiting')", "SELECT batch_enqueue('q', '1')";

open_gate($node);
sql($node,
	"SELECT batch_define('other', batch_task('t', 'SELECT')); CALL batch_run('other')",
	db => 'rented');
wait_for('the log to say so', sub { log_since($node, $offset, qr/batchx scout.*exit code 1/) });
is(sql($node, 'SELECT count(*) FROM waiting'), 400, 'its runs wait, while other databases work');

sql($node, sprintf $set_version, $current);
wait_for_run($node, $run);
copied_exactly($node, 'waiting', 'and go on by themselves after the update');

done_testing();
