# The console's command line, whom it lets in, and how it outlives its database.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Console;
use IO::Socket::INET;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = new_node('main');
sql($node, "SELECT batch_define('secret_job', batch_task('nothing', 'SELECT 1'))");

my @connection = ('-h', $node->host, '-p', $node->port);
my $console = Console->new(@connection, '--port', 0, 'postgres');
my $start = [ '/start', job => 'secret_job' ];

sub runs
{
	return sql($node, 'SELECT count(*) FROM batch_runs');
}

# The status of a request for the first page, with these header lines.
sub status_with
{
	my ($headers) = @_;
	my $socket = IO::Socket::INET->new("127.0.0.1:$console->{port}") or die "no connection: $!\n";
	print {$socket} "GET /?token=$console->{token} HTTP/1.0\r\n$headers\r\n";
	return (split ' ', scalar <$socket>)[1];
}

# The command line

command_like([ 'batchx-console', '--help' ], qr/--port=PORT/, '--help lists the options');
command_like([ 'batchx-console', '--version' ], qr/^batchx-console \d/, '--version');
command_fails_like(
	[ 'batchx-console', @connection, '--port', $_ ],
	qr/from 0 to 65535/,
	"port '$_' is refused") for '', 'http', '80x', -1, 65_536;
command_fails_like(
	[ 'batchx-console', @connection, '--port', $console->{port}, 'postgres' ],
	qr/could not listen on 127\.0\.0\.1:$console->{port}: Address already in use/,
	'a port that is taken is named');
command_fails_like(
	[ 'batchx-console', @connection, 'absent' ],
	qr/database "absent" does not exist/,
	'so is a wrong database');

{
	local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($node->host, $node->port, 'postgres');
	my $other = Console->new;
	like($other->get('/')->{content}, qr/secret_job/, "psql's environment is enough to connect");
	isnt($other->{token}, $console->{token}, 'each console has a token of its own');

	my $port = $other->{port};
	ok($other->stop, 'SIGTERM ends it cleanly');
	is(Console->new('--port', $port)->{port}, $port, 'its port can be used again at once');
}

# The token

my $near_miss = $console->{token} =~ s/.$/x/r;
for my $query ('', '?token=', "?token=$near_miss", "?token=$console->{token}0")
{
	my @answers = map { $console->{http}->get("$console->{origin}$_$query") }
	  qw(/ /queues /console.css /absent);
	push @answers,
	  $console->{http}->post_form("$console->{origin}/start$query", { job => 'secret_job' });
	is_deeply(
		[
			grep { $_->{status} != 403 || $_->{content} =~ /secret_job|$console->{token}/ }
			  @answers
		],
		[],
		'a missing or wrong token gets nothing');
}

# Other sites

is(status_with("Host: $_\r\n"), 200, "host $_ is served")
  for "127.0.0.1:$console->{port}", 'localhost:8080';
is(status_with("Host: $_\r\n"), 403, "host $_ is not")
  for 'example.com', '127.0.0.1.example.com', 'localhost.example.com:80',
  'localhost:80@example.com';
is(status_with(''), 403, 'nor is a request with no host');

for my $header (
	[ Origin => 'http://example.com' ],
	[ Origin => "$console->{origin}0" ],
	[ Origin => 'null' ],
	[ 'Sec-Fetch-Site' => 'cross-site' ],
	[ 'Sec-Fetch-Site' => 'same-site' ])
{
	is($console->post($start, {}, @$header)->{status}, 403, "a change with @$header is refused");
}
like(
	$console->get('/')->{headers}{'content-security-policy'},
	qr/default-src 'none'.*frame-ancestors 'none'/,
	'a page can load nothing from elsewhere, and cannot be framed');

# Bad requests

is($console->get(@$start, do => 'start')->{status}, 200, 'a GET only shows the form');
is($console->post(['/'], {})->{status}, 405, 'a page with nothing to change takes no POST');
is($console->{http}->put($console->url(@$start))->{status}, 405, 'no page takes a PUT');
is($console->post($start, { 'param.a' => 'x' x 1_100_000 })->{status},
	413, 'a huge form is refused');
is($console->post([ '/start', job => "secret_job\0x" ], {})->{status}, 400, 'so is a zero byte');
is($console->{http}->post($console->url(@$start), { content => '{}' })->{status},
	400, 'and a body that is no form');
is($console->get('/absent')->{status}, 404, 'an unknown page is not found');
is(runs(), 0, 'none of that started a run');

is($console->post($start, {}, Origin => $console->{origin})->{status},
	303, "the console's own form does");
is(runs(), 1, 'once');

# The database comes and goes

sql($node,
	"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'batchx-console'"
);
is($console->get('/')->{status}, 200, 'a connection that was cut is made again unnoticed');

$node->stop;
my $answer = $console->get('/');
is($answer->{status}, 503, 'with the server down a page is unavailable');
like($answer->{content}, qr/connection to the database is lost/, 'and says why');
is($console->post($start, {})->{status}, 503, 'so is a change');
$node->start;
like($console->get('/')->{content}, qr/secret_job/, 'the console recovers');
is(runs(), 1, 'and does not make the change late');

wait_for_run($node, 1);
sql($node, 'DROP EXTENSION batchx');
like(
	$console->get('/')->{content},
	qr/Run CREATE EXTENSION batchx/,
	'a missing extension is explained');
sql($node, q{
	CREATE SCHEMA "Off the path";
	CREATE EXTENSION batchx SCHEMA "Off the path";
	SELECT "Off the path".batch_define('moved', "Off the path".batch_task('nothing', 'SELECT 1'))});
like($console->get('/')->{content}, qr/>moved</, 'it is found in any schema');
is($console->post([ '/start', job => 'moved' ], {})->{status}, 303, 'and so are its functions');

done_testing;
