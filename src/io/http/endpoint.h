/*
 * endpoint.h
 *		Where a reader's or writer's requests go, and what they all carry.
 */
#ifndef BX_HTTP_ENDPOINT_H
#define BX_HTTP_ENDPOINT_H

#include "io/scope.h"
#include "io/server.h"

constexpr int BX_MAX_CONCURRENCY = 256;

typedef struct BxEndpoint
{
	BxScope *scope;
	BxService service;
	const char *method;
	const char *root;	  /* no request goes to a URL that does not begin with it */
	const char *template; /* of the target, with its placeholders */
	List *headers;		  /* of "Name: value" */

	int64 timeout; /* in milliseconds */
	double rate;   /* or 0 */
	int concurrency;

	List *secrets;		/* the texts to hide when an answer is quoted */
	List *shown_fields; /* the query fields whose values are no secret */
} BxEndpoint;

/* Checks options and privileges.  The first of the methods, which end with NULL, is the default. */
extern BxEndpoint *bx_endpoint_create(BxScope *scope, Jsonb *spec, const char *const *methods);

/* Gives the value of a placeholder.  NULL is an error. */
typedef const char *(*BxLookup)(const char *name, void *arg);

/* A BxLookup of the run's values; its argument is the scope. */
extern const char *bx_endpoint_run_value(const char *name, void *arg);

/* Fills in the template.  A value that would change the path is an error of class 22. */
extern char *bx_endpoint_target(const BxEndpoint *endpoint, BxLookup lookup, void *arg);

/* The URL to ask for.  Only this holds the user mapping's query fields, so it must not be kept. */
extern char *bx_endpoint_url(const BxEndpoint *endpoint, const char *target);

/* The line of the header with this name, or NULL. */
extern char *bx_endpoint_header(const BxEndpoint *endpoint, const char *name);

/* The target that a redirect or a link in the answer to "from" leads to, or NULL if outside. */
extern char *bx_endpoint_follow(const BxEndpoint *endpoint, const char *from,
								const char *reference);

#endif
