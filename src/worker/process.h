/*
 * process.h
 *		What the background processes have in common.
 */
#ifndef BX_PROCESS_H
#define BX_PROCESS_H

extern PGDLLEXPORT void bx_launcher_main(Datum arg);
extern PGDLLEXPORT void bx_scout_main(Datum slot);
extern PGDLLEXPORT void bx_worker_main(Datum slot);

/* Sets up signals, and returns a memory context to work in. */
extern MemoryContext bx_process_start(void);

/* For a worker or scout: takes its slot and connects, or ends the process. */
extern void bx_process_connect(Datum slot);

#endif
