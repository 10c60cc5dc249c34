/*
 * queue_message.c
 *		SQL functions that send, lease and settle messages.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "api/queue_call.h"
#include "queue/dead.h"
#include "queue/due.h"
#include "queue/lease.h"
#include "queue/send.h"

PG_FUNCTION_INFO_V1(batch_enqueue);
PG_FUNCTION_INFO_V1(batch_poll);
PG_FUNCTION_INFO_V1(batch_take);
PG_FUNCTION_INFO_V1(batch_complete);
PG_FUNCTION_INFO_V1(batch_complete_many);
PG_FUNCTION_INFO_V1(batch_release);
PG_FUNCTION_INFO_V1(batch_extend);
PG_FUNCTION_INFO_V1(batch_requeue);
PG_FUNCTION_INFO_V1(batch_discard);

static int64
delay_argument(FunctionCallInfo fcinfo, int argument)
{
	return PG_ARGISNULL(argument) ? 0 : bx_queue_delay(PG_GETARG_INTERVAL_P(argument), "delay");
}

static int64
lease_argument(FunctionCallInfo fcinfo, int argument, const BxStore *store)
{
	return PG_ARGISNULL(argument) ? store->queue.lease
								  : bx_queue_lease(PG_GETARG_INTERVAL_P(argument));
}

Datum
batch_enqueue(PG_FUNCTION_ARGS)
{
	BxStore store;
	int64 id;

	bx_store_open(&store, bx_queue_call_begin(fcinfo, "batch_enqueue()"), RowExclusiveLock);
	bx_call_require(fcinfo, 1, "payload");
	id = bx_send(&store, PG_GETARG_DATUM(1), delay_argument(fcinfo, 2),
				 PG_ARGISNULL(3) ? nullptr : PG_GETARG_TEXT_PP(3));
	bx_store_close(&store, true);
	PG_RETURN_INT64(id);
}

typedef struct Poll
{
	BxDueScan scan;
	ReturnSetInfo *result;
	int64 lease;
	int wanted;
	int leased;
} Poll;

static bool
lease_message(BxDueScan *scan, BxMessage *message)
{
	Poll *poll = (Poll *) scan;

	if (!bx_lease_begin(scan->store, message, BX_LANE_LEASED, poll->lease))
		return false;

	tuplestore_putvalues(poll->result->setResult, poll->result->setDesc,
						 (Datum[]) {Int64GetDatum(message->id), UUIDPGetDatum(&message->receipt),
									PointerGetDatum(message->payload),
									Int32GetDatum(message->attempt),
									TimestampTzGetDatum(message->enqueued_at)},
						 (bool[5]) {false});
	scan->satisfied = ++poll->leased == poll->wanted;
	return true;
}

/* Holds no lock while it sleeps, so that the queue can be dropped. */
static void
lease_messages(FunctionCallInfo fcinfo, const char *function, TimestampTz deadline)
{
	char *name = bx_queue_call_begin(fcinfo, function);
	BxStore store;
	Poll poll = {
		.scan = {.take = lease_message, .store = &store, .watches_senders = max_prepared_xacts > 0},
		.result = (ReturnSetInfo *) fcinfo->resultinfo,
		.wanted = bx_queue_call_count(fcinfo, 1, "count", 1),
	};
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext rounds = nullptr;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC | MAT_SRF_BLESS);
	for (;;)
	{
		BxTopic topic;
		uint32 version;

		bx_store_open(&store, name, RowExclusiveLock);
		if (poll.wanted > 1)
			bx_store_gather(&store);
		topic = bx_queue_topic(store.queue.id);
		version = bx_topic_version(topic);
		poll.lease = lease_argument(fcinfo, 2, &store);
		bx_due_scan(&poll.scan);
		bx_store_close(&store, poll.leased > 0);

		if (poll.leased > 0 || GetCurrentTimestamp() >= deadline)
			break;

		if (rounds == nullptr)
			rounds = AllocSetContextCreate(caller, "batchx take", ALLOCSET_DEFAULT_SIZES);
		MemoryContextReset(rounds);
		MemoryContextSwitchTo(rounds);
		bx_queue_call_sleep(fcinfo, topic, version, Min(deadline, poll.scan.look_again));
	}
	MemoryContextSwitchTo(caller);
}

