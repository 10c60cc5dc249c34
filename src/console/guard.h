/*
 * guard.h
 *		Decide whether a request comes from the person who started the console.
 */
#ifndef BX_CONSOLE_GUARD_H
#define BX_CONSOLE_GUARD_H

#include <microhttpd.h>
#include <stdbool.h>

constexpr int BX_TOKEN_LENGTH = 32;

extern bool bx_guard_make_token(char token[BX_TOKEN_LENGTH + 1]);
extern const char *bx_guard_refusal(struct MHD_Connection *connection, const char *token,
									bool changing);

#endif
