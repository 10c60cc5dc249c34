/*
 * processor.h
 *		A step's processor: a SELECT over the chunk.
 */
#ifndef BX_PROCESSOR_H
#define BX_PROCESSOR_H

#include "query/query.h"

typedef struct BxProcessor BxProcessor;

/*
 * Refuses a processor whose result would depend on where chunks fall.  When
 * env->items is NULL the items' columns are not known yet: it checks what it
 * can, and returns NULL.
 */
extern BxProcessor *bx_processor_create(const char *sql, const BxQueryEnv *env);

extern TupleDesc bx_processor_columns(const BxProcessor *processor);
extern BxInputs bx_processor_inputs(const BxProcessor *processor);

/* The output, in the current memory context, in the items' order and with exact origins. */
extern BxItems *bx_processor_run(BxProcessor *processor, const BxItems *items);

#endif
