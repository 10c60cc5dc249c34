/*
 * sample.h
 *		Compare pages by the members of their first items.
 */
#ifndef BX_HTTP_SAMPLE_H
#define BX_HTTP_SAMPLE_H

#include "io/http/page.h"

constexpr int BX_SAMPLE_ITEMS = 16;

typedef struct BxSample
{
	int count;
	Jsonb *items[BX_SAMPLE_ITEMS]; /* as bx_json_leaves() gives them */
} BxSample;

/* It belongs to the current memory context. */
extern BxSample bx_sample_take(const BxPage *page);

/*
 * Whether a member that tells the items apart, as an id would, has the same
 * values in both.  Of a single item, any member will do.
 */
extern bool bx_sample_resembles(const BxSample *one, const BxSample *other);

/* Whether "other" differs from a page only in members that also differ when that is asked again. */
extern bool bx_sample_repeats(const BxSample *other, const BxSample *page, const BxSample *again);

#endif
