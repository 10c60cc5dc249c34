# An operator's day in headless Chromium.  No page is ever reloaded by hand.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Browser;
use Console;
use Test::More;

plan skip_all => 'chromium and chromedriver are not both on the PATH'
  if grep { !Browser::find_program($_) } qw(chromium chromedriver);

my $html = '<img src=x onerror=alert(1)><b>bold</b>';
my $node = new_node('main');

# The job goes on only while it has written fewer rows than "allowed" says.
sql($node, qq{
	CREATE TABLE orders AS
		SELECT id, CASE id WHEN 5 THEN '$html' ELSE id::text END AS amount
		FROM generate_series(1, 1000) AS id;
	ALTER TABLE orders ADD PRIMARY KEY (id);
	ANALYZE orders;
	CREATE TABLE booked (id int, amount int, region text);
	CREATE TABLE allowed AS SELECT 200 AS count;

	SELECT batch_define('book',
		ARRAY[batch_chunk('copy', batch_from_table('orders'), batch_to_table('booked'),
				  processor => 'SELECT id, amount::int, params.region AS region FROM items',
				  chunk_size => 100, skip_limit => 1,
				  pause_when => '(SELECT count(*) FROM booked) >= (SELECT count FROM allowed)'),
			  batch_task('tidy', 'ANALYZE booked')],
		params => 'region text');
	SELECT batch_define('broken', batch_task('divide', 'SELECT 1 / 0'));

	SELECT batch_queue_create('mail', max_attempts => 1);
	SELECT batch_enqueue('mail', to_jsonb(text '$html'));
	SELECT batch_release('mail', receipt, error => 'bounced') FROM batch_poll('mail')});

my $console = Console->new('--dbname', $node->connstr('postgres'));
my $browser = Browser->new;
my $read = '.steps [data-label=Read]';

sub sees
{
	my ($selector, $pattern, $name) = @_;
	return ok($browser->wait_for_text($selector, $pattern), $name);
}

$browser->visit($console->{url});
$browser->click('[aria-label="Run book"]');
$browser->type('[name="param.region"]', 'EU & <more>');
$browser->click('button.primary');

sees($read, qr/^300$/, 'the form starts the job, and its page shows how far it is');
sees('.steps .waiting', qr/pause/, 'and why it waits');
is($browser->count('.flow .is-running, .flow .is-unreached'),
	2, 'the diagram shows what is to come');
my $percent = $browser->script('return document.querySelector(".steps progress").value');

$browser->script('getSelection().selectAllChildren(document.querySelector("#rejects pre"))');
sql($node, 'UPDATE allowed SET count = 600');
sees($read, qr/^700$/, 'the counts move by themselves');
cmp_ok($browser->script('return document.querySelector(".steps progress").value'),
	'>', $percent, 'and so does the bar');
like($browser->script('return getSelection().toString()'),
	qr/\Q$html\E/, 'a reject that holds HTML reads as text, and stays selected');
is($browser->count('main img, #rejects b'), 0, 'none of it became an element');

$browser->click('#stop');
sees('#status', qr/stopped/, 'Stop stops it');
sql($node, 'UPDATE allowed SET count = 1000');
$browser->click('#restart');
sees('#status', qr/completed/, 'Restart takes it to its end');
is( sql($node, 'SELECT count(*), count(DISTINCT id), min(region) FROM booked'),
	'999|999|EU & <more>',
	'with each row once, and the parameter as typed');

$browser->click('.tab-jobs');
$browser->click('[aria-label="Run broken"]');
$browser->click('button.primary');
sees('#error', qr/division by zero/, 'a failure shows its error');
$browser->click('#abandon');
$browser->call('/alert/dismiss');
is(sql($node, "SELECT last_status FROM batch_jobs WHERE job = 'broken'"),
	'failed', 'Abandon asks first');
$browser->click('#abandon');
$browser->call('/alert/accept');
sees('#status', qr/abandoned/, 'and then abandons');

$browser->call('/window/rect', { width => 360, height => 800 });
for my $page (
	['/'],
	[ '/start', job => 'book' ],
	[ '/job', job => 'book' ],
	[ '/run', run => 1 ],
	['/queues'], [ '/queue', queue => 'mail' ])
{
	$browser->visit($console->url(@$page));
	ok( $browser->script(
			'return [...document.querySelectorAll("html, section")].every((e) => e.scrollWidth <= e.clientWidth)'
		),
		"$page->[0] fits a narrow screen");
}

$browser->click('.dead button');
sees('#dead', qr/No message is dead/, 'Requeue revives a message');
is_deeply([ $browser->complaints ], [], 'no page broke a rule or asked for anything missing');

$node->stop;
sees('#problem', qr/connection to the database is lost/, 'a lost connection shows as a message');
$node->start;
sees('#problem', qr/^$/, 'which goes when the server is back');
$console->stop;
sees('#problem', qr/does not answer/, 'a page notices that the console has gone');

$browser->quit;
done_testing;
