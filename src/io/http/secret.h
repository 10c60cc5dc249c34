/*
 * secret.h
 *		Keep credentials out of what is quoted from a service.
 */
#ifndef BX_HTTP_SECRET_H
#define BX_HTTP_SECRET_H

#include "nodes/pg_list.h"

/* Adds a secret, which may be NULL, in each spelling that a service might repeat. */
extern List *bx_secret_add(List *secrets, const char *secret);

/* The start of some bytes, as one line of valid text with the secrets hidden. */
extern char *bx_secret_excerpt(List *secrets, const char *bytes, size_t length);

/* The credentials of basic authentication.  Either part may be NULL. */
extern char *bx_secret_basic(const char *user, const char *password);

#endif
