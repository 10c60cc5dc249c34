# Taking things away from under runs: databases, the extension and owners.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Operations;
use Session;
use Test::More;

my $node = new_node('drop', conf => "max_worker_processes = 12\nbatchx.max_workers = 8");
my $define_probe = "SELECT batch_define('probe', batch_task('nothing', 'SELECT'))";
my $follow = "SELECT batch_queue_create('inbox');
			  SELECT batch_define('follow', batch_chunk('follow',
				  batch_from_queue('inbox', follow => true), batch_to_sql('SELECT FROM items')));
			  SELECT batch_start('follow')";

sql($node, "CREATE EXTENSION batchx; $define_probe; CALL batch_run('probe')", db => 'template1');
create_source($node, db => 'template1');
sql($node, $define_probe);

# What each database is doing when it is dropped.  They are made from a template with history.
my %doing = (
	idle => sub { sql($node, "CALL batch_run('probe')", @_) },
	queued => sub { sql($node, "SELECT batch_start('probe', start_at => now() + '1 s')", @_) },
	paused => sub { start_half_way($node, 'copy', @_) },
	following => sub {
		sql($node, $follow, @_);
		wait_until($node, "SELECT waiting FROM batch_runs WHERE job = 'follow'", 'a message', @_);
	},
	busy => sub {
		define_copy($node, 'copy', step => 'chunk_size => 1, rate => 20', @_);
		sql($node, "SELECT batch_start('copy')", @_);
		wait_until($node, 'SELECT count(*) > 0 FROM copy', 't', @_);
	});
sql($node, "CREATE DATABASE $_") for keys %doing;
$doing{$_}->(db => $_) for sort keys %doing;

is(sql_error($node, 'DROP DATABASE busy (FORCE)'), '', 'FORCE drops a database with a busy run');
is(sql_error($node, "DROP DATABASE $_"), '', "a database whose run is $_ can be dropped")
  for qw(following paused queued idle);
is(sql_error($node, "CALL batch_run('probe')"), '', 'others go on working');

# A database that takes no connections for a while, and then gets another name.
sql($node, 'CREATE DATABASE closed');
my $run = start_half_way($node, 'copy', db => 'closed');
sql($node, 'ALTER DATABASE closed ALLOW_CONNECTIONS false');
$node->restart;
sql($node, "CALL batch_run('probe')");
sql($node, 'ALTER DATABASE closed RENAME TO opened; ALTER DATABASE opened ALLOW_CONNECTIONS true');
open_gate($node, db => 'opened');
copied_exactly($node, 'copy', 'a run goes on when its database is open again', db => 'opened');

create_source($node);
sql($node, "CREATE ROLE $_ LOGIN") for qw(dropped renamed locked barred);
my %runs = map { $_ => start_half_way($node, $_, owner => $_) } qw(dropped renamed locked barred);
sql($node, "
	DROP ROLE dropped;
	ALTER ROLE renamed RENAME TO newly_named;
	ALTER ROLE locked NOLOGIN;
	REVOKE CONNECT ON DATABASE postgres FROM PUBLIC;
	GRANT CONNECT ON DATABASE postgres TO newly_named, locked;
	SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE backend_type = 'batchx worker'"
);
open_gate($node);

copied_exactly($node, 'renamed', 'a run follows its renamed owner');
is(sql($node, "SELECT owner FROM batch_jobs WHERE job = 'renamed'"),
	'newly_named', 'and so does the job');
like(
	sql_error($node, "CALL batch_wait('dropped')"),
	qr/owner does not exist/,
	'a dropped owner fails its run');
like(
	sql_error($node, "CALL batch_wait('barred')"),
	qr/may not connect/,
	'and so does one without CONNECT');
like(
	sql_error($node, "CALL batch_wait('locked')"),
	$node->pg_version >= 17 ? qr/\A\z/ : qr/role "locked", cannot log in/,
	'an owner needs LOGIN only before PostgreSQL 17');
define_copy($node, 'dropped', owner => 'newly_named');
sql($node, "SELECT batch_restart($runs{dropped})");
copied_exactly($node, 'dropped', 'with another owner the run resumes');

# Its workers are in chunks, between them, waiting, and claiming short runs.
for my $round (1 .. 3)
{
	my $offset = -s $node->logfile;

	define_copy($node, "copy$round", step => 'chunk_size => 1, workers => 2, rate => 300');
	sql($node, "
		$follow;
		SELECT batch_define('short', batch_task('nothing', 'SELECT'), params => 'n int');
		SELECT batch_start('copy$round');
		SELECT batch_start('short', jsonb_build_object('n', n)) FROM generate_series(1, 300) n");
	wait_until($node, "SELECT count(*) > 0 FROM copy$round");
	is(sql_error($node, 'DROP EXTENSION batchx'), '', 'the extension is dropped in mid-run');
	my $rows = sql($node, "SELECT count(*) FROM copy$round");

	sql($node, "CREATE EXTENSION batchx; $define_probe; CALL batch_run('probe')");
	wait_for_no_workers($node) if $round == 3;
	is(sql($node, "SELECT count(*) FROM copy$round"), $rows, 'its runs end with it');
	is_deeply([ log_since($node, $offset, qr/ERROR|WARNING|deadlock/) ], [], 'quietly');
}

done_testing();
