/*
 * shared.h
 *		Shared memory that is made on first use, and the settings.
 *
 * It holds hints only, and a crash empties it.  Without preloading it comes
 * out of the server's small spare allowance, so every struct is small.
 */
#ifndef BX_SHARED_H
#define BX_SHARED_H

#include "storage/lwlock.h"

/* What all the structs together may take. */
constexpr Size BX_SHARED_BYTES = (Size) 96 * 1024;

/* Finds a struct, or makes it, zeroes it and calls "init", which may be NULL. */
extern void *bx_shared_struct(const char *name, Size size, void (*init)(void *));

/* For "init". */
extern void bx_shared_init_lock(LWLock *lock);

/* For a background process: reads the configuration again if asked to, and returns bx_enabled. */
extern bool bx_is_enabled(void);

extern bool bx_enabled;
extern int bx_max_workers;
extern int bx_history;
extern int bx_lock_timeout;

#endif
