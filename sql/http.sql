-- What the wrapper and batch_define refuse.  Nothing here sends a request.
\set SHOW_CONTEXT never

CREATE ROLE regress_http;
GRANT USAGE ON FOREIGN DATA WRAPPER batchx TO regress_http;

-- USAGE on the wrapper gives no way to the server's files.
SET ROLE regress_http;
CREATE SERVER http_dir FOREIGN DATA WRAPPER batchx OPTIONS (directory '/srv');
CREATE SERVER http_crm FOREIGN DATA WRAPPER batchx OPTIONS (url 'https://crm.example.com', ca_file '/srv/ca.pem');
CREATE SERVER http_crm FOREIGN DATA WRAPPER batchx OPTIONS (url 'file:///srv');
CREATE SERVER http_crm FOREIGN DATA WRAPPER batchx OPTIONS (url 'https://crm.example.com');
ALTER SERVER http_crm OPTIONS (DROP url, ADD directory '/srv');
RESET ROLE;
GRANT pg_read_server_files TO regress_http;
SET ROLE regress_http;
CREATE SERVER http_dir FOREIGN DATA WRAPPER batchx OPTIONS (directory '/srv');
ALTER SERVER http_dir OPTIONS (ADD writable 'true');
RESET ROLE;

-- Options are checked, and a server's hold no secret.
ALTER SERVER http_dir OPTIONS (SET directory 'srv');
ALTER SERVER http_dir OPTIONS (ADD writable 'perhaps');
ALTER SERVER http_dir OPTIONS (ADD url 'https://crm.example.com');
ALTER SERVER http_crm OPTIONS (DROP url);
ALTER SERVER http_crm OPTIONS (SET url 'https://me:secret@crm.example.com');
ALTER SERVER http_crm OPTIONS (SET url 'https://crm.example.com?key=secret');
CREATE USER MAPPING FOR PUBLIC SERVER http_crm OPTIONS (headers '["secret"]');

CREATE TABLE http_rows (id int PRIMARY KEY);
CREATE FUNCTION http_check(spec jsonb) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	PERFORM batch_define('http', CASE spec->>'kind'
		WHEN 'from_http' THEN batch_chunk('step', spec, batch_to_table('http_rows'))
		ELSE batch_chunk('step', batch_from_table('http_rows'), spec) END);
	RETURN 'accepted';
EXCEPTION WHEN OTHERS THEN
	RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;

\pset format unaligned
\pset tuples_only on
SELECT http_check(batch_from_http('crm.example.com/users'));
SELECT http_check(batch_from_http('ftp://crm.example.com/users'));
SELECT http_check(batch_from_http('users/{day', 'http_crm'));
SELECT http_check(batch_from_http('users', 'http_dir'));
SELECT http_check(batch_from_http('users', 'http_crm', method => 'PUT'));
SELECT http_check(batch_from_http('users', 'http_crm', method => 'DELETE', paging => 'offset'));
SELECT http_check(batch_from_http('users', 'http_crm', body => '{}'));
SELECT http_check(batch_from_http('users', 'http_crm', paging => 'cursor'));
SELECT http_check(batch_from_http('users', 'http_crm', next_path => '$.next'));
SELECT http_check(batch_from_http('users', 'http_crm', items_path => '$.['));
SELECT http_check(batch_from_http('users', 'http_crm', page_size => 0));
SELECT http_check(batch_from_http('users', 'http_crm', columns => 'nope int'));
SELECT http_check(batch_to_http('users', 'http_crm', concurrency => 0));
SELECT http_check(batch_to_http('users', 'http_crm', request_rate => 0));
SELECT http_check(batch_to_http('users', 'http_crm', request_timeout => '0'));
SELECT http_check(batch_to_http('users', 'http_crm', headers => '[]'));
SELECT http_check(batch_to_http('users', 'http_crm', headers => '{"A: b": "c"}'));
SELECT http_check(batch_to_http('users', 'http_crm', headers => '{"idempotency-key": "1"}'));
SELECT http_check(batch_to_http('users', 'http_crm', per => 'chunk', method => 'GET'));
SELECT http_check(batch_to_http('users/{id}', 'http_crm', per => 'chunk'));
SELECT http_check(batch_to_http('users', 'http_crm', on_response => 'SELECT reply FROM items'));
SELECT http_check(batch_to_http('users/{id}', 'http_crm', method => 'put',
								on_response => 'SELECT id, status, response FROM items'));

-- Without columns or a table an item is one jsonb column, and an error says so.
SELECT batch_define('http', batch_chunk('step', batch_from_http('users', 'http_crm'),
	batch_to_table('http_rows'), processor => 'SELECT id FROM items'));

SELECT batch_drop('http');
DROP FUNCTION http_check;
DROP TABLE http_rows;
DROP OWNED BY regress_http;
DROP ROLE regress_http;
