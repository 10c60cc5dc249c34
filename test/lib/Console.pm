# Console.pm
#	Run batchx-console for a test's server, and talk HTTP to it.

package Console;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use HTTP::Tiny;
use IPC::Run;

my @started;

# Start it with these arguments.  It stops with the test, however that ends.
sub new
{
	my ($class, @arguments) = @_;
	my $output = '';
	my $process = IPC::Run::start([ 'batchx-console', @arguments ], '<', \undef, '>', \$output);

	$process->pump until $output =~ /\n/;
	my ($url, $origin, $port, $token) =
	  $output =~ m{\A((http://127\.0\.0\.1:(\d+))/\?token=(\w+))\n}
	  or croak "the first line is no URL: $output";

	push @started,
	  bless {
		process => $process,
		http => HTTP::Tiny->new(max_redirect => 0, no_proxy => '127.0.0.1'),
		url => $url,
		origin => $origin,
		port => $port,
		token => $token
	  }, $class;
	return $started[-1];
}

# The URL of a page, with the token and these fields.
sub url
{
	my ($self, $path, @fields) = @_;
	return "$self->{origin}$path?"
	  . $self->{http}->www_form_urlencode([ token => $self->{token}, @fields ]);
}

sub get
{
	my ($self, @page) = @_;
	return $self->{http}->get($self->url(@page));
}

# Send a form to a page, which is given as a list of url()'s arguments.
sub post
{
	my ($self, $page, $form, %headers) = @_;
	return $self->{http}->post_form($self->url(@$page), $form, { headers => \%headers });
}

# Returns whether it ended well.
sub stop
{
	my ($self) = @_;
	my $process = delete $self->{process} or return;
	$process->signal('TERM');
	return $process->finish;
}

END
{
	local $? = $?;
	$_->stop for @started;
}

1;
