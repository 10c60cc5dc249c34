/*
 * attempt.c
 *		Run a function and get its error back as a value.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/stringinfo.h"
#include "utils/resowner.h"

#include "util/attempt.h"

ErrorData *
bx_catch(BxAction action, void *arg)
{
	MemoryContext context = CurrentMemoryContext;
	ErrorData *volatile error = nullptr;

	PG_TRY();
	{
		action(arg);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(context);
	return error;
}

ErrorData *
bx_attempt(BxAction action, void *arg, bool keep)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	int level = GetCurrentTransactionNestLevel();
	ErrorData *error;

	BeginInternalSubTransaction(nullptr);
	MemoryContextSwitchTo(context);
	error = bx_catch(action, arg);
	if (error == nullptr && keep)
		ReleaseCurrentSubTransaction();
	while (GetCurrentTransactionNestLevel() > level)
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;
	return error;
}

void
bx_name_errors(BxAction action, void *arg, const char *prefix)
{
	ErrorData *error = bx_catch(action, arg);

	if (error != nullptr)
		bx_error_report(ERROR, error, prefix);
}

ErrorData *
bx_error_make(int sqlerrcode, const char *message, const char *detail, const char *hint)
{
	ErrorData *error = palloc0(sizeof(ErrorData));

	error->elevel = ERROR;
	error->sqlerrcode = sqlerrcode;
	error->message = pstrdup(message);
	error->detail = detail ? pstrdup(detail) : nullptr;
	error->hint = hint ? pstrdup(hint) : nullptr;
	return error;
}

char *
bx_error_text(const ErrorData *error)
{
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfoString(&text, error->message ? error->message : "unknown error");
	if (error->detail)
		appendStringInfo(&text, "\nDETAIL: %s", error->detail);
	if (error->hint)
		appendStringInfo(&text, "\nHINT: %s", error->hint);
	return text.data;
}

void
bx_error_report(int elevel, const ErrorData *error, const char *prefix)
{
	ErrorData copy = *error;

	copy.elevel = elevel;
	if (prefix != nullptr)
		copy.message = psprintf("%s: %s", prefix, error->message);

	/* A position in the user's SQL would be taken for one in the caller's statement. */
	copy.cursorpos = 0;
	copy.context = nullptr;
	ThrowErrorData(&copy);
}
