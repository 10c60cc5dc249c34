# A read goes from the service's first page to its last, or says why it cannot.

use strict;
use warnings FATAL => 'all';

use BatchX;
use HttpJobs;
use HttpService;
use List::Util qw(shuffle);
use Test::More;

HttpService::require_or_skip();

my $serial = 0;

# What stands beside the items, given the next cursor.  A last page has none.
my %envelopes = (
	flat => sub { (previous => undef, @_ ? (next_cursor => @_) : ()) },
	nested => sub { (_links => { self => { href => '?' }, @_ ? (next => { href => @_ }) : () }) },
	odata => sub { @_ ? ('@odata.nextLink' => @_) : ('@odata.deltaLink' => 'x') },
	plain => sub { @_ ? (cursor => @_) : () },
	flagged => sub { (has_more => @_ ? \1 : \0, @_ ? (position => @_) : (next_offset => 9)) },
	worded => sub { (hasNext => @_ ? 'true' : 'false', @_ ? (position => @_) : ()) },
	obscure => sub { @_ ? (position => @_) : () },
	calendar => sub { @_ ? (nextPageToken => @_) : (nextSyncToken => 'x', next_run_at => 'soon') },
	graph =>
	  sub { (paging => { cursors => { before => 'b', after => 999 }, @_ ? (next => @_) : () }) },);

sub items
{
	my ($first, $last, $more) = @_;
	return [ map { { id => $_, $more ? $more->($_) : () } } $first .. $last ];
}

