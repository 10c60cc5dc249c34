/*
 * html.h
 *		Fill in markup with values, always escaped.
 *
 * Markup is a string constant with these placeholders:
 *
 *		{name}			a column of the row
 *		{$name}			a field of the request
 *		{name:format}	either, as a url part, count, duration or time
 *		{?name}...{/}	only if it is neither null nor false
 *		{!name}...{/}	only if it is
 *		{@}				the query string that every link begins with
 */
#ifndef BX_CONSOLE_HTML_H
#define BX_CONSOLE_HTML_H

#include "console/database.h"

extern void bx_html(BxRequest *request, BxRow row, const char *markup);
extern void bx_html_each(BxRequest *request, BxRow rows, const char *markup);
extern void bx_html_text(BxRequest *request, const char *text);
extern void bx_html_duration(BxRequest *request, double seconds);
extern void bx_html_count(BxRequest *request, double count);

#endif
