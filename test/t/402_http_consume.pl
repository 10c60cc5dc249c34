# A page read with DELETE is never lost without a word, and once it has arrived not at all.

use strict;
use warnings FATAL => 'all';

use BatchX;
use HttpJobs;
use HttpService;
use Test::More;

HttpService::require_or_skip();

# A queue of three pages.  The answer that takes the second is changed as given.
sub queue
{
	my (%second) = @_;
	my @pages = map { [ { id => 2 * $_ - 1 }, { id => 2 * $_ } ] } 1 .. 3;
	my $refusals = delete $second{refusals} // 0;

	return sub {
		return { status => 405 } if $_[0]{method} ne 'DELETE';
		return { status => 204 } unless @pages;
		return { json => shift @pages } if @pages != 2;
		return { status => 503 } if $refusals-- > 0;
		return { json => shift @pages, %second };
	};
}

my $service = HttpService->new(
	{
		plain => queue(),
		kept => queue(),
		busy => queue(refusals => 1),
		dropped => queue(drop => 1),
		garbled => queue(body => 'not JSON'),
		stopped => queue(until => 'stopping'),
		shutdown => queue(until => 'leaving'),
		crashed => queue(until => 'ever'),
		lazy => sub { { json => [ { id => 1 }, { id => 2 } ] } },
	});
my $url = $service->url;
my $node = use_node(new_node(undef, preload => 1));

sub start
{
	my ($name, @more) = @_;
	query("CREATE TABLE IF NOT EXISTS $name (id int)");
	define_job(
		join(', ',
			"batch_from_http('$url/$name', method => 'DELETE'), batch_to_table('$name')", @more),
		job => $name);
	query("SELECT batch_start('$name')");
	return $name;
}

sub rows { my ($name) = @_; return query("SELECT string_agg(id::text, '' ORDER BY id) FROM $name") }

sub await_second
{
	my ($name) = @_;
	return wait_for('the second request', sub { $service->requests("/$name") == 2 });
}

is(outcome(start('plain')), 'completed 6/6/0', 'the same request is sent until a page is empty');
like(
	sql_error($node, "SELECT batch_preview('plain', 'step')"),
	qr/0A000.*cannot preview/,
	'there is no preview');
is(scalar $service->requests('/plain'), 4, 'and no request too many');
is(outcome(start('busy')), 'completed 6/6/0', 'a request that was turned away is tried again');

query('CREATE TABLE kept (id int CONSTRAINT small CHECK (id < 4))');
like(
	outcome(start('kept', 'chunk_size => 3')),
	qr/^failed 23514/,
	'a step fails after pages were consumed');
like(sql_error($node, "SELECT batch_abandon('kept')"), qr/force/, 'they are not abandoned lightly');
crash_server($node);
use_node($node);
query('ALTER TABLE kept DROP CONSTRAINT small');
is(restart_job('kept') . ' ' . rows('kept'), 'completed 6/6/0 123456', 'and outlast a crash');

like(
	outcome(start('dropped')),
	qr/^failed 38000 .*may be lost.*DELETE \S+ lost its connection/,
	'a lost answer fails the run');
is(scalar $service->requests('/dropped'), 2, 'and the request is not repeated unseen');
is(restart_job('dropped') . ' ' . rows('dropped'), 'completed 4/4/0 1256', 'a restart goes on');

like(outcome(start('garbled')), qr/^failed 22032 /, 'a page that is not JSON fails the step');
define_job(
	"batch_from_http('$url/garbled', method => 'DELETE'), batch_to_table('garbled'), skip_limit => 1",
	job => 'garbled');
is(restart_job('garbled'), 'completed 5/4/1', 'or is skipped');
is(query("SELECT item FROM batch_rejects WHERE job = 'garbled'"), '"not JSON"', 'and kept as text');

like(
	outcome(start('lazy')),
	qr/^failed 38000 .*may not delete/,
	'a service that does not delete is an error');

await_second(start('stopped'));
query("SELECT batch_stop('stopped')");
$service->raise('stopping');
like(outcome('stopped'), qr/^stopped/, 'batch_stop comes while a page is on its way');
is( restart_job('stopped') . ' ' . rows('stopped'),
	'completed 6/6/0 123456',
	'and lets it be stored');

await_second(start('shutdown'));
PostgreSQL::Test::Utils::system_or_bail('pg_ctl', '-D', $node->data_dir, '-W', '-m', 'fast',
	'stop');
$node->wait_for_log('aborting any active transactions');
$service->raise('leaving');
wait_for('the shutdown', sub { !-e $node->data_dir . '/postmaster.pid' });
$node->_update_pid(0);
$node->start;
use_node($node);
is(outcome('shutdown') . ' ' . rows('shutdown'), 'completed 6/6/0 123456', 'so does a shutdown');

await_second(start('crashed'));
crash_server($node);
use_node($node);
like(
	outcome('crashed'),
	qr/^failed 38000 .*may be lost.*was cut off/,
	'a crash before the answer is reported');
is( restart_job('crashed') . ' ' . rows('crashed'),
	'completed 4/4/0 1256',
	'and loses no other page');
is(query("SELECT count(*) FROM batchx.staged WHERE NOT precious"),
	0, 'no note of a request is left behind');

done_testing();
