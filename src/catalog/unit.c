/*
 * unit.c
 *		The rows of units.
 */
#include "postgres.h"

#include "catalog/sql.h"
#include "catalog/unit.h"
#include "shared/wake.h"

/* Of the position, the writer's state and the targets. */
constexpr int CHECKPOINT_FORMAT = 1;

#define SELECT_UNITS                                                                               \
	"SELECT id, run_id, step_id, partition, owner::oid, status, due_at, waiting, parked, epoch,"   \
	" weight, exit_status, phase, position, state, targets, uptime, coalesce(done, -1), read,"     \
	" written, filtered, skipped, chunks, retries, failures, conflicts, interruptions,"            \
	" chunk_size, format FROM batchx.unit"

#define SET_CHECKPOINT                                                                             \
	"UPDATE batchx.unit SET phase = $3, position = $4, state = $5, targets = $6, uptime = $7,"     \
	" done = nullif($8, -1), read = $9, written = $10, filtered = $11, skipped = $12,"             \
	" chunks = $13, retries = $14, failures = $15, conflicts = $16, interruptions = $17,"          \
	" chunk_size = $18, weight = $19"

#define CHECKPOINT_ARGS(u)                                                                         \
	BX_INT((u)->id), BX_INT((u)->epoch), BX_TEXT(phase_names[(u)->phase]), BX_JSON((u)->position), \
		BX_JSON((u)->state), BX_JSON((u)->targets), BX_TIME((u)->uptime), BX_FLOAT((u)->done),     \
		BX_INT((u)->counts.read), BX_INT((u)->counts.written), BX_INT((u)->counts.filtered),       \
		BX_INT((u)->counts.skipped), BX_INT((u)->counts.chunks), BX_INT((u)->counts.retries),      \
		BX_INT((u)->failures), BX_INT((u)->conflicts), BX_INT((u)->interruptions),                 \
		BX_INT((u)->chunk_size), BX_FLOAT((u)->weight)

/* Units of runs that were started elsewhere are nobody's work until a restart. */
#define CANDIDATES                                                                                 \
	" u.id, u.run_id, u.owner::oid, u.status = 'running', u.epoch, u.due_at"                       \
	" FROM batchx.unit u, LATERAL (SELECT * FROM batchx.run WHERE id = u.run_id OFFSET 0) r"       \
	" WHERE u.status IN ('queued', 'running') AND r.home = (SELECT home FROM batchx.here)"

static const char *const phase_names[] = {"start",	"began", "work", "written",
										  "finish", "done",	 nullptr};

static BxUnit *
read_unit(const BxRows *rows, int row)
{
	BxUnit *unit = palloc(sizeof(BxUnit));
	int column = 0;

	unit->id = bx_rows_int(rows, row, column++);
	unit->run_id = bx_rows_int(rows, row, column++);
	unit->step_id = bx_rows_int(rows, row, column++);
	unit->partition = bx_rows_int32(rows, row, column++);
	unit->owner = bx_rows_oid(rows, row, column++);
	unit->status = bx_word_index(bx_status_names, bx_rows_text(rows, row, column++));
	unit->due_at = bx_rows_int(rows, row, column++);
	unit->waiting = bx_rows_text(rows, row, column++);
	unit->parked = bx_rows_bool(rows, row, column++);
	unit->epoch = bx_rows_int(rows, row, column++);
	unit->weight = bx_rows_float(rows, row, column++);
	unit->exit_status = bx_rows_text(rows, row, column++);
	unit->phase = bx_word_index(phase_names, bx_rows_text(rows, row, column++));
	unit->position = bx_rows_json(rows, row, column++);
	unit->state = bx_rows_json(rows, row, column++);
	unit->targets = bx_rows_json(rows, row, column++);
	unit->uptime = bx_rows_int(rows, row, column++);
	unit->done = bx_rows_float(rows, row, column++);
	unit->counts.read = bx_rows_int(rows, row, column++);
	unit->counts.written = bx_rows_int(rows, row, column++);
	unit->counts.filtered = bx_rows_int(rows, row, column++);
	unit->counts.skipped = bx_rows_int(rows, row, column++);
	unit->counts.chunks = bx_rows_int(rows, row, column++);
	unit->counts.retries = bx_rows_int(rows, row, column++);
	unit->failures = bx_rows_int32(rows, row, column++);
	unit->conflicts = bx_rows_int32(rows, row, column++);
	unit->interruptions = bx_rows_int32(rows, row, column++);
	unit->chunk_size = bx_rows_int32(rows, row, column++);
	unit->unreadable = bx_rows_int32(rows, row, column) != CHECKPOINT_FORMAT;
	return unit;
}

BxUnit *
bx_unit_find(int64 id)
{
	BxRows *rows = bx_sql(SELECT_UNITS " WHERE id = $1", BX_INT(id));

	return rows->count > 0 ? read_unit(rows, 0) : nullptr;
}

