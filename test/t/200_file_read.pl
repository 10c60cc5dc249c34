# Files as people save them read as the clean file does, or fail with the cause.

use strict;
use warnings FATAL => 'all';

use BatchX;
use Encode qw(decode encode);
use Files;
use Test::More;

my $node = new_node('read', conf => "timezone = 'UTC'");
my $dir = server_dir();

# Load these bytes into a new table.  "expected" is the rows, or a pattern for the error.
sub reads
{
	my ($title, $bytes, $expected, %how) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $path = write_file("$dir/" . ($how{file} // 'in.csv'), $bytes);
	my $reader = join ', ', "'$path'", $how{options} // ();
	my $error = run_step(
		$node, 'load',
		join(', ',
			"reader => batch_from_file($reader), writer => batch_to_table('t')",
			$how{step} // ()),
		before => 'DROP TABLE IF EXISTS t; CREATE TABLE t ('
		  . ($how{table} // 'id int, name text') . ')');

	return like($error, $expected, $title) if ref $expected eq 'Regexp';
	return is_deeply($error || table_rows($node, 't'), $expected, $title);
}

sub last_run
{
	my ($view, $what) = @_;
	return sql($node,
		"SELECT $what FROM $view WHERE run_id = (SELECT max(run_id) FROM batch_runs) ORDER BY 1");
}

my $clean = [ [ 1, 'Ann' ], [ 2, 'Bo' ] ];
my %same = (
	'clean' => "id,name\n1,Ann\n2,Bo\n",
	'byte order mark' => "\xEF\xBB\xBFid,name\n1,Ann\n2,Bo\n",
	'CRLF' => "id,name\r\n1,Ann\r\n2,Bo\r\n",
	'CR, and no final line end' => "id,name\r1,Ann\r2,Bo",
	'a space after each comma' => qq{id, name\n1, Ann\n2, "Bo"\n},
	'and quotes too' => qq{"id", "name"\n"1", "Ann"\n2, "Bo"\n},
	'semicolons' => "id;name\n1;Ann\n2;Bo\n",
	'tabs' => "id\tname\n1\tAnn\n2\tBo\n",
	'bars' => "id|name\n1|Ann\n2|Bo\n",
	'names in another case and order' => " NAME ,Id\nAnn,1\nBo,2\n",
	'everything quoted' => qq{"id","name"\n"1","Ann"\n"",""\n"2","Bo"\n},
	'empty rows' => "\nid,name\n\n1,Ann\n,\n  \n2,Bo\n,,,\n\n",
	'surplus empty cells' => "id,name,,\n1,Ann,,\n2,Bo, ,,,\n",
	'spaces around numbers' => "id,name\n 1 ,Ann\n\t2,Bo\n",
	'titles' => qq{sep=;\n"People, 2027\nname\nMade;today\n\nid;name\n1;Ann\n2;Bo\n},
	'an extra column' => "id,age,name\n1,30,Ann\n2,40,Bo\n");
reads($_, $same{$_}, $clean) for sort keys %same;

my $through = q{processor => 'SELECT id::int, name FROM items'};
reads("$_, through a processor", $same{$_}, $clean, step => $through)
  for 'titles', 'names in another case and order', 'semicolons';
reads(
	'gzip in two members',
	gzipped("id,name\n1,A") . gzipped("nn\n2,Bo\n"),
	$clean, file => 'in.CSV.gz');
reads(
	'gzip cut short',
	substr(gzipped($same{clean}), 0, -6),
	qr/decompress.*cut short/,
	file => 'in.gz');
reads('gzip with a damaged member', gzipped($same{clean}) . 'junk', qr/decompress/,
	file => 'in.gz');
reads(
	"names in another case: $_",
	$same{'names in another case and order'},
	$clean, step => "processor => '$_'")
  for 'SELECT * FROM items', 'SELECT id, name FROM items, generate_series(1, 1)',
  'SELECT "Id" AS id, "NAME" AS name FROM items, generate_series(1, 1)';
reads('an empty file', '', []);
reads("an empty $_, through a processor", '', [], file => $_, step => $through)
  for 'in.csv', 'in.jsonl';
reads('a header alone', "id,name\n", []);

# Headers
reads('no header', "1;Ann\n2;Bo\n", $clean, options => 'header => false');
reads(
	'fields by position are numbered', "1,Ann\n2,Bo\n", $clean,
	options => 'header => false',
	step => q{processor => 'SELECT column1 AS id, column2 AS name FROM items'});
my $numbered = q{processor => 'SELECT column1 AS id, column2 AS name FROM items'};
reads(
	'a delimiter inside quotes is none', qq{1,"a;b;c"\n2,"d;e;f"\n},
	[ [ 1, 'a;b;c' ], [ 2, 'd;e;f' ] ],
	options => 'header => false',
	step => $numbered);
reads(
	'two regular readings are not guessed at', "1,a|b|c\n2,d|e|f\n",
	qr/could be "," or "\|"; set delimiter/,
	options => 'header => false',
	step => $numbered);
reads(
	'a short last line does not set the width', "1,Ann\n2\n", [ [ 1, 'Ann' ] ],
	options => 'header => false',
	table => q{id int, name text DEFAULT 'none'},
	step => 'skip_limit => 1');
reads('a title over one column of numbers', "Report\nid\n1\n", [ [1] ], table => 'id int');
reads('or set off from one of words', "Report\n\nname\nAnn\n", [ ['Ann'] ], table => 'name text');
reads(
	"a header without what the processor needs: $_",
	"$_\n1,Ann\n",
	qr/in.csv:1: expected a header with "id", "name", but found "\w+", "nom"/,
	step => $through) for 'id,nom', 'no,nom';
reads('skip_lines', "x,y,z\n1,Ann\n2,Bo\n", $clean, options => 'header => false, skip_lines => 1');
reads('a data row is no header',
	"1,Ann\n2,Bo\n",
	qr/in.csv:1: expected a header with "id", "name", but found "1", "Ann".*header => false/s);
reads(
	'nor is one that holds a name',
	"1,Ann\n2,name\n3,Cy\n",
	qr/expected a header/,
	table => 'id serial, name text');
reads(
	'nor with no names to go by',
	"1,Ann\n2,Bo\n",
	qr/expected a header, but found data/,
	step => q{processor => 'SELECT * FROM items'});
reads('a misspelt name', "id,nmae\n1,Ann\n", qr/lacks "name" but has "nmae"/);
reads(
	'a name that is not needed may repeat',
	"x,id,x,name,x\n,1,,Ann,\n,2,,Bo,\n",
	$clean, step => $through);
reads('a name twice', "id,name,NAME,name\n1,a,b,c\n", qr/names column "name" twice/);
reads(
	'stated columns must all be there',
	"id\n1\n",
	qr/expected a header with "id", "name"/,
	options => q{columns => 'id int, name text'});
reads('space against underscore', "First Name\nAnn\n", [ ['Ann'] ], table => 'first_name text');
reads(
	'lacking columns get their default or NULL',
	"name\nAnn\n",
	[ [ 1, 'Ann', undef, 2 ] ],
	table => 'id serial, name text, note text, two int GENERATED ALWAYS AS (id * 2) STORED');
reads(
	'a generated column in the file is no misspelling',
	"id,Two\n1,2\n",
	[ [ 1, undef, 2 ] ],
	table => 'id int, note text, "Two" int GENERATED ALWAYS AS (id * 2) STORED');
reads(
	'the events count what was passed over',
	"Title\n\nid,x\n1,a\n,\n",
	[ [ 1, 'none' ] ],
	table => q{id int, name text DEFAULT 'none'});
like(last_run('batch_events', 'detail'), $_, "an event matches $_")
  for qr/extra columns "x"/, qr/"name" are missing/, qr/1 title row and 2 empty rows/;

# Fields
reads(
	'quotes',
	qq{id,name\n1,"a ""b"", c"\n2,"x\r\ny"\n3,9" nail\n4,\n5,""\n"",#\n},
	[
		[ 1, 'a "b", c' ],
		[ 2, "x\r\ny" ],
		[ 3, '9" nail' ],
		[ 4, undef ],
		[ 5, '' ],
		[ undef, '#' ]
	]);
reads('no line is a comment or an end', "name,id\n#a,1\n\\.,2\n", [ [ 1, '#a' ], [ 2, '\\.' ] ]);
reads(
	'null_as', qq{id,name\nNA,"NA"\n1,NA\n},
	[ [ undef, 'NA' ], [ 1, undef ] ],
	options => q{null_as => 'NA'});
reads(
	'an empty null_as keeps a row of NULLs',
	"id,name\n,\n\n1,\n",
	[ [ undef, undef ], [ 1, undef ] ],
	options => q{null_as => ''});
reads(
	'null_as in quotes or spaces, where it can be no value',
	qq{id,name\n"NA",a\n NA ,b\n},
	[ [ undef, 'a' ], [ undef, 'b' ] ],
	options => q{null_as => 'NA'});
reads(
	'a decimal comma in a lone column', "n\n1,50\n",
	qr/decimal_mark.*in.csv:2/, table => 'n numeric');
reads('no quoting', qq{id,name\n1,"a\n}, [ [ 1, '"a' ] ], options => q{quote => ''});
reads(
	'the apostrophe before a formula goes',
	"id,name\n1,'=A1\n2,'tis\n",
	[ [ 1, '=A1' ], [ 2, "'tis" ] ]);
reads(
	'unless formulas are kept',
	"id,name\n1,'=A1\n",
	[ [ 1, "'=A1" ] ],
	options => q{formulas => 'keep'});

reads(
	'malformed records cost no good ones',
	qq{id,name\n1\n2,a,b\n3,"open\n4,"x\ny"\n5,"a"b\nsix,a\n7,\xE9\n8,ok\n9,"never\n10,ok\n},
	[ [ 4, "x\ny" ], [ 8, 'ok' ], [ 10, 'ok' ] ],
	step => 'skip_limit => 10');
is( last_run('batch_rejects', q{substring(location FROM '\d+$')::int, sqlstate, item}),
	join("\n",
		'2|22P04|"1"', '3|22P04|"2,a,b"',
		'4|22P04|"3,\"open"', '7|22P04|"5,\"a\"b"',
		'8|22P02|{"id": "six", "name": "a"}', '9|22021|"7,\\\\xe9"',
		'11|22P04|"9,\"never"'),
	'each is kept with its line');
reads(
	'an unclosed quote names its line',
	qq{id,name\n1,a\n2,"b\n3,c\n},
	qr/a quote opens on line 3.*in.csv:3/);
reads('too many fields', "id,name\n1" . (',' x 20_000) . "\n",
	qr/more than 16384 fields.*in.csv:2/);
reads(
	'too long a record',
	gzipped("id,name\n1," . ('x' x (65 << 20))),
	qr/in.gz:2: the record is longer than 64 MB/,
	file => 'in.gz');

# Encodings
my $accents = "id,name\n1,Zoë €\n";
for my $encoding (qw(UTF-16 UTF-16LE WIN1252 windows-1252))
{
	my $bytes = encode($encoding =~ /1252/ ? 'cp1252' : $encoding, decode('UTF-8', $accents));
	reads($encoding, $bytes, [ [ 1, 'Zoë €' ] ], options => "encoding => '$encoding'");
	reads("$encoding unstated", $bytes, qr/(?=.*in.csv:\d).*set encoding/);
}
reads(
	'a bad byte names its column',
	"id,name\n1,\x81\n",
	qr/column "name": .*set encoding.*in.csv:2/,
	options => q{encoding => 'WIN1252'});
reads(
	'a mark that belies the encoding',
	"\xEF\xBB\xBF$accents",
	qr/marked as UTF-8/,
	options => q{encoding => 'LATIN1'});

# Numbers and dates
sub values_read
{
	my ($type, $options, %results) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my @texts = sort keys %results;
	my @good = grep { !ref $results{$_} } @texts;
	my @bad = grep { ref $results{$_} } @texts;

	reads(
		"$type, $options", join("\n", 'v', map { '"' . s/"/""/gr . '"' } @good, @bad),
		[ map { [ $results{$_} ] } @good ],
		table => "v $type",
		options => $options,
		step => 'skip_limit => 99');
	my @errors = split /\n/,
	  last_run('batch_rejects', q{substring(location FROM '\d+$')::int, error});
	like($errors[$_], $results{ $bad[$_] }, "$bad[$_] is refused") for 0 .. $#bad;
	return;
}

my ($mark, $order) = (qr/column "v": .*decimal_mark/, qr/column "v": .*date_order/);
values_read(
	'numeric', 'header => true',
	'1.50' => '1.50',
	' -1e3 ' => '-1000',
	'1,50' => $mark,
	'1,500' => $mark);
values_read(
	'money', 'header => true',
	'1,50' => $mark,
	'$1,50' => $mark,
	'-$1,234.50' => '-$1,234.50');
values_read('money', q{decimal_mark => ','}, '1,50' => '$1.50', '$1.500' => $mark);
values_read(
	'int', 'header => true',
	'+7' => 7,
	'−7' => -7,
	'7.0' => 7,
	'7.5' => qr/invalid input/,
	'7.000' => $mark,
	'1.234' => $mark,
	'3000000000' => qr/out of range/);
values_read('int', q{decimal_mark => ','}, '1.234,00' => 1234, '7,000' => 7, '7.000' => 7000);
values_read(
	'numeric', q{decimal_mark => '.'},
	'43,774.58' => '43774.58',
	'12,34,567' => '1234567',
	"1'000.5" => '1000.5',
	'1,50' => $mark,
	'0,500' => $mark,
	'1.234,50' => $mark);
values_read(
	'float8', q{decimal_mark => ','},
	'1.234,50' => '1234.5',
	"-1\xC2\xA0234,5" => '-1234.5',
	'1,5e2' => '150',
	'1.5' => $mark);
values_read(
	'date',
	'header => true',
	(   map { $_ => '2027-04-03' } ' 2027-04-03 ', '2027/4/3',
		'20270403', '3 April 2027',
		'Apr 3, 2027', '03-Apr-2027',
		'2027-04-03T00:00:00'),
	(   map { $_ => $order } '03/04/2027',
		'16.07.2010', '03-Apr-27', '270403', '03042027', '03/04/2027 10:00 AM', '27-04-03'),
	'1700000101' => qr/is a number, not a date/,
	'2027-02-29' => qr/out of range/);
values_read(
	'date',
	q{date_order => 'DMY'},
	(   map { $_ => '2027-04-03' } '03/04/2027', '3.4.27',
		'03-Apr-27', '030427',
		'03042027', '2027-04-03'),
	'04/13/2027' => $order);
values_read('timestamp', q{date_order => 'mdy'}, '4/3/2027 1:05 PM' => '2027-04-03T13:05:00');

sql($node, q{
	CREATE TYPE mood AS ENUM ('sad', 'ok');
	CREATE TYPE pair AS (a int, b text);
	CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0)});
values_read('mood', 'header => true', 'ok' => 'ok', 'glad' => qr/enum/);
values_read(
	'positive', 'header => true',
	'1' => 1,
	'0' => qr/check constraint/,
	'' => qr/null values/);
values_read('varchar(2)', 'header => true', 'éé' => 'éé', 'abc' => qr/too long/);

# Dates inside other values
sql($node, q{
	CREATE TYPE stay AS (gone int, room text, days daterange, paid date);
	ALTER TYPE stay DROP ATTRIBUTE gone});
my $dmy = q{date_order => 'DMY'};
values_read(
	'date[]', 'header => true',
	'[0:1]={2027-04-03, NULL}' => '["2027-04-03",null]',
	'{"Apr 3, 2027",20270404,infinity}' => '["2027-04-03","2027-04-04","infinity"]',
	'{3 April 2027, 03/04/2027}' => $order,
	'{03-Apr-27,2027-04-03}' => $order,
	'{1700000101}' => qr/is a number, not a date/);
values_read(
	'date[]', $dmy,
	'{{03/04/2027},{3.4.27}}' => '[["2027-04-03"],["2027-04-03"]]',
	'{04/13/2027}' => $order,
	'{030427}' => qr/needs separators/);
values_read('tsrange[]', 'header => true', '{"[\\"03/04/2027 10:00\\",)"}' => $order);
values_read('datemultirange', $dmy, '{[03/04/2027,05/04/2027)}' => '{[2027-04-03,2027-04-05)}');
values_read(
	'stay', 'header => true',
	'(1/2/3,empty,)' => '{"room":"1/2/3","days":"empty","paid":null}',
	'(a,"[03/04/2027,)",)' => $order,
	'(a,,03/04/2027)' => $order,
	'("a,""b\\",",,03/04/2027)' => $order,
	'(a,' => qr/malformed record/);
values_read('stay[]', $dmy,
	'{"(030427,,03/04/2027)"}' => '[{"room":"030427","days":null,"paid":"2027-04-03"}]');
my @dated = (q<{"days":["03\/04\/2027"]}>, q<{"stays":[[{"room":"1/2/3","paid":"03/04/2027"}]]}>);
my %dated = (file => 'in.jsonl', table => 'days date[], stays stay[]');
reads(
	"JSON does not guess the dates in $_",
	$_, qr/does not say which part is the day/,
	%dated, options => q{columns => 'days date[], stays stay[]'}) for @dated;
reads(
	'but follows date_order',
	join("\n", @dated),
	[
		[ '["2027-04-03"]', undef ],
		[ undef, '[[{"room":"1/2/3","days":null,"paid":"2027-04-03"}]]' ]
	],
	%dated,
	options => $dmy);

sql($node, 'CREATE TYPE trip AS (stay stay, days date[])');
reads(
	'also in an array inside an object', q<{"trip":{"stay":{"paid":null},"days":["03/04/2027"]}}>,
	qr/does not say which part is the day/,
	file => 'in.jsonl',
	table => 'trip trip');

my $next_xid = 'SELECT pg_snapshot_xmax(pg_current_snapshot())';
my $xid = sql($node, $next_xid);
reads(
	'every row is bad', "m,n\n" . ("glad,1\nok,x\n" x 1000), [],
	table => 'm mood, n int',
	step => 'skip_limit => 2000, chunk_size => 2000');
cmp_ok(sql($node, $next_xid) - $xid, '<', 60, 'and none takes a transaction id');

# Fixed width and lines
my %fixed = (options => 'widths => ARRAY[3, 4]', file => 'in.txt');
reads(
	'fixed width counts characters',
	"  1Zoë \n\n002Bo\n3\n",
	[ [ 1, 'Zoë' ], [ 2, 'Bo' ], [ 3, undef ] ], %fixed);
reads(
	'columns past the widths are NULL, and take no surplus text',
	"  1Ann\n  2Bonnie\n", [ [ 1, 'Ann', undef ] ], %fixed,
	table => 'id int, name text, note text',
	step => 'skip_limit => 1');
reads('text past the last width', "  1Annie\n", qr/check widths.*in.txt:1/, %fixed);
reads(
	'lines are verbatim', qq{a,"b\n\n '=c \r\n}, [ ['a,"b'], [''], [" '=c "] ],
	options => q{format => 'lines'},
	table => 'line text');

# JSON
my %jsonl = (file => 'in.jsonl');
my %json = (file => 'in.json');
reads('JSON Lines', qq{{"id":1,"name":"Ann"}\r\n\n {"Name":"Bo","ID":"2","x":[{"id":3}]}},
	$clean, %jsonl);
reads('a JSON array', qq{\xEF\xBB\xBF [\n {"id":1,\n"name":"Ann"} ,{"id":2,"name":"Bo"}\n]\n},
	$clean, %json);
reads('an empty array', "[ ]\n", [], %json);
reads('an array cut short',
	qq{[{"id":1},\n{"id":2}}, qr/in.json:2: .*not one whole JSON array/, %json);
reads('text after the array', qq{[{"id":1}][]}, qr/not one whole JSON array/, %json);
reads('an array in place of lines', qq{[{"id":1},\n{"id":2}]}, qr/format => 'json'/, %jsonl);
reads('objects without an array', qq{{"id":1}\n}, qr/format => 'jsonl'/, %json);
reads(
	'an absent key gives the default, and null gives NULL',
	qq{{"id":1}\n{"id":2,"name":null}\n{"id":3,"name":"a\\u00e9\\n"}\n},
	[ [ 1, 'none' ], [ 2, undef ], [ 3, "aé\n" ] ],
	%jsonl,
	table => q{id int, name text DEFAULT 'none'});
reads(
	'a key that comes late', (qq{{"id":null}\n} x 10_001) . qq{{"id":1,"name":"Ann"}\n},
	[ [ 1, 'Ann' ] ],
	%jsonl,
	table => q{id int NOT NULL, name text DEFAULT 'none'},
	step => 'skip_limit => 10001');
my $late = (qq{{"id":1}\n} x 10_001) . qq{{"id":2,"name":"Bo"}\n};
reads(
	'a processor gets it too',
	$late, [ [ 2, 'Bo' ] ],
	%jsonl, step => q{processor => 'SELECT id, name FROM items WHERE name IS NOT NULL'});
reads(
	'a step that takes all keys does not drop it',
	$late, qr/"name", which was not seen/,
	%jsonl, step => q{processor => 'SELECT * FROM items'});
reads(
	'nested values', q{{"a":[1,null],"p":{"b":"x"},"j":"s","t":{"k": 1},"n":1.5}},
	[ [ '[1,null]', '{"a":null,"b":"x"}', 's', '{"k": 1}', '1.5' ] ], %jsonl,
	table => 'a int[], p pair, j jsonb, t text, n numeric',
	options => q{decimal_mark => ','});
reads(
	'whole objects into a lone jsonb column',
	qq{{"a":1}\n[2]\n}, [ [ 1, '{"a": 1}' ], [ 2, '[2]' ] ],
	%jsonl, table => 'id serial, doc jsonb');
reads(
	'keys as text for a processor',
	qq{{"id":1,"name":"Ann"}\n{"id":2,"name":"Bo"}},
	$clean, %jsonl, step => $through);
reads(
	'or the object as item',
	qq{{"k":1}\n}, [ [ 1, undef ] ],
	%jsonl, step => q{processor => $$SELECT item->>'k' AS id FROM items$$});
reads(
	'bad JSON costs only its line',
	qq<{"id":1\n5\n{"id":"x"}\n{"id":4,"name":"\\u0000"}\n{"id":5,"name":"e"}>,
	[ [ 5, 'e' ] ],
	%jsonl, step => 'skip_limit => 4');
reads(
	'JSON nested too deeply',
	'{"id":1}' . "\n" . '{"id":1,"name":' . ('[' x 100_000),
	qr/nested more than 1000.*in.jsonl:2/, %jsonl);

# Casts in a step's SQL read the file's text as the reader would.
my %casts =
  (table => 'day date, amount numeric', options => q{date_order => 'DMY', decimal_mark => ','});
my $spelled = "day;amount\n03/04/2027;1.234\n";
for my $processor (
	'SELECT day::date, amount::numeric FROM items',
	q{SELECT (day || ' 10:00')::timestamp::date AS day, nullif(amount, '-')::numeric(6) AS amount FROM items},
	'WITH w AS (SELECT * FROM (TABLE items) s) SELECT (SELECT day::date), amount::varchar::int FROM w',
	q{SELECT day::date, amount::int * CASE WHEN day <> '' THEN rate END::float4 / 1.25 AS amount
	  FROM items JOIN (VALUES ('1.250')) r (rate) ON true},
	q{SELECT lower(('[' || day || ',)')::daterange) AS day, amount::int FROM items},
	q{SELECT (string_to_array(day, ' ')::date[])[1] AS day, amount::int FROM items},
	q{SELECT (string_to_array(day, ' ')::timestamp(0)[])[1]::date AS day, amount::int FROM items},
	q{SELECT day::date, part::int AS amount FROM items, unnest(string_to_array(amount, '+')) part})
{
	reads(
		"the casts in $processor",
		$spelled, [ [ '2027-04-03', 1234 ] ],
		%casts, step => "processor => \$\$$processor\$\$");
}
reads(
	'a cast does not guess the order of a date', $spelled,
	qr/"day": "03\/04\/2027".*date_order.*in.csv:2/,
	table => 'day date',
	step => q{processor => 'SELECT day::date FROM items'});
is( run_step(
		$node, 'load',
		"reader => batch_from_file('$dir/in.csv', $casts{options}),
		 writer => batch_to_sql('CALL keep(item.day::date)', per => 'item')",
		before => 'CREATE PROCEDURE keep(day date) BEGIN ATOMIC INSERT INTO t VALUES (day); END')
	  || sql($node, 'TABLE t; DROP PROCEDURE keep'),
	'2027-04-03',
	'a cast in a call');

reads(
	'sums over text say how to get types',
	"id,name\n1,Ann\n",
	qr/text \* integer.*columns are text.*columns =>/s,
	step => q{processor => 'SELECT id * 2 AS id FROM items'});
reads('a workbook', "PK\3\4\24\0\0\0\xFF\n", qr/workbook/, file => 'in.xlsx');

# A database in another encoding
sql($node, q{CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1' LOCALE 'C'});
write_file("$dir/in.csv", "\xEF\xBB\xBFname\nZoë\n€\n");
is( run_step(
		$node, 'copy',
		"reader => batch_from_file('$dir/in.csv'), writer => batch_to_file('$dir/out.csv'), skip_limit => 1",
		before => 'CREATE EXTENSION batchx',
		db => 'latin')
	  || content("$dir/out.csv"),
	"name\nZoë\n",
	'a LATIN1 database reads and writes UTF-8, and rejects what it cannot hold');

done_testing();
