/*
 * sql.c
 *		Run the extension's own SQL.
 *
 * No user's code can run here: the statements are constants, and find only
 * built-in names unless they say otherwise.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/sql.h"
#include "compat.h"

constexpr int MAX_ARGS = 32;

typedef struct KeptPlan
{
	const char *text;
	SPIPlanPtr plan;
} KeptPlan;

static HTAB *kept_plans = nullptr;

/* Returns the extension's schema, or InvalidOid if it is not installed. */
static Oid
find_extension(Oid *extension)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	Oid schema = InvalidOid;
	char *version = nullptr;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("batchx"));
	scan = systable_beginscan(catalog, ExtensionNameIndexId, true, nullptr, 1, &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
	{
		bool isnull;

		*extension = ((Form_pg_extension) GETSTRUCT(tuple))->oid;
		schema = ((Form_pg_extension) GETSTRUCT(tuple))->extnamespace;
		version = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_extension_extversion, RelationGetDescr(catalog), &isnull));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	if (version != nullptr && strcmp(version, BX_VERSION) != 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the batchx library is version %s, but this database has version %s",
					   BX_VERSION, version),
				errhint("Run ALTER EXTENSION batchx UPDATE."));
	return schema;
}

bool
bx_extension_present(void)
{
	Oid locked = InvalidOid;
	Oid extension;

	while (OidIsValid(find_extension(&extension)))
	{
		if (extension == locked)
			return true;
		LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
		locked = extension;
	}
	return false;
}

Oid
bx_extension_schema(void)
{
	Oid extension;
	Oid schema = find_extension(&extension);

	if (!OidIsValid(schema))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"batchx\" does not exist"));
	return schema;
}

const char *
bx_extension_home(void)
{
	static Oid known = InvalidOid;
	static char home[NAMEDATALEN];
	Oid instance = get_relname_relid("instance", get_namespace_oid("batchx", false));

	/* It changes only when the extension is made anew, and its tables with it. */
	if (instance != known || !OidIsValid(known))
		strlcpy(home, bx_rows_text(bx_sql("SELECT home FROM batchx.here"), 0, 0), sizeof(home));
	known = instance;
	return home;
}

static SPIPlanPtr
get_plan(const char *text, int nargs, Oid *types)
{
	KeptPlan *kept;
	SPIPlanPtr plan;

	if (kept_plans == nullptr)
	{
		HASHCTL control = {.keysize = sizeof(const char *), .entrysize = sizeof(KeptPlan)};

		kept_plans = hash_create("batchx plans", 64, &control, HASH_ELEM | HASH_BLOBS);
	}
	kept = hash_search(kept_plans, &text, HASH_FIND, nullptr);
	if (kept != nullptr)
		return kept->plan;

	(void) bx_extension_schema();
	plan = SPI_prepare_cursor(text, nargs, types, CURSOR_OPT_GENERIC_PLAN);
	if (plan == nullptr || SPI_keepplan(plan) != 0)
		elog(ERROR, "could not prepare \"%s\": %s", text, SPI_result_code_string(SPI_result));
	kept = hash_search(kept_plans, &text, HASH_ENTER, nullptr);
	kept->plan = plan;
	return plan;
}

static void
set_option(const char *name, const char *value, GucAction action)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, action, true, 0, false);
}

static BxRows *
copy_result(void)
{
	BxRows *rows = palloc0(sizeof(BxRows));
	TupleDesc desc;

	rows->processed = SPI_processed;
	if (SPI_tuptable == nullptr)
		return rows;
	desc = SPI_tuptable->tupdesc;
	rows->count = (int) SPI_tuptable->numvals;
	rows->width = desc->natts;
	rows->values = palloc(sizeof(Datum) * rows->count * rows->width);
	rows->nulls = palloc(sizeof(bool) * rows->count * rows->width);
	for (int row = 0; row < rows->count; row++)
	{
		Datum *values = rows->values + (size_t) row * rows->width;
		bool *nulls = rows->nulls + (size_t) row * rows->width;

		heap_deform_tuple(SPI_tuptable->vals[row], desc, values, nulls);
		for (int i = 0; i < rows->width; i++)
		{
			Form_pg_attribute column = TupleDescAttr(desc, i);

			if (nulls[i])
				values[i] = 0;
			else if (column->attlen == -1)
				values[i] = PointerGetDatum(PG_DETOAST_DATUM_COPY(values[i]));
			else
				values[i] = datumCopy(values[i], column->attbyval, column->attlen);
		}
	}
	return rows;
}

