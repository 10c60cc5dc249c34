
-- Directories and services are foreign servers.  The wrapper has no handler,
-- so there are no foreign tables.
CREATE FUNCTION batchx.check_options(text[], oid) RETURNS void
	LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'bx_server_validator';

CREATE FOREIGN DATA WRAPPER batchx VALIDATOR batchx.check_options;
COMMENT ON FOREIGN DATA WRAPPER batchx IS
	'Directories and HTTP services that jobs may use.  USAGE on it allows any URL.';
