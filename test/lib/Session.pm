# Session.pm
#	A psql session that stays open between statements.
#
# Unlike background_psql() it is silent, tells errors from notices, and adds
# almost nothing to a timing.

package Session;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use IPC::Run;
use PostgreSQL::Test::Utils ();

# Connect to a node's database "postgres", with further arguments for psql.
sub new
{
	my ($class, $node, @arguments) = @_;
	my $self = bless { input => '', output => '', errors => '' }, $class;
	my @psql = ('psql', '-Xq', '-f', '-', '-d', $node->connstr('postgres'), @arguments);

	$self->{timer} = IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
	$self->{psql} =
	  IPC::Run::start(\@psql, \$self->{input}, \$self->{output}, \$self->{errors}, $self->{timer});
	return $self;
}

# Run statements.  Return their output, all messages, and the first error, if any.
sub run
{
	my ($self, $sql) = @_;
	my $end = 'end of these statements';

	$self->{timer}->start;
	$self->{input} = "$sql\n;\n\\echo $end\n\\warn $end\n";
	$self->{psql}->pump while grep { !/$end\n\z/ } $self->{output}, $self->{errors};

	my ($output, $messages) = map { s/\n?$end\n\z//r } $self->{output}, $self->{errors};
	$self->{output} = $self->{errors} = '';

	$messages =~ s/^psql:<stdin>:\d+: //gm;
	my ($error) = $messages =~ /^((?:ERROR|FATAL|error): .*)/ms;
	return ($output, $messages, $error);
}

# The output of statements that must succeed.
sub query
{
	my ($self, $sql) = @_;
	my ($output, undef, $error) = $self->run($sql);
	croak "$error\nwhile running: $sql" if defined $error;
	return $output;
}

sub quit
{
	my ($self) = @_;
	$self->{psql}->kill_kill;
	return;
}

1;
