/*
 * flow.h
 *		A job's flow as a diagram, coloured by how far a run has come.
 */
#ifndef BX_CONSOLE_FLOW_H
#define BX_CONSOLE_FLOW_H

#include "console/request.h"

extern void bx_flow_show(BxRequest *request, const char *run_id, const char *job);

#endif
