/*
 * memory.h
 *		Allocation that cannot fail, and text that grows.
 */
#ifndef BX_CONSOLE_MEMORY_H
#define BX_CONSOLE_MEMORY_H

#include <stdio.h>

#define lengthof(array) (sizeof(array) / sizeof((array)[0]))

/* Written through "stream".  It must stay where it is until it is closed. */
typedef struct BxText
{
	FILE *stream;
	char *data;
	size_t size;
} BxText;

extern void *bx_allocated(void *pointer);
extern FILE *bx_text_open(BxText *text);
extern char *bx_text_close(BxText *text);

#endif
