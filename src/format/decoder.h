/*
 * decoder.h
 *		Turn a file's records into rows of typed values.
 */
#ifndef BX_FORMAT_DECODER_H
#define BX_FORMAT_DECODER_H

#include "format/header.h"
#include "format/object.h"

typedef enum BxDecoded
{
	BX_DECODED_ROW,
	BX_DECODED_EMPTY, /* a row that holds nothing */
	BX_DECODED_MALFORMED,
	BX_DECODED_BAD_VALUE
} BxDecoded;

typedef struct BxDecoder BxDecoder;

/*
 * A decoder for these columns, in CurrentMemoryContext.  With whole_json, the
 * one column takes each JSON record whole.
 */
extern BxDecoder *bx_decoder_create(const BxFormatOptions *options, TupleDesc columns,
									bool whole_json, BxArena *arena);

/* Take the records that follow this header.  Without names, fields go by position. */
extern void bx_decoder_bind(BxDecoder *decoder, BxSource *source, const BxHeader *header);

/* Decode the record that the source scanned last. */
extern BxDecoded bx_decoder_row(BxDecoder *decoder, Datum *values, bool *nulls, BxFault *fault);

/* The text of a column's field in a record with a bad value, or NULL. */
extern char *bx_decoder_text(const BxDecoder *decoder, int column);

/* Had that record no field or key for this column? */
extern bool bx_decoder_lacks(const BxDecoder *decoder, int column);

/* The names in a header, and the JSON keys seen so far, that match no column. */
extern List *bx_decoder_extra_fields(const BxDecoder *decoder, const BxHeader *header);
extern List *bx_decoder_extra_keys(const BxDecoder *decoder);

/* Is it as fast without bx_fault_shelter()? */
extern bool bx_decoder_is_pure(const BxDecoder *decoder);

#endif
