\echo Use "CREATE EXTENSION batchx" to load this file. \quit

-- Tables and internals live in schema batchx, whoever installs the extension
-- wherever.  Its owner could replace them, so that must be a superuser.
DO $$
BEGIN
	IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = 'batchx') THEN
		CREATE SCHEMA batchx;
	ELSIF NOT (SELECT r.rolsuper
			   FROM pg_catalog.pg_namespace n JOIN pg_catalog.pg_roles r ON r.oid = n.nspowner
			   WHERE n.nspname = 'batchx') THEN
		RAISE EXCEPTION 'schema "batchx" is not owned by a superuser'
			USING ERRCODE = 'insufficient_privilege',
				  HINT = 'Rename that schema, or give it to a superuser.';
	END IF;
END
$$;

GRANT USAGE ON SCHEMA batchx TO PUBLIC;

-- Other roles may own the extension's schema, or create objects in it, and an
-- operator or function of theirs could be a better match than the one that is
-- meant.  So everything is made in batchx, and what is public moves at the end.
SET LOCAL search_path = batchx, pg_temp;
