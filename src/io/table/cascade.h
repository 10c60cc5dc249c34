/*
 * cascade.h
 *		Notice the rows that a delete reaches through a table's keys to itself.
 */
#ifndef BX_TABLE_CASCADE_H
#define BX_TABLE_CASCADE_H

#include "io/table/source.h"

typedef struct BxCascade BxCascade;

/* Raises an error if deleting from the source would cascade into a table that the step fills. */
extern void bx_cascade_check_targets(const BxSource *source);

/* NULL if no foreign key from the source to itself acts on a delete. */
extern BxCascade *bx_cascade_find(const BxSource *source);

/* A statement that runs this DELETE, and returns a row for each row deleted or reached. */
extern char *bx_cascade_statement(const BxCascade *cascade, const char *delete);

/* Raises the error for a move that has reached other rows.  "cascade" may be NULL. */
extern void bx_cascade_refuse(const BxSource *source, const BxCascade *cascade);

/* A running count of the rows that this session has deleted from the source, by any means. */
extern int64 bx_cascade_count_deleted(const BxSource *source);

#endif
