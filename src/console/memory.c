/*
 * memory.c
 *		Allocation that cannot fail, and text that grows.
 *
 * As in PostgreSQL's own client programs, running out of memory is fatal.
 */
#include "console/memory.h"

#include <stdlib.h>

/* Pass on what an allocating function returned. */
void *
bx_allocated(void *pointer)
{
	if (pointer == nullptr)
	{
		fputs("batchx-console: out of memory\n", stderr);
		exit(EXIT_FAILURE);
	}
	return pointer;
}

FILE *
bx_text_open(BxText *text)
{
	text->stream = bx_allocated(open_memstream(&text->data, &text->size));
	return text->stream;
}

/* Returns what was written, for the caller to free. */
char *
bx_text_close(BxText *text)
{
	return bx_allocated(fclose(text->stream) == 0 ? text->data : nullptr);
}
