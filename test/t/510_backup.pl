# Dumps, clones and pg_upgrade of a database whose runs are half-way.
#
# With OLD_INSTALL set to the prefix of an older PostgreSQL that has batchx, the
# original database is made there, so that the copies cross major versions.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Operations;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $dir = server_dir();
my $old = PostgreSQL::Test::Cluster->new('old', install_path => $ENV{OLD_INSTALL});
my $new = PostgreSQL::Test::Cluster->new('new');
for my $node ($old, $new)
{
	$node->init(extra => ['--data-checksums']);
	$node->append_conf('postgresql.conf', "shared_preload_libraries = 'batchx'");
}
$old->start;

sql($old, 'CREATE DATABASE shop; CREATE ROLE etl LOGIN; CREATE ROLE watcher LOGIN');
sql($old, 'CREATE ROLE backup LOGIN IN ROLE pg_read_all_data');
my @shop = (db => 'shop');
create_source($old, @shop);
sql($old, <<'SQL', @shop);
CREATE EXTENSION batchx;
CREATE TABLE evens (id int CHECK (id % 2 = 0));
SELECT batch_define('finished', ARRAY[
	batch_chunk('load', batch_from_table('source', 'id <= 4'), batch_to_table('evens'),
				'SELECT id FROM items', skip_limit => 2),
	batch_task('note', $$SELECT batch_set('mood', 'good'), batch_log('noted')$$)],
	once => true, comment => 'history');
SELECT batch_grant('finished', 'watcher');
CALL batch_run('finished');
SELECT batch_define('later', batch_task('nothing', 'SELECT'));
SELECT batch_start('later', start_at => now() + interval '1 day');

SELECT batch_queue_create('inbox');
SELECT batch_enqueue('inbox', to_jsonb(s)) FROM source s;
SELECT batch_queue_create('mail', lease => '1 hour');
SELECT batch_enqueue('mail', to_jsonb(n)) FROM generate_series(1, 3) n;
SELECT batch_poll('mail');
SQL
sql($old, "COPY source TO '$dir/source.csv' (FORMAT csv, HEADER)", @shop);

my %jobs = (
	keyed => { owner => 'etl', step => 'chunk_size => 50, workers => 2' },
	staged => { reader => "batch_from_query('SELECT * FROM source ORDER BY random()')" },
	loaded => { reader => "batch_from_file('$dir/source.csv')" },
	queued => {
		reader => "batch_from_queue('inbox')",
		step => "chunk_size => 50,
				 processor => 'SELECT s.* FROM items, jsonb_populate_record(NULL::source, payload) s'"
	});
start_half_way($old, $_, %{ $jobs{$_} }, @shop) for sort keys %jobs;

# What must be the same in every copy, and what tells a copy from the original.
my $contents = <<'SQL';
SELECT job, owner, comment, batch_describe(job), last_run_id, last_success_at FROM batch_jobs ORDER BY 1;
SELECT run_id, job, step, read, written, skipped, chunks, started_at FROM batch_steps;
TABLE batch_rejects;
TABLE batch_events;
TABLE batchx.context;
SELECT queue, id, state, payload, attempt, due_at FROM batch_messages ORDER BY 1, 2;
SET ROLE watcher;
SELECT job FROM batch_jobs;
SQL
my $statuses = "SELECT DISTINCT status FROM batch_runs WHERE job <> 'finished'";
my $expected = sql($old, $contents, @shop);

