# Services as foreign servers: credentials, TLS, staying inside, and keeping secrets.

use strict;
use warnings FATAL => 'all';

use BatchX;
use HttpJobs;
use HttpService;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

HttpService::require_or_skip();

my $one = sub { { json => [ { id => 1 } ] } };
my $other = HttpService->new({ api => $one });
my $secure = HttpService->new({ api => $one }, tls => 1);
my $service = HttpService->new(
	{
		admin => $one,
		api => sub {
			my ($request) = @_;
			my $to = $request->{query}{to};
			return { status => 302, headers => { Location => $to } }
			  if $request->{path} =~ /redirect/;
			return { json => [ { id => 1 } ], headers => { Link => "<$to>; rel=next" } } if $to;
			return { status => 400, json => [ @$request{qw(url headers)} ] }
			  if $request->{path} =~ /echo/;
			return { body => $request->{headers}{authorization} } if $request->{path} =~ /parrot/;
			return $one->();
		}
	});
my ($url, $other_url) = ($service->url, $other->url);

# None of this may have a say.
local @ENV{qw(http_proxy https_proxy all_proxy)} = ($other_url) x 3;
local $ENV{HOME} = server_dir();
write_file("$ENV{HOME}/.netrc", "default login rc password rc\n");

# What the test itself types is not the extension's to hide.
my $node = use_node(new_node(undef, conf => 'log_statement = none'));
query(
	qq{CREATE TABLE t (id int); CREATE ROLE etl LOGIN; GRANT ALL ON t TO etl;
		 CREATE SERVER crm FOREIGN DATA WRAPPER batchx OPTIONS (url '$url/api/');
		 GRANT USAGE ON FOREIGN SERVER crm TO etl});

sub from
{
	my ($path, @options) = @_;
	return 'batch_from_http(' . join(', ', "'$path'", @options) . "), batch_to_table('t')";
}

sub get
{
	my ($path, @options) = @_;
	return run_job(from($path, "paging => 'none'", @options));
}

sub refusal
{
	my ($arguments, %options) = @_;
	my $owner = $options{owner} ? ", owner => '$options{owner}'" : '';
	return sql_error($node,
		"SELECT batch_define('refused', batch_chunk('step', $arguments)$owner)");
}

