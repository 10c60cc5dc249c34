# batch_to_http sends each item once, with a stable key, and deals with each kind of answer.

use strict;
use warnings FATAL => 'all';

use BatchX;
use HttpJobs;
use HttpService;
use List::Util qw(min uniq);
use Test::More;

HttpService::require_or_skip();

# Answer the first requests for item 3 as listed, and all others with 200.
sub third
{
	my @answers = @_;
	return sub { ($_[0]{json}{id} == 3 && shift @answers) || {} };
}

my ($halts, $refusals) = (0, 0);
my $service = HttpService->new(
	{
		ok => sub {
			{
				status => 201,
				json => { ref => 'r' . (ref $_[0]{json} eq 'HASH' ? $_[0]{json}{id} // '' : '') }
			}
		},
		plain => sub { { body => 'OK' } },
		flaky => third({ status => 503 }, { drop => 1 }, { status => 409 }),
		limited => third({ status => 429, headers => { 'Retry-After' => 1 } }),
		conflict => third({ status => 409 }),
		picky => sub {
			my $id = $_[0]{json}{id};
			return { status => 422, body => 'bad name' } if $_[0]{json}{name} eq 'bad';
			return { status => $id % 3 || $_[0]{path} !~ /(\d+)$/ ? 200 : $1 };
		},
		down => sub { { status => $_[0]{json}{id} < 3 || $_[0]{flags}{up} ? 200 : 503 } },
		status =>
		  sub { { status => $_[0]{path} =~ s{.*/}{}r, headers => { Location => '/ok/moved' } } },
		halt => sub {
			return { delay => 0.02 } if ++$halts != 20;
			return { status => 429, headers => { 'Retry-After' => 2 } };
		},
		unlucky =>
		  sub { { status => $_[0]{json}{id} == 1 && $refusals++ < 3 ? 429 : 200, delay => 0.02 } },
		list => sub {
			my @ids = $_[0]{flags}{shifted} ? (7, 1, 2, 4) : (1, 2, 3, 4);
			return { json => [ map { { id => $_, name => $_ == 3 ? 'bad' : 'good' } } @ids ] };
		},
		hang => sub { { until => 'ever' } },
	});
my $url = $service->url;
my $node = use_node(new_node());

sub fill
{
	my ($count) = @_;
	return query(
		"TRUNCATE source; INSERT INTO source SELECT i, 'n' || i FROM generate_series(1, $count) i");
}

sub to
{
	my ($path, @options) = @_;
	return 'batch_to_http(' . join(', ', "'$url/$path'", @options) . ')';
}

sub push_rows
{
	my @arguments = @_;
	return run_job(join(', ', "batch_from_table('source')", @arguments), job => 'push');
}

sub seen
{
	my ($path, $field) = @_;
	return map { $_->{$field} } $service->requests($path);
}

sub ids
{
	my ($path) = @_;
	return join ' ', map { $_->{id} } seen($path, 'json');
}

query(
	'CREATE TABLE source (id int PRIMARY KEY, name text); CREATE TABLE refs (id int PRIMARY KEY, status int, ref text)'
);
fill(5);
my $all = 'completed 5/5/0';

is(push_rows(to('ok/a')), $all, 'rows are posted');
my ($first) = $service->requests('/ok/a');
is_deeply(
	[ @$first{qw(method json)}, $first->{headers}{'content-type'} ],
	[ 'POST', { id => 1, name => 'n1' }, 'application/json' ],
	'as JSON objects');
is(ids('/ok/a'), '1 2 3 4 5', 'in order');
is(scalar uniq(seen('/ok/a', 'port')), 1, 'on one connection');
push_rows(to('ok/a'));
is(scalar uniq(seen('/ok/a', 'key')),
	10, 'and no two requests have the same key, even in another run');

push_rows(to('ok/b', q{per => 'chunk'}),
	q{processor => 'SELECT to_jsonb(id) FROM items', chunk_size => 3});
is( join(' ', seen('/ok/b', 'body')),
	'[1,2,3] [4,5]',
	'a chunk is an array, and a lone jsonb column is the body');

my $store = q{on_response => $$INSERT INTO refs SELECT id, status, response->>'ref' FROM items$$};
is(push_rows(to('ok', $store, 'concurrency => 4')), $all, 'on_response runs');
is(query("SELECT count(*) FROM refs WHERE status = 201 AND ref = 'r' || id"),
	5, 'with each answer beside its item');
query('DELETE FROM refs WHERE id <> 2');
like(push_rows(to('ok/c', $store)), qr/^failed 23505 .*on_response/, 'its error fails the step');
query('TRUNCATE refs');
is(restart_job('push'), $all, 'a restart runs it again');
is(ids('/ok/c') . query(q{SELECT ' ' || count(ref) FROM refs}),
	'1 2 3 4 5 5', 'on the answers that were kept');
query('DELETE FROM refs WHERE id NOT IN (2, 4)');
is( push_rows(to('ok/d', $store), 'skip_limit => 2'),
	'completed 5/3/2',
	'or its bad items are skipped');
like(
	push_rows(to('plain', $store)),
	qr/^failed 22032 .*POST \S+ got status 200.*not JSON/,
	'a response must be JSON');
is( push_rows(
		to( 'plain',
			q{on_response => 'UPDATE refs responses SET status = i.status FROM items i WHERE responses.id = i.id AND item_status = 1'}
		),
		q{processor => 'SELECT id, 1 AS status FROM items'}),
	$all,
	'unless only the status is used, which hides no column');

is(push_rows(to('flaky'), q{processor => 'SELECT id, random() FROM items'}),
	$all, '503, a dropped connection and 409 to a resend pass');
is(ids('/flaky'), '1 2 3 3 3 3 4 5', 'order is kept, and nothing accepted is resent');
is(scalar uniq(map { "$_->{key} $_->{body}" } $service->requests('/flaky')),
	5, 'a resend has the same key and body');
is(query("SELECT retries FROM batch_steps WHERE job = 'push' ORDER BY run_id DESC LIMIT 1"),
	3, 'and is counted');

define_job("batch_from_table('source'), " . to('limited'), job => 'push');
query("SELECT batch_start('push')");
my $status =
  "SELECT waiting || status FROM batch_steps WHERE job = 'push' ORDER BY run_id DESC LIMIT 1";
ok(wait_for('the reason', sub { query($status) =~ /Retry-After/ }),
	'a wait for Retry-After is shown');
is(outcome('push'), $all, 'and ends');
my @times = seen('/limited', 'time');
cmp_ok($times[3] - $times[2], '>=', 1, 'no sooner than the service said');
is(ids('/limited'), '1 2 3 3 4 5', 'with nothing else resent');

like(
	push_rows(to('down'), q{processor => 'SELECT id, random() FROM items', max_attempts => 2}),
	qr/^failed 08503 .*POST \S+ got status 503 \(tried 2 times\)/,
	'a lasting outage fails the step');
like(sql_error($node, "SELECT batch_start('push')"),
	qr/part-way/, 'a new run, with new keys, is not made unasked');
$service->raise('up');
is(restart_job('push'), $all, 'a restart finishes it');
is(ids('/down'), '1 2 3 3 3 4 5', 'without resending what was accepted');
is(scalar uniq(map { "$_->{key} $_->{body}" } $service->requests('/down')),
	5, 'or changing what may have been');

query("UPDATE source SET name = 'bad' WHERE id = 3");
like(
	push_rows(to('picky/a')),
	qr/^failed 22422 .*status 422 \(at .*3\).*bad name/s,
	'a refused item fails the step');
query("UPDATE source SET name = 'mended' WHERE id >= 3");
is(restart_job('push'), $all, 'until it is mended');
is( join(' ', map { $_->{name} } seen('/picky/a', 'json')),
	'n1 n2 bad mended mended mended',
	'and is sent as it is now');
is(scalar uniq(seen('/picky/a', 'key')), 6, 'under another key');

# Each format's file with the bad record and, moving the later ones up, without it.
my @records = map { qq({"id": $_, "name": "${\ ($_ == 3 ? 'bad' : 'good')}"}) } 1 .. 6;
my %layouts = (jsonl => sub { join "\n", @_ }, json => sub { '[' . join(',', @_) . ']' });
for my $format (sort keys %layouts)
{
	my $path = server_dir() . "/in.$format";

	write_file($path, $layouts{$format}->(@records));
	run_job(
		"batch_from_file('$path'), "
		  . to("picky/$format/f", 'concurrency => 4')
		  . q{, processor => $$SELECT item || jsonb_build_object('at', random()) FROM items$$, chunk_size => 9},
		job => $format);
	write_file($path, $layouts{$format}->(grep { !/bad/ } @records));
	is(restart_job($format), 'completed 5/5/0', "a refused record is taken out of a $format file");
	is(join(' ', sort split ' ', ids("/picky/$format/f")),
		'1 2 3 4 5 6', 'and each of the others is sent once');
}

query(
	"CREATE TABLE alike AS SELECT 1 AS k, i AS id, CASE i WHEN 3 THEN 'bad' ELSE '' END AS name FROM generate_series(1, 6) i;
	CREATE INDEX ON alike (k)");
run_job(
	"batch_from_table('alike', key => 'k'), "
	  . to('picky/alike', 'concurrency => 4')
	  . ", processor => 'SELECT id, name, random() FROM items'",
	job => 'alike');
query('DELETE FROM alike WHERE id = 3');
is( restart_job('alike') . ' ' . join(' ', sort split ' ', ids('/picky/alike')),
	'completed 5/5/0 1 2 3 4 5 6',
	'so it is with rows that have the same key');

run_job("batch_from_http('$url/list', paging => 'none'), " . to('picky/relay'), job => 'relay');
$service->raise('shifted');
is( restart_job('relay') . ' ' . ids('/picky/relay'),
	'completed 4/4/0 1 2 3 7 4',
	'and with a page that has changed');

is(push_rows(to("picky/$_"), 'skip_limit => 1'), 'completed 5/4/1', "status $_ is skipped")
  for 400, 404, 410;
is( push_rows(to('conflict'), 'skip_limit => 1') . ids('/conflict'),
	'completed 5/4/11 2 3 4 5',
	'so is 409 to a first try');
like(push_rows(to("picky/$_"), 'skip_limit => 1'), qr/^failed 38$_ /, "status $_ is not")
  for 401, 413;
is( push_rows(to('picky/413'), q{skip_limit => 1, skip_on => '38413'}),
	'completed 5/4/1',
	'unless skip_on says so');
like(
	push_rows(to('status/400', q{per => 'chunk'}), 'skip_limit => 9'),
	qr/^failed 38400 .*per => 'item'/s,
	'a refused chunk blames no item');
like(
	push_rows(to("status/$_"), 'skip_limit => 9'),
	qr/^failed 38$_ .*redirect/s,
	"redirect $_ fails") for 302, 307;
is(ids('/ok/moved'), '', 'and is not followed');
like(
	push_rows(to('status/503'), 'max_attempts => 1'),
	qr/^failed 08503 /,
	'a service declines the first request');
is(sql_error($node, "SELECT batch_start('push')") . outcome('push') =~ s/ .*//sr,
	'failed', 'so a new run may be made');

is( push_rows(
		'batch_to_all(ARRAY[' . to('ok/e') . ', ' . to('picky/e/400') . ', batch_delete()])',
		'skip_limit => 1'),
	'completed 5/4/1',
	'requests go with other writers');
is(ids('/ok/e') . ', ' . ids('/picky/e'), '1 2 3 4 5, 1 2 3 4 5', 'each once');
is(query('SELECT id FROM source'), 3, 'and a rejected row is not deleted');

fill(5);
query('TRUNCATE refs; INSERT INTO refs VALUES (4)');
push_rows(
	'batch_to_all(ARRAY['
	  . to('ok/f')
	  . q{, batch_to_sql('INSERT INTO refs SELECT id FROM items')])},
	'skip_limit => 1');
is(ids('/ok/f'), '1 2 3 5', 'no request goes out for an item that the database refused');

query(
	q{TRUNCATE source; INSERT INTO source VALUES (1, 'a/../b?c=d&e#f %'), (2, '..'), (3, ''), (4, NULL)}
);
is( push_rows(to('ok/g/{name}?q={name}', q{method => 'delete'}), 'skip_limit => 3'),
	'completed 4/1/3',
	'a value that would change the path is a bad item');
my ($deletion) = $service->requests('/ok/g');
is( "$deletion->{method} $deletion->{path} $deletion->{query}{q}|$deletion->{body}",
	'DELETE /ok/g/a%2F..%2Fb%3Fc%3Dd%26e%23f%20%25 a/../b?c=d&e#f %|',
	'and any other stays text');

query(
	q{CREATE TABLE twins (k int, v int); CREATE INDEX ON twins (k);
		INSERT INTO twins SELECT nullif(i % 3, 0), i % 2 FROM generate_series(1, 12) i});
run_job("batch_from_table('twins', key => 'k'), "
	  . to('ok/h')
	  . q{, chunk_size => 3, processor => 'SELECT v FROM items, generate_series(1, 2)'});
is(scalar uniq(seen('/ok/h', 'key')), 24, 'equal keys and equal rows are requests of their own');

query(
	q{SELECT batch_queue_create('outbox', max_attempts => 2);
		SELECT batch_enqueue('outbox', jsonb_build_object('id', i, 'name', 'n')) FROM generate_series(1, 4) i}
);
my $job =
  define_job("batch_from_queue('outbox', follow => true), batch_to_all(ARRAY["
	  . to('ok/i') . ', '
	  . to('picky/i/400')
	  . q{]), processor => 'SELECT payload FROM items'});
