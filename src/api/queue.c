/*
 * queue.c
 *		SQL functions that manage queues, and those behind their views and triggers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "storage/procarray.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "api/queue_call.h"
#include "queue/store.h"

PG_FUNCTION_INFO_V1(batch_queue_create);
PG_FUNCTION_INFO_V1(batch_queue_drop);
PG_FUNCTION_INFO_V1(batch_queue_grant);
PG_FUNCTION_INFO_V1(batch_queue_revoke);
PG_FUNCTION_INFO_V1(bx_may_use_queue);
PG_FUNCTION_INFO_V1(bx_message_state_of);
PG_FUNCTION_INFO_V1(bx_queue_changed);
PG_FUNCTION_INFO_V1(bx_message_written);

Datum
batch_queue_create(PG_FUNCTION_ARGS)
{
	char *name = bx_queue_call_begin(fcinfo, "batch_queue_create()");

	bx_queue_create(name, PG_ARGISNULL(1) ? nullptr : PG_GETARG_INTERVAL_P(1),
					bx_queue_call_count(fcinfo, 2, "max_attempts", 0));
	PG_RETURN_VOID();
}

Datum
batch_queue_drop(PG_FUNCTION_ARGS)
{
	bx_queue_drop(bx_queue_call_begin(fcinfo, "batch_queue_drop()"), bx_call_flag(fcinfo, 1));
	PG_RETURN_VOID();
}

static Datum
set_grant(FunctionCallInfo fcinfo, const char *function, bool granted)
{
	char *name = bx_queue_call_begin(fcinfo, function);

	bx_queue_set_grant(name, get_role_oid(bx_call_required(fcinfo, 1, "role"), false), granted);
	PG_RETURN_VOID();
}

Datum
batch_queue_grant(PG_FUNCTION_ARGS)
{
	return set_grant(fcinfo, "batch_queue_grant()", true);
}

Datum
batch_queue_revoke(PG_FUNCTION_ARGS)
{
	return set_grant(fcinfo, "batch_queue_revoke()", false);
}

Datum
bx_may_use_queue(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(bx_queue_is_usable(text_to_cstring(PG_GETARG_TEXT_PP(0)), PG_GETARG_INT32(1)));
}

/* A worker takes no lease, so its messages are known by the lock in their xmax. */
Datum
bx_message_state_of(PG_FUNCTION_ARGS)
{
	static const char *const words[] = {
		[BX_MESSAGE_PENDING] = "pending",
		[BX_MESSAGE_IN_PROGRESS] = "in_progress",
		[BX_MESSAGE_DEAD] = "dead",
	};
	BxMessage message = {
		.lane = PG_GETARG_INT16(0),
		.leased = PG_GETARG_BOOL(1),
		.due_at = PG_GETARG_TIMESTAMPTZ(2),
	};
	TransactionId xmax = DatumGetTransactionId(PG_GETARG_DATUM(3));
	BxMessageState state = bx_message_state(&message, message.leased ? GetCurrentTimestamp() : 0);

	if (state == BX_MESSAGE_PENDING && TransactionIdIsNormal(xmax) &&
		!TransactionIdIsCurrentTransactionId(xmax) && TransactionIdIsInProgress(xmax))
		state = BX_MESSAGE_IN_PROGRESS;
	PG_RETURN_TEXT_P(cstring_to_text(words[state]));
}

static TriggerData *
row_trigger(FunctionCallInfo fcinfo)
{
	TriggerData *trigger = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(trigger->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("this function must be fired after a row is written"));
	return trigger;
}

Datum
bx_queue_changed(PG_FUNCTION_ARGS)
{
	row_trigger(fcinfo);
	bx_queue_invalidate();
	PG_RETURN_POINTER(NULL);
}

Datum
bx_message_written(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = row_trigger(fcinfo);
	BxMessage message;

	bx_message_read(&message, trigger->tg_newtuple ? trigger->tg_newtuple : trigger->tg_trigtuple,
					RelationGetDescr(trigger->tg_relation));
	bx_store_announce(&message);
	PG_RETURN_POINTER(NULL);
}
