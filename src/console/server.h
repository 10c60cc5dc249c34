/*
 * server.h
 *		Answer HTTP requests on the loopback address.
 */
#ifndef BX_CONSOLE_SERVER_H
#define BX_CONSOLE_SERVER_H

#include <stdbool.h>

extern bool bx_server_start(int port);
extern void bx_server_stop(void);

#endif