sub map_user
{
	my ($options) = @_;
	return query(
		"DROP USER MAPPING IF EXISTS FOR PUBLIC SERVER crm;
				  CREATE USER MAPPING FOR PUBLIC SERVER crm OPTIONS ($options)");
}

sub last_request { return ($service->requests)[-1] }

my $crm = "server => 'crm'";
my $done = 'completed 1/1/0';

is(get('users', $crm), $done, 'a server needs no user mapping');
is(last_request()->{url} . (last_request()->{headers}{authorization} // ''),
	'/api/users', 'its URL is relative, and .netrc is not read');
for my $case ([ '', '/api/' ], [ '/a b#c', '/api/a%20b' ], [ '?x=1', '/api/?x=1' ])
{
	get($case->[0], $crm);
	is(last_request()->{url}, $case->[1], "'$case->[0]' is $case->[1]");
}

map_user(q{bearer 'hush-bearer'});
is(run_job(from('users', $crm, "paging => 'none'"), owner => 'etl'),
	$done, 'a role with USAGE may use it');
is(last_request()->{headers}{authorization}, 'Bearer hush-bearer', 'with a bearer token');
map_user(q{user 'me', password 'hush/word'});
get('users', $crm);
is(last_request()->{headers}{authorization}, 'Basic bWU6aHVzaC93b3Jk', 'or a password');
map_user(
	q{bearer 'hush-bearer', headers '{"X-Key": "hush-header"}', query '{"key": "hush&query"}'});
get('users', $crm, q{headers => '{"x-key": "mine", "X-Filter": "{\"a\": 1}"}'});
is_deeply(
	[ @{ last_request()->{headers} }{qw(x-key x-filter)}, last_request()->{query}{key} ],
	[ 'hush-header', '{"a": 1}', 'hush&query' ],
	'or headers and query fields');

my $templated = from('{v}?q={v}', $crm, q{paging => 'none', headers => '{"X-V": "is {v}"}'});
run_job($templated, params => 'v text', values => '{"v": "../admin?a=b&c"}');
is_deeply(
	[ @{ last_request() }{qw(path query)}, last_request()->{headers}{'x-v'} ],
	[
		'/api/..%2Fadmin%3Fa%3Db%26c',
		{ q => '../admin?a=b&c', key => 'hush&query' },
		'is ../admin?a=b&c'
	],
	'a parameter stays text');
like(
	run_job($templated, params => 'v text', values => '{"v": ".."}'),
	qr/^failed 22023 .*"\.\."/,
	'it cannot climb');
like(
	run_job($templated, params => 'v text', values => '{"v": "a\r\nX: y"}'),
	qr/^failed 22023 .*line break/s,
	'nor add a header');

like(refusal(from($_, $crm)), qr/22023: .*invalid value for url/, "with a server, '$_' is refused")
  for '../admin', 'a/%2e%2E/..%2fadmin', "$other_url/api", $other_url =~ s/http://r;
for my $outside ("$other_url/api", '/admin', '/api2', '../admin', '%252e%252e/admin')
{
	like(get("redirect?to=$outside", $crm), qr/^failed 38302 /, "a redirect to $outside fails");
	like(
		run_job(from("x?to=$outside", $crm, "paging => 'link'")),
		qr/^failed 38000 .*leaves the service/,
		'and so does a link');
}
like(
	get("$url/api/redirect?to=$other_url/api"),
	qr/^failed 38302 /,
	'without a server, the origin is kept to');
is($service->requests('/admin') + $other->requests,
	0, 'nothing went outside, or to a proxy of the environment');

query(
	"CREATE SERVER proxied FOREIGN DATA WRAPPER batchx OPTIONS (url '$url/api', proxy '$other_url')"
);
is(get('', "server => 'proxied'") . $other->requests, "${done}1", 'a server may name a proxy');

my ($https, $ca) = ($secure->url, $secure->ca_file);
my $misnamed = $https =~ s/127.0.0.1/localhost/r;
query(
	"CREATE SERVER private FOREIGN DATA WRAPPER batchx OPTIONS (url '$https/api', ca_file '$ca');
	   CREATE SERVER misnamed FOREIGN DATA WRAPPER batchx OPTIONS (url '$misnamed/api', ca_file '$ca')"
);
like(get("$https/api"), qr/^failed 38000 .*could not verify.*ca_file/s,
	'a certificate is verified');
like(get('', "server => 'misnamed'"), qr/^failed 38000 .*could not verify/, 'with its name');
is(get('', "server => 'private'") . $secure->requests,
	"${done}1", 'against a private authority, if one is named');

my $with_user = $url =~ s{//}{//hush-name:hush-word@}r;
my $header = q{headers => '{"X-Token": "Token hush-token"}'};
like(
	get('echo?sig=hush%2Bsig', $crm, $header),
	qr{^failed 38400 .*/api/echo\?sig=\*\*\* .*The answer was: .*\*\*\*}s,
	'an answer that repeats the request is quoted');
like(get('parrot', $crm), qr/^failed 22032 /, 'so is one that is not JSON');
like(get("$with_user/api/echo?hush-bare"), qr/^failed 38400 /, 'credentials may be in a URL');
like(last_request()->{headers}{authorization}, qr/^Basic aHVzaC1uYW1l/, 'and are sent');
is( run_job(
		"batch_from_query('SELECT 1 AS id'), batch_to_http('echo?sig=hush-sig', $crm, $header), skip_limit => 1"
	),
	'completed 1/0/1',
	'a reject quotes the answer too');
like(refusal(from("http://u:hush\@[bad/")), qr/invalid value for url/, 'a URL is checked');
like(
	refusal(from("$url/?k=hush", q{headers => '{"Host": "hush"}'})),
	qr/cannot be set/,
	'and so are headers');
like(sql_error($node, "ALTER USER MAPPING FOR PUBLIC SERVER crm OPTIONS ($_)"),
	qr/ERROR/, "a mapping cannot have $_")
  for q{SET headers '{"a": hush}'}, q{ADD pasword 'hush'}, q{ADD password 'hush'};

my $shown = join "\n", map { query("SELECT * FROM batch_$_") } qw(jobs runs steps rejects events);
unlike($shown, qr/hush|aHVzaC/, 'no secret is in a view');
is(join('', grep { /hush|aHVzaC/ } split /^/, slurp_file($node->logfile)), '', 'or the log');

like(
	refusal(from("$url/api"), owner => 'etl'),
	qr/42501: .*without a server/,
	'a URL needs USAGE on the wrapper');
like(
	refusal(from('', "server => 'private'"), owner => 'etl'),
	qr/42501: .*server private/,
	'and a server USAGE on it');
my $job = define_job(from('users', $crm), owner => 'etl');
query("REVOKE USAGE ON FOREIGN SERVER crm FROM etl; SELECT batch_start('$job')");
like(outcome($job), qr/^failed 42501 /, 'when the job runs, too');

done_testing();
