/*
 * envelope.h
 *		What an answer says about other pages, beside its items.
 */
#ifndef BX_HTTP_ENVELOPE_H
#define BX_HTTP_ENVELOPE_H

#include "utils/jsonb.h"

/* Each is the JSON path of such a member, or NULL. */
typedef struct BxClues
{
	char *more;	   /* a flag that more pages follow */
	char *no_more; /* a flag that none does */
	char *earlier; /* a flag that this page is not the first */
	char *next;	   /* a value whose name says that it leads to the next page */
	char *cursor;  /* a value that may do so, or may be any other cursor */
	char *cursor_value;
} BxClues;

/* Whether a JSON path ends in a name that says so. */
extern bool bx_envelope_names_next(const char *path);

/* The envelope may be NULL. */
extern BxClues bx_envelope_clues(Jsonb *envelope);

#endif
