/*
 * loaded.h
 *		Remember how much of each file a job has loaded, for only_new.
 */
#ifndef BX_FILE_LOADED_H
#define BX_FILE_LOADED_H

#include "io/file/input.h"

/* Is any of the file new?  If so, sets where that starts. */
extern bool bx_loaded_is_new(const BxScope *scope, const BxPlace *place, Jsonb *spec, BxFile *file);

/* Raises an error if the file, mended before a restart, no longer starts with what was loaded. */
extern void bx_loaded_check(BxInput *input, const BxFile *file);

/* In the transaction of the chunk that got so far. */
extern void bx_loaded_record(const BxScope *scope, const BxPlace *place, const BxFile *file,
							 BxPosition position, bool complete);

#endif
