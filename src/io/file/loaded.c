/*
 * loaded.c
 *		Remember how much of each file a job has loaded, for only_new.
 *
 * The record moves with every chunk, so even a run that is abandoned half-way
 * leaves the next one nothing to repeat.  A file is known by its name and its
 * content: one that has grown is read on, and another of the same name is new.
 */
#include "postgres.h"

#include "catalog/sql.h"
#include "io/file/loaded.h"

static BxArg
server_argument(const BxPlace *place)
{
	return BX_TEXT(place->server != nullptr ? place->server : "");
}

static void
refuse_change(const BxFile *file, BxPosition loaded)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("file \"%s\" has changed in its first " INT64_FORMAT
				   " lines, which an earlier run loaded",
				   file->name, loaded.line),
			errhint("Restore those lines to load the rest, or rename the file to load all of it."));
}

void
bx_loaded_check(BxInput *input, const BxFile *file)
{
	if (file->loaded.offset > 0 &&
		!bx_input_holds(input, (BxPosition) {}, (BxPosition) {}, file->loaded))
		refuse_change(file, file->loaded);
}

/* Does the file start with what was loaded?  "more" is whether anything follows that. */
static bool
starts_with(const BxPlace *place, Jsonb *spec, const BxFile *file, BxPosition loaded, bool *more)
{
	BxFormatOptions options = bx_path_options(spec, file->name);
	BxInput *input = bx_input_open(place, &options, file->name);
	bool holds = bx_input_holds(input, (BxPosition) {}, (BxPosition) {}, loaded);

	if (!holds && bx_source_offset(input->source) == loaded.offset &&
		bx_source_position(input->source).checksum == loaded.checksum)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("%s:" INT64_FORMAT ": the line has grown since it was loaded", file->name,
				   loaded.line + 1),
			errhint(
				"Mend that row and move the file away.  min_age passes over files that are still being written."));
	*more = bx_source_peek(input->source) >= 0;
	bx_input_close(input);
	return holds;
}

bool
bx_loaded_is_new(const BxScope *scope, const BxPlace *place, Jsonb *spec, BxFile *file)
{
	BxRows *rows = bx_sql("SELECT step_id, loaded_bytes, loaded_lines, checksum,"
						  "       complete AND size = $5 AND modified = $6, complete"
						  " FROM batchx.loaded_record($1, $2, $3, $4)",
						  BX_TEXT(scope->job), BX_TEXT(scope->step), server_argument(place),
						  BX_TEXT(file->name), BX_INT(file->size), BX_INT(file->modified));
	BxPosition loaded;
	bool more;

	if (rows->count == 0)
		return true;
	if (bx_rows_bool(rows, 0, 4))
		return false;

	loaded = (BxPosition) {bx_rows_int(rows, 0, 1), bx_rows_int(rows, 0, 2),
						   (uint32) bx_rows_int(rows, 0, 3)};
	file->seen_step = bx_rows_int(rows, 0, 0);
	file->seen_offset = loaded.offset;
	if (!starts_with(place, spec, file, loaded, &more))
	{
		/* It may be the same file, mended and saved in another way. */
		if (!bx_rows_bool(rows, 0, 5))
			refuse_change(file, loaded);
		bx_scope_event(
			scope, "file_replaced",
			psprintf("%s: not the file that was loaded under this name, so it is new", file->name));
		return true;
	}
	file->loaded = loaded;
	return more;
}

/* The record must be this step's own, or just as the step found it. */
void
bx_loaded_record(const BxScope *scope, const BxPlace *place, const BxFile *file,
				 BxPosition position, bool complete)
{
	BxRows *rows = bx_sql(
		"INSERT INTO batchx.loaded_file AS f"
		" VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, now())"
		" ON CONFLICT (job, server, path, step) DO UPDATE"
		" SET (step_id, size, modified, loaded_bytes, loaded_lines, checksum, complete, loaded_at)"
		"   = ($5, $6, $7, $8, $9, $10, $11, now())"
		" WHERE f.step_id = $5 OR (f.step_id = $12 AND f.loaded_bytes = $13)",
		BX_TEXT(scope->job), server_argument(place), BX_TEXT(file->name), BX_TEXT(scope->step),
		BX_INT(scope->step_id), BX_INT(file->size), BX_INT(file->modified), BX_INT(position.offset),
		BX_INT(position.line), BX_INT(position.checksum), BX_BOOL(complete),
		BX_INT(file->seen_step), BX_INT(file->seen_offset));

	if (rows->processed == 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("another run of the job has taken up file \"%s\"", file->name),
			errhint(
				"Abandon this run: the next one loads whatever is left.  exclusive => true keeps runs apart."));
}
