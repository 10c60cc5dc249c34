# Through crashes, stops and a service that fails at random, each item arrives once.

use strict;
use warnings FATAL => 'all';

use BatchX;
use HttpJobs;
use HttpService;
use List::Util qw(uniq);
use Test::More;

HttpService::require_or_skip();
seed_random(6);

my $count = 300;
my @items = map { { id => $_ } } 1 .. $count;

# Before or after it has done its work, the service may fail.
sub unreliably
{
	my ($work) = @_;
	return sub {
		my $luck = rand;
		return { status => pick(408, 429, 503) } if $luck < 0.02;
		return { drop => 1 } if $luck < 0.03;

		my $answer = $work->(@_);
		return { %$answer, drop => 1 } if $luck < 0.04;
		return { %$answer, status => 500 } if $luck < 0.05;
		return { %$answer, delay => $luck < 0.053 ? 0.6 : rand 0.01 };
	};
}

sub page
{
	my ($request) = @_;
	my $query = $request->{query};
	my $at = $query->{offset} // $query->{cursor}
	  // ($query->{page} ? 7 * ($query->{page} - 1) : 0);
	my $next = $at + 7 < $count ? $at + 7 : undef;

	return {
		json => { data => HttpService::slice(\@items, $at, 7), next => $next },
		headers => { $next ? (Link => "<?cursor=$next>; rel=next") : () }
	};
}

# It honours idempotency keys, and notes the ids that it applies.
my %applied;

sub apply
{
	my ($request) = @_;
	my $json = $request->{json};
	my @ids = map { $_->{id} } ref $json eq 'ARRAY' ? @$json : $json;

	return { status => 422 } if @ids == 1 && $request->{path} =~ /picky/ && $ids[0] % 50 == 0;
	return { json => \@ids, note => $applied{ $request->{key} }++ ? [] : \@ids };
}

my $service = HttpService->new({ read => unreliably(\&page), write => unreliably(\&apply) });
my $url = $service->url;
my $node = use_node(
	new_node(
		undef,
		preload => 1,
		conf => 'batchx.max_workers = 12
	max_worker_processes = 16'));
query(
	"CREATE TABLE source AS SELECT id FROM generate_series(1, $count) id; ALTER TABLE source ADD PRIMARY KEY (id);
	   SELECT batch_queue_create('outbox'); SELECT count(batch_enqueue('outbox', to_jsonb(id))) FROM source"
);

my %readers = (
	offset => 'concurrency => 3',
	page => "paging => 'page', concurrency => 2",
	cursor => "paging => 'cursor', next_path => 'next'",
	link => "paging => 'link'");
my $table = "batch_from_table('source')";
my $noisy = "processor => 'SELECT id, random() FROM items'";
my %writers = (
	item => [ $table, 'concurrency => 3', "$noisy, workers => 2" ],
	picky => [ $table, 'concurrency => 4', "$noisy, skip_limit => 6" ],
	chunk => [ $table, "per => 'chunk', request_rate => 12", $noisy ],
	queue => [
		"batch_from_queue('outbox')",
		'concurrency => 3',
		"processor => 'SELECT payload::int AS id, random() FROM items', workers => 2"
	]);
my @jobs = map { "job_$_" } sort keys %readers, keys %writers;
my $patient = "max_attempts => 12, chunk_size => 11";
my $timeout = "request_timeout => '400 ms'";

for my $name (sort keys %readers)
{
	query("CREATE TABLE got_$name (id int)");
	define_job(
		"batch_from_http('$url/read/$name', items_path => 'data', request_rate => 15, $timeout, $readers{$name}),
				batch_to_table('got_$name'), $patient", job => "job_$name");
}
for my $name (sort keys %writers)
{
	my ($reader, $options, $more) = @{ $writers{$name} };
	query("CREATE TABLE got_$name (id int)");
	define_job(
		"$reader, batch_to_http('$url/write/$name', $timeout, $options,
				on_response => 'INSERT INTO got_$name SELECT id FROM items WHERE response @> to_jsonb(id)'), $more, $patient",
		job => "job_$name");
}
query("SELECT batch_start('$_')") for @jobs;

# Chunks are cut anew each time, so that a resend meets other neighbours.
for my $blow (qw(crash stop kill crash))
{
	my $seen = $service->requests;
	wait_for(
		'more requests',
		sub {
			$service->requests > $seen + 150
			  || !query("SELECT 1 FROM batch_runs WHERE status <> 'completed'");
		});
	sql_error($node, "SELECT batch_tune('$_', 'step', chunk_size => " . pick(3, 8, 25) . ')')
	  for @jobs;
	crash_server($node) if $blow eq 'crash';
	kill_backend($node) if $blow eq 'kill';
	use_node($node);
	next if $blow ne 'stop';

	my @stopped = grep { !sql_error($node, "SELECT batch_stop('$_')") } @jobs;
	query("SELECT batch_restart('$_')") for grep { outcome($_) !~ /^completed/ } @stopped;
}

for my $name (sort keys %readers, keys %writers)
{
	my @wanted = grep { $name ne 'picky' || $_ % 50 } 1 .. $count;
	is( outcome("job_$name"),
		"completed $count/" . @wanted . '/' . ($count - @wanted),
		"$name: the run completes");
	is(query("SELECT string_agg(id::text, ' ' ORDER BY id) FROM got_$name"),
		"@wanted", "$name: the table has each item once");
	next unless $writers{$name};

	my @requests = $service->requests("/write/$name");
	is(join(' ', sort { $a <=> $b } map { @{ $_->{note} // [] } } @requests),
		"@wanted", "$name: the service applied each once");
	is( scalar uniq(map { "$_->{key} $_->{body}" } @requests),
		scalar uniq(map { $_->{key} } @requests),
		"$name: a key has one body");
}
is(query('SELECT count(*) FROM batchx.staged'), 0, 'nothing stays staged');

done_testing();
