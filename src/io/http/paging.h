/*
 * paging.h
 *		How a service's pages are asked for, and which follows which.
 */
#ifndef BX_HTTP_PAGING_H
#define BX_HTTP_PAGING_H

#include "io/http/page.h"
#include "util/json.h"

typedef enum BxPagingKind
{
	BX_PAGING_OFFSET,
	BX_PAGING_PAGE,
	BX_PAGING_CURSOR,
	BX_PAGING_LINK,
	BX_PAGING_NONE,
} BxPagingKind;

typedef struct BxPaging
{
	const BxEndpoint *endpoint;
	BxPagingKind kind;
	bool consumes;
	const char *target; /* the caller sets it: the URL's own, filled in */
	const char *body;	/* or NULL */
	const char *param;	/* the field for the offset, page or cursor; or NULL */
	const char *size_param;
	bool size_stated;
	int page_size;
	bool first_stated;
	int64 first;
	BxJsonPath items_path;
	BxJsonPath next_path;

	uint64 *recent;	 /* digests of cursors or links that were followed */
	int empty_pages; /* in a row, up to the last that was followed */
} BxPaging;

/* Whether pages are asked for by a number, so that the next ones can be guessed. */
static inline bool
bx_paging_counts(const BxPaging *paging)
{
	return paging->kind == BX_PAGING_OFFSET || paging->kind == BX_PAGING_PAGE;
}

extern BxPaging *bx_paging_create(BxEndpoint *endpoint, Jsonb *spec);

/* The place of the first page, given the URL's target. */
extern BxPageMark bx_paging_start(const BxPaging *paging, const char *target);

/* The request for the page at this place.  It belongs to the current memory context. */
extern BxRequest bx_paging_request(const BxPaging *paging, const BxPageMark *place);

/* The place after a page of so many items, where numbers alone decide that. */
extern BxPageMark bx_paging_step(const BxPaging *paging, const BxPageMark *place, int count);

/* Sets "next" or "last" in a page that has been parsed.  Raises if the service is in a loop. */
extern void bx_paging_follow(BxPaging *paging, BxPage *page);

/* What a page lacks, as a phrase, if it has no place at all for a cursor or link.  Else NULL. */
extern const char *bx_paging_lack(const BxPaging *paging, const BxPage *page);

/* Raises the error that a page is of no use, as "problem" goes on to say. */
extern void bx_paging_refuse(const BxPaging *paging, const BxPage *page, const char *problem,
							 const char *hint);

/* Raises the error that the service ignores paging, as this sign shows. */
extern void bx_paging_refuse_ignored(const BxPaging *paging, const BxPage *page, const char *sign);

/* Lets pages be followed a second time. */
extern void bx_paging_forget(BxPaging *paging);

extern void bx_mark_save(const BxPageMark *place, BxJsonBuilder *position);
extern BxPageMark bx_mark_load(Jsonb *position);

#endif