Datum
batch_poll(PG_FUNCTION_ARGS)
{
	lease_messages(fcinfo, "batch_poll()", DT_NOBEGIN);
	return (Datum) 0;
}

Datum
batch_take(PG_FUNCTION_ARGS)
{
	TimestampTz deadline = DT_NOEND;

	if (!PG_ARGISNULL(3))
		deadline = GetCurrentTimestamp() + bx_queue_delay(PG_GETARG_INTERVAL_P(3), "timeout");
	lease_messages(fcinfo, "batch_take()", deadline);
	return (Datum) 0;
}

/* A call on messages that are already in the queue. */
typedef struct Call
{
	BxStore store;
	BxCursor cursor;
} Call;

static void
begin_call(Call *call, FunctionCallInfo fcinfo, const char *function)
{
	bx_store_open(&call->store, bx_queue_call_begin(fcinfo, function), RowExclusiveLock);
	bx_cursor_open(&call->cursor, &call->store);
}

static void
end_call(Call *call)
{
	bx_cursor_close(&call->cursor);
	bx_store_close(&call->store, true);
}

Datum
batch_complete(PG_FUNCTION_ARGS)
{
	Call call;
	bool found;

	begin_call(&call, fcinfo, "batch_complete()");
	found = !PG_ARGISNULL(1) && bx_lease_complete(&call.cursor, PG_GETARG_UUID_P(1));
	end_call(&call);
	PG_RETURN_BOOL(found);
}

/* A NULL array is what array_agg() makes of an empty poll. */
Datum
batch_complete_many(PG_FUNCTION_ARGS)
{
	Call call;
	int64 completed = 0;

	begin_call(&call, fcinfo, "batch_complete_many()");
	if (!PG_ARGISNULL(1))
	{
		ArrayType *array = PG_GETARG_ARRAYTYPE_P_COPY(1);

		/* Those that are not NULL lie side by side. */
		completed = bx_lease_complete_many(&call.cursor, (pg_uuid_t *) ARR_DATA_PTR(array),
										   (ARR_SIZE(array) - ARR_DATA_OFFSET(array)) / UUID_LEN);
	}
	end_call(&call);
	PG_RETURN_INT64(completed);
}

Datum
batch_release(PG_FUNCTION_ARGS)
{
	int64 delay = delay_argument(fcinfo, 2);
	text *error = PG_ARGISNULL(3) ? nullptr : PG_GETARG_TEXT_PP(3);
	Call call;
	bool found;

	begin_call(&call, fcinfo, "batch_release()");
	found = !PG_ARGISNULL(1) && bx_lease_release(&call.cursor, PG_GETARG_UUID_P(1), delay, error);
	end_call(&call);
	PG_RETURN_BOOL(found);
}

Datum
batch_extend(PG_FUNCTION_ARGS)
{
	Call call;
	int64 lease;
	bool found;

	begin_call(&call, fcinfo, "batch_extend()");
	lease = lease_argument(fcinfo, 2, &call.store);
	found = !PG_ARGISNULL(1) && bx_lease_extend(&call.cursor, PG_GETARG_UUID_P(1), lease);
	end_call(&call);
	PG_RETURN_BOOL(found);
}

static Datum
call_on_dead(FunctionCallInfo fcinfo, const char *function,
			 int64 (*action)(BxCursor *, const int64 *))
{
	bool all = PG_NARGS() == 1 || PG_ARGISNULL(1);
	int64 id = all ? 0 : PG_GETARG_INT64(1);
	Call call;
	int64 count;

	begin_call(&call, fcinfo, function);
	count = action(&call.cursor, all ? nullptr : &id);
	end_call(&call);
	PG_RETURN_INT64(count);
}

Datum
batch_requeue(PG_FUNCTION_ARGS)
{
	return call_on_dead(fcinfo, "batch_requeue()", bx_dead_revive);
}

/* A NULL id is an error, because it must not stand for all messages here. */
Datum
batch_discard(PG_FUNCTION_ARGS)
{
	if (PG_NARGS() > 1)
		bx_call_require(fcinfo, 1, "id");
	return call_on_dead(fcinfo, "batch_discard()", bx_dead_discard);
}
