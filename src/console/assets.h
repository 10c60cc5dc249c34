/*
 * assets.h
 *		The files in assets/, as strings.
 */
#ifndef BX_CONSOLE_ASSETS_H
#define BX_CONSOLE_ASSETS_H

extern const char bx_console_css[];
extern const char bx_console_js[];
extern const char bx_icon_svg[];

#endif
