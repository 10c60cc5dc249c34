
/* The functions, procedures and views named batch_* go to the extension's schema. */

DO $$
DECLARE
	object text;
BEGIN
	FOR object IN
		SELECT concat(o.type, ' ', o.identity)
		FROM pg_depend d
		JOIN pg_extension e ON e.oid = d.refobjid AND e.extname = 'batchx',
			 pg_identify_object(d.classid, d.objid, 0) o
		WHERE d.deptype = 'e' AND d.refclassid = 'pg_extension'::regclass
		  AND o.type IN ('function', 'procedure', 'view') AND o.identity LIKE 'batchx.batch\_%'
	LOOP
		EXECUTE concat('ALTER ', object, ' SET SCHEMA @extschema@');
	END LOOP;
END
$$;