List *
bx_units_of_step(int64 step_id)
{
	BxRows *rows = bx_sql(SELECT_UNITS " WHERE step_id = $1 ORDER BY partition", BX_INT(step_id));
	List *units = NIL;

	for (int i = 0; i < rows->count; i++)
		units = lappend(units, read_unit(rows, i));
	return units;
}

int64
bx_units_unfinished(int64 step_id)
{
	return bx_rows_int(
		bx_sql("SELECT count(*) FROM batchx.unit WHERE step_id = $1 AND status <> 'completed'",
			   BX_INT(step_id)),
		0, 0);
}

void
bx_unit_insert(const BxUnit *unit)
{
	bx_sql("INSERT INTO batchx.unit"
		   " (run_id, step_id, partition, owner, status, due_at, waiting, weight, phase, position,"
		   "  uptime)"
		   " VALUES ($1, nullif($2, 0), $3, $4, $5, $6, $7, $8, $9, $10, $11)",
		   BX_INT(unit->run_id), BX_INT(unit->step_id), BX_INT(unit->partition),
		   BX_OID(unit->owner), BX_TEXT(bx_status_names[unit->status]), BX_TIME(unit->due_at),
		   BX_TEXT(unit->waiting), BX_FLOAT(unit->weight), BX_TEXT(phase_names[unit->phase]),
		   BX_JSON(unit->position), BX_TIME(unit->uptime));
	if (unit->status == BX_QUEUED)
		bx_wake_role(unit->owner, unit->due_at);
}

void
bx_unit_save(const BxUnit *unit)
{
	bx_sql(SET_CHECKPOINT ", epoch = $2, owner = $20, status = $21, due_at = $22, waiting = $23,"
						  " parked = $24 WHERE id = $1",
		   CHECKPOINT_ARGS(unit), BX_OID(unit->owner), BX_TEXT(bx_status_names[unit->status]),
		   BX_TIME(unit->due_at), BX_TEXT(unit->waiting), BX_BOOL(unit->parked));
	if (unit->status == BX_QUEUED)
		bx_wake_role(unit->owner, unit->due_at);
}

void
bx_unit_checkpoint(const BxUnit *unit)
{
	if (bx_sql(SET_CHECKPOINT " WHERE id = $1 AND epoch = $2", CHECKPOINT_ARGS(unit))->processed !=
		1)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this worker no longer owns its part of run " INT64_FORMAT, unit->run_id));
}

void
bx_unit_delete(int64 id)
{
	bx_sql("DELETE FROM batchx.unit WHERE id = $1", BX_INT(id));
}

void
bx_unit_set_exit_status(int64 id, const char *exit_status)
{
	bx_sql(
		"UPDATE batchx.unit SET exit_status = $2 WHERE id = $1 AND exit_status IS DISTINCT FROM $2",
		BX_INT(id), BX_TEXT(exit_status));
}

int64
bx_unit_siblings_skipped(const BxUnit *unit)
{
	return bx_rows_int(
		bx_sql("SELECT sum(skipped)::bigint FROM batchx.unit WHERE step_id = $1 AND id <> $2",
			   BX_INT(unit->step_id), BX_INT(unit->id)),
		0, 0);
}

bool
bx_units_hurry(int64 run_id, TimestampTz not_before)
{
	return bx_sql("UPDATE batchx.unit SET epoch = 0, parked = false,"
				  " due_at = least(due_at, greatest(clock_timestamp(), $2))"
				  " WHERE run_id = $1 AND status = 'queued'",
				  BX_INT(run_id), BX_TIME(not_before))
			   ->processed > 0;
}

bool
bx_unit_on_failure_pending(int64 run_id)
{
	return bx_sql("SELECT FROM batchx.unit WHERE run_id = $1 AND step_id IS NULL", BX_INT(run_id))
			   ->count > 0;
}

static List *
read_candidates(const BxRows *rows)
{
	List *candidates = NIL;

	for (int i = 0; i < rows->count; i++)
	{
		BxCandidate *candidate = palloc(sizeof(BxCandidate));

		*candidate = (BxCandidate) {bx_rows_int(rows, i, 0), bx_rows_int(rows, i, 1),
									bx_rows_oid(rows, i, 2), bx_rows_bool(rows, i, 3),
									bx_rows_int(rows, i, 4), bx_rows_int(rows, i, 5)};
		candidates = lappend(candidates, candidate);
	}
	return candidates;
}

List *
bx_units_due(Oid owner, Datum parked_epochs, int limit)
{
	return read_candidates(bx_sql("SELECT" CANDIDATES " AND u.owner = $1 AND u.epoch <> ALL ($2)"
								  " ORDER BY u.due_at, u.id LIMIT $3",
								  BX_OID(owner), BX_ARG(INT8ARRAYOID, parked_epochs, false),
								  BX_INT(limit)));
}

List *
bx_units_first_due(void)
{
	return read_candidates(
		bx_sql("SELECT DISTINCT ON (u.owner::oid)" CANDIDATES " ORDER BY u.owner::oid, u.due_at"));
}
