# What a worker must renew for each chunk, and what must not build up over many.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Operations;
use Test::More;

my $node = new_node('chunks', conf => "log_statement = none\nbatchx.max_workers = 3");
create_source($node);

sql($node, <<'SQL');
CREATE TABLE seen (id int, began timestamptz, bytes numeric);
SELECT batch_define('many', batch_chunk('many', batch_from_table('source'), chunk_size => 1,
	processor => 'SELECT id, repeat(note, 100) FROM items',
	writer => batch_to_sql($$
		INSERT INTO seen SELECT id, now(), CASE WHEN id % 100 = 0 THEN
			(SELECT sum(used_bytes) FROM pg_backend_memory_contexts) END FROM items$$)));
CALL batch_run('many');
SQL
is(sql($node, 'SELECT count(DISTINCT began) FROM seen'), 1000, 'now() moves with each chunk');
cmp_ok(sql($node, 'SELECT max(bytes) - min(bytes) FROM seen WHERE id >= 200'),
	'<', 8 * 800, 'memory does not grow by even one allocation a chunk');
cmp_ok(sql($node, 'SELECT count(*) FROM batch_events'), '<', 10, 'nor does the history');

sql($node, <<'SQL');
SELECT batch_define('slow', batch_chunk('slow', batch_from_table('source'), chunk_size => 100,
	writer => batch_to_sql('SELECT pg_sleep(180) FROM items WHERE id = 350'), timeout => '1 s'));
SQL
like(sql_error($node, "CALL batch_run('slow')"),
	qr/57014.*timeout/, 'a timeout is armed for a later chunk');

# A job may drop the lock that its worker owns the unit by.
define_copy(
	$node, 'unlocked',
	step => 'chunk_size => 10, workers => 3',
	writer =>
	  "batch_to_sql('INSERT INTO unlocked SELECT items.* FROM items, (SELECT pg_advisory_unlock_all()) u')"
);
my $run = sql($node, "SELECT batch_start('unlocked')");
wait_until_paused($node, $run);
open_gate($node);
copied_exactly($node, 'unlocked', 'pg_advisory_unlock_all() in a job repeats no row');

sql($node, 'UPDATE gate SET allows = 400');
$run = start_half_way($node, 'newer');
sql($node, "SELECT batch_stop($run)");
wait_for_run($node, $run, 'stopped');
sql($node,
	"UPDATE batchx.unit SET format = format + 1 WHERE run_id = $run; SELECT batch_restart($run)");
like(
	sql_error($node, "CALL batch_wait($run)"),
	qr/0A000: .*checkpoint from a newer batchx/,
	'a checkpoint in an unknown format fails its run');
is(sql_error($node, "CALL batch_run('many')"), '', 'and no other');

done_testing();
