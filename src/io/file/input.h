/*
 * input.h
 *		One file, open for reading.
 */
#ifndef BX_FILE_INPUT_H
#define BX_FILE_INPUT_H

#include "format/header.h"
#include "io/file/path.h"
#include "io/file/plan.h"

typedef struct BxInput
{
	MemoryContext context; /* holds it all; a child of the context that it was opened in */
	const BxFormatOptions *options;
	BxHandle *handle;
	BxFile found; /* its name, and what it was like when opened */
	BxSource *source;
	BxHeader header;
} BxInput;

/* Notes what the file is like now.  With missing_ok, false if there is none. */
extern bool bx_input_identify(const BxPlace *place, BxFile *file, bool missing_ok);

extern BxInput *bx_input_open(const BxPlace *place, const BxFormatOptions *options,
							  const char *name);
extern void bx_input_read_header(BxInput *input, const BxExpected *expected);
extern void bx_input_close(BxInput *input);

/* Raises an error if the file is not, or no longer, the one that was planned. */
extern void bx_input_check(const BxInput *input, const BxFile *planned);

/*
 * Are the bytes at this offset those that were read from start up to end?  If
 * so, the source is left after them.
 */
extern bool bx_input_holds(BxInput *input, BxPosition where, BxPosition start, BxPosition end);

static inline bool
bx_input_next(BxInput *input)
{
	return bx_source_next(input->source, input->options->format->scan, &input->header.dialect);
}

/* Of the record scanned last. */
extern uint32 bx_input_record_checksum(const BxInput *input);

#endif
