/*
 * encoder.h
 *		Turn rows of typed values into a file's records.
 */
#ifndef BX_FORMAT_ENCODER_H
#define BX_FORMAT_ENCODER_H

#include "access/tupdesc.h"
#include "lib/stringinfo.h"

#include "format/format.h"

typedef struct BxEncoder BxEncoder;

/* It lives in CurrentMemoryContext.  Raises if the format cannot hold these columns. */
extern BxEncoder *bx_encoder_create(const BxFormatOptions *options, TupleDesc columns);

/*
 * All of these append text in the server's encoding.  A file is its opening,
 * then rows with the separator between any two, then its closing.
 */
extern void bx_encoder_opening(BxEncoder *encoder, StringInfo out);
extern void bx_encoder_row(BxEncoder *encoder, const Datum *values, const bool *nulls,
						   StringInfo out);
extern const char *bx_encoder_separator(const BxFormatOptions *options);
extern void bx_encoder_closing(const BxFormatOptions *options, StringInfo out);

#endif
