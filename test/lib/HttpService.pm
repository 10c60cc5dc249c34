# HttpService.pm
#	A real HTTP or HTTPS server on loopback, whose answers a test decides.
#
# A route is a function of the request.  It runs in the server's process, so it
# can keep state in its closure, and the test learns what happened from the log
# of requests.  The first segment of the path picks the route.

package HttpService;

use strict;
use warnings FATAL => 'all';

use BatchX qw(server_dir write_file);
use Carp qw(croak);
use IO::Socket::INET;
use IPC::Run;
use POSIX ();
use Test::More ();
use Time::HiRes qw(time);

my @children;

# Skip the whole test where the server's modules are not installed.
sub require_or_skip
{
	Test::More::plan(
		skip_all => 'the HTTP tests need libmojolicious-perl and libio-socket-ssl-perl')
	  unless eval { require Mojo::Server::Daemon; require IO::Socket::SSL; 1 };
	return;
}

sub listener
{
	return IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 512)
	  // croak "could not listen: $!";
}

# The URL of a port that was just bound and closed.
sub closed_url
{
	return 'http://127.0.0.1:' . listener()->sockport;
}

# Run a function, and then an event loop, in a process that ends with this one.
sub spawn
{
	my ($setup) = @_;
	my $parent = $$;
	my $pid = fork // croak "could not fork: $!";
	return push @children, $pid if $pid;

	local @SIG{qw(TERM INT __DIE__ PIPE)} = (('DEFAULT') x 3, 'IGNORE');
	eval {
		require Mojo::IOLoop;
		Mojo::IOLoop->reset;
		my $server = $setup->();
		Mojo::IOLoop->recurring(0.5 => sub { POSIX::_exit(0) if getppid != $parent });
		Mojo::IOLoop->start;
		1;
	} or print {*STDERR} $@;
	return POSIX::_exit(1);
}

END
{
	local $? = $?;
	kill 'KILL', @children;
	waitpid $_, 0 for @children;
}

# Start a server with these routes.  With tls => 1, its certificate is signed by
# itself and is in the file that ca_file() names.
#
# A route gets { method, url, path, query, headers, body, json, key, flags } and returns
#
#	status, headers		200 and none by default
#	json or body		what to answer
#	delay				seconds before it does
#	until				a flag that the answer waits for
#	drop				close the connection in place of an answer
#	note				something for the log
sub new
{
	my ($class, $routes, %options) = @_;
	require Mojo::JSON;
	require Mojo::Server::Daemon;

	my $socket = listener();
	my $scheme = $options{tls} ? 'https' : 'http';
	my $self = bless {
		routes => $routes,
		dir => server_dir(),
		url => "$scheme://127.0.0.1:" . $socket->sockport
	  },
	  $class;
	my $listen =
	  "$scheme://127.0.0.1?fd=" . fileno($socket) . ($options{tls} ? $self->certify : '');

	write_file("$self->{dir}/log");
	spawn(
		sub {
			my $daemon = Mojo::Server::Daemon->new(
				listen => [$listen],
				silent => 1,
				max_requests => 1_000_000,
				inactivity_timeout => 0,
				keep_alive_timeout => 0);
			$daemon->app->log->level('error');
			$daemon->unsubscribe('request')->on(request => sub { $self->serve($_[1]) });
			return $daemon->start;
		});
	return $self;
}

sub certify
{
	my ($self) = @_;
	my ($cert, $key) = ($self->ca_file, "$self->{dir}/key.pem");

	IPC::Run::run(
		[
			qw(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2),
			qw(-subj /CN=batchx -addext subjectAltName=IP:127.0.0.1),
			'-keyout',
			$key,
			'-out',
			$cert
		],
		'>&',
		\my $output) or croak 'openssl could not make a certificate';
	return "&cert=$cert&key=$key";
}

sub url { return shift->{url} }

sub ca_file { return shift->{dir} . '/cert.pem' }

# Raise a flag, which routes see as $request->{flags}{NAME}.
sub raise
{
	my ($self, $flag) = @_;
	write_file("$self->{dir}/$flag.flag");
	return;
}

# The requests so far whose path begins so, each with the status and note that it got.
sub requests
{
	my ($self, $start) = @_;
	open my $log, '<', "$self->{dir}/log" or croak "could not read the log: $!";
	my @lines = grep { /\n\z/ && index($_, $start // '') == 0 } <$log>;
	close $log;
	return map { Mojo::JSON::decode_json((split /\t/)[1]) } @lines;
}

sub describe
{
	my ($tx) = @_;
	my $request = $tx->req;
	my $url = $request->url->path_query;
	my $headers = $request->headers->to_hash;

	return {
		time => time,
		port => $tx->remote_port,
		method => $request->method,
		url => $url,
		path => $url =~ s/\?.*//sr,
		query => $request->url->query->clone->to_hash,
		headers => { map { lc() => $headers->{$_} } keys %$headers },
		key => $request->headers->header('Idempotency-Key'),
		body => $request->body,
		json => scalar $request->json
	};
}

sub serve
{
	my ($self, $tx) = @_;
	my $request = describe($tx);
	my $route = $self->{routes}{ (split m{/}, $request->{path})[1] // '' };
	my %flags = map { m{(\w+)\.flag\z} => 1 } glob "$self->{dir}/*.flag";
	my $answer = $route ? $route->({ %$request, flags => \%flags }) : { status => 404 };

	@$request{qw(status note)} = ($answer->{drop} ? 0 : $answer->{status} // 200, $answer->{note});
	open my $log, '>>', "$self->{dir}/log" or croak "could not write the log: $!";
	print {$log} "$request->{path}\t", Mojo::JSON::encode_json($request), "\n";
	close $log;
	return $self->answer($tx, $answer);
}

sub answer
{
	my ($self, $tx, $answer) = @_;
	my $delay = delete $answer->{delay};

	$delay = 0.01 if $answer->{until} && !-e "$self->{dir}/$answer->{until}.flag";
	return Mojo::IOLoop->timer($delay => sub { $self->answer($tx, $answer) }) if $delay;
	my $stream = Mojo::IOLoop->stream($tx->connection) or return;
	return $stream->close if $answer->{drop};

	$tx->res->code($answer->{status} // 200);
	$tx->res->headers->from_hash($answer->{headers}) if $answer->{headers};
	$tx->res->body($answer->{body} // Mojo::JSON::encode_json($answer->{json}))
	  if defined $answer->{body} || exists $answer->{json};
	return $tx->resume;
}

# The items of a list from an offset on, as many as there are up to a count.
sub slice
{
	my ($items, $offset, $count) = @_;
	return [ grep { defined } map { $items->[$_] } $offset .. $offset + $count - 1 ];
}

1;
