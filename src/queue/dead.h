/*
 * dead.h
 *		Deal with messages that are out of attempts.
 */
#ifndef BX_DEAD_H
#define BX_DEAD_H

#include "queue/cursor.h"

/* These act on one dead message or, if "id" is NULL, on all.  They return how many. */
extern int64 bx_dead_revive(BxCursor *cursor, const int64 *id);
extern int64 bx_dead_discard(BxCursor *cursor, const int64 *id);

#endif
