# Every example in README.md and docs/ works as written.
#
# A page runs from top to bottom in one session on a new server.  The words
# after a code block's language say what to do with it:
#
#	sql						must succeed; a "text" block straight after it is its output
#	sql eventually			is repeated until it gives that output
#	sql fails				must raise an error; the "text" block is the message
#	sql signature			is not run, but the batch_ names in it must exist
#	sql needs=EXTENSION		is skipped where that extension is not available
#	LANGUAGE file=PATH		is written to that file
#	LANGUAGE written=PATH	is what that file must hold
#
# A comment that opens with "<!-- sql" is set-up that the reader need not see.
# In output, spacing and psql's rules and row counts are ignored, and "..."
# stands for anything.  /srv/ is a temporary directory, and
# https://NAME.example.com is /NAME on the service of test/lib/DocsService.pm.
# PAGE in the environment picks pages by a part of their name.

use strict;
use warnings FATAL => 'all';

use BatchX;
use File::Basename qw(basename dirname);
use File::Path qw(make_path);
use PostgreSQL::Test::Utils qw(slurp_file);
use Session;
use Test::More;

my ($srv, $session, $service);

sub is_available
{
	my ($extension) = @_;
	chomp(my $share = qx{pg_config --sharedir});
	return -e "$share/extension/$extension.control";
}

sub parse_blocks
{
	my ($page) = @_;
	my $text = slurp_file($page);
	my $fenced = qr/^(?<indent>[ ]*)```(?<info>[^\n]*)\n(?<body>.*?)^[ ]*```/ms;
	my $hidden = qr/^(?<indent>[ ]*)<!--[ ](?<info>sql\b[^\n]*)\n(?<body>.*?)-->/ms;
	my @blocks;
	my $previous_end = 0;

	while ($text =~ /$fenced|$hidden/g)
	{
		my ($from, $to, $indent, $info, $body) = ($-[0], $+[0], @+{qw(indent info body)});
		my ($language, @words) = split ' ', $info;
		my $line = 1 + substr($text, 0, $from) =~ tr/\n//;
		my $adjoins = substr($text, $previous_end, $from - $previous_end) !~ /\S/;
		my %block = (
			(map { /^(\w+)=(.*)/ ? ($1, $2) : ($_, 1) } @words),
			place => "$page:$line",
			language => $language // '',
			body => $body =~ s/^$indent//gmr);
		$previous_end = $to;

		if ($info eq 'text' && $adjoins && @blocks && $blocks[-1]{language} eq 'sql')
		{
			$blocks[-1]{output} //= $block{body};
			next;
		}
		$block{needs} //= 'pg_cron' if $block{body} =~ /\bcron\.\w|\bpg_cron;/;
		push @blocks, \%block;
	}
	return grep { $_->{language} eq 'sql' || $_->{file} || $_->{written} } @blocks;
}

# Point a page's paths and URLs at this test's own directory and service.
sub localize
{
	my ($text) = @_;

	for my $path ($text =~ m{/srv(/[\w/.{}*-]*)}g)
	{
		my $dir = basename($path) =~ /[.{*]/ ? dirname($path) : $path;
		make_path("$srv$dir") unless $dir =~ /[{*]/;
	}
	$text =~ s{/srv/}{$srv/}g;

	for my $host ($text =~ m{'https?://([^/'\s]+)}g)
	{
		die "an example may use only NAME.example.com, not $host\n"
		  unless $host =~ /^[\w-]+\.example\.com$/;
		require DocsService;
		$service //= DocsService::start();
	}
	$text =~ s{'https?://([\w-]+)\.example\.com}{'$service/$1}g;
	return $text;
}

sub normalize
{
	my ($text) = @_;
	$text =~ s{\Q$srv\E/}{/srv/}g;
	$text =~ s/^(?:[-+ ]+|\(\d+ rows?\))$//gm;
	$text =~ s/(-\[ RECORD \d+ \])[-+]*/$1/g;
	return join ' ', split ' ', $text =~ s/\|/ | /gr;
}

sub matches
{
	my ($got, $expected) = @_;
	my $pattern = join '.*', map { quotemeta } split / ?(?:\.\.\.|…) ?/, normalize($expected), -1;
	return normalize($got) =~ /^$pattern$/;
}

# What went wrong with a block of SQL, if anything.  Where it prints no rows,
# the output that a page shows is its notices.
sub try_sql
{
	my ($block) = @_;
	my ($output, $messages, $error) = $session->run(localize($block->{body} =~ s/\\watch.*/;/gr));

	return $error if defined $error && !$block->{fails};
	return 'it raised no error' if !defined $error && $block->{fails};
	return '' unless defined $block->{output};

	my $got = $error // ($output =~ /\S/ ? $output : $messages);
	return matches($got, $block->{output})
	  ? ''
	  : "it printed:\n$got\ninstead of:\n$block->{output}";
}

sub check_sql
{
	my ($block) = @_;
	return try_sql($block) unless $block->{eventually};

	my $problem;
	return eval {
		wait_for('the output', sub { !($problem = try_sql($block)) });
	} ? '' : $problem || $@;
}

sub check_signature
{
	my ($block) = @_;
	my $known = $session->query('SELECT proname FROM pg_proc UNION SELECT relname FROM pg_class');
	my @unknown = grep { $known !~ /\b$_\b/ } $block->{body} =~ /\b(batch_\w+)/g;
	return @unknown ? "there is no @unknown" : '';
}

sub check_written
{
	my ($block) = @_;
	my $got = slurp_file(localize($block->{written}));
	return matches($got, $block->{body}) ? '' : "the file holds:\n$got";
}

sub test_block
{
	my ($block) = @_;
	return write_file(localize($block->{file}), $block->{body}) if $block->{file};

  SKIP:
	{
		skip "$block->{place} needs $block->{needs}", 1
		  if $block->{needs} && !is_available($block->{needs});

		my $check =
			$block->{written} ? \&check_written
		  : $block->{signature} ? \&check_signature
		  : \&check_sql;
		my $problem = eval { $check->($block) } // $@;
		ok(!$problem, $block->{place}) or diag $problem;
	}
	return;
}

sub test_page
{
	my ($page, @blocks) = @_;
	my $sql = join '', map { $_->{body} } grep { !$_->{signature} } @blocks;
	my %needs = map { $_->{needs} ? ($_->{needs} => 1) : () } @blocks;
	my @preload = grep { $needs{$_} && is_available($_) } qw(citus pg_cron);

	local $" = ',';
	my $node = new_node(basename($page, '.md'), conf => "shared_preload_libraries = '@preload'");
	$srv = server_dir();
	$session = Session->new($node);

	# What a page creates for itself must not be there already.
	$session->query("CREATE EXTENSION $_") for grep { $sql !~ /CREATE EXTENSION $_/ } @preload;
	$session->query('DROP EXTENSION batchx') if $sql =~ /^CREATE EXTENSION batchx/m;

	test_block($_) for @blocks;
	$session->quit;
	$node->stop('immediate');
	return;
}

my @pages = grep { -e && index($_, $ENV{PAGE} // '') >= 0 } 'README.md', glob 'docs/*.md';
plan skip_all => 'there is no page to test' unless @pages || $ENV{PAGE};

for my $page (@pages)
{
	my @blocks = parse_blocks($page);
	test_page($page, @blocks) if @blocks;
}

done_testing();
