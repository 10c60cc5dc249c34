/*
 * head.c
 *		Remember where the messages of a lane begin.
 *
 * An old snapshot keeps removed messages in the index, and a scan from the
 * start would wade through them all.  So scans start at a head, of which this
 * is always true: every message due before it is gone for good, or belongs to
 * a transaction that the head lists as a hold.  The holds keep one long
 * transaction from pinning the head.
 *
 * Heads are hints in shared memory.  One that was lost to a crash, or gave its
 * slot to a busier one, starts again from the beginning of time.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/procarray.h"
#include "storage/spin.h"
#include "utils/timestamp.h"

#include "queue/head.h"
#include "shared/shared.h"

constexpr int BUCKETS = 21;
constexpr int BUCKET_SLOTS = 8;

/* After this long unused, a hold's transaction id may have come round again. */
constexpr int HOLD_MILLIS = 10 * 60 * 1000;

typedef struct Slot
{
	Oid database;
	int32 queue;
	int lane;
	uint32 stamp;
	TimestampTz used_at;

	/*
	 * The earliest message added since this version began.  A scan that began
	 * under this version may have missed it, but none that came earlier.
	 */
	TimestampTz lowest;
	BxHead head;
} Slot;

typedef struct Bucket
{
	slock_t mutex;
	uint64 versions;
	Slot slots[BUCKET_SLOTS];
} Bucket;

static void
init_buckets(void *memory)
{
	Bucket *buckets = memory;

	memset(buckets, 0, BUCKETS * sizeof(Bucket));
	for (int i = 0; i < BUCKETS; i++)
		SpinLockInit(&buckets[i].mutex);
}

static Bucket *
lock_bucket(int32 queue, int lane)
{
	static Bucket *buckets;
	Bucket *bucket;

	if (unlikely(buckets == nullptr))
		buckets = bx_shared_struct("batchx queue heads", BUCKETS * sizeof(Bucket), init_buckets);

	bucket = &buckets[(murmurhash32(MyDatabaseId) + (uint32) queue * 4 + lane) % BUCKETS];
	SpinLockAcquire(&bucket->mutex);
	return bucket;
}

static Slot *
find_slot(Bucket *bucket, int32 queue, int lane)
{
	for (Slot *slot = bucket->slots; slot < bucket->slots + BUCKET_SLOTS; slot++)
	{
		if (slot->queue == queue && slot->lane == lane && slot->database == MyDatabaseId)
			return slot;
	}
	return nullptr;
}

static Slot *
idlest_slot(Bucket *bucket)
{
	Slot *idlest = bucket->slots;

	for (Slot *slot = bucket->slots; slot < bucket->slots + BUCKET_SLOTS; slot++)
	{
		if (slot->used_at < idlest->used_at)
			idlest = slot;
	}
	return idlest;
}

/* A sender can take its own messages, so to it they are not held. */
static bool
hold_stands(const BxHold *hold)
{
	if (TransactionIdIsCurrentTransactionId(hold->xid))
		return !hold->sending;
	return TransactionIdIsInProgress(hold->xid);
}

static bool
end_holds(BxHead *head, bool all)
{
	int before = head->nholds;

	for (int i = before - 1; i >= 0; i--)
	{
		if (all || !hold_stands(&head->holds[i]))
		{
			head->due_at = Min(head->due_at, head->holds[i].due_at);
			head->holds[i] = head->holds[--head->nholds];
		}
	}
	return head->nholds < before;
}

bool
bx_head_read(int32 queue, int lane, uint32 stamp, TimestampTz now, BxHead *head)
{
	Bucket *bucket = lock_bucket(queue, lane);
	Slot *slot = find_slot(bucket, queue, lane);

	if (slot == nullptr || slot->stamp != stamp)
	{
		slot = slot ? slot : idlest_slot(bucket);
		*slot = (Slot) {
			.database = MyDatabaseId,
			.queue = queue,
			.lane = lane,
			.stamp = stamp,
			.lowest = DT_NOEND,
			.head = {.due_at = DT_NOBEGIN, .version = ++bucket->versions},
		};
	}
	else if (now > TimestampTzPlusMilliseconds(slot->used_at, HOLD_MILLIS))
		end_holds(&slot->head, true);

	slot->used_at = now;
	*head = slot->head;
	SpinLockRelease(&bucket->mutex);

	return end_holds(head, false);
}

/*
 * A loop that takes each message in a subtransaction would use up the holds.
 * But of two subtransactions of ours the later ends no later than the earlier,
 * so it can stand for both.
 */
static void
merge_own_holds(BxHead *head)
{
	BxHold *kept = nullptr;

	for (BxHold *hold = head->holds; hold < head->holds + head->nholds; hold++)
	{
		if (hold->sending || !TransactionIdIsCurrentTransactionId(hold->xid))
			continue;
		if (kept != nullptr)
		{
			kept->due_at = Min(kept->due_at, hold->due_at);
			if (TransactionIdFollows(hold->xid, kept->xid))
				kept->xid = hold->xid;
			*hold = head->holds[--head->nholds];
			return;
		}
		kept = hold;
	}
}

bool
bx_head_hold(BxHead *head, TimestampTz due_at, TransactionId xid, bool sending)
{
	for (BxHold *hold = head->holds; hold < head->holds + head->nholds; hold++)
	{
		if (hold->xid == xid && hold->sending == sending)
		{
			hold->due_at = Min(hold->due_at, due_at);
			return true;
		}
	}
	merge_own_holds(head);
	if (head->nholds == BX_HEAD_HOLDS)
		return false;

	head->holds[head->nholds++] = (BxHold) {due_at, xid, sending};
	return true;
}

void
bx_head_advance(int32 queue, int lane, const BxHead *head)
{
	Bucket *bucket;
	Slot *slot;

	/* Replay lowers no head, so on a standby they stay at the beginning. */
	if (TransactionStartedDuringRecovery())
		return;

	bucket = lock_bucket(queue, lane);
	slot = find_slot(bucket, queue, lane);

	/* Of the scans that began under one version, only the first to end is heard. */
	if (slot != nullptr && slot->head.version == head->version)
	{
		slot->head = *head;
		slot->head.due_at = Min(head->due_at, slot->lowest);
		slot->head.version = ++bucket->versions;
		slot->lowest = DT_NOEND;
	}
	SpinLockRelease(&bucket->mutex);
}

void
bx_head_lower(int32 queue, int lane, TimestampTz due_at)
{
	Bucket *bucket = lock_bucket(queue, lane);
	Slot *slot = find_slot(bucket, queue, lane);

	if (slot != nullptr)
	{
		slot->head.due_at = Min(slot->head.due_at, due_at);
		slot->lowest = Min(slot->lowest, due_at);
	}
	SpinLockRelease(&bucket->mutex);
}
