
/*
 * Every table and sequence goes into dumps, and only superusers write to the
 * tables directly.  Grants that default privileges have made are taken back.
 */

CREATE FUNCTION batchx.guard() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'bx_guard';

DO $$
DECLARE
	rel record;
	grantee text;
BEGIN
	FOR rel IN
		SELECT c.oid::regclass AS name, c.relkind, c.relacl, c.relowner
		FROM pg_class c
		JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e'
		JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'batchx'
		WHERE c.relname NOT LIKE 'batch\_%'
		ORDER BY c.oid
	LOOP
		FOR grantee IN
			SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
			FROM aclexplode(rel.relacl) a
			WHERE a.grantee <> rel.relowner
		LOOP
			EXECUTE format('REVOKE ALL ON %s FROM %s', rel.name, grantee);
		END LOOP;

		IF rel.relkind IN ('r', 'S') AND rel.name <> 'batchx.instance'::regclass THEN
			PERFORM pg_extension_config_dump(rel.name, '');
		END IF;
		IF rel.relkind = 'r' THEN
			EXECUTE format('CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE'
						   ' ON %s EXECUTE FUNCTION batchx.guard()', rel.name);
			EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER guard', rel.name);
		END IF;
	END LOOP;
END
$$;
