/*
 * queue.c
 *		Named queues, and who may use them.
 *
 * Every call on a queue begins here, so sessions cache what they have read.
 * Users of a queue share a lock on it that only dropping it conflicts with.
 * Taking the lock also brings the cache up to date.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "catalog/sql.h"
#include "queue/queue.h"
#include "shared/wake.h"

constexpr int MAX_NAME_BYTES = 255;

/* Well within the due times that a receipt can tell. */
constexpr int MAX_YEARS = 1000;

typedef struct Entry
{
	char name[MAX_NAME_BYTES + 1];
	BxQueue queue;
	Oid owner;
	List *grantees;
} Entry;

static struct
{
	bool valid;
	Oid table;
	MemoryContext context;
	HTAB *entries;
} cache;

static void
forget_queues(Datum arg, Oid relation)
{
	if (!OidIsValid(relation) || relation == cache.table)
		cache.valid = false;
}

static Oid
queue_table(void)
{
	return get_relname_relid("queue", get_namespace_oid("batchx", true));
}

static void
reset_cache(void)
{
	HASHCTL control = {.keysize = MAX_NAME_BYTES + 1, .entrysize = sizeof(Entry)};

	if (!bx_extension_present())
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"batchx\" does not exist"));

	if (cache.context == nullptr)
	{
		cache.context =
			AllocSetContextCreate(TopMemoryContext, "batchx queues", ALLOCSET_SMALL_SIZES);
		CacheRegisterRelcacheCallback(forget_queues, (Datum) 0);
	}
	MemoryContextReset(cache.context);
	control.hcxt = cache.context;
	cache.entries =
		hash_create("batchx queues", 16, &control, HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	cache.table = queue_table();
	cache.valid = true;
}

/* Keeps no lock on the tables, since a batch_take() may go on to sleep for days. */
static BxRows *
read_queue(const char *name)
{
	ResourceOwner caller = CurrentResourceOwner;
	ResourceOwner reader = ResourceOwnerCreate(caller, "batchx queue");
	BxRows *rows;

	CurrentResourceOwner = reader;
	rows = bx_sql("SELECT q.id, q.lease, q.max_attempts, q.owner::oid, g.grantee::oid "
				  "FROM batchx.queue q LEFT JOIN batchx.queue_grant g ON g.queue_id = q.id "
				  "WHERE q.name = $1",
				  BX_TEXT(name));
	LockReleaseCurrentOwner(nullptr, 0);
	CurrentResourceOwner = caller;
	ResourceOwnerDelete(reader);
	return rows;
}

static Entry *
load_entry(const char *name)
{
	BxRows *rows = read_queue(name);
	MemoryContext caller;
	List *grantees = NIL;
	BxQueue queue;
	Entry *entry;

	if (rows->count == 0)
		return nullptr;

	queue = (BxQueue) {
		.id = bx_rows_int32(rows, 0, 0),
		.lease = bx_queue_lease(DatumGetIntervalP(bx_rows_datum(rows, 0, 1))),
		.max_attempts = bx_rows_int32(rows, 0, 2),
	};
	caller = MemoryContextSwitchTo(cache.context);
	for (int row = 0; row < rows->count && !bx_rows_isnull(rows, row, 4); row++)
		grantees = lappend_oid(grantees, bx_rows_oid(rows, row, 4));
	MemoryContextSwitchTo(caller);

	entry = hash_search(cache.entries, name, HASH_ENTER, nullptr);
	entry->queue = queue;
	entry->owner = bx_rows_oid(rows, 0, 3);
	entry->grantees = grantees;
	return entry;
}

/* The result lasts until the next call. */
static Entry *
find_entry(const char *name)
{
	Entry *entry;

	if (strlen(name) > MAX_NAME_BYTES)
		return nullptr;
	if (!cache.valid)
		reset_cache();
	entry = hash_search(cache.entries, name, HASH_FIND, nullptr);
	return entry ? entry : load_entry(name);
}

static bool
may_use(const Entry *entry)
{
	ListCell *cell;

	if (has_privs_of_role(GetUserId(), entry->owner))
		return true;
	foreach(cell, entry->grantees)
	{
		if (has_privs_of_role(GetUserId(), lfirst_oid(cell)))
			return true;
	}
	return false;
}

static void
check_right(const Entry *entry, bool as_owner)
{
	if (as_owner && !has_privs_of_role(GetUserId(), entry->owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of queue \"%s\"", entry->name));
	if (!may_use(entry))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for queue \"%s\"", entry->name),
				errhint("Its owner can share it with batch_queue_grant()."));
}

