# A foreign table cannot join the commit.  Through a crash it gets every row at
# least once, and at most one chunk a worker twice.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Operations;
use Session;
use Test::More;

my $node = new_node('near', preload => 1);
my $far = new_node('far');
my ($host, $port) = ($far->host, $far->port);

# A commit over there waits for whoever holds lock 1.
sql($far, <<'SQL');
CREATE TABLE arrived (id int, note text);
CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
	AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON arrived INITIALLY DEFERRED
	FOR EACH ROW EXECUTE FUNCTION hold();
SQL
create_source($node);
sql($node, <<"SQL");
CREATE EXTENSION postgres_fdw;
CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'postgres');
CREATE USER MAPPING FOR CURRENT_USER SERVER far;
CREATE FOREIGN TABLE arrived (id int, note text) SERVER far;
SQL

my $run = start_half_way($node, 'arrived', step => 'chunk_size => 10, workers => 2');
sql($node, 'UPDATE gate SET allows = 600');
wait_until($far, 'SELECT count(*) >= 600 FROM arrived');
wait_until_paused($node, $run);
crash_server($node);
wait_until_paused($node, $run);
is(sql($far, 'SELECT count(*) - count(DISTINCT id) FROM arrived'),
	0, 'a crash between chunks repeats none, as each checkpoint was on disk');

my $holder = Session->new($far);
$holder->query('SELECT pg_advisory_lock(1)');
open_gate($node);
wait_until($far, "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'advisory'");
$node->stop('immediate');
$holder->quit;
$node->start;

wait_for_run($node, $run);
is(sql($far, 'SELECT count(DISTINCT id) FROM arrived'),
	1000, 'a crash between the two commits loses no row');
my $repeated = sql($far, 'SELECT count(*) - 1000 FROM arrived');
ok($repeated > 0 && $repeated <= 20, "and repeats at most a chunk a worker ($repeated rows)");
is(sql($node, 'SELECT written FROM batch_runs'), 1000, 'which is not counted twice');

done_testing();
