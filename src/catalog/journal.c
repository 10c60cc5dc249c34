/*
 * journal.c
 *		What a run records beside its progress: events, rejects and its context.
 *
 * All of it commits or rolls back with the work that it tells of.
 */
#include "postgres.h"

#include "utils/array.h"

#include "catalog/journal.h"
#include "catalog/sql.h"
#include "util/attempt.h"

void
bx_event_add(int64 run_id, const char *step, const char *event, const char *detail)
{
	bx_sql("INSERT INTO batchx.event (run_id, step, event, detail) VALUES ($1, $2, $3, $4)",
		   BX_INT(run_id), BX_TEXT(step), BX_TEXT(event), BX_TEXT(detail));
}

static void
add_element(ArrayBuildState **array, BxArg element)
{
	*array =
		accumArrayResult(*array, element.value, element.isnull, element.type, CurrentMemoryContext);
}

static BxArg
array_arg(Oid type, ArrayBuildState *array)
{
	return BX_ARG(type, makeArrayResult(array, CurrentMemoryContext), false);
}

void
bx_rejects_add(int64 run_id, int64 step_id, const char *step, List *rejects)
{
	ArrayBuildState *phases = nullptr;
	ArrayBuildState *locations = nullptr;
	ArrayBuildState *items = nullptr;
	ArrayBuildState *states = nullptr;
	ArrayBuildState *errors = nullptr;
	ListCell *cell;

	if (rejects == NIL)
		return;
	foreach(cell, rejects)
	{
		BxReject *reject = lfirst(cell);

		add_element(&phases, BX_TEXT(reject->phase));
		add_element(&locations, BX_TEXT(reject->location));
		add_element(&items, BX_JSON(reject->content));
		add_element(&states, BX_TEXT(unpack_sql_state(reject->error->sqlerrcode)));
		add_element(&errors, BX_TEXT(bx_error_text(reject->error)));
	}
	bx_sql(
		"INSERT INTO batchx.reject (run_id, step_id, step, phase, location, item, sqlstate, error)"
		" SELECT $1, $2, $3, unnest($4), unnest($5), unnest($6), unnest($7), unnest($8)",
		BX_INT(run_id), BX_INT(step_id), BX_TEXT(step), array_arg(TEXTARRAYOID, phases),
		array_arg(TEXTARRAYOID, locations), array_arg(JSONBARRAYOID, items),
		array_arg(TEXTARRAYOID, states), array_arg(TEXTARRAYOID, errors));
}

void
bx_rejects_trim(int64 run_id, int64 step_id, int keep)
{
	bx_sql("DELETE FROM batchx.reject WHERE run_id = $1 AND id = ANY (ARRAY("
		   "  SELECT id FROM batchx.reject WHERE run_id = $1 AND step_id = $2 AND id <= ("
		   "    SELECT id FROM batchx.reject WHERE run_id = $1 AND step_id = $2"
		   "    ORDER BY id DESC OFFSET $3 LIMIT 1)"
		   "  FOR UPDATE SKIP LOCKED))",
		   BX_INT(run_id), BX_INT(step_id), BX_INT(keep));
}

void
bx_context_set(int64 run_id, const char *name, const char *value)
{
	bx_sql("INSERT INTO batchx.context AS c (run_id, name, value) VALUES ($1, $2, $3)"
		   " ON CONFLICT (run_id, name) DO UPDATE SET value = $3 WHERE c.value IS DISTINCT FROM $3",
		   BX_INT(run_id), BX_TEXT(name), BX_TEXT(value));
}

char *
bx_context_get(int64 run_id, const char *name)
{
	BxRows *rows = bx_sql("SELECT value FROM batchx.context WHERE run_id = $1 AND name = $2",
						  BX_INT(run_id), BX_TEXT(name));

	return rows->count > 0 ? bx_rows_text(rows, 0, 0) : nullptr;
}
