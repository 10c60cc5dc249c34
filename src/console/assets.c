/*
 * assets.c
 *		The files in assets/, as strings.
 */
#include "console/assets.h"

const char bx_console_css[] = {
#embed "assets/console.css" suffix(, 0)
};

const char bx_console_js[] = {
#embed "assets/console.js" suffix(, 0)
};

const char bx_icon_svg[] = {
#embed "assets/icon.svg" suffix(, 0)
};
