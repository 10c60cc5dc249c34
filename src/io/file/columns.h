/*
 * columns.h
 *		Decide the items' columns from the step and from what its files hold.
 */
#ifndef BX_FILE_COLUMNS_H
#define BX_FILE_COLUMNS_H

#include "format/name.h"
#include "io/file/input.h"
#include "io/offer.h"

typedef struct BxFileColumns
{
	const BxScope *scope;
	const BxFormatOptions *options;
	char *file_column; /* or NULL */

	/* What the step asks for, without the file's name. */
	List *offered; /* of BxColumn: the stated columns, the table's, or none */
	bool stated;
	List *generated; /* the names of the table's other columns */
	BxExpected expected;
	BxNames *index; /* of the expected names */

	/* What bx_file_choose_columns() makes of it. */
	List *chosen;
	TupleDesc read;	 /* the chosen columns */
	TupleDesc items; /* those and the file's name */
	bool whole_json;
} BxFileColumns;

extern BxFileColumns *bx_file_columns(const BxScope *scope, Jsonb *spec,
									  const BxFormatOptions *options);
extern void bx_file_choose_columns(BxFileColumns *columns, const BxContents *contents);

/* Is this the name of the column that gets the file's name? */
extern bool bx_file_is_file_column(const BxFileColumns *columns, const char *name);

/* Does the step write its items to a file? */
extern bool bx_file_is_export(const BxScope *scope);

/* The column on offer that a header's name or a key stands for, or NULL. */
extern BxColumn *bx_file_offered_column(const BxFileColumns *columns, const char *name);

#endif
