/*
 * steps.h
 *		The steps of a run: their progress, and a timeline.
 */
#ifndef BX_CONSOLE_STEPS_H
#define BX_CONSOLE_STEPS_H

#include "console/request.h"

extern void bx_steps_show(BxRequest *request, const char *run_id);

#endif
