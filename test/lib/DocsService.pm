# DocsService.pm
#	The services that the manual's examples call.
#
#	crm			GET customers?changed_since=, paged by offset; POST orders
#	hooks		takes anything
#	geo			GET zip/CODE

package DocsService;

use strict;
use warnings FATAL => 'all';

use HttpService;

my @customers = map {
	{
		id => $_,
		name => "Customer $_",
		email => "customer$_\@example.com",
		updated_at => $_ < 250 ? '2027-01-01T08:00:00Z' : '2027-01-02T09:30:00Z'
	}
} 1 .. 250;

sub crm
{
	my ($request) = @_;
	my $query = $request->{query};
	return { status => 201, json => { id => "crm-$request->{json}{id}" } }
	  if $request->{method} ne 'GET';

	my $day = substr $query->{changed_since} // '', 0, length '2027-01-01';
	my @changed = grep { $_->{updated_at} ge $day } @customers;
	my $page = HttpService::slice(\@changed, $query->{offset} // 0, $query->{limit} // 100);
	return { json => { data => $page } };
}

sub geo
{
	my ($request) = @_;
	return $request->{path} =~ m{/10115$} ? { json => { city => 'Berlin' } } : { status => 404 };
}

# Start them, and return the URL that they are under.
sub start
{
	return HttpService->new({ crm => \&crm, geo => \&geo, hooks => sub { { status => 204 } } })
	  ->url;
}

1;
