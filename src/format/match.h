/*
 * match.h
 *		Look for a few characters, sixteen bytes at a time.
 *
 * The bytes are read in whole blocks, so BX_MATCH_PADDING bytes past the end
 * of the text must be there to read, whatever they hold.
 */
#ifndef BX_FORMAT_MATCH_H
#define BX_FORMAT_MATCH_H

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "port/pg_bitutils.h"

#define BX_MATCH_BLOCK 16
#define BX_MATCH_PADDING 32

/* A bit for each byte of the block at p that is a, b, CR or LF. */
static inline uint32
bx_match_block(const char *p, char a, char b)
{
#ifdef __SSE2__
	__m128i block = _mm_loadu_si128((const __m128i *) p);
	__m128i marks = _mm_or_si128(_mm_cmpeq_epi8(block, _mm_set1_epi8(a)),
								 _mm_cmpeq_epi8(block, _mm_set1_epi8(b)));
	__m128i ends = _mm_or_si128(_mm_cmpeq_epi8(block, _mm_set1_epi8('\n')),
								_mm_cmpeq_epi8(block, _mm_set1_epi8('\r')));

	return _mm_movemask_epi8(_mm_or_si128(marks, ends));
#else
	uint32 bits = 0;

	for (int i = 0; i < BX_MATCH_BLOCK; i++)
		bits |= (uint32) ((p[i] == a) | (p[i] == b) | (p[i] == '\n') | (p[i] == '\r')) << i;
	return bits;
#endif
}

/* The first a, b, CR or LF from p on, or else end. */
static inline const char *
bx_match_next(const char *p, const char *end, char a, char b)
{
	for (; p < end; p += BX_MATCH_BLOCK)
	{
		uint32 bits = bx_match_block(p, a, b);

		if (bits != 0)
			return Min(p + pg_rightmost_one_pos32(bits), end);
	}
	return end;
}

static inline const char *
bx_match_line_end(const char *p, const char *end)
{
	return bx_match_next(p, end, '\n', '\r');
}

/* Is this the last byte of a line end? */
static inline bool
bx_match_ends_line(const char *p, const char *end)
{
	return *p == '\n' || (*p == '\r' && (p + 1 == end || p[1] != '\n'));
}

#endif
