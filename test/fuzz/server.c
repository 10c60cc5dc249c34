/*
 * server.c
 *		Just enough of a server to run the parsers in a fuzzer.
 *
 * Every allocation is a malloc() of its own, so that ASan sees its bounds.  An
 * error ends the input.  The server's encoding is UTF-8 and its zone is UTC.
 */
#include "postgres.h"

#include <setjmp.h>
#include <time.h>

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/formatting.h"

#include "format/convert.h"
#include "server.h"

constexpr int MAX_ALLOCATIONS = 100000;

extern int LLVMFuzzerTestOneInput(const uint8 *data, size_t size);

MemoryContext CurrentMemoryContext;
volatile sig_atomic_t InterruptPending;
pg_tz *session_timezone;
int DateStyle = USE_ISO_DATES;
const int day_tab[2][13] = {{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31},
							{31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}};

static jmp_buf on_error;
static void *allocations[MAX_ALLOCATIONS];
static int nallocations;
static MemoryContextCallback *callbacks;

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	if (setjmp(on_error) == 0)
		fuzz_input((const char *) data, size);
	for (; callbacks != nullptr; callbacks = callbacks->next)
		callbacks->func(callbacks->arg);
	while (nallocations > 0)
		free(allocations[--nallocations]);
	return 0;
}

void
fuzz_fail(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
	abort();
}

char *
fuzz_copy(const char *data, size_t size, size_t padding, char filler)
{
	return memcpy(memset(palloc(size + padding), filler, size + padding), data, size);
}

static void **
find_allocation(const void *pointer)
{
	int i = nallocations - 1;

	while (allocations[i] != pointer)
		i--;
	return &allocations[i];
}

/* The rest stand in for the server's functions of the same names. */
/* clang-format off */
void *palloc(Size size) { REQUIRE(nallocations < MAX_ALLOCATIONS); return allocations[nallocations++] = malloc(size); }
void *palloc0(Size size) { return memset(palloc(size), 0, size); }
void *MemoryContextAlloc(MemoryContext context, Size size) { return palloc(size); }
void *repalloc(void *pointer, Size size) { void **at = find_allocation(pointer); return *at = realloc(pointer, size); }
void pfree(void *pointer) { void **at = find_allocation(pointer); *at = allocations[--nallocations]; free(pointer); }
char *pnstrdup(const char *in, Size size) { return fuzz_copy(in, strnlen(in, size), 1, 0); }
void MemoryContextRegisterResetCallback(MemoryContext context, MemoryContextCallback *cb) { cb->next = callbacks; callbacks = cb; }

bool errstart(int elevel, const char *domain) { return true; }
bool errstart_cold(int elevel, const char *domain) { return true; }
void errfinish(const char *filename, int lineno, const char *funcname) { longjmp(on_error, 1); }
int errcode(int sqlerrcode) { return 0; }
int errcode_for_file_access(void) { return 0; }
int errmsg(const char *fmt, ...) { return 0; }
int errmsg_internal(const char *fmt, ...) { return 0; }
int errhint(const char *fmt, ...) { return 0; }
void ProcessInterrupts(void) {}
bool bx_fault_set(BxFault *fault, int sqlstate, const char *format, ...) { *fault = (BxFault){sqlstate, ""}; return false; }
BxSpelling bx_convert_spelling(const char *date_order, const char *decimal_mark) { return (BxSpelling){}; }

int GetDatabaseEncoding(void) { return PG_UTF8; }
int pg_mbcliplen(const char *mbstr, int len, int limit) { return pg_encoding_verifymbstr(PG_UTF8, mbstr, Min(len, limit)); }
char *asc_tolower(const char *buff, size_t nbytes) { return pnstrdup(buff, nbytes); }
char *str_tolower(const char *buff, size_t nbytes, Oid collid) { return pnstrdup(buff, nbytes); }
int32 pg_strtoint32(const char *s) { return (int32) strtol(s, nullptr, 10); }
int pg_ultoa_n(uint32 value, char *a) { char digits[16]; int len = sprintf(digits, "%u", value); memcpy(a, digits, len); return len; }
int DetermineTimeZoneOffset(struct pg_tm *tm, pg_tz *tzp) { return 0; }
/* clang-format on */

int
date2j(int year, int month, int day)
{
	struct tm tm = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};

	return (int) (timegm(&tm) / SECS_PER_DAY) + UNIX_EPOCH_JDATE;
}

void
j2date(int jd, int *year, int *month, int *day)
{
	time_t seconds = (time_t) (jd - UNIX_EPOCH_JDATE) * SECS_PER_DAY;
	struct tm tm;

	gmtime_r(&seconds, &tm);
	*year = tm.tm_year + 1900;
	*month = tm.tm_mon + 1;
	*day = tm.tm_mday;
}
