# A queue comes whole through a promotion, and through a restore that lacks its roles.

use strict;
use warnings FATAL => 'all';

use BatchX;
use PostgreSQL::Test::Cluster;
use Test::More;

my $primary = new_node('primary', init => { allows_streaming => 1 });
sql($primary, q{
	CREATE ROLE leaves; CREATE ROLE leaves_too; CREATE ROLE stays;
	SELECT batch_queue_create('q');
	SELECT batch_queue_grant('q', role) FROM unnest('{leaves, leaves_too, stays}'::text[]) role;
	SELECT batch_define('worker',
		batch_chunk('s', batch_from_queue('q'), batch_to_sql('SELECT id FROM items')))});
$primary->backup('base');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my $preview = "SELECT count(*) FROM batch_preview('worker')";
is(sql($standby, $preview), 0, 'a standby previews an empty queue');
sql($primary, "SELECT batch_enqueue('q', '1')");
$primary->wait_for_catchup($standby, 'replay', $primary->lsn('flush'));
is(sql($standby, $preview), 1, 'and then the message that was replayed');
$standby->promote;
is(sql($standby, "SELECT payload FROM batch_poll('q')"), 1, 'which it hands out once promoted');

my $dump = server_dir() . '/queue.dump';
$primary->command_ok([ 'pg_dump', '-Fc', '-f', $dump, '-d', 'postgres' ], 'dump');
sql($primary, 'DROP ROLE leaves, leaves_too; CREATE DATABASE restored');
$primary->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'restored', $dump ],
	'a restore without two of the grantees');
is(sql($primary, "SET ROLE stays; SELECT payload FROM batch_poll('q')", db => 'restored'),
	1, "keeps the third's rights");

done_testing();
