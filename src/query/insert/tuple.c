#include "postgres.h"

#include "access/htup_details.h"
#include "utils/memutils.h"

#include "query/insert/tuple.h"

void
bx_tuples_init(BxTuples *tuples)
{
	tuples->context = AllocSetContextCreate(CurrentMemoryContext, "batchx tuples", ALLOCSET_DEFAULT_SIZES);
}

void
bx_tuples_reset(BxTuples *tuples)
{
	MemoryContextReset(tuples->context);
	tuples->bytes = 0;
}

HeapTuple
bx_tuples_form(BxTuples *tuples, TupleDesc desc, Datum *values, bool *nulls)
{
	MemoryContext caller = MemoryContextSwitchTo(tuples->context);
	HeapTuple tuple = heap_form_tuple(desc, values, nulls);

	MemoryContextSwitchTo(caller);
	tuples->bytes += tuple->t_len;
	return tuple;
}
