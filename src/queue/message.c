/*
 * message.c
 *		A message, as a row of batchx.message.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/pg_prng.h"
#include "port/pg_bswap.h"
#include "utils/timestamp.h"

#include "queue/message.h"

enum
{
	COLUMN_ID,
	COLUMN_DUE_AT,
	COLUMN_ENQUEUED_AT,
	COLUMN_QUEUE_ID,
	COLUMN_ATTEMPT,
	COLUMN_LANE,
	COLUMN_EXTENDED,
	COLUMN_RECEIPT,
	COLUMN_DEDUPE_KEY,
	COLUMN_ERROR,
	COLUMN_PAYLOAD,
	COLUMNS
};

static void
check_shape(TupleDesc desc)
{
	if (unlikely(desc->natts != COLUMNS))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("table batchx.message does not have the columns that batchx gave it"));
}

static struct varlena *
nullable(const Datum *values, const bool *nulls, int column)
{
	return nulls[column] ? nullptr : (struct varlena *) DatumGetPointer(values[column]);
}

void
bx_message_read(BxMessage *message, HeapTuple tuple, TupleDesc desc)
{
	Datum values[COLUMNS];
	bool nulls[COLUMNS];

	check_shape(desc);
	heap_deform_tuple(tuple, desc, values, nulls);
	*message = (BxMessage) {
		.id = DatumGetInt64(values[COLUMN_ID]),
		.due_at = DatumGetTimestampTz(values[COLUMN_DUE_AT]),
		.enqueued_at = DatumGetTimestampTz(values[COLUMN_ENQUEUED_AT]),
		.queue_id = DatumGetInt32(values[COLUMN_QUEUE_ID]),
		.attempt = DatumGetInt32(values[COLUMN_ATTEMPT]),
		.lane = DatumGetInt16(values[COLUMN_LANE]),
		.leased = !nulls[COLUMN_RECEIPT],
		.extended = DatumGetBool(values[COLUMN_EXTENDED]),
		.dedupe_key = nullable(values, nulls, COLUMN_DEDUPE_KEY),
		.error = nullable(values, nulls, COLUMN_ERROR),
		.payload = nullable(values, nulls, COLUMN_PAYLOAD),
		.tid = tuple->t_self,
		.external = HeapTupleHasExternal(tuple),
	};
	if (message->leased)
		message->receipt = *DatumGetUUIDP(values[COLUMN_RECEIPT]);
}

HeapTuple
bx_message_form(const BxMessage *message, TupleDesc desc)
{
	Datum values[COLUMNS] = {
		[COLUMN_ID] = Int64GetDatum(message->id),
		[COLUMN_DUE_AT] = TimestampTzGetDatum(message->due_at),
		[COLUMN_ENQUEUED_AT] = TimestampTzGetDatum(message->enqueued_at),
		[COLUMN_QUEUE_ID] = Int32GetDatum(message->queue_id),
		[COLUMN_ATTEMPT] = Int32GetDatum(message->attempt),
		[COLUMN_LANE] = Int16GetDatum(message->lane),
		[COLUMN_EXTENDED] = BoolGetDatum(message->extended),
		[COLUMN_RECEIPT] = UUIDPGetDatum(&message->receipt),
		[COLUMN_DEDUPE_KEY] = PointerGetDatum(message->dedupe_key),
		[COLUMN_ERROR] = PointerGetDatum(message->error),
		[COLUMN_PAYLOAD] = PointerGetDatum(message->payload),
	};
	bool nulls[COLUMNS] = {
		[COLUMN_RECEIPT] = !message->leased,
		[COLUMN_DEDUPE_KEY] = message->dedupe_key == nullptr,
		[COLUMN_ERROR] = message->error == nullptr,
	};

	check_shape(desc);
	return heap_form_tuple(desc, values, nulls);
}

BxMessageState
bx_message_state(const BxMessage *message, TimestampTz now)
{
	if (message->leased && message->due_at > now)
		return BX_MESSAGE_IN_PROGRESS;
	return message->lane == BX_LANE_EXHAUSTED ? BX_MESSAGE_DEAD : BX_MESSAGE_PENDING;
}

/*
 * A receipt is a UUID of version 8 (RFC 9562).  The 60 free bits of its first
 * half hold the due time and the lane, so that the primary key finds its
 * message and a lease costs no second index entry.  The 62 of the other half
 * are random, because a counter could repeat after a crash.
 */
void
bx_message_issue_receipt(BxMessage *message)
{
	uint64 place = (uint64) message->due_at << 2 | message->lane;
	uint64 halves[2] = {
		pg_hton64((place >> 12) << 16 | 0x8000 | (place & 0xFFF)),
		pg_hton64(UINT64CONST(1) << 63 | pg_prng_uint64(&pg_global_prng_state) >> 2),
	};

	memcpy(message->receipt.data, halves, UUID_LEN);
	message->leased = true;
	message->extended = bx_receipt_due_at(&message->receipt) != message->due_at;
}

static uint64
receipt_place(const pg_uuid_t *receipt)
{
	uint64 half;

	memcpy(&half, receipt->data, sizeof(half));
	half = pg_ntoh64(half);
	return (half >> 16) << 12 | (half & 0xFFF);
}

BxLane
bx_receipt_lane(const pg_uuid_t *receipt)
{
	return receipt_place(receipt) & 3;
}

TimestampTz
bx_receipt_due_at(const pg_uuid_t *receipt)
{
	return (TimestampTz) (receipt_place(receipt) >> 2);
}
