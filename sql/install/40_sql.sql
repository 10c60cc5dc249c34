-- The relation "items" of a step's SQL, and the writers that run statements.

CREATE FUNCTION batchx.items_support(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'bx_scan_support';

CREATE FUNCTION batchx.items() RETURNS SETOF record
LANGUAGE c VOLATILE SUPPORT batchx.items_support AS 'MODULE_PATHNAME', 'bx_scan_items';

CREATE FUNCTION batchx.read_as(value text, sample anyelement, column_name text, date_order int,
							   decimal_mark "char") RETURNS anyelement
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_retype_value';

CREATE FUNCTION batch_to_table(relation text, on_conflict text DEFAULT NULL,
							   conflict_key text DEFAULT NULL) RETURNS jsonb
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_to_table IS
	'A writer that inserts items by column name; on_conflict is error, ignore or update';

CREATE FUNCTION batch_to_sql(sql text, per text DEFAULT NULL) RETURNS jsonb
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_to_sql IS
	'A writer that runs a statement over "items", or with per => ''item'' once for each item';

CREATE FUNCTION batch_to_all(writers jsonb[]) RETURNS jsonb
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_to_all IS
	'A writer that gives the items to each of several writers in turn, in one transaction';

CREATE FUNCTION batch_to_if(condition text, writer jsonb) RETURNS jsonb
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_to_if IS
	'A writer that gives another writer the items that meet a condition';
