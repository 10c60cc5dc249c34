/*
 * staged.h
 *		What a reader or writer keeps for as long as its step is unfinished.
 *
 * All of it is freed when the step completes or is started afresh, or its run
 * is abandoned, purged or dropped.  What is "precious" is the only copy of
 * consumed input, and is not freed from an unfinished step without "force".
 * Staged data goes through dumps and upgrades, so it must be portable.
 */
#ifndef BX_STAGED_H
#define BX_STAGED_H

#include "nodes/pg_list.h"

/* Whose data it is. */
typedef struct BxShelf
{
	int64 step_id;
	int part;	   /* which of the step's readers and writers */
	int partition; /* or BX_ALL_PARTITIONS, for what they share */
} BxShelf;

constexpr int BX_ALL_PARTITIONS = -1;

typedef struct BxStaged
{
	int64 seq;
	bytea *data;
	bool effect; /* it tells of something that may have happened outside the database */
} BxStaged;

/* Adds an entry, or replaces the one with this number. */
extern void bx_staged_put(const BxShelf *shelf, int64 seq, const bytea *data, bool precious);

/* Registers a scratch file, which is removed when the entry is freed with its step. */
extern void bx_staged_put_file(const BxShelf *shelf, int64 seq, const char *path, bool precious);

/* Up to "limit" BxStaged in order, from number "first" on. */
extern List *bx_staged_get(const BxShelf *shelf, int64 first, int limit);

/* Deletes the entries numbered "first" to "last". */
extern void bx_staged_delete(const BxShelf *shelf, int64 first, int64 last);

/* The same for many entries, none precious, in one statement.  They come in any order. */
extern void bx_staged_put_many(const BxShelf *shelf, const BxStaged *entries, int count);
extern List *bx_staged_get_many(const BxShelf *shelf, const int64 *seqs, int count);
extern void bx_staged_delete_many(const BxShelf *shelf, const int64 *seqs, int count);

extern bool bx_staged_exists(int64 step_id);
extern bool bx_staged_is_precious(int64 step_id);

/* Whether anything is precious or an effect, so that starting afresh would lose or repeat it. */
extern bool bx_staged_is_progress(int64 step_id);

extern void bx_staged_free(int64 step_id);
extern void bx_staged_free_steps(Datum step_ids); /* a bigint[] */

#endif