/* Rights are checked first, so that a stranger cannot hold up others by waiting for the lock. */
static Entry *
lock_entry(const char *name, LOCKMODE mode, bool as_owner, bool missing_ok)
{
	Entry *entry;

	AcceptInvalidationMessages();
	while ((entry = find_entry(name)) != nullptr)
	{
		check_right(entry, as_owner);
		LockDatabaseObject(cache.table, entry->queue.id, 0, mode);
		if (cache.valid)
			return entry;
		UnlockDatabaseObject(cache.table, entry->queue.id, 0, mode);
	}

	if (!missing_ok)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("queue \"%s\" does not exist", name),
				errhint("Create it with batch_queue_create()."));
	return nullptr;
}

void
bx_queue_lock(BxQueue *queue, const char *name)
{
	*queue = lock_entry(name, AccessShareLock, false, false)->queue;
	queue->name = name;
}

void
bx_queue_unlock(const BxQueue *queue)
{
	UnlockDatabaseObject(cache.table, queue->id, 0, AccessShareLock);
}

bool
bx_queue_is_usable(const char *name, int32 id)
{
	Entry *entry = find_entry(name);

	return entry != nullptr && entry->queue.id == id && may_use(entry);
}

void
bx_queue_invalidate(void)
{
	CacheInvalidateRelcacheByRelid(queue_table());
}

BxTopic
bx_queue_topic(int32 id)
{
	return bx_topic(BX_TOPIC_QUEUE, id);
}

int64
bx_queue_delay(const Interval *interval, const char *what)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz end = DatumGetTimestampTz(DirectFunctionCall2(
		timestamptz_pl_interval, TimestampTzGetDatum(now), PointerGetDatum(interval)));

	if (end > now + USECS_PER_DAY * 366 * MAX_YEARS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be at most %d years", what, MAX_YEARS));
	return end > now ? end - now : 0;
}

int64
bx_queue_lease(const Interval *interval)
{
	int64 length = bx_queue_delay(interval, "lease");

	if (length == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("lease must be longer than zero"));
	return length;
}

void
bx_queue_create(const char *name, const Interval *lease, int max_attempts)
{
	Entry *entry;

	if (name[0] == '\0' || strlen(name) > MAX_NAME_BYTES)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("a queue's name must have from 1 to %d bytes", MAX_NAME_BYTES));
	if (lease != nullptr)
		bx_queue_lease(lease);

	while ((entry = lock_entry(name, AccessShareLock, true, true)) == nullptr)
		bx_sql("INSERT INTO batchx.queue (name, owner) VALUES ($1, $2::batchx.role) "
			   "ON CONFLICT DO NOTHING",
			   BX_TEXT(name), BX_OID(GetUserId()));

	/* An application that makes sure of its queues at every start changes nothing. */
	bx_sql("UPDATE batchx.queue "
		   "SET lease = coalesce($2, lease), max_attempts = coalesce($3, max_attempts) "
		   "WHERE id = $1 AND (lease <> $2 OR max_attempts <> $3)",
		   BX_INT(entry->queue.id), bx_arg_pointer(INTERVALOID, lease),
		   BX_ARG(INT4OID, Int32GetDatum(max_attempts), max_attempts == 0));
}

void
bx_queue_drop(const char *name, bool if_exists)
{
	Entry *entry = lock_entry(name, AccessExclusiveLock, true, if_exists);
	int32 id;

	if (entry == nullptr)
	{
		ereport(NOTICE, errmsg("queue \"%s\" does not exist, skipping", name));
		return;
	}

	id = entry->queue.id;
	bx_sql("DELETE FROM batchx.message WHERE queue_id = $1", BX_INT(id));
	bx_sql("DELETE FROM batchx.queue_grant WHERE queue_id = $1", BX_INT(id));
	bx_sql("DELETE FROM batchx.queue WHERE id = $1", BX_INT(id));
	bx_wake_topic(bx_queue_topic(id));
}

void
bx_queue_set_grant(const char *name, Oid role, bool granted)
{
	int32 id = lock_entry(name, AccessShareLock, true, false)->queue.id;

	if (granted)
		bx_sql("INSERT INTO batchx.queue_grant (queue_id, grantee) SELECT $1, $2 WHERE NOT EXISTS "
			   "(SELECT FROM batchx.queue_grant WHERE queue_id = $1 AND grantee = $2)",
			   BX_INT(id), BX_OID(role));
	else
		bx_sql("DELETE FROM batchx.queue_grant WHERE queue_id = $1 AND grantee = $2", BX_INT(id),
			   BX_OID(role));

	/* Those who sleep on the queue may have lost the right to. */
	bx_wake_topic(bx_queue_topic(id));
}
