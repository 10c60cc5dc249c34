/*
 * databases.h
 *		The launcher's round of the databases.
 */
#ifndef BX_DATABASES_H
#define BX_DATABASES_H

#include "datatype/timestamp.h"

/* Asks for the next scouts, if any are due, and returns when to call again at the latest. */
extern TimestampTz bx_databases_scout(void);

/* Whether a database takes connections.  One that is closed is scouted when it opens. */
extern bool bx_databases_check(Oid database);

#endif
