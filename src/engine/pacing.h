/*
 * pacing.h
 *		How large the next chunk is, and when it may begin.
 */
#ifndef BX_PACING_H
#define BX_PACING_H

#include "engine/turn.h"
#include "io/writer.h"

typedef struct BxPacing
{
	int fixed_size;	 /* or 0 */
	double rate;	 /* or 0 */
	double seconds;	 /* that an adaptive chunk should take */
	int least_items; /* as in BxWriter */
	int most_items;
	BxQuery *pause_when;
	TimestampTz lag_checked_at;
	int conflicts; /* of the unit's, those that have been acted on */
	int wary;	   /* chunks to go, since one met other transactions */
	int locking;   /* chunks to go that lock their rows */
} BxPacing;

/* These two need a transaction. */
extern BxQuery *bx_pacing_condition(BxScope *scope, const BxStep *step);
extern void bx_pacing_init(BxPacing *pacing, const BxTurn *turn, BxScope *scope);

/* Takes on what the writer asks of adaptive chunks. */
extern void bx_pacing_suit(BxPacing *pacing, const BxWriter *writer);

/* Returns how many items the next chunk may have, or sets turn->wait and returns 0. */
extern int bx_pacing_admit(BxPacing *pacing, BxTurn *turn);

/* Returns the adaptive size after a chunk that was given "limit" and read "count". */
extern int bx_pacing_learn(BxPacing *pacing, const BxTurn *turn, int limit, int count,
						   int subtransactions, TimestampTz began_at);

#endif
