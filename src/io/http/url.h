/*
 * url.h
 *		Take URLs apart, put values into them, and keep them inside a service.
 *
 * A URL is held as a "root", which has no slash at its end, and a "target":
 * the rest, which is empty or begins with a slash or a question mark.
 */
#ifndef BX_HTTP_URL_H
#define BX_HTTP_URL_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

typedef struct BxUrl
{
	char *origin; /* scheme, host and port, always spelled the same way */
	char *path;
	char *query; /* these three may be NULL */
	char *user;
	char *password;
} BxUrl;

/* "base" may be NULL.  Returns NULL if it is an http or https URL, else what is wrong. */
extern const char *bx_url_parse(const char *base, const char *reference, BxUrl *url);

/* The target of a URL, or NULL if it is not under the root. */
extern char *bx_url_target(const char *root, const BxUrl *url);

/* Whether a segment of the path is "." or "..", to a server that decodes it or as it stands. */
extern bool bx_url_climbs(const char *target, bool decoded);

/* Appends a value, so that none of its characters has a meaning. */
extern void bx_url_append_value(StringInfo out, const char *value);

/* Encodes only the characters that no URL may hold. */
extern char *bx_url_tidy(const char *text);

extern char *bx_url_decode(const char *text);

/* The fields of a target's query, as a list of "name=value" that are still encoded. */
extern List *bx_url_fields(const char *target);

/* What follows a field's "=", or all of a field that has none. */
extern const char *bx_url_field_value(const char *field);

/* The value of the field with this name, still encoded; or NULL. */
extern const char *bx_url_field(const char *target, const char *name);

/* Adds a field to the query, in place of any with that name. */
extern char *bx_url_set_field(const char *target, const char *name, const char *value);

/* Hides the values in the query, except those of the fields listed. */
extern char *bx_url_mask(const char *target, List *shown);

#endif
