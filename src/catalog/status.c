/*
 * status.c
 *		The states of runs, steps and units.
 */
#include "postgres.h"

#include "catalog/status.h"
#include "util/attempt.h"

const char *const bx_status_names[] = {"held",	 "queued",	  "running",   "stopping", "stopped",
									   "failed", "completed", "abandoned", nullptr};

int
bx_word_index(const char *const *words, const char *word)
{
	for (int i = 0; words[i] != nullptr; i++)
	{
		if (strcmp(words[i], word) == 0)
			return i;
	}
	elog(ERROR, "unexpected word \"%s\" in a batchx table", word);
}

BxFailure
bx_failure(const ErrorData *error)
{
	return (BxFailure) {pstrdup(unpack_sql_state(error->sqlerrcode)), bx_error_text(error)};
}
