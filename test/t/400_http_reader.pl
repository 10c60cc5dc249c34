# batch_from_http reads every kind of paging whole, and says what is wrong with a service.

use strict;
use warnings FATAL => 'all';

use BatchX;
use HttpJobs;
use HttpService;
use IO::Compress::Gzip qw(gzip);
use List::Util qw(min);
use Test::More;

HttpService::require_or_skip();

my @people = map { { id => $_, name => "n$_" } } 1 .. 250;
my $all = 'completed 250/250/0';
my $serial = 0;

sub people { my @range = @_; return HttpService::slice(\@people, @range) }

sub by_offset
{
	my ($request, $cap) = @_;
	return people($request->{query}{offset}, min($request->{query}{limit}, $cap // 1000));
}

# Pages of 60, and where the next begins.
sub from
{
	my ($offset) = @_;
	return (people($offset, 60), $offset + 60 < @people ? $offset + 60 : undef);
}

sub link_header
{
	my ($request) = @_;
	my ($items, $next) = from($request->{query}{from} // 0);
	my $others = '</x,y;z>; title="a, <b>; rel=next"; rel=prev, </z>; rel=last; rel=next';
	return {
		json => $items,
		headers => { Link => [ $others, $next ? qq{<?from=$next> ; REL="more Next"} : () ] }
	};
}

my %fixed = (
	lone => '{"id": 7, "name": "x"}',
	marked => "\xEF\xBB\xBF[{\"ID\": \" 7 \", \"Name\": \"\xC3\xA9\"}]",
	html => '<html>Sign in</html>',
	latin => "[{\"id\": 1, \"name\": \"\xE9\"}]",
	deep => '[' x 100_000,
	blank => '',
	envelope => '{"data": [{"id": 1}], "total": 1}',
	edges => '{"edges": [{"node": {"id": 1}}, {"node": {"id": 2}}]}',
	bad => '[{"id": 1}, {"id": "x"}, 3, {"id": 4}]',
	zero =>
	  '{"x": {"data": [9]}, "data": [{"id": 1, "name": "\\u0000"}, {"id": 2, "name": "", "data": [3]}], "y": [4]}',
	dated => '[{"day": "03/04/2027", "amount": "1.234,50"}]',
	misspelt => '[{"id": 1, "nmae": "x"}]',);

my $service = HttpService->new(
	{
		offset => sub { { json => by_offset(@_) } },
		capped => sub { { json => by_offset(@_, 17), delay => rand 0.005 } },
		ragged => sub { { json => by_offset(@_, 5 + $_[0]{query}{offset} % 3) } },
		named => sub {
			my ($page, $size) = @{ $_[0]{query} }{qw(p n)};
			return { status => 404 } if $page * $size >= 300;
			return { json => { data => people($page * $size, $size) } };
		},
		cursor => sub {
			my ($items, $next) = from(($_[0]{query}{cursor} // '0') =~ s/ &=\+#//r);
			return { json => { data => $items, meta => { next => $next && "$next &=+#" } } };
		},
		header => \&link_header,
		link => sub {
			my ($items, $next) = from($_[0]{query}{from} // 0);
			my $url = "http://$_[0]{headers}{host}/link?from=";
			return { json => { data => $items, next => $next && "$url$next" } };
		},
		search => sub { { json => $_[0]{json}{q} eq 'all' ? by_offset(@_) : [] } },
		moved =>
		  sub { { status => 301, headers => { Location => $_[0]{url} =~ s/moved/offset/r } } },
		circle => sub { { status => 302, headers => { Location => '/circle' } } },
		stuck => sub { { json => { at => rand, data => people(0, 5), next => 'a' } } },
		stamped => sub {
			{ json => [ map { +{ %$_, at => rand } } @{ people(0, 5) } ] }
		},
		random => sub { { json => [ { id => ++$serial } ] } },
		ranked => sub {
			my $rank = 0;
			return { json => [ map { +{ %$_, rank => $rank++ } } @{ by_offset(@_) } ] };
		},
		busy => sub {
			{ json => $_[0]{query}{offset} == 100
				  && !$_[0]{flags}{calm} ? { error => 'busy' } : by_offset(@_) }
		},
		short => sub { $_[0]{query}{page} > 1 ? { status => 404 } : { json => people(0, 5) } },
		cycle => sub {
			{
				json => {
					data => [ { id => int rand 1e9 } ],
					next => 1 + ($_[0]{query}{cursor} // 0) % 3
				}
			}
		},
		fixed => sub { { body => $fixed{ $_[0]{path} =~ s{.*/}{}r } } },
		status => sub { { status => $_[0]{path} =~ s{.*/}{}r } },
		hang => sub { { until => 'ever' } },
		huge => sub {
			gzip(\(' ' x (65 << 20)), \my $packed, Level => 1);
			return { body => $packed, headers => { 'Content-Encoding' => 'gzip' } };
		},
		sparse => sub {
			my @pages = (
				[ { id => 1, name => 'a' } ],
				[ { id => 2, name => 'b', tier => 2 }, { id => 3, name => 'c' } ]);
			return { json => $pages[ $_[0]{query}{page} - 1 ] // [] };
		},
	});
my $url = $service->url;

my $node = use_node(new_node());
query('CREATE TABLE people (id int PRIMARY KEY, name text)');

sub load
{
	my ($path, $options, $more) = @_;
	my $reader = join ', ', "'$url/$path'", $options || ();

	query('TRUNCATE people');
	return run_job(join ', ', "batch_from_http($reader)", "batch_to_table('people')", $more // ());
}

sub urls
{
	my ($path) = @_;
	return join ' ', map { $_->{url} } $service->requests($path);
}

is(load('offset/a?x=1'), $all, 'offset paging reads every item');
is( urls('/offset/a'),
	join(' ', map { "/offset/a?x=1&offset=$_&limit=100" } 0, 100, 200, 250),
	'it asks for each page once, until an empty one');
is(query("SELECT count(*) FROM people WHERE name = 'n' || id"), 250, 'with the right values');
is(scalar(keys %{ { map { $_->{port} => 1 } $service->requests('/offset/a') } }),
	1, 'on one connection');

is(load('offset/b', 'page_size => 30', 'chunk_size => 7'), $all, 'chunks may cut pages');
is(scalar $service->requests('/offset/b'), 10, 'which are not asked for again');
is(load('capped', 'concurrency => 8'), $all, 'pages are fetched ahead although the size is capped');
is(load('ragged', 'concurrency => 4'), $all, 'or never the same');
is( load(
		'named',
		q{paging => 'page', page_param => 'p', size_param => 'n', first => 0, page_size => 50,
		  items_path => '$.data', concurrency => 8}),
	$all,
	'a failure beyond the last page does not count');
is(load('cursor', q{paging => 'cursor', items_path => 'data', next_path => '$.meta.next'}),
	$all, 'a cursor stays text');
is(load('header', q{paging => 'link'}, 'chunk_size => 25'),
	$all, 'Link headers are read as RFC 8288 says');
is( load(
		'link',
		q{paging => 'link', items_path => '$.data[*]', next_path => '$.next', concurrency => 2}),
	$all,
	'a link may be in the body');
is(load('search', q{method => 'POST', body => '{"q": "all"}'}), $all, 'a search may be posted');
is(load('moved'), $all, 'a redirect within the origin is followed');
is(load('status/204'), 'completed 0/0/0', 'no content is an empty page');

my $none = q{paging => 'none'};
is(load('fixed/lone', $none), 'completed 1/1/0', 'a lone object is one item');
is( load('fixed/edges', "$none, items_path => '\$.edges[*].node'"),
	'completed 2/2/0',
	'a path may match each item');
is( load('fixed/edges', "$none, items_path => 'lax \$.data'"),
	'completed 0/0/0',
	'a lax path need not be there');
load('fixed/marked', $none);
is(query('SELECT id, octet_length(name) FROM people'),
	'7|2', 'a byte order mark, case and spaces do not count');

my @failures = (
	[ 'stuck', q{items_path => 'data'}, qr/38000 .*offset=5&limit=100 .*ignores paging/ ],
	[
		'stuck',
		q{paging => 'cursor', items_path => 'data', next_path => 'next'},
		qr/38000 .*ignores paging/
	],
	[
		'cycle',
		q{paging => 'cursor', items_path => 'data', next_path => 'next'},
		qr/38000 .*same cursor again/
	],
	[ 'stamped', '', qr/38000 .*offset=5&limit=100 .*ignores paging/ ],
	[ 'stamped', q{paging => 'page', concurrency => 4}, qr/38000 .*page=2&.*ignores paging/ ],
	[ 'random', '', qr/38000 .*ignores paging/ ],
	[ 'short', q{paging => 'page'}, qr/38404 .*after its last page/s ],
	[ 'fixed/envelope', '', qr/38000 .*object with a list.*items_path/s ],
	[ 'fixed/envelope', "$none, items_path => '\$.dta[*]'", qr/2203A .*nothing at items_path/ ],
	[ 'fixed/envelope', "$none, items_path => 'total'", qr/22039 .*neither an array/ ],
	[ 'fixed/html', $none, qr{22032 .*GET \Q$url\E/fixed/html got status 200.*not JSON.*Sign in}s ],
	[ 'fixed/blank', $none, qr/22032 .*not JSON/ ],
	[ 'fixed/latin', $none, qr/22032 .*invalid byte/ ],
	[ 'fixed/deep', $none, qr/22032 .*stack depth/ ],
	[ 'fixed/misspelt', $none, qr/42703 .*lack "name" but have "nmae"/ ],
	[ 'fixed/bad', $none, qr/22P02 .*"x".*item 2/s ],
	[ 'status/404', '', qr{38404 .*GET \Q$url\E/status/404\?offset=0&limit=100 got status 404} ],
	[ 'circle', $none, qr/38302 .*redirect/s ],
	[ 'huge', $none, qr/54000 .*too large, with status 200.*64 MB/s ],);
like(load(@$_[ 0, 1 ]), qr/^failed $_->[2]/, "$_->[0] with ($_->[1]) fails and says why")
  for @failures;

is(load('ranked', 'concurrency => 4'), $all, 'pages may look alike if the service has an end');

my $busy =
  define_job("batch_from_http('$url/busy'), batch_to_sql('SELECT FROM items'), chunk_size => 100");
query("SELECT batch_start('$busy')");
like(
	outcome($busy),
	qr/^failed 38000 .*an object.*busy/s,
	'an error with status 200 is not taken for an item');
$service->raise('calm');
is(restart_job($busy), $all, 'so that a restart loses none');

like(
	load('status/503', '', 'max_attempts => 2'),
	qr/^failed 08503 .*tried 2 times/,
	'a lasting outage fails');
is(scalar $service->requests('/status/503'), 2, 'after max_attempts requests in all');
like(
	load('hang', q{request_timeout => '50 ms'}, 'max_attempts => 1'),
	qr{^failed 08006 .*GET \S+/hang\S* timed out},
	'so does a timeout');
my $closed = HttpService::closed_url();
like(
	run_job("batch_from_http('$closed/x'), batch_to_table('people'), max_attempts => 1"),
	qr{^failed 08001 .*GET \Q$closed\E/x\S* could not connect},
	'and a refused connection');

is(load('fixed/bad', $none, 'skip_limit => 2'), 'completed 4/2/2', 'bad items can be skipped');
is( query("SELECT string_agg(location || ' ' || item, ', ' ORDER BY reject_id) FROM batch_rejects"),
	'item 2 {"id": "x"}, item 3 3',
	'and are kept');

is( load('fixed/zero', "$none, items_path => 'data'", 'skip_limit => 1'),
	'completed 2/1/1',
	'a value that PostgreSQL cannot hold spoils only its item');

query('CREATE TABLE raw (n serial, doc jsonb); CREATE TABLE pay (day date, amount numeric)');
is( run_job(
		"batch_from_http('$url/offset'), batch_to_sql('INSERT INTO raw (doc) SELECT item FROM items')"
	),
	$all,
	'without columns or a table, an item is one jsonb column');
is(run_job("batch_from_http('$url/offset'), batch_to_table('raw')"),
	$all, 'which a table may take whole');
is(query("SELECT count(DISTINCT n), count(DISTINCT doc) FROM raw WHERE doc ? 'name'"),
	'500|250', 'with the same result');
run_job(
	"batch_from_http('$url/fixed/dated', $none, date_order => 'DMY', decimal_mark => ','), batch_to_table('pay')"
);
is(query('SELECT * FROM pay'), '2027-04-03|1234.50', 'text is converted as for files');

query(
	q{CREATE TABLE crm (id int PRIMARY KEY, name text, tier int DEFAULT 9, note text);
		INSERT INTO crm VALUES (1, 'old', 1, 'mine'), (2, 'old', 1, 'mine')});
is( run_job(
		"batch_from_http('$url/sparse', paging => 'page'), batch_to_table('crm', on_conflict => 'update')"
	),
	'completed 3/3/0',
	'keys may first appear on a later page');
is( query('SELECT * FROM crm ORDER BY id'),
	"1|a|1|mine\n2|b|2|mine\n3|c|9|",
	'and an upsert leaves other columns alone');

query('CREATE TABLE numbered (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text)');
is( run_job("batch_from_http('$url/offset'), batch_to_table('numbered', on_conflict => 'update')"),
	$all, 'the key of an upsert may be an identity column');

my $job =
  define_job("batch_from_http('$url/offset/c', columns => 'id int'), batch_to_table('people')");
is( query("SELECT batch_preview('$job', 'step', count => 2)"),
	qq[{"id": 1}\n{"id": 2}],
	'a preview shows the first items');
is(scalar $service->requests('/offset/c'), 1, 'and asks for no more than it needs');

$job = define_job("batch_from_http('$url/hang/stop'), batch_to_table('people')");
query("SELECT batch_start('$job')");
wait_for('the reason',
	sub { query("SELECT waiting FROM batch_steps WHERE job = '$job'") =~ /HTTP answer/ });
is( query(
		q{SELECT count(*), count(backend_xmin), count(xact_start) FROM pg_stat_activity
			WHERE backend_type LIKE '%batchx%' AND datname IS NOT NULL}) =~ s/^[1-9]\d*/some/r,
	'some|0|0',
	'no snapshot is held while a request hangs');
query("SELECT batch_stop('$job')");
like(outcome($job), qr/^stopped/, 'batch_stop interrupts it');
is(scalar $service->requests('/hang/stop'), 1, 'before it has timed out');

sql($node, q{CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'});
is( sql($node, qq{CREATE EXTENSION batchx; CREATE TABLE t (id int, name text);
		SELECT FROM batch_define('latin', batch_chunk('step', batch_from_http('$url/fixed/marked', $none),
			batch_to_all(ARRAY[batch_to_table('t'), batch_to_http('$url/fixed/{name}')]),
			processor => \$\$SELECT (item->>'ID')::int AS id, item->>'Name' AS name FROM items\$\$));
		CALL batch_run('latin'); SELECT octet_length(name) FROM t}, db => 'latin') =~ s/\n//r,
	1,
	'a database in another encoding converts what it reads');
is(join('', map { $_->{json}{name} } $service->requests('/fixed/%C3%A9')),
	"\x{E9}", 'and what it sends');

done_testing();
