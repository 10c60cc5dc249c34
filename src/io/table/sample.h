/*
 * sample.h
 *		Learn cheaply how a source's keys are spread.
 */
#ifndef BX_TABLE_SAMPLE_H
#define BX_TABLE_SAMPLE_H

#include "io/table/source.h"

typedef struct BxSample
{
	BxItems *keys;	/* in order, each standing for about as many rows */
	double rows;	/* in the whole source, by estimate */
	bool scattered; /* most rows are stored far from the next in the key's order */
} BxSample;

/* From a few of a table's pages. */
extern BxSample bx_sample_pages(BxSource *source);

/* From every row of any source. */
extern BxSample bx_sample_rows(BxSource *source);

/* The table that a view's or query's key comes from, as a source with that key, or NULL. */
extern BxSource *bx_sample_key_table(BxSource *source);

#endif
