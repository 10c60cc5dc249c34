/*
 * staged.c
 *		What a reader or writer keeps for as long as its step is unfinished.
 */
#include "postgres.h"

#include "utils/array.h"

#include "catalog/sql.h"
#include "catalog/staged.h"
#include "shared/wake.h"

#define SHELF(shelf) BX_INT((shelf)->step_id), BX_INT((shelf)->part), BX_INT((shelf)->partition)

static void
put(const BxShelf *shelf, int64 seq, const bytea *data, const char *path, bool precious)
{
	bx_sql("INSERT INTO batchx.staged (step_id, part, partition, seq, data, file, precious)"
		   " VALUES ($1, $2, $3, $4, $5, $6, $7)"
		   " ON CONFLICT (step_id, part, partition, seq)"
		   " DO UPDATE SET data = $5, file = $6, precious = $7",
		   SHELF(shelf), BX_INT(seq), BX_BYTES(data), BX_TEXT(path), BX_BOOL(precious));
}

void
bx_staged_put(const BxShelf *shelf, int64 seq, const bytea *data, bool precious)
{
	put(shelf, seq, data, nullptr, precious);
}

void
bx_staged_put_file(const BxShelf *shelf, int64 seq, const char *path, bool precious)
{
	put(shelf, seq, nullptr, path, precious);
}

static List *
to_entries(const BxRows *rows)
{
	List *entries = NIL;

	for (int i = 0; i < rows->count; i++)
	{
		BxStaged *entry = palloc(sizeof(BxStaged));

		entry->seq = bx_rows_int(rows, i, 0);
		entry->data = bx_rows_bytes(rows, i, 1);
		entry->effect = bx_rows_bool(rows, i, 2);
		entries = lappend(entries, entry);
	}
	return entries;
}

List *
bx_staged_get(const BxShelf *shelf, int64 first, int limit)
{
	return to_entries(bx_sql("SELECT seq, data, effect FROM batchx.staged"
							 " WHERE step_id = $1 AND part = $2 AND partition = $3 AND seq >= $4"
							 " ORDER BY seq LIMIT $5",
							 SHELF(shelf), BX_INT(first), BX_INT(limit)));
}

void
bx_staged_delete(const BxShelf *shelf, int64 first, int64 last)
{
	bx_sql("DELETE FROM batchx.staged"
		   " WHERE step_id = $1 AND part = $2 AND partition = $3 AND seq BETWEEN $4 AND $5",
		   SHELF(shelf), BX_INT(first), BX_INT(last));
}

static BxArg
seq_array(const int64 *seqs, int count)
{
	Datum *values = palloc(sizeof(Datum) * count);

	for (int i = 0; i < count; i++)
		values[i] = Int64GetDatum(seqs[i]);
	return bx_arg_pointer(INT8ARRAYOID, construct_array(values, count, INT8OID, sizeof(int64),
														FLOAT8PASSBYVAL, TYPALIGN_DOUBLE));
}

void
bx_staged_put_many(const BxShelf *shelf, const BxStaged *entries, int count)
{
	int64 *seqs = palloc(sizeof(int64) * count);
	Datum *data = palloc(sizeof(Datum) * count);
	Datum *effects = palloc(sizeof(Datum) * count);

	if (count == 0)
		return;
	for (int i = 0; i < count; i++)
	{
		seqs[i] = entries[i].seq;
		data[i] = PointerGetDatum(entries[i].data);
		effects[i] = BoolGetDatum(entries[i].effect);
	}
	bx_sql("INSERT INTO batchx.staged (step_id, part, partition, seq, data, effect, precious)"
		   " SELECT $1, $2, $3, unnest($4), unnest($5), unnest($6), false"
		   " ON CONFLICT (step_id, part, partition, seq)"
		   " DO UPDATE SET data = excluded.data, effect = excluded.effect",
		   SHELF(shelf), seq_array(seqs, count),
		   bx_arg_pointer(BYTEAARRAYOID,
						  construct_array(data, count, BYTEAOID, -1, false, TYPALIGN_INT)),
		   bx_arg_pointer(BOOLARRAYOID,
						  construct_array(effects, count, BOOLOID, 1, true, TYPALIGN_CHAR)));
}

/* OFFSET 0 makes each number one probe of the index, whatever the statistics say. */
List *
bx_staged_get_many(const BxShelf *shelf, const int64 *seqs, int count)
{
	if (count == 0)
		return NIL;
	return to_entries(bx_sql("SELECT s.* FROM unnest($4) wanted, LATERAL"
							 " (SELECT seq, data, effect FROM batchx.staged WHERE step_id = $1"
							 "  AND part = $2 AND partition = $3 AND seq = wanted OFFSET 0) s",
							 SHELF(shelf), seq_array(seqs, count)));
}

void
bx_staged_delete_many(const BxShelf *shelf, const int64 *seqs, int count)
{
	if (count > 0)
		bx_sql("DELETE FROM batchx.staged WHERE ctid = ANY (ARRAY("
			   " SELECT s.ctid FROM unnest($4) wanted, LATERAL"
			   " (SELECT ctid FROM batchx.staged WHERE step_id = $1"
			   "  AND part = $2 AND partition = $3 AND seq = wanted OFFSET 0) s))",
			   SHELF(shelf), seq_array(seqs, count));
}

bool
bx_staged_exists(int64 step_id)
{
	return bx_sql("SELECT FROM batchx.staged WHERE step_id = $1 LIMIT 1", BX_INT(step_id))->count >
		   0;
}

bool
bx_staged_is_precious(int64 step_id)
{
	return bx_sql("SELECT FROM batchx.staged WHERE step_id = $1 AND precious LIMIT 1",
				  BX_INT(step_id))
			   ->count > 0;
}

bool
bx_staged_is_progress(int64 step_id)
{
	return bx_sql("SELECT FROM batchx.staged WHERE step_id = $1 AND (precious OR effect) LIMIT 1",
				  BX_INT(step_id))
			   ->count > 0;
}

void
bx_staged_free(int64 step_id)
{
	bx_staged_free_steps(seq_array(&step_id, 1).value);
}

/* The files of a run that came with a dump or a clone may be in use where it came from. */
void
bx_staged_free_steps(Datum step_ids)
{
	BxRows *files = bx_sql("WITH freed AS (DELETE FROM batchx.staged WHERE step_id = ANY ($1)"
						   "  RETURNING step_id, file)"
						   " SELECT file FROM freed WHERE file IS NOT NULL"
						   " AND (SELECT home FROM batchx.here) = (SELECT home FROM batchx.run"
						   "  WHERE id = (SELECT run_id FROM batchx.step WHERE id = step_id))",
						   BX_ARG(INT8ARRAYOID, step_ids, false));

	for (int i = 0; i < files->count; i++)
		bx_wake_unlink(bx_rows_text(files, i, 0));
}
