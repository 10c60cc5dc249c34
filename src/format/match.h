/*
 * match.h
 *		Look for a few characters, many bytes at a time.
 *
 * Where a function takes an end, it reads whole blocks, so BX_MATCH_PADDING bytes
 * past that must be there, whatever they hold.  With a length it reads no more.
 */
#ifndef BX_FORMAT_MATCH_H
#define BX_FORMAT_MATCH_H

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "port/pg_bitutils.h"

constexpr int BX_MATCH_BLOCK = 16;
constexpr int BX_MATCH_PADDING = 32;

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

#define BX_EACH_BYTE(c) (UINT64CONST(0x0101010101010101) * (unsigned char) (c))

/* Eight bytes of the text.  The last eight overlap those before, or are made up with digits. */
static inline uint64
bx_match_word(const char *text, int len, int offset)
{
	uint64 word = BX_EACH_BYTE('0');

	if (likely(len >= (int) sizeof(word)))
		memcpy(&word, text + Min(offset, len - (int) sizeof(word)), sizeof(word));
	else
		for (int i = 0; i < len; i++)
			word = word << BITS_PER_BYTE | (unsigned char) text[i];
	return word;
}

static inline bool
bx_match_is_ascii(const char *text, int len)
{
	uint64 bits = 0;

	for (int offset = 0; offset < len; offset += sizeof(bits))
		bits |= bx_match_word(text, len, offset);
	return (bits & BX_EACH_BYTE(HIGHBIT)) == 0;
}

/* Is the text free of control characters, and of a and b, which are ASCII but not digits? */
static inline bool
bx_match_is_plain(const char *text, int len, char a, char b)
{
	uint64 borrows = 0;

	/* Taking n from a byte below n sets a high bit that was clear. */
	for (int offset = 0; offset < len; offset += sizeof(borrows))
	{
		uint64 word = bx_match_word(text, len, offset);

		borrows |=
			~word & ((word - BX_EACH_BYTE(' ')) | ((word ^ BX_EACH_BYTE(a)) - BX_EACH_BYTE(1)) |
					 ((word ^ BX_EACH_BYTE(b)) - BX_EACH_BYTE(1)));
	}
	return (borrows & BX_EACH_BYTE(HIGHBIT)) == 0;
}

#endif
