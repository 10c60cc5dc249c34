/*
 * fault.c
 *		Turn the errors that bad data raises into return values.
 *
 * A "pure" action holds nothing but memory when it fails, so its error can
 * simply be forgotten.  Any other runs in a subtransaction, which writes
 * nothing and so takes no transaction id.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

#include "format/fault.h"

/* PostgreSQL's messages quote the whole value, however long it is. */
constexpr int MAX_MESSAGE_BYTES = 1000;

/* The nesting level of the subtransaction that bx_fault_shelter() keeps open, or 0. */
static int shelter_level = 0;

bool
bx_fault_set(BxFault *fault, int sqlstate, const char *format, ...)
{
	char message[MAX_MESSAGE_BYTES + MAX_MULTIBYTE_CHAR_LEN + 1];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	fault->sqlstate = sqlstate;
	fault->message =
		pnstrdup(message, pg_mbcliplen(message, (int) strlen(message), MAX_MESSAGE_BYTES));
	return false;
}

void
bx_fault_raise(const BxFault *fault)
{
	ereport(ERROR, errcode(fault->sqlstate), errmsg_internal("%s", fault->message));
}

char *
bx_fault_printable(const char *bytes, int len)
{
	const char *end = bytes + len;
	StringInfoData text;

	initStringInfo(&text);
	while (bytes < end)
	{
		int size = pg_encoding_verifymbchar(GetDatabaseEncoding(), bytes, (int) (end - bytes));

		if (size > 0 && *bytes != '\0')
		{
			appendBinaryStringInfo(&text, bytes, size);
			bytes += size;
		}
		else
			appendStringInfo(&text, "\\x%02x", (unsigned char) *bytes++);
	}
	return text.data;
}

/* Some input functions report bad data as a syntax error or an unknown name. */
static bool
is_bad_data(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_DATA_EXCEPTION ||
		   category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
		   category == ERRCODE_PROGRAM_LIMIT_EXCEEDED || sqlstate == ERRCODE_SYNTAX_ERROR ||
		   sqlstate == ERRCODE_RAISE_EXCEPTION;
}

/* Undo what a failed call left in the shelter, and go on in a new one. */
static void
renew_shelter(void)
{
	MemoryContext context = CurrentMemoryContext;

	while (GetCurrentTransactionNestLevel() >= shelter_level)
		RollbackAndReleaseCurrentSubTransaction();
	BeginInternalSubTransaction(nullptr);
	MemoryContextSwitchTo(context);
}

/*
 * Run the action.  Returns false, with the fault, if it met bad data; other
 * errors are raised.
 */
bool
bx_fault_catch(BxAction action, void *arg, bool pure, BxFault *fault)
{
	ErrorData *error;

	if (pure)
		error = bx_catch(action, arg);
	else if (shelter_level != GetCurrentTransactionNestLevel())
		error = bx_attempt(action, arg, true);
	else if ((error = bx_catch(action, arg)) != nullptr)
		renew_shelter();

	if (error == nullptr)
		return true;
	if (!is_bad_data(error->sqlerrcode))
		ReThrowError(error);

	bx_fault_set(fault,
				 error->sqlerrcode == ERRCODE_SYNTAX_ERROR ? ERRCODE_INVALID_TEXT_REPRESENTATION
														   : error->sqlerrcode,
				 "%s%s%s", error->message, error->detail ? ": " : "",
				 error->detail ? error->detail : "");
	FreeErrorData(error);
	return false;
}

/*
 * Run an action that calls bx_fault_catch() many times, with one
 * subtransaction for each fault in place of one for each call.  Any fault
 * rolls back all that the action did before, so it must keep only memory.
 */
void
bx_fault_shelter(BxAction action, void *arg)
{
	int outer_level = shelter_level;
	ErrorData *error;

	shelter_level = GetCurrentTransactionNestLevel() + 1;
	error = bx_attempt(action, arg, true);
	shelter_level = outer_level;
	if (error != nullptr)
		ReThrowError(error);
}
