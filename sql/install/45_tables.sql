
-- Readers of tables and queries, and the writers that change what was read.

CREATE FUNCTION batch_from_table(relation text, filter text DEFAULT NULL, key text DEFAULT NULL)
RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_from_table IS 'reader: the rows of a table or view, in key order';

CREATE FUNCTION batch_from_query(sql text, key text DEFAULT NULL)
RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_from_query IS
	'reader: the result of a query, staged once unless an index serves its key';

CREATE FUNCTION batch_from_all(readers jsonb[])
RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_from_all IS
	'reader: several readers with the same columns, one after another';

CREATE FUNCTION batch_update(assignments text)
RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_update IS 'writer: updates the rows of batch_from_table that reach it';

CREATE FUNCTION batch_delete()
RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';
COMMENT ON FUNCTION batch_delete IS 'writer: deletes the rows of batch_from_table that reach it';
