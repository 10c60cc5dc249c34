/*
 * wake.c
 *		Tell other processes what this transaction did, once it has committed.
 *
 * The commit callback runs when the transaction's work is visible and before
 * its locks are released.  COMMIT PREPARED runs no callback of ours, so at
 * PREPARE the messages go to shared memory, for the launcher to deliver.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/transam.h"
#include "access/xact.h"
#include "commands/async.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "shared/launch.h"
#include "shared/pool.h"
#include "shared/slot.h"
#include "shared/shared.h"
#include "shared/wake.h"

constexpr int MAX_HELD = 128;
constexpr int LOOK_BACK = 16;

typedef enum WakeKind
{
	WAKE_TOPIC,
	WAKE_ROLE,
	WAKE_RUN,
	WAKE_STEP,
	WAKE_LISTENERS,
	WAKE_UNLINK,
	WAKE_EVERYTHING,
} WakeKind;

typedef struct Wake
{
	WakeKind kind;
	Oid database;
	int64 id;
	int64 detail; /* a role's due time, or whether to cancel */
	const char *text;
	SubTransactionId subxact;
	TransactionId prepared; /* in shared memory; invalid in a free entry */
} Wake;

typedef struct Held
{
	LWLock lock;
	Wake wakes[MAX_HELD];
} Held;

static List *pending = NIL;
static Held *held = nullptr;

static void
deliver(const Wake *wake)
{
	switch (wake->kind)
	{
		case WAKE_TOPIC:
			bx_topic_signal((BxTopic) wake->id);
			break;
		case WAKE_ROLE:
			bx_pool_demand(wake->database, (Oid) wake->id, wake->detail);
			break;
		case WAKE_RUN:
			bx_slot_recall(wake->database, wake->id, -1, wake->detail);
			break;
		case WAKE_STEP:
			bx_slot_recall(wake->database, -1, wake->id, wake->detail);
			break;
		case WAKE_LISTENERS:
			break;
		case WAKE_UNLINK:
			if (unlink(wake->text) != 0 && errno != ENOENT)
				ereport(LOG, errcode_for_file_access(),
						errmsg("could not remove file \"%s\": %m", wake->text));
			break;
		case WAKE_EVERYTHING:
			bx_pool_demand(wake->database, InvalidOid, 0);
			bx_topic_signal_all();
			break;
	}
}

static void
init_held(void *shared)
{
	bx_shared_init_lock(&((Held *) shared)->lock);
}

static void
lock_held(void)
{
	if (held == nullptr)
		held = bx_shared_struct("batchx prepared", sizeof(Held), init_held);
	LWLockAcquire(&held->lock, LW_EXCLUSIVE);
}

static bool
same_wake(const Wake *a, const Wake *b)
{
	return a->kind == b->kind && a->database == b->database && a->id == b->id && !a->text &&
		   (a->kind == WAKE_ROLE ? a->detail <= b->detail : a->detail == b->detail);
}

static void
hold(const Wake *wake, TransactionId xid)
{
	Wake *place = nullptr;

	lock_held();
	for (Wake *entry = held->wakes; entry < held->wakes + MAX_HELD; entry++)
	{
		if (entry->prepared == xid && same_wake(entry, wake))
		{
			place = entry;
			break;
		}
		if (!TransactionIdIsValid(entry->prepared))
			place = entry;
	}
	if (place != nullptr && place->prepared != xid)
	{
		*place = *wake;
		place->prepared = xid;
	}
	LWLockRelease(&held->lock);

	/* Scouts find the prepared transactions again, until there is room. */
	if (place == nullptr)
		bx_pool_scout_all(TimestampTzPlusMilliseconds(GetCurrentTimestamp(), 1000));
	bx_launch_launcher();
	bx_pool_wake_launcher();
}

void
bx_wake_after_prepared(TransactionId xid)
{
	hold(&(Wake) {.kind = WAKE_EVERYTHING, .database = MyDatabaseId}, xid);
}

bool
bx_wake_poll_prepared(void)
{
	bool remain = false;

	lock_held();
	for (Wake *wake = held->wakes; wake < held->wakes + MAX_HELD; wake++)
	{
		if (!TransactionIdIsValid(wake->prepared))
			continue;
		if (TransactionIdIsInProgress(wake->prepared))
			remain = true;
		else
		{
			if (TransactionIdDidCommit(wake->prepared))
				deliver(wake);
			wake->prepared = InvalidTransactionId;
		}
	}
	LWLockRelease(&held->lock);
	return remain;
}

static void
at_transaction_end(XactEvent event, void *arg)
{
	ListCell *cell;

	foreach(cell, pending)
	{
		Wake *wake = lfirst(cell);

		/* A transaction that has notified cannot be prepared, so that waits until now. */
		if (event == XACT_EVENT_PRE_COMMIT && wake->kind == WAKE_LISTENERS)
			Async_Notify("batchx", wake->text);
		else if (event == XACT_EVENT_PRE_PREPARE && wake->text == nullptr)
			hold(wake, GetTopTransactionId());
		else if (event == XACT_EVENT_COMMIT)
			deliver(wake);
	}
	if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		pending = NIL;
}

static void
at_subtransaction_end(SubXactEvent event, SubTransactionId subxact, SubTransactionId parent,
					  void *arg)
{
	/* Ids only rise, so all that came since the subtransaction began is its own. */
	while (event == SUBXACT_EVENT_ABORT_SUB && pending != NIL &&
		   ((Wake *) llast(pending))->subxact >= subxact)
		pending = list_delete_last(pending);
}

static void
add(Wake wake)
{
	static bool registered = false;
	MemoryContext caller;

	wake.database = MyDatabaseId;
	wake.subxact = GetCurrentSubTransactionId();
	for (int i = Max(list_length(pending) - LOOK_BACK, 0); i < list_length(pending); i++)
	{
		if (same_wake(list_nth(pending, i), &wake))
			return;
	}
	if (!registered)
	{
		/* Attach to shared memory now: after the commit it is too late to fail. */
		(void) bx_pool();
		(void) bx_topic_version(bx_topic(BX_TOPIC_RUN, 0));
		RegisterXactCallback(at_transaction_end, nullptr);
		RegisterSubXactCallback(at_subtransaction_end, nullptr);
		registered = true;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (wake.text != nullptr)
		wake.text = pstrdup(wake.text);
	pending = lappend(pending, memcpy(palloc(sizeof(Wake)), &wake, sizeof(Wake)));
	MemoryContextSwitchTo(caller);
}

void
bx_wake_topic(BxTopic topic)
{
	add((Wake) {.kind = WAKE_TOPIC, .id = topic});
}

void
bx_wake_role(Oid role, TimestampTz due)
{
	add((Wake) {.kind = WAKE_ROLE, .id = role, .detail = due});
}

void
bx_wake_run(int64 run_id, bool cancel)
{
	add((Wake) {.kind = WAKE_RUN, .id = run_id, .detail = cancel});
}

void
bx_wake_step(int64 step_id, bool cancel)
{
	add((Wake) {.kind = WAKE_STEP, .id = step_id, .detail = cancel});
}

void
bx_wake_listeners(const char *payload)
{
	add((Wake) {.kind = WAKE_LISTENERS, .text = payload});
}

void
bx_wake_unlink(const char *path)
{
	add((Wake) {.kind = WAKE_UNLINK, .text = path});
}
