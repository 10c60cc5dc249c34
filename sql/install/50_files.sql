
-- Files

CREATE FUNCTION batch_from_file(
	path text,
	format text DEFAULT NULL,
	columns text DEFAULT NULL,
	header boolean DEFAULT NULL,
	delimiter text DEFAULT NULL,
	quote text DEFAULT NULL,
	escape text DEFAULT NULL,
	null_as text DEFAULT NULL,
	widths integer[] DEFAULT NULL,
	encoding text DEFAULT NULL,
	decimal_mark text DEFAULT NULL,
	date_order text DEFAULT NULL,
	formulas text DEFAULT NULL,
	skip_lines integer DEFAULT NULL,
	if_missing text DEFAULT NULL,
	file_column text DEFAULT NULL,
	min_age interval DEFAULT NULL,
	only_new boolean DEFAULT NULL,
	server text DEFAULT NULL)
RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';

COMMENT ON FUNCTION batch_from_file IS
	'A reader of a CSV, fixed-width, JSON or text file, or of every file that a glob matches';

CREATE FUNCTION batch_to_file(
	path text,
	format text DEFAULT NULL,
	header boolean DEFAULT NULL,
	delimiter text DEFAULT NULL,
	quote text DEFAULT NULL,
	escape text DEFAULT NULL,
	null_as text DEFAULT NULL,
	widths integer[] DEFAULT NULL,
	encoding text DEFAULT NULL,
	decimal_mark text DEFAULT NULL,
	formulas text DEFAULT NULL,
	newline text DEFAULT NULL,
	heading text DEFAULT NULL,
	footer text DEFAULT NULL,
	if_exists text DEFAULT NULL,
	server text DEFAULT NULL)
RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'bx_construct';

COMMENT ON FUNCTION batch_to_file IS
	'A writer of a CSV, fixed-width, JSON or text file, which appears only when it is whole';

-- How much of each file a step with only_new has loaded.  It refers to no run,
-- so it outlives purges.
CREATE TABLE batchx.loaded_file (
	job text NOT NULL,
	server text NOT NULL,			-- '' for an absolute path
	path text NOT NULL,
	step text NOT NULL,
	step_id bigint NOT NULL,		-- the visit that last moved it
	size bigint NOT NULL,
	modified bigint NOT NULL,		-- nanoseconds since 1970
	loaded_bytes bigint NOT NULL,	-- after any decompression and conversion
	loaded_lines bigint NOT NULL,
	checksum bigint NOT NULL,		-- CRC-32C of those bytes
	complete boolean NOT NULL,
	loaded_at timestamptz NOT NULL,
	PRIMARY KEY (job, server, path, step)
);

-- Two steps may each load the same file, but renaming a step must not load all
-- again: a record whose step has gone counts for any.
CREATE FUNCTION batchx.loaded_record(job text, step text, server text, path text)
RETURNS SETOF batchx.loaded_file LANGUAGE sql STABLE
BEGIN ATOMIC
	SELECT f.*
	FROM batchx.loaded_file f
	WHERE (f.job, f.server, f.path) = (loaded_record.job, loaded_record.server, loaded_record.path)
	  AND (f.step = loaded_record.step OR NOT EXISTS (
		SELECT FROM batchx.job j JOIN batchx.definition d ON d.id = j.definition_id
		WHERE j.name = f.job
		  AND jsonb_path_exists(d.body, 'strict $.** ? (@.kind == "chunk" && @.name == $step)',
								jsonb_build_object('step', f.step))))
	ORDER BY f.step = loaded_record.step DESC, f.loaded_at DESC
	LIMIT 1;
END;

CREATE FUNCTION batchx.forget_files() RETURNS trigger LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	DELETE FROM batchx.loaded_file WHERE job = OLD.name;
	RETURN NULL;
END
$$;

CREATE TRIGGER forget_files AFTER DELETE ON batchx.job
FOR EACH ROW EXECUTE FUNCTION batchx.forget_files();