# /paged/ENVELOPE/TOTAL
sub paged
{
	my ($request) = @_;
	my ($envelope, $total) = (split m{/}, $request->{path})[ 2, 3 ];
	my $from = $request->{query}{cursor} // 0;
	my $end = $from + ($request->{query}{limit} // 10);
	my $more = $end < $total;

	return {
		json => {
			data => items($from + 1, $more ? $end : $total),
			$envelopes{$envelope}->($more ? $end : ())
		},
		headers => { $more && $request->{query}{header} ? (Link => '<?>; rel=next') : () }
	};
}

sub endless
{
	my ($items, @more) = @_;
	return { json => { data => $items, next => ++$serial, @more } };
}

my $service = HttpService->new(
	{
		paged => \&paged,
		stamped => sub {
			endless(items(1, 5, sub { (at => rand) }));
		},
		nested => sub {
			endless([ map { { node => { id => $_, at => rand } } } 1 .. 5 ]);
		},
		single => sub { endless([ { id => 1, at => rand } ]) },
		shuffled => sub { endless([ shuffle @{ items(1, 3) } ]) },
		empty => sub { endless($_[0]{flags}{found} ? (items(1, 1), next => undef) : []) },
		polled => sub { endless($_[0]{query}{cursor} ? ([], has_more => \0) : items(1, 5)) },
		ranked => sub {
			my $from = $_[0]{query}{cursor} // 0;
			my $items = items($from + 1, $from + 5, sub { (rank => $_[0] - $from, at => rand) });
			return { json => { data => $items, next => $from < 15 ? $from + 5 : undef } };
		},
		spring => sub {
			my $page = $_[0]{query}{page};
			my $items = $page < 3 ? items(5 * $page + 1, 5 * $page + 5) : [];
			return { json => { data => $items, first => $page ? \0 : \1 } };
		},
		keyed => sub {
			my $next = $_[0]{query}{from} ? undef : "?from=2&key=$_[0]{query}{key}";
			return { json => { data => items(1, 2), next => $next } } if $next;
			return { status => 404 };
		},
	});
my $url = $service->url;

use_node(new_node());

sub read_from
{
	my ($path, $options) = @_;
	return "batch_from_http('$url/$path', items_path => 'data', $options),
			batch_to_sql('SELECT FROM items')";
}

sub by_cursor
{
	my ($path, $next_path, @more) = @_;
	return run_job(
		read_from($path, join ', ', "paging => 'cursor', next_path => '$next_path'", @more));
}

for my $case (
	[ 'flat/25', 'nxt_cursor', 'it names a next page at $.next_cursor' ],
	[ 'flat/25', 'meta.next_cursor', 'it names a next page at $.next_cursor' ],
	[ 'nested/25', 'links.next.href', 'it names a next page at $."_links".next.href' ],
	[ 'odata/25', 'nextLink', 'it names a next page at $."@odata.nextLink"' ],
	[ 'plain/25', 'next', 'more items follow the cursor at $.cursor' ],
	[ 'flagged/25', 'next', 'it tells of more pages at $.has_more' ],
	[ 'obscure/25?header=1', 'next', 'its Link header has a next page' ],
	[ 'obscure/25', 'next', 'it is full', 'page_size => 10' ],
	[ 'obscure/25', 'next', 'it is full', 'page_size => 1' ])
{
	my ($path, $wrong, $sign, @more) = @$case;
	like(
		by_cursor("paged/$path", $wrong, @more),
		qr/^failed 38000 .*nothing at next_path \Q$wrong, although $sign\E/,
		"$path: a wrong next_path is an error, as $sign");
}
like(
	run_job(read_from('paged/flat/25', "paging => 'link'")),
	qr/^failed 38000 .*no Link header, although .* \$\.next_cursor/,
	'so is a Link header that the service does not send');
like(
	by_cursor('paged/flat/25', 'previous'),
	qr/^failed 38000 .*no value at next_path previous, although .* \$\.next_cursor/,
	'and a path to the wrong member');

my %paths = (
	flat => 'next_cursor',
	nested => '"_links".next.href',
	odata => '"@odata.nextLink"',
	plain => 'cursor',
	flagged => 'position',
	worded => 'position',
	obscure => 'position',
	calendar => 'nextPageToken',
	graph => 'paging.next');
for my $envelope (sort keys %paths)
{
	my @totals = (0, 3, 10, 25);
	is_deeply(
		[ map { by_cursor("paged/$envelope/$_", $paths{$envelope}, 'page_size => 10') } @totals ],
		[ map { "completed $_/$_/0" } @totals ],
		"$envelope: a last or only page may lack the member, even if it is full");
}
is(scalar $service->requests('/paged/flat/3'),
	1, 'where nothing is in doubt, nothing more is asked');
is( query("SELECT detail FROM batch_events WHERE event = 'one_page' ORDER BY at LIMIT 1"),
	'The first page has nothing at next_path nextPageToken, so it was the only one.',
	'an only page is pointed out');
is(by_cursor('paged/flat/25', 'lax $.next'), 'completed 10/10/0', 'a lax path is not checked');

like(
	by_cursor($_, 'next'),
	qr/^failed 38000 .*ignores paging/,
	"$_ items under ever new cursors are not read for ever") for qw(stamped nested single shuffled);
is(by_cursor('ranked', 'next'), 'completed 20/20/0', 'pages may look alike if their items differ');
is(by_cursor('polled', 'next'), 'completed 5/5/0', 'an empty page that has no more is the last');

my $by_page = "paging => 'page'";
like(
	run_job(read_from('spring', $by_page)),
	qr/^failed 38000 .*first => 0/s,
	'page 0 is not passed over');
is(run_job(read_from('spring?page=0', $by_page)), 'completed 15/15/0', 'the URL may ask for it');
is( run_job(read_from('spring', "$by_page, first => 1")),
	'completed 10/10/0',
	'and first may skip it');

my $job = define_job(read_from('empty', "paging => 'cursor', next_path => 'next'"));
query("SELECT batch_start('$job')");
like(outcome($job), qr/^failed 38000 .*1000 pages in a row/, 'empty pages are not read for ever');
$service->raise('found');
is(restart_job($job), 'completed 1/1/0', 'but a restart goes on');

query(
	qq{CREATE SERVER keyed FOREIGN DATA WRAPPER batchx OPTIONS (url '$url');
	   CREATE USER MAPPING FOR PUBLIC SERVER keyed OPTIONS (query '{"key": "hush"}')});
run_job(
	"batch_from_http('keyed', 'keyed', items_path => 'data', paging => 'link', next_path => 'next'),
	 batch_to_sql('SELECT FROM items'), chunk_size => 2");
is(($service->requests('/keyed'))[-1]{url},
	'/keyed?from=2&key=hush', 'a link gets the secret field');
is( query("SELECT count(*), bool_or(u::text ~ 'hush') FROM batchx.unit u WHERE u::text ~ 'from=2'"),
	'1|f', 'which is not stored with it');

done_testing();
