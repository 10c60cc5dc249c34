/*
 * output.h
 *		A file that is made in hidden parts, and takes its name when whole.
 */
#ifndef BX_FILE_OUTPUT_H
#define BX_FILE_OUTPUT_H

#include "io/file/path.h"

typedef struct BxOutput
{
	const BxScope *scope;
	const BxPlace *place;
	int writer; /* its number in the step */
	bool replace;
	const char *name;
	char *folder_name;
	const char *base_name;
	BxHandle *folder;
	char *unsaved; /* a part that no checkpoint knows, or NULL */
	MemoryContextCallback remover;
} BxOutput;

/* Opens the folder, in CurrentMemoryContext. */
extern BxOutput *bx_output_open(const BxScope *scope, const BxPlace *place, int writer,
								const char *name, bool replace);

/* Raises an error if the file could not take its name now. */
extern void bx_output_check_name(const BxOutput *output);

/*
 * Opens a partition's part, of which this many bytes have been committed, and
 * cuts it back to those.  With none, it is made.
 */
extern BxHandle *bx_output_part(const BxOutput *output, int partition, int64 size);

/* Has the part removed with the step, unless it is the only copy of consumed input. */
extern void bx_output_register(const BxOutput *output, int partition, bool has_rows);

/* Until that commits, has this turn's part removed with the turn, unless "unsaved" is cleared. */
extern void bx_output_remove_unless_saved(BxOutput *output);

extern void bx_output_remove(const BxOutput *output, int partition);

/* Makes a part, or the folder, durable. */
extern void bx_output_sync(const BxOutput *output, const BxHandle *handle);

/* Gives the first part the file's size and permissions.  Returns whether that changed it. */
extern bool bx_output_fit(const BxOutput *output, const BxHandle *whole, int64 size);

/* Gives the first part, which is now the whole file and durable, its name. */
extern void bx_output_publish(const BxOutput *output, int64 size);
extern bool bx_output_is_published(const BxOutput *output);

/* Raises the error in errno. */
extern void bx_output_fail(const BxOutput *output, const char *action);

#endif
