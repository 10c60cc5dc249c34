/*
 * resume.h
 *		Fit a step's checkpoints to files that have changed.
 */
#ifndef BX_FILE_RESUME_H
#define BX_FILE_RESUME_H

#include "io/file/input.h"

/* Raises an error if anything that was read has changed; else updates the split. */
extern void bx_resume_files(const BxPlace *place, const BxFormatOptions *options,
							const BxExpected *expected, BxSplit *split);

#endif
