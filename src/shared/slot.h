/*
 * slot.h
 *		The unit that a worker holds, as other processes see it in its slot.
 */
#ifndef BX_SLOT_H
#define BX_SLOT_H

#include "shared/pool.h"

#define BX_WAITING_FOR_LOCK "a lock that another transaction holds"

/* Has the workers of a run or a step hand back their units; with "cancel", at once. */
extern void bx_slot_recall(Oid database, int64 run_id, int64 step_id, bool cancel);

/* Whether the worker that claimed with this epoch lives and, if it says so, why it waits. */
extern bool bx_slot_is_alive(int64 epoch, char **waiting);

/* The rest is for a worker, about itself. */

/* Says which unit it is claiming, and returns the epoch to claim it with. */
extern int64 bx_slot_hold(int64 run_id, int64 step_id);
extern void bx_slot_let_go(void);

/* Returns false if another worker's unit is on trial.  This one's ends as it is let go. */
extern bool bx_slot_begin_trial(void);

/* After this a recall cancels nothing, and a cancel that is under way is forgotten. */
extern void bx_slot_mute(void);

/* The views show the reason, which may be NULL, until the next one or the time given. */
extern void bx_slot_set_waiting(const char *reason);
extern void bx_slot_end_waiting(TimestampTz at);

#endif
