# The extension installs, survives both kinds of crash, and drops cleanly,
# whether or not its library is preloaded.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Test::More;

my $installed = "SELECT count(*) FROM pg_extension WHERE extname = 'batchx'";

for my $preload (0, 1)
{
	my $how = $preload ? 'preloaded' : 'on_demand';
	my $node = new_node($how, preload => $preload);

	ok(kill_backend($node, "backend_type = 'background writer'"), "$how: recovers from a kill");
	crash_server($node);
	is(sql($node, $installed), 1, "$how: is installed after a crash");

	sql($node, 'DROP EXTENSION batchx');
	is(sql($node, "SELECT count(*) FROM pg_proc WHERE proname LIKE 'batch\\_%'"),
		0, "$how: leaves no function behind");
	is(sql_error($node, 'CREATE EXTENSION batchx'), '', "$how: installs again");
	$node->stop;
}

done_testing();
