/*
 * fault.h
 *		Bad data as a return value, where PostgreSQL would raise an error.
 */
#ifndef BX_FORMAT_FAULT_H
#define BX_FORMAT_FAULT_H

#include "util/attempt.h"

/* Why a value or a record is bad.  The message includes the way out. */
typedef struct BxFault
{
	int sqlstate;
	char *message;
} BxFault;

/* Fills in the fault and returns false, for "return bx_fault_set(...)". */
extern bool bx_fault_set(BxFault *fault, int sqlstate, const char *format, ...)
	pg_attribute_printf(3, 4);
extern void bx_fault_raise(const BxFault *fault);

extern bool bx_fault_catch(BxAction action, void *arg, bool pure, BxFault *fault);
extern void bx_fault_shelter(BxAction action, void *arg);

/* Any bytes as valid text: those that are not are written as \xNN. */
extern char *bx_fault_printable(const char *bytes, int len);

#endif