sub finishes
{
	my ($node, $db, $how) = @_;
	my @in = (db => $db);

	copied_exactly($node, $_, "$how: the $_ run resumes exactly", @in) for sort keys %jobs;
	is( sql($node, "
			SELECT batch_enqueue('mail', '4') IS NULL; SELECT array_agg(payload) FROM batch_poll('mail', 9);
			CALL batch_run('keyed', if_running => 'queue');
			SELECT job FROM batch_runs ORDER BY run_id DESC LIMIT 1", @in),
		"f\n{2,3,4}\nkeyed",
		"$how: new messages and runs come after the old");
	like(
		sql_error($node, "SELECT batch_start('finished')", @in),
		qr/has already completed/,
		"$how: a job that runs once remembers it");
	return;
}

sub comes_back_stopped
{
	my ($db, $how) = @_;

	is(sql($old, $contents, db => $db), $expected, "$how: has jobs, history and messages");
	open_gate($old, db => $db);

	# A worker comes for this owner, and must leave the copied runs alone.
	sql($old, "SELECT batch_define('probe', batch_task('t', 'SELECT')); CALL batch_run('probe');
			   SELECT batch_drop('probe')", db => $db);
	is(sql($old, "$statuses; SELECT count(*) FROM staged", db => $db),
		"stopped\n400", "$how: its runs are stopped");
	like(
		sql_error($old, "SELECT batch_start('keyed')", db => $db),
		qr/has a stopped run/,
		"$how: a schedule does not start them again");
	sql($old, "SELECT batch_restart(run_id) FROM batch_runs WHERE status = 'stopped'", db => $db);
	return finishes($old, $db, $how);
}

sub quietly
{
	my ($name, $program, @arguments) = @_;
	return $old->command_checks_all([ $program, @arguments ], 0, [qr/^/], [qr/\A\z/], $name);
}

quietly('a plain dump', qw(pg_dump -d shop -f), "$dir/plain.sql");
quietly(
	'a custom dump, by a role that may read all data',
	qw(pg_dump -d shop -U backup -Fc -f),
	"$dir/custom.dump");

sql($old, 'CREATE DATABASE plain; CREATE DATABASE custom');
quietly('psql restores', qw(psql -Xq -v ON_ERROR_STOP=1 -d plain -f), "$dir/plain.sql");
comes_back_stopped('plain', 'plain dump');
quietly('pg_restore restores in parallel', qw(pg_restore -j 3 -d custom), "$dir/custom.dump");
comes_back_stopped('custom', 'custom dump');
quietly(
	'and over a database that has moved on',
	qw(pg_restore --clean -d custom),
	"$dir/custom.dump");
comes_back_stopped('custom', 'restored in place');

# A copy on the same machine shares the original's directories.
sql($old, <<"SQL", @shop);
SELECT batch_define('export', batch_chunk('export', batch_from_table('source'),
	batch_to_file('$dir/export.csv'), chunk_size => 50,
	pause_when => '(SELECT written FROM batch_steps WHERE job = ''export'') >= (TABLE gate)'));
SQL
wait_until_paused($old, sql($old, "SELECT batch_start('export')", @shop), @shop);
sql($old, 'CREATE DATABASE clone TEMPLATE shop');
sql($old, "SELECT batch_abandon('export'); SELECT batch_drop('export')", db => 'clone');
comes_back_stopped('clone', 'clone');

$expected = sql($old, $contents, @shop);
sql($old, "DROP DATABASE $_ (FORCE)") for qw(plain custom clone);
change_settings($old, 'batchx.enabled' => 'off');
wait_for_no_workers($old);
open_gate($old, @shop);
$old->append_conf('postgresql.conf', 'batchx.enabled = on');
$old->stop;

chdir $dir or die "could not enter $dir: $!\n";
command_ok(
	[
		'pg_upgrade', '--no-sync', '-b', $old->config_data('--bindir'),
		'-d', $old->data_dir, '-p', $old->port,
		'-B', $new->config_data('--bindir'), '-D', $new->data_dir,
		'-P', $new->port, '-s', $new->host
	],
	'pg_upgrade');
chdir $ENV{TESTDIR} or die "could not leave $dir: $!\n";

$new->append_conf('postgresql.conf', 'batchx.enabled = off');
$new->start;
is(sql($new, $contents, @shop), $expected, 'pg_upgrade: keeps everything, and no work ran in it');
change_settings($new, 'batchx.enabled' => 'on');
finishes($new, 'shop', 'pg_upgrade');
sql($new, "CALL batch_wait('export')", @shop);
is( slurp_file("$dir/export.csv"),
	slurp_file("$dir/source.csv"),
	'an export is whole, although a clone abandoned its own');

done_testing();
