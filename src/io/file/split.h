/*
 * split.h
 *		Choose the files that a step reads, and share them out.
 */
#ifndef BX_FILE_SPLIT_H
#define BX_FILE_SPLIT_H

#include "io/file/input.h"

typedef struct BxSelection
{
	bool only_new;
	bool skip_missing;
	int64 min_age; /* in milliseconds */
} BxSelection;

extern BxSelection bx_split_selection(Jsonb *spec);

/* The files to read, as a list of BxFile in name order. */
extern List *bx_split_select(const BxScope *scope, const BxPlace *place, Jsonb *spec);

/* With "whole", no file is cut. */
extern void bx_split_share(const BxPlace *place, const BxFormatOptions *options, List *files,
						   int workers, bool whole, BxSplit *split);

#endif