static void
execute(const char *text, const BxArg *args)
{
	Oid types[MAX_ARGS] = {};
	Datum values[MAX_ARGS] = {};
	char nulls[MAX_ARGS] = {};
	int nargs;
	int result;

	for (nargs = 0; OidIsValid(args[nargs].type); nargs++)
	{
		Assert(nargs < MAX_ARGS);
		types[nargs] = args[nargs].type;
		values[nargs] = args[nargs].value;
		nulls[nargs] = args[nargs].isnull ? 'n' : ' ';
	}
	result = SPI_execute_snapshot(get_plan(text, nargs, types), values, nulls, GetActiveSnapshot(),
								  InvalidSnapshot, false, true, 0);
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", text, SPI_result_code_string(result));
}

BxRows *
bx_sql_run(const char *text, const BxArg *args)
{
	MemoryContext caller = CurrentMemoryContext;
	Oid user;
	int security;
	int nest_level;
	BxRows *rows;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, security | SECURITY_LOCAL_USERID_CHANGE);
	nest_level = NewGUCNestLevel();
	set_option("search_path", "pg_catalog, pg_temp", GUC_ACTION_SAVE);

	/* A plan is kept, and one made while a table was empty must serve when it is huge. */
	set_option("enable_seqscan", "off", GUC_ACTION_SAVE);
	set_option("jit", "off", GUC_ACTION_SAVE);

	SPI_connect();
	PushActiveSnapshot(GetLatestSnapshot());
	execute(text, args);
	MemoryContextSwitchTo(caller);
	rows = copy_result();
	PopActiveSnapshot();
	SPI_finish();

	AtEOXact_GUC(true, nest_level);
	SetUserIdAndSecContext(user, security);
	return rows;
}

bool
bx_rows_isnull(const BxRows *rows, int row, int column)
{
	Assert(row < rows->count && column < rows->width);
	return rows->nulls[(size_t) row * rows->width + column];
}

Datum
bx_rows_datum(const BxRows *rows, int row, int column)
{
	if (row >= rows->count)
		elog(ERROR, "a row is missing from a batchx table");
	return rows->values[(size_t) row * rows->width + column];
}

char *
bx_rows_text(const BxRows *rows, int row, int column)
{
	Datum value = bx_rows_datum(rows, row, column);

	return bx_rows_isnull(rows, row, column) ? nullptr : TextDatumGetCString(value);
}

double
bx_rows_float(const BxRows *rows, int row, int column)
{
	Datum value = bx_rows_datum(rows, row, column);

	return bx_rows_isnull(rows, row, column) ? 0 : DatumGetFloat8(value);
}

int64
bx_rows_int(const BxRows *rows, int row, int column)
{
	Datum value = bx_rows_datum(rows, row, column);

	return bx_rows_isnull(rows, row, column) ? 0 : DatumGetInt64(value);
}

void
bx_transaction_begin(void)
{
	MemoryContext caller = CurrentMemoryContext;

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();

	/* Whatever the role's or the job's defaults are. */
	XactIsoLevel = XACT_READ_COMMITTED;
	XactReadOnly = false;
	MemoryContextSwitchTo(caller);
}

void
bx_transaction_commit(bool durable)
{
	MemoryContext caller = CurrentMemoryContext;

	if (!durable)
		set_option("synchronous_commit", "off", GUC_ACTION_LOCAL);
	else if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF)
		set_option("synchronous_commit", "local", GUC_ACTION_LOCAL);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}
