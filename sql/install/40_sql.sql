-- The relation "items" of a step's SQL, and the writers that run statements.

CREATE FUNCTION batchx.items_support(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'bx_scan_support';

CREATE FUNCTION batchx.items() RETURNS SETOF record
LANGUAGE c VOLATILE SUPPORT batchx.items_support AS 'MODULE_PATHNAME', 'bx_scan_items';
