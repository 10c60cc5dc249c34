/*
 * database.h
 *		The console's one connection, and the rows that it returns.
 */
#ifndef BX_CONSOLE_DATABASE_H
#define BX_CONSOLE_DATABASE_H

#include <libpq-fe.h>

#include "console/memory.h"
#include "console/request.h"

/* Where to connect.  libpq's defaults stand in for NULL. */
typedef struct BxAddress
{
	const char *host;
	const char *port;
	const char *user;
	const char *dbname;
} BxAddress;

/* A position in a result.  It is valid until the transaction ends. */
typedef struct BxRow
{
	const PGresult *result;
	int number;
} BxRow;

#define BX_NO_ROW ((BxRow) {})

#define bx_each_row(row, first) for (BxRow row = (first); bx_row_exists(row); (row).number++)

extern bool bx_database_connect(const BxAddress *address);
extern void bx_database_close(void);
extern BxRow bx_database_begin(BxRequest *request, bool changing);
extern void bx_database_end(BxRequest *request);
extern BxRow bx_database_query(BxRequest *request, const char *sql, int count,
							   const char *const *values);

/* Run a statement with one or more strings bound to $1, $2 and so on. */
#define bx_query(request, sql, ...)                                                                \
	bx_database_query(request, sql, lengthof(((const char *[]) {__VA_ARGS__})),                    \
					  (const char *[]) {__VA_ARGS__})

extern bool bx_row_exists(BxRow row);
extern int bx_row_count(BxRow row);
extern BxRow bx_row_last(BxRow row);
extern const char *bx_row_text(BxRow row, const char *column);
extern double bx_row_number(BxRow row, const char *column);
extern bool bx_row_has(BxRow row, const char *column);

#endif
