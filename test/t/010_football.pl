# Spring Batch's football sample: two CSV loads and a summary.

use strict;
use warnings FATAL => 'all';

use BatchX;
use PostgreSQL::Test::Utils;
use Test::More;

my $data = shared_data('football');
my $node = new_node();
my @stats = qw(completes attempts passing_yards passing_td interceptions rushes rush_yards
  receptions receptions_yards total_td);
my $columns = join ', ', map { "$_ int NOT NULL" } @stats;
my $sums = join ', ', map { "sum($_) AS $_" } @stats;
my $game = 'player_id text, year_no int, team text, week int, opponent text, ' . join ', ',
  map { "$_ int" } @stats;
my $mended = join ', ', map { $_ eq 'receptions' ? "coalesce($_, 0) AS $_" : $_ } @stats;

sql($node, <<"SQL");
CREATE TABLE player (player_id text PRIMARY KEY, last_name text NOT NULL, first_name text NOT NULL,
	pos text, year_of_birth int NOT NULL, year_drafted int NOT NULL);
CREATE TABLE game (player_id text, year_no int, team text, week int, opponent text, $columns);
CREATE TABLE summary (player_id text, year_no int, $columns);
SELECT batch_define('football', ARRAY[
	batch_chunk('players', batch_from_file('$data/{players}', header => false),
		batch_to_table('player'), skip_limit => 5),
	batch_chunk('games', batch_from_file('$data/games.csv', header => false, columns => '$game'),
		batch_to_table('game'),
		'SELECT player_id, year_no, team, week, opponent, $mended FROM items', workers => 2),
	batch_chunk('summarize',
		batch_from_query('SELECT player_id, year_no, $sums
			FROM game JOIN player USING (player_id) GROUP BY 1, 2'),
		batch_to_table('summary'))],
	params => 'players text');
CALL batch_run('football', '{"players": "player.csv"}');
SQL

is( sql($node, "SELECT string_agg(step || ' ' || written, ', ') FROM batch_steps"),
	'players 4320, games 56377, summarize 5931',
	'each step writes all its rows');
my $expected = slurp_file("$data/player_summary.expected.csv") =~ s/\r//gr =~ s/\n\z//r;
is( sql($node,
		'COPY (SELECT * FROM summary ORDER BY player_id COLLATE "C", year_no) TO STDOUT (FORMAT csv)'
	),
	$expected,
	'the summary is the expected one');

sql($node,
	q{TRUNCATE player; CALL batch_run('football', '{"players": "player-containsBadRecords.csv"}')});
is(sql($node, 'SELECT count(*) FROM player'), 15, 'the file with bad records gives its good rows');
is( sql($node, q{SELECT string_agg(line::text, ' ' ORDER BY line)
	FROM batch_rejects, CAST(substring(location FROM '\d+$') AS int) AS line}),
	'7 9 11 15 17',
	'and its bad ones as rejects, by line');

done_testing();
