-- Mistakes in a file's options are found when the job is defined.
\set SHOW_CONTEXT never
CREATE TABLE file_rows (id int, name text);

CREATE FUNCTION pg_temp.reading(reader jsonb) RETURNS void LANGUAGE sql AS $$
	SELECT batch_define('file_job', batch_chunk('load', reader, batch_to_table('file_rows')))
$$;
CREATE FUNCTION pg_temp.writing(writer jsonb) RETURNS void LANGUAGE sql AS $$
	SELECT batch_define('file_job', batch_chunk('save', batch_from_query('TABLE file_rows'), writer))
$$;

SELECT pg_temp.reading(batch_from_file('a.csv'));
SELECT pg_temp.reading(batch_from_file('/in/'));
SELECT pg_temp.reading(batch_from_file('/in/{day}.csv'));
SELECT pg_temp.reading(batch_from_file('a.csv', server => 'file_nowhere'));
SELECT pg_temp.reading(batch_from_file('/a', format => 'xml'));
SELECT pg_temp.reading(batch_from_file('/a', delimiter => '::'));
SELECT pg_temp.reading(batch_from_file('/a', delimiter => '"'));
SELECT pg_temp.reading(batch_from_file('/a', null_as => 'a,b'));
SELECT pg_temp.reading(batch_from_file('/a.jsonl', delimiter => ';'));
SELECT pg_temp.reading(batch_from_file('/a', format => 'fixed'));
SELECT pg_temp.reading(batch_from_file('/a', widths => ARRAY[3, 0]));
SELECT pg_temp.reading(batch_from_file('/a', widths => ARRAY[3], columns => 'id int, name text'));
SELECT pg_temp.reading(batch_from_file('/a', encoding => 'klingon'));
SELECT pg_temp.reading(batch_from_file('/a', encoding => 'LATIN1//IGNORE'));
SELECT pg_temp.reading(batch_from_file('/a', date_order => 'DYM'));
SELECT pg_temp.reading(batch_from_file('/a', decimal_mark => ';'));
SELECT pg_temp.reading(batch_from_file('/a', skip_lines => -1));
SELECT pg_temp.reading(batch_from_file('/a', if_missing => 'wait'));
SELECT pg_temp.reading(batch_from_file('/a', columns => 'id int, age int'));

SELECT pg_temp.writing(batch_to_file('/a', widths => ARRAY[3]));
SELECT pg_temp.writing(batch_to_file('/a.xlsx'));
SELECT pg_temp.writing(batch_to_file('/a.csv.zst'));
SELECT pg_temp.writing(batch_to_file('/a', format => 'lines'));
SELECT pg_temp.writing(batch_to_file('/a', newline => ';'));
SELECT pg_temp.writing(batch_to_file('/a', formulas => 'run'));
SELECT pg_temp.writing(batch_to_file('/a', if_exists => 'append'));
SELECT pg_temp.writing(batch_to_file('/a', footer => 'DELETE FROM file_rows'));

-- SQL is checked although the file's columns are not known yet.
CREATE FUNCTION pg_temp.processing(processor text, writer jsonb DEFAULT batch_to_table('file_rows'))
RETURNS void RETURN batch_define('file_job', batch_chunk('load', batch_from_file('/a'), writer, processor));
\set VERBOSITY terse
SELECT pg_temp.processing('SELECT count(*) AS id FROM items');
SELECT pg_temp.processing('SELECT rank() OVER (ORDER BY name) AS id FROM items');
SELECT pg_temp.processing('SELECT id FROM items JOIN absent USING (id)');
SELECT pg_temp.processing('SELECT id * 2 AS id FROM items');
SELECT pg_temp.processing('SELECT params.absent AS id FROM items');
SELECT pg_temp.processing(NULL, batch_to_sql('INSERT INTO absent SELECT * FROM items'));
SELECT pg_temp.processing('SELECT * FROM items');
SELECT pg_temp.processing('SELECT r.id FROM items JOIN file_rows r ON r.name = surname');
SELECT pg_temp.processing($$SELECT item ->> 'id' AS id FROM items$$);
\set VERBOSITY default

-- The file need not exist yet.
SELECT pg_temp.reading(batch_from_file('/in/{run_id}/*.csv.gz', delimiter => '\t', only_new => true));
SELECT batch_drop('file_job');
DROP TABLE file_rows;
