/*
 * page.h
 *		One answer of a paged service, and the items in it.
 */
#ifndef BX_HTTP_PAGE_H
#define BX_HTTP_PAGE_H

#include "io/http/request.h"
#include "io/http/slice.h"

/* Where a page is, and enough about those before it to tell that a service is in a loop. */
typedef struct BxPageMark
{
	int64 number; /* the pages before it */
	int64 at;	  /* its offset, or its number at the service */
	char *token;  /* its cursor, or the target of its link; or NULL */

	uint64 first_digest;
	uint64 last_digest;
	int repeats;   /* how many pages in a row have had the last digest, after the first */
	uint64 anchor; /* the digest of an earlier token */
	bool listed;   /* an earlier page had its items in an array */
} BxPageMark;

typedef struct BxPage
{
	BxRequest request; /* first; its memory context holds the page */
	BxPageMark place;
	bool answered;
	bool stashed; /* it was read back from the step's staged data */

	/* Set when it is parsed. */
	BxSlice *items;
	int count;
	Jsonb *envelope;  /* the answer, perhaps without its items; or NULL */
	Jsonb *at_next;	  /* what is at next_path, or NULL */
	uint64 digest;	  /* of the items, in any order */
	bool listed;	  /* they were in an array */
	bool wrapped;	  /* its one item looks like a wrapper around the real ones */
	ErrorData *error; /* why it is of no use; then it counts as one item */

	/* Set when it is followed. */
	BxPageMark next;
	bool last;
} BxPage;

typedef struct BxJsonPath
{
	const char *text; /* NULL if the option is not given */
	Datum compiled;
	bool plural; /* it may have any number of matches */
	bool lax;	 /* it need not be there */
	bool plain;	 /* it is no more than a key after a key */
	List *keys;
} BxJsonPath;

extern BxJsonPath bx_jsonpath_option(Jsonb *spec, const char *option);

/* Finds the items in an accepted answer, and the way to the next page. */
extern void bx_page_parse(BxPage *page, const BxEndpoint *endpoint, const BxJsonPath *items_path,
						  const BxJsonPath *next_path);

#endif
