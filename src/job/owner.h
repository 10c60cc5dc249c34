/*
 * owner.h
 *		Take on a job's owner and settings.
 */
#ifndef BX_OWNER_H
#define BX_OWNER_H

#include "utils/guc.h"
#include "utils/jsonb.h"

/* The settings that a job keeps: this session's, overlaid with "extra", which may be NULL. */
extern Jsonb *bx_settings_capture(Jsonb *extra);

extern void bx_settings_apply(Jsonb *settings, GucAction action);

typedef struct BxCaller
{
	Oid user;
	int security;
	int nest_level;
} BxCaller;

/*
 * Until bx_owner_leave() or an error, a caller's session acts as the owner,
 * under the restrictions with which VACUUM runs an index's functions.
 */
extern BxCaller bx_owner_enter(Oid owner, Jsonb *settings);
extern void bx_owner_leave(BxCaller caller);

/* Why no worker can connect to this database as that role, or NULL. */
extern ErrorData *bx_owner_unfit(Oid owner);

#endif
