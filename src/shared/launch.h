/*
 * launch.h
 *		Ask the postmaster for background processes.
 */
#ifndef BX_LAUNCH_H
#define BX_LAUNCH_H

#include "postmaster/bgworker.h"

/* A process of this library, which is not restarted. */
extern BackgroundWorker bx_launch_describe(const char *type, const char *function);

/* While the library is being preloaded. */
extern void bx_launch_launcher_at_boot(void);

/* Has the launcher started unless it is running, or no work may run on this server. */
extern void bx_launch_launcher(void);

#endif