query("SELECT batch_start('$job')");
wait_until($node, "SELECT size = 1 AND dead = 1 FROM batch_queues WHERE queue = 'outbox'");
is(ids('/picky/i'), '1 2 3 4 3', 'a message that is refused is tried again, and blocks no other');
is(ids('/ok/i'), '1 2 3 4', 'and what another service accepted of it is not resent');
query("SELECT batch_stop('$job')");
outcome($job);

fill(150);
my $two = 'workers => 2, chunk_size => 5';
is(push_rows(to('halt'), $two), 'completed 150/150/0', 'one of two workers is told to wait');
my ($halt) = map { $_->{time} } grep { $_->{status} == 429 } $service->requests('/halt');
cmp_ok(scalar(grep { $_ > $halt && $_ < $halt + 2 } seen('/halt', 'time')),
	'<=', 5, 'and the other waits too');
is( push_rows(to('unlucky'), "$two, max_attempts => 2"),
	'completed 150/150/0',
	"a 429 uses up no try while another worker's requests get through");

fill(45);
is( push_rows(to('ok/j', 'request_rate => 15, concurrency => 8'), $two),
	'completed 45/45/0',
	'two workers share a request_rate');
@times = seen('/ok/j', 'time');
cmp_ok($times[-1] - $times[0], '>=', 44 / 15, 'and keep to it');

# The service may notice a request late, and so count it in the next second.
cmp_ok(min(map { $times[ $_ + 16 ] - $times[$_] } 0 .. $#times - 16),
	'>=', 1, 'in the busiest second too');

$job = define_job("batch_from_table('source'), " . to('hang'));
query("SELECT batch_start('$job')");
wait_for('the request', sub { scalar $service->requests('/hang') });
query("SELECT batch_stop('$job')");
like(outcome($job), qr/^stopped/, 'batch_stop interrupts a request that hangs');
query("SELECT batch_restart('$job')");
wait_for('the resend', sub { $service->requests('/hang') == 2 });
is(scalar uniq(seen('/hang', 'key')), 1, 'a restart sends it with the same key');
$node->stop('fast');
is(scalar $service->requests('/hang'), 2, 'and a shutdown does not wait for its timeout');

done_testing();
