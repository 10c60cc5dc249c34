/*
 * slice.h
 *		Cut a JSON array into the texts of its elements.
 */
#ifndef BX_HTTP_SLICE_H
#define BX_HTTP_SLICE_H

#include "common/hashfn.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

typedef struct BxSlice
{
	const char *text;
	int length;
} BxSlice;

typedef struct BxSlices
{
	BxSlice array;
	BxSlice *elements;
	int count;
} BxSlices;

static inline BxSlice
bx_slice_of(const char *text)
{
	return (BxSlice) {text, (int) strlen(text)};
}

/* Digests are stored, in positions and in staged data. */
static inline uint64
bx_slice_digest(BxSlice slice, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) slice.text, slice.length, seed);
}

/*
 * Finds the array that these keys lead to.  Returns false if the text is not
 * JSON or there is none, and also if it spells one of the keys with an escape.
 */
extern bool bx_slice_array(const char *json, int length, List *keys, BxSlices *slices);

/* The text as jsonb, or NULL if that cannot hold it. */
extern Jsonb *bx_slice_parse(BxSlice slice);

#endif
