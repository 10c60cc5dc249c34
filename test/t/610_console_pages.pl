# What the console's pages show and change, seen over plain HTTP.

use strict;
use warnings FATAL => 'all';
use utf8;

use BatchX;
use Console;
use Encode qw(decode_utf8 encode_utf8);
use Test::More;

my $node = new_node('main');
my $console = Console->new('--dbname', $node->connstr('postgres'));

# A page's markup.
sub page
{
	my (@page) = @_;
	my $answer = $console->get(@page);
	is($answer->{status}, 200, "$page[0] answers") or diag $answer->{content};
	return decode_utf8($answer->{content});
}

sub part
{
	my ($markup, $id) = @_;
	return ($markup =~ m{<section id='$id'>(.*?)</section>}s)[0] // '';
}

# Start a job from its form, wait until the run has that status, and return its id.
sub run_job
{
	my ($job, $form, $status) = @_;
	my $answer = $console->post([ '/start', job => $job ], $form);
	my ($run) = ($answer->{headers}{location} // '') =~ /run=(\d+)/
	  or die "$answer->{status}: $answer->{content}\n";
	wait_for_run($node, $run, $status);
	return $run;
}

like(page('/'), qr/has no jobs/, 'an empty list of jobs says so');
like(page('/queues'), qr/has no queues/, 'and one of queues');

# This fits the console's queries better than the built-in one, but must never be used.
sql($node, q{
	CREATE FUNCTION public.trap(bigint[], bigint) RETURNS bigint[] RETURN ARRAY[$2 / 0];
	CREATE OPERATOR public.|| (FUNCTION = trap, LEFTARG = bigint[], RIGHTARG = bigint)});

# Parameters

sql($node, q{
	CREATE TABLE got (day date, note text, n int, dry boolean, tags text[], extra jsonb);
	SELECT batch_define('typed',
		batch_task('keep', 'INSERT INTO got VALUES (params.day, params.note, params.n,
													params.dry, params.tags, params.extra)'),
		params => $$day date, note text DEFAULT 'none', n int DEFAULT 7, dry boolean DEFAULT false,
					tags text[] DEFAULT NULL, extra jsonb DEFAULT NULL$$)});

my $form = page('/start', job => 'typed');
is_deeply(
	[ $form =~ /name='param\.(\w+)'/g ],
	[qw(day note n dry tags extra)],
	'the form has each parameter');
is_deeply([ $form =~ /name='param\.(\w+)'[^>]*required/g ], ['day'],
	'and knows which are required');

run_job('typed', [ 'param.day' => '2027-01-02', 'param.note' => '', 'param.n' => '' ]);
is(sql($node, 'DELETE FROM got RETURNING *'),
	'2027-01-02|none|7|f||', 'empty fields get their defaults');

my $note = q[a "b", 'c' \ {d} $1 & é+%20 ] x 500;
my $typed = run_job(
	'typed',
	{
		'param.day' => '2027-01-03',
		'param.note' => $note,
		'param.n' => -1,
		'param.dry' => 'true',
		'param.tags' => '{a,"b c"}',
		'param.extra' => '{"k": [1]}'
	});
is(decode_utf8(sql($node, 'SELECT note FROM got')), $note, 'long text arrives as it was typed');
is(sql($node, "SELECT n, dry, tags[2], extra->'k' FROM got"),
	'-1|t|b c|[1]', 'and other types as themselves');

my $refused = $console->post([ '/start', job => 'typed' ],
	{ 'param.day' => '2027-01-02', 'param.n' => 'many' });
is($refused->{status}, 400, 'an ill-typed value is refused');
like($refused->{content}, qr/id='refusal'[^>]*>[^<]*many/, "with the database's message");
like(
	$refused->{content},
	qr/value='2027-01-02'.*value='many'/s,
	'and the form keeps what was typed');

is($console->get(@$_)->{status}, 404, "there is no page @$_")
  for [ '/run', run => 999 ], ['/run'], [ '/job', job => 'absent' ],
  [ '/start', job => "' OR true --" ], [ '/queue', queue => 'absent' ];
is($console->get('/run', run => '1; SELECT 1')->{status}, 400, 'a run is a number');
is($console->post([ '/run', run => $typed ], { do => 'launch' })->{status},
	400, 'an unknown change is refused');

# Markup in every name and text

my $name = q{<x a='1' b="2">&amp;{job}/../?#é};
my $escaped = q{&#60;x a=&#39;1&#39; b=&#34;2&#34;&#62;&#38;amp;{job}/../?#é};
sql($node,
	encode_utf8("\\set name '" . ($name =~ s/'/''/gr) . "'\n") . q{
	CREATE TABLE numbers (n int);
	SELECT batch_define(:'name', ARRAY[
		batch_chunk(:'name', batch_from_query('SELECT params.text AS n FROM generate_series(1, 30)'),
					batch_to_table('numbers'), skip_limit => 30),
		batch_task('<x>', 'SELECT batch_log(params.text), batch_exit(params.text)'),
		batch_task('fail', 'SELECT params.text::int')],
		routes => ARRAY[batch_on(:'name', '*', goto => '<x>'), batch_on('<x>', '<x*', goto => 'fail')],
		params => 'text text DEFAULT ' || quote_literal(:'name'), comment => :'name');
	SELECT batch_queue_create(:'name', max_attempts => 1);
	SELECT batch_enqueue(:'name', to_jsonb(:'name'::text)) FROM generate_series(1, 30);
	SELECT batch_release(:'name', receipt, error => :'name') FROM batch_poll(:'name', 28)});
my $marked = run_job($name, {}, 'failed');

for my $page (
	['/'],
	[ '/start', job => $name ],
	[ '/job', job => $name ],
	[ '/run', run => $marked ],
	['/queues'], [ '/queue', queue => $name ])
{
	my $markup = page(@$page);
	ok(index($markup, $escaped) >= 0 && $markup !~ /<x/, "$page->[0] shows markup as text");
}
unlike($console->get('/job', job => "$name!")->{content}, qr/<x/, 'so does a message');
my ($link) = page('/') =~ /class='name' href='([^']*%3Cx[^']*)'/;
is($console->{http}->get($console->{origin} . $link =~ s/&amp;/&/gr)->{status},
	200, 'a link to such a name works');

# Paging

my @rejects = map { part(page('/run', run => $marked, rejects => $_), 'rejects') } 0, 25;
is_deeply([ map { scalar(() = /<pre>/g) } @rejects ], [ 25, 5 ], 'rejects come a page at a time');
is_deeply(
	[ map { [/>(Previous|Next)</g] } @rejects ],
	[ ['Next'], ['Previous'] ],
	'with links between the pages');

sql($node,
		"SELECT batch_define('often', batch_task('nothing', 'SELECT 1'));"
	  . "CALL batch_run('often');" x 53);
my @history = split /\n/,
  sql($node, "SELECT run_id FROM batch_runs WHERE job = 'often' ORDER BY 1 DESC");
my $newest = page('/job', job => 'often');
my $older = page('/job', job => 'often', from => $newest =~ /from=(\d+)'>Older/);
is_deeply([ map { part($_, 'runs') =~ /run=(\d+)/g } $newest, $older ],
	\@history, "a job's history lists each run once");
is(scalar(() = $older =~ /<rect /g), 2 * 3, 'and plots each for duration and items');

# Flow

sql($node, q{
	SELECT batch_define('nested', ARRAY[
		batch_parallel('both', ARRAY[
			batch_sequence('chain', ARRAY[batch_task('a', 'SELECT 1'), batch_task('b', 'SELECT 1')]),
			batch_subjob('child', 'often')]),
		batch_task('divide', 'SELECT 1 / count(*) FROM numbers'),
		batch_task('last', 'SELECT 1')])});
my $nested = run_job('nested', {}, 'failed');
my $markup = page('/run', run => $nested);
is_deeply(
	{ reverse part($markup, 'flow') =~ /class='is-(\w+)'><title>(\w+):/g },
	{
		(map { $_ => 'completed' } qw(both chain a b child)),
		divide => 'failed',
		last => 'unreached'
	},
	'the diagram has every step, with its status');
is(scalar(() = part($markup, 'timeline') =~ /<rect /g), 6, 'the timeline has those that began');
like($markup, qr/id='error'[^>]*>[^<]*division by zero[^<]*22012/, 'the error is shown');
like(part($markup, 'events'), qr/<b>failed</, 'and the events');
like(
	page('/run', run => part($markup, 'flow') =~ /run=(\d+)/),
	qr/part of <a[^>]*>run $nested</,
	'a child run and its parent lead to each other');

$console->post([ '/run', run => $nested ], { do => 'restart', from_step => 'last' });
ok(wait_for_run($node, $nested), 'a restart can name its step');
like(
	$console->post([ '/run', run => $nested ], { do => 'abandon' })->{content},
	qr/id='refusal'[^>]*>[^<]*SQLSTATE.*is-completed/s,
	'a refused change is explained above the run');

# Queues

sub dead
{
	return sql($node, 'SELECT dead FROM batch_queues');
}

is_deeply(
	[ page('/queues') =~ /data-label='(?:Size|Pending|Dead)'>(?:<a[^>]*>)?(\d+)/g ],
	[ 30, 2, 28 ],
	'a queue shows its sizes');
my @messages = page('/queue', queue => $name, dead => 25) =~ /name='message' value='(\d+)'/g;
is(scalar @messages, 3, 'dead messages come a page at a time');
$console->post([ '/queue', queue => $name ], { message => $messages[0] });
is(dead(), 27, 'Requeue revives one');
$console->post([ '/queue', queue => $name ], {});
is(dead(), 0, 'or all');

sql($node, q{
	SELECT batch_define('grouped', batch_sequence('group',
		ARRAY[batch_task('first', 'SELECT 1'), batch_task('second', 'SELECT 1 / 0')]))});
my $grouped = part(page('/run', run => run_job('grouped', {}, 'failed')), 'steps');
like($grouped, qr/value='50'/, 'a group of steps shows its progress');
is(() = $grouped =~ /division by zero/g, 1, "but does not repeat its step's error");

# The role decides

sql($node, 'CREATE ROLE operator LOGIN; CREATE ROLE watcher LOGIN IN ROLE pg_monitor');
$console = Console->new('--dbname', $node->connstr('postgres'), '--username', 'operator');
like(page('/'), qr/has no jobs/, 'a stranger sees no job');
is($console->get('/run', run => $marked)->{status}, 404, 'and no run');
is($console->post([ '/start', job => 'often' ], {})->{status}, 403, 'and starts none');

sql($node, "SELECT batch_grant(job, 'operator') FROM batch_jobs");
ok(run_job('often', {}), 'a grantee does');
like(
	part(page('/run', run => $marked), 'rejects'),
	qr/no rejects here that this role may see/,
	'but sees no rejects');

$console = Console->new('--dbname', $node->connstr('postgres'), '--username', 'watcher');
like(page(@$_), qr/is-failed'>failed/, "pg_monitor sees the status on $_->[0]")
  for ['/'], [ '/job', job => $name ], [ '/run', run => $marked ];
is($console->post([ '/run', run => $marked ], { do => 'abandon' })->{status},
	403, 'but changes nothing');

# Other encodings.  The long error has a character across the place where SQL_ASCII cuts it.

for my $encoding (qw(LATIN1 SQL_ASCII))
{
	my $db = lc $encoding;
	sql($node, "CREATE DATABASE $db TEMPLATE template0 ENCODING $encoding LOCALE 'C'");
	sql($node,
		encode_utf8(
			q{
		SET client_encoding = UTF8;
		CREATE EXTENSION batchx;
		SELECT batch_define('café', batch_task(repeat('é', 30), 'SELECT 1'));
		SELECT batch_start('café');
		SELECT batch_queue_create('q', max_attempts => 1), batch_enqueue('q', '1');
		SELECT batch_release('q', receipt, error => 'x' || repeat('é', 4000)) FROM batch_poll('q')}),
		db => $db);
	$console = Console->new('--dbname', $node->connstr($db));
	like(page('/run', run => 1), qr/café/, "a run is shown from $encoding");
	like(page('/queue', queue => 'q'), qr/xéé/, 'and a dead message');
}

done_testing;
