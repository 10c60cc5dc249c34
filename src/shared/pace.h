/*
 * pace.h
 *		Keep to a rate over all workers.
 */
#ifndef BX_PACE_H
#define BX_PACE_H

#include "datatype/timestamp.h"

/* The pace of a step's items.  A reader or writer keeps its own under its part number. */
constexpr int BX_PACE_ITEMS = -1;

/*
 * Asks to do "count" things, at "rate" a second.  Returns 0 if they may be
 * done now, and charges for them.  Otherwise returns when to ask again.  Idle
 * time earns at most "slack" microseconds of credit.
 */
extern TimestampTz bx_pace_take(int64 step_id, int part, double rate, double count, int64 slack);

/* Gives back what was charged for and not done; a negative count charges more. */
extern void bx_pace_refund(int64 step_id, int part, double count);

/* What the workers that call one service have heard from it. */
typedef struct BxPaceNews
{
	TimestampTz held_until;	 /* it wants no request before then */
	TimestampTz accepted_at; /* when it last accepted one */
} BxPaceNews;

/* Tells the other workers this news, and brings it up to date with theirs. */
extern void bx_pace_exchange(int64 step_id, int part, BxPaceNews *news);

/* Forgets what is owed under a step id, which an earlier extension or database may have used. */
extern void bx_pace_forget(int64 step_id);

#endif
