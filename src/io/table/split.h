/*
 * split.h
 *		Choose how a source will be read, and cut it into partitions.
 */
#ifndef BX_TABLE_SPLIT_H
#define BX_TABLE_SPLIT_H

#include "io/table/source.h"

/* Adds the partitions, and sets source->least. */
extern void bx_source_split(BxSource *source, BxSplit *split);

#endif
