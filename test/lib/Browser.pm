# Browser.pm
#	Drive headless Chromium through ChromeDriver.
#
# The browser can resolve no name and uses no proxy, so it reaches only
# 127.0.0.1.  Elements are named by CSS selectors.

package Browser;

use strict;
use warnings FATAL => 'all';

use BatchX;
use Carp qw(croak);
use File::Spec;
use HTTP::Tiny;
use IPC::Run;
use JSON::PP;
use List::Util qw(first);

my @flags = (
	qw(--headless --disable-gpu --disable-quic --no-first-run --no-proxy-server
	  --disable-background-networking --disable-component-update --disable-sync
	  --disable-dev-shm-usage),
	'--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
	'--window-size=1200,900');

my @started;

# The path of a program, or undef.
sub find_program
{
	my ($name) = @_;
	return first { -x } map { "$_/$name" } File::Spec->path;
}

sub new
{
	my ($class) = @_;
	my $output = '';
	my $driver = IPC::Run::start([ 'chromedriver', '--port=0' ], '<', \undef, '>', \$output);

	$driver->pump until $output =~ /started successfully on port \d+\./;
	my ($port) = $output =~ /successfully on port (\d+)/;
	my $self = bless {
		driver => $driver,
		http => HTTP::Tiny->new(no_proxy => '127.0.0.1', keep_alive => 0),
		base => "http://127.0.0.1:$port/session"
	}, $class;
	push @started, $self;

	# Chromium's own sandbox does not work as root.
	my %options =
	  (binary => find_program('chromium'), args => [ @flags, $> ? () : '--no-sandbox' ]);
	my %wanted = ('goog:chromeOptions' => \%options, 'goog:loggingPrefs' => { browser => 'ALL' });
	$self->{base} .=
	  '/' . $self->call('', { capabilities => { alwaysMatch => \%wanted } })->{sessionId};
	return $self;
}

# Send a WebDriver command, and return its value.
sub call
{
	my ($self, $path, $arguments) = @_;
	my $response =
	  $self->{http}->post("$self->{base}$path", { content => encode_json($arguments // {}) });

	croak "$path: $response->{content}" unless $response->{success};
	return decode_json($response->{content})->{value};
}

sub visit
{
	my ($self, $url) = @_;
	return $self->call('/url', { url => $url });
}

sub script
{
	my ($self, $script, @arguments) = @_;
	return $self->call('/execute/sync', { script => $script, args => \@arguments });
}

sub element
{
	my ($self, $selector) = @_;
	$self->wait_for_text($selector, qr/^/);
	my ($id) = values %{ $self->call('/element', { using => 'css selector', value => $selector }) };
	return "/element/$id";
}

sub click
{
	my ($self, $selector) = @_;
	return $self->call($self->element($selector) . '/click');
}

sub type
{
	my ($self, $selector, $text) = @_;
	$self->call($self->element($selector) . '/clear');
	return $self->call($self->element($selector) . '/value', { text => $text });
}

# The text of the first such element, or undef if there is none.
sub text
{
	my ($self, $selector) = @_;
	return $self->script('return document.querySelector(arguments[0])?.textContent', $selector);
}

sub count
{
	my ($self, $selector) = @_;
	return $self->script('return document.querySelectorAll(arguments[0]).length', $selector);
}

# Wait, without reloading the page, until an element's text matches.
sub wait_for_text
{
	my ($self, $selector, $pattern) = @_;
	my $matches = sub {
		my $text = $self->text($selector);
		return defined $text && $text =~ $pattern;
	};

	return 1 if eval { wait_for($selector, $matches) };
	croak "$selector never matched $pattern ($@) in: " . $self->text('body');
}

# What the browser has complained of since the last call.
sub complaints
{
	my ($self) = @_;
	return map { $_->{message} } @{ $self->call('/se/log', { type => 'browser' }) };
}

sub quit
{
	my ($self) = @_;
	my $driver = delete $self->{driver} or return;
	$self->{http}->delete($self->{base});
	$driver->kill_kill;
	return;
}

END
{
	local $? = $?;
	$_->quit for @started;
}

1;
