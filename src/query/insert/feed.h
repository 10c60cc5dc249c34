/*
 * feed.h
 *		Stand between an INSERT and its rows.
 */
#ifndef BX_INSERT_FEED_H
#define BX_INSERT_FEED_H

#include "query/insert/insert.h"
#include "query/steer.h"

/* How often rows have met conflicts of late.  It lasts from chunk to chunk. */
typedef struct BxCaution
{
	int doubt;
	int group_rows;
	int misses; /* probes that found nothing to pass over */
} BxCaution;

#define BX_CAUTION_AT_FIRST ((BxCaution) {48, 16, 0})

typedef struct BxFeed
{
	BxOnConflict on_conflict;
	const BxItems *rows;
	BxInsertReject reject;
	BxCaution *caution;

	bool attached; /* else the plan was not of the kind, and the next two say nothing */
	bool *stored;  /* for each row; preset to false */
	int count;
} BxFeed;

/* A BxSteer, whose argument is a BxFeed. */
extern void bx_feed_attach(QueryDesc *desc, BxScan *scan, void *arg);

#endif
