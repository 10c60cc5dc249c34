#!/usr/bin/perl
#
# bench.pl
#	Run the workloads in test/bench/, and print a Markdown table.
#
# In the environment, ONLY is a pattern for the names of files and workloads,
# SCALE multiplies the sizes, and REPEATS says how many turns each side gets.
# This program expects the environment that "sandbox" sets up.

use strict;
use warnings FATAL => 'all';

BEGIN { $ENV{PG_TEST_TIMEOUT_DEFAULT} ||= 1800 }

use Bench;
use File::Basename qw(basename);

for my $file (glob './test/bench/*.pl')
{
	local $Bench::group = basename($file, '.pl');
	do $file;
	Bench::report_failure($file, $@) if $@;
}

exit $Bench::broken;
