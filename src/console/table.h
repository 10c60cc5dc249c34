/*
 * table.h
 *		Show rows as a table, whole or a page at a time.
 */
#ifndef BX_CONSOLE_TABLE_H
#define BX_CONSOLE_TABLE_H

#include "console/html.h"

/* SQL for a text of any size, cut to what a table can show. */
#define BX_EXCERPT(text)                                                                           \
	"(SELECT left(t, 4000) || CASE WHEN length(t) > 4000 THEN ' ...' ELSE '' END"                  \
	" FROM (SELECT " text " OFFSET 0) AS whole (t))"
#define BX_ERROR_EXCERPT BX_EXCERPT("error")

typedef struct BxTable
{
	const char *name;  /* its class and, if it is paged, the field that holds the offset */
	const char *head;  /* the cells of the heading */
	const char *row;   /* the markup of each row */
	const char *empty; /* what to say when there is none */
	bool folds;		   /* on a narrow screen, each row becomes a block */
} BxTable;

extern void bx_table(BxRequest *request, const BxTable *table, BxRow rows);
extern void bx_table_paged(BxRequest *request, const BxTable *table, const char *sql,
						   const char *subject, const char *link);

#endif
