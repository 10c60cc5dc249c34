/*
 * codec.h
 *		Rows as bytes that outlast settings, dumps and upgrades.
 */
#ifndef BX_TABLE_CODEC_H
#define BX_TABLE_CODEC_H

#include "lib/stringinfo.h"

#include "query/items.h"

typedef struct BxCodec BxCodec;

/* Refuses columns whose values could not be read back. */
extern void bx_codec_check_columns(TupleDesc desc);

extern BxCodec *bx_codec_create(TupleDesc desc);

/* Stands for the format and the columns.  Keep it with the bytes, and check it before decoding. */
extern uint32 bx_codec_signature(const BxCodec *codec);
extern void bx_codec_check(const BxCodec *codec, uint32 signature);

/* Whether it converts values, under settings that take time to put in place for each call. */
extern bool bx_codec_converts(const BxCodec *codec);

/* Appends "count" rows, laid out as in BxItems.  Each takes a multiple of MAXIMUM_ALIGNOF. */
extern void bx_codec_encode(BxCodec *codec, const Datum *values, const bool *nulls, int count,
							StringInfo out);

/* The length of the encoded row that begins here. */
extern Size bx_codec_length(const char *row);

/* The same, with its values decompressed. */
extern Size bx_codec_full_size(const char *row);

/* The values may point into "rows", which must be aligned. */
extern void bx_codec_decode(BxCodec *codec, char *rows, int count, Datum *values, bool *nulls);

#endif
