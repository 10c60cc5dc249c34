/*
 * spelled.h
 *		Give text to an input function, once it can mean only one thing.
 */
#ifndef BX_FORMAT_SPELLED_H
#define BX_FORMAT_SPELLED_H

#include "format/convert.h"

/* These return false, with the fault, if the text is bad or has two readings. */
extern bool bx_spelled_read(BxConverter *converter, char *text, Datum *value, BxFault *fault);

/* Runs an action that makes a value of the converter's type out of this JSON. */
extern bool bx_spelled_populate(BxConverter *converter, const char *json, int len, BxAction action,
								void *arg, BxFault *fault);

#endif
