/*
 * bulk.h
 *		Store an INSERT's rows a group at a time.
 *
 * The calls are route and add for each row of a group; store; and then next
 * and finish for each row again.
 */
#ifndef BX_INSERT_BULK_H
#define BX_INSERT_BULK_H

#include "nodes/execnodes.h"

constexpr int BX_BULK_ROWS = 4096;

/* A table or a partition. */
typedef struct BxBulkTable
{
	ResultRelInfo *info;
	bool allowed;
	bool on_trial;			/* a conflict is reported, not raised */
	TupleTableSlot *given;	/* a row to be checked */
	TupleTableSlot *stored; /* the row last finished */
	struct BxProbe *probe;	/* made by the caller, if it needs one */
	int first;				/* its rows in the group, or -1 */
	int last;
} BxBulkTable;

typedef struct BxBulkRow
{
	HeapTuple tuple;
	BxBulkTable *table;
	int row;
	int next; /* of the same table, or -1 */
} BxBulkRow;

typedef struct BxBulk BxBulk;

/* NULL if the statement does not allow it.  "rows" is how many there will be, at most. */
extern BxBulk *bx_bulk_begin(ModifyTableState *modify, int rows, bool report_conflicts);

/* Where the row goes, or NULL if that table does not allow it. */
extern BxBulkTable *bx_bulk_route(BxBulk *bulk, TupleTableSlot *slot);

/* The row in the table's own form, with generated columns.  Raises if a check fails. */
extern TupleTableSlot *bx_bulk_check(BxBulk *bulk, BxBulkTable *table, TupleTableSlot *slot);

/* Checks the row, and returns the size of the group; BX_BULK_ROWS if it can take no more. */
extern int bx_bulk_add(BxBulk *bulk, BxBulkTable *table, TupleTableSlot *slot, int row);

/* Puts the group into the tables, but not yet into their indexes.  False if it is empty. */
extern bool bx_bulk_store(BxBulk *bulk);

/* The next row to finish.  After the last it returns NULL, and a new group begins. */
extern const BxBulkRow *bx_bulk_next(BxBulk *bulk);

/* Indexes the row and queues its triggers.  If it may conflict, deletes it and returns false. */
extern bool bx_bulk_finish(BxBulk *bulk, const BxBulkRow *row);

/* A row that was just deleted so, with the columns of the statement's own target. */
extern TupleTableSlot *bx_bulk_as_given(BxBulk *bulk, const BxBulkRow *row);

extern void bx_bulk_end(BxBulk *bulk);

#endif
