# The HTTP reader and writer against curl, with a service that takes 10 ms.

use strict;
use warnings FATAL => 'all';

use BatchX qw(wait_for);
use Bench;
use HttpService;
use IPC::Run;
use List::Util qw(max);
use PostgreSQL::Test::Utils qw(slurp_file);

my $requests = scaled(20_000);
my $url;

# The answer to GET /SIZE/PAGES?page=N is that page, and to anything else an id.
sub answer
{
	my ($head) = @_;
	my ($size, $pages, $page) = $head =~ m{^GET /(\d+)/(\d+)\S*page=(\d+)} or return '{"id":1}';
	return '[]' if $page > $pages;
	return
	  '[' . join(',', map { qq[{"id":$page$_,"name":"Customer $_"}] } 1000 .. 999 + $size) . ']';
}

# It understands only what this benchmark sends, so that it is not what is measured.
sub serve
{
	my (undef, $stream) = @_;
	my $input = '';

	$stream->timeout(0)->on(
		read => sub {
			$input .= $_[1];
			my ($head) = $input =~ /\A(.*?\r\n\r\n)/s or return;
			return
			  if length $input < length($head) + ($head =~ /^Content-Length: (\d+)/mi ? $1 : 0);
			$input = '';

			my $body = answer($head);
			my $reply = sub {
				$stream->write(
					"HTTP/1.1 200 OK\r\nContent-Length: " . length($body) . "\r\n\r\n$body");
			};
			return $head =~ /\bquick\b/ ? $reply->() : Mojo::IOLoop->timer(0.01 => $reply);
		});
	return;
}

sub url
{
	return $url if $url;
	my $socket = HttpService::listener();
	HttpService::spawn(sub { Mojo::IOLoop->server({ fd => fileno $socket }, \&serve) });
	return $url = 'http://127.0.0.1:' . $socket->sockport;
}

sub curl
{
	my @arguments = @_;
	my @curl =
	  (qw(curl -q --silent --fail --noproxy * --parallel --parallel-immediate --parallel-max 32));
	IPC::Run::run([ @curl, @arguments ], '>', bench_dir() . '/curl.out', '2>', \my $progress)
	  or die "curl failed\n";
	return;
}

sub reader
{
	my ($size, $pages, $query) = @_;
	return
	  sprintf
	  q{batch_chunk('step', batch_from_http('%s/%d/%d%s', paging => 'page', concurrency => 32),
					 batch_to_table('fetched'))}, url(), $size, $pages, $query // '';
}

sub writer
{
	my ($rows, $path) = @_;
	return sprintf q{batch_chunk('step', batch_from_table('sent', filter => 'id <= %d'),
					 batch_to_http('%s/%s', concurrency => 32))}, $rows, url(), $path;
}

# The job is defined only when its turn comes, because that starts the service.
sub variant
{
	my ($name, $steps, $rows, %goals) = @_;
	return {
		name => $name,
		setup => sub { query("SELECT batch_define('bench', ${\ $steps->()})") },
		run => sub {
			query("CALL batch_run('bench', if_failed => 'new')");
			query("SELECT written FROM batch_runs ORDER BY run_id DESC LIMIT 1") == $rows
			  or die "not all items arrived\n";
		},
		%goals
	};
}

sub sent_table
{
	my ($rows) = @_;
	return
		'CREATE TABLE sent AS '
	  . standard_rows($rows)
	  . '; ALTER TABLE sent ADD PRIMARY KEY (id); ANALYZE sent';
}

my $fetched = 'DROP TABLE IF EXISTS fetched; CREATE TABLE fetched (id bigint, name text)';
my $row = '{"id":1,"customer":7919,"name":"Customer 1","email":"customer1@example.com"}';

compare(
	name => 'HTTP writer',
	against => '`curl --parallel`',
	setup => sent_table($requests),
	teardown => 'DROP TABLE sent',
	baseline => sub { curl('--json', $row, url() . "/orders?[1-$requests]") },
	variants => [
		variant(
			'concurrency 32', sub { writer($requests, 'orders') }, $requests,
			must => 0.8,
			aim => 1)
	]);

for my $size (10, 100)
{
	my $pages = int($requests / 2);
	compare(
		name => "HTTP reader, $size items a page",
		against => '`curl --parallel`',
		reset => $fetched,
		baseline => sub { curl(url() . "/$size/$pages?page=[1-$pages]") },
		variants => [
			variant(
				'concurrency 32', sub { reader($size, $pages) }, $size * $pages,
				must => 0.8,
				aim => 1)
		]);
}

# Run a job in a new worker.  Returns the most private memory that it held, and descriptors.
sub peaks
{
	my ($steps) = @_;
	my $workers =
	  "SELECT pid FROM pg_stat_activity WHERE backend_type LIKE '%batchx%' AND datname IS NOT NULL";
	my ($megabytes, $descriptors) = (0, 0);

	# Memory follows the chunk, whose size would otherwise follow the machine's load.
	$steps =~ s/\)\z/, chunk_size => 5000)/;
	wait_for('idle workers to leave', sub { !query($workers) });
	query("SELECT batch_define('bench', $steps)");
	my $run = query("SELECT batch_start('bench', if_failed => 'new')");
	wait_for(
		'the run',
		sub {
			for my $pid (split /\n/, query($workers))
			{
				my $status = eval { slurp_file("/proc/$pid/status") } // '';
				$megabytes = max($megabytes, $status =~ /^RssAnon:\s*(\d+)/m ? $1 / 1024 : 0);
				$descriptors = max($descriptors, scalar(() = glob "/proc/$pid/fd/*"));
			}
			return query("SELECT finished_at FROM batch_runs WHERE run_id = $run");
		});
	query("CALL batch_wait($run)");
	return ($megabytes, "$descriptors descriptors");
}

my $many = scaled(200_000);
my %flat =
  (writer => sub { writer($_[0], 'quick') }, reader => sub { reader(10, $_[0], '?quick') });
for my $name (sort keys %flat)
{
	compare(
		name => "Private memory of a worker, HTTP $name",
		against => 'a fifth of the requests',
		unit => 'MB',
		lower => 1,
		repeats => 1,
		setup => sent_table($many),
		reset => $fetched,
		teardown => 'DROP TABLE sent, fetched',
		baseline => sub { peaks($flat{$name}->($many / 5)) },
		variants => [
			{ name => "$many requests", run => sub { peaks($flat{$name}->($many)) }, must => 0.9 }
		]);
}
