/*
 * database.c
 *		Run each request's statements in one transaction.
 *
 * Once a request has failed, its further statements are not sent and give no
 * rows, so a page need not check each one.  A lost connection is made again
 * only when a transaction begins, so no change is ever sent twice.
 *
 * Statements must be in ASCII, the only text that every database can read.
 */
#include "console/database.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int BOOLOID = 16;

/* One request is served at a time, so none may wait for long. */
#define CONNECT_SECONDS "5"
#define SILENCE_MILLISECONDS "15000"

/*
 * The extension may be in any schema, and may come and go.  That schema stays
 * off the path, where another user's function or operator could pass for a
 * built-in one.  An SQL_ASCII database would refuse to send as UTF-8 what is
 * not, such as a text that it has cut in mid-character.
 */
#define SET_UP                                                                                     \
	"SET LOCAL statement_timeout = '10s'; SET LOCAL search_path = pg_catalog, pg_temp;"            \
	"SELECT set_config('client_encoding', 'SQL_ASCII', true)"                                      \
	" WHERE getdatabaseencoding() = 'SQL_ASCII';"                                                  \
	"SELECT extnamespace::regnamespace AS schema, current_database() AS database,"                 \
	"       current_user AS role, current_setting('TimeZone') AS zone"                             \
	" FROM pg_extension WHERE extname = 'batchx'"

static const char begin_change[] = "BEGIN;" SET_UP;
static const char begin_reading[] = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;"
									"SET LOCAL jit = off; SET LOCAL DateStyle = ISO;" SET_UP;

static PGconn *connection;

/* Of the current transaction: the extension's schema, quoted, and all results. */
static const char *schema;
static PGresult **results;
static int result_count;

static PGconn *
connect_with(const BxAddress *address, const char *password)
{
	const char *const keywords[] = {"fallback_application_name",
									"connect_timeout",
									"tcp_user_timeout",
									"host",
									"port",
									"user",
									"password",
									"dbname",
									"client_encoding",
									nullptr};
	const char *const values[] = {"batchx-console",
								  getenv("PGCONNECT_TIMEOUT") ? nullptr : CONNECT_SECONDS,
								  SILENCE_MILLISECONDS,
								  address->host,
								  address->port,
								  address->user,
								  password,
								  address->dbname,
								  "UTF8",
								  nullptr};

	return bx_allocated(PQconnectdbParams(keywords, values, true));
}

/* Connect as psql does, asking for a password if need be.  Prints why it could not. */
bool
bx_database_connect(const BxAddress *address)
{
	connection = connect_with(address, nullptr);
	if (PQconnectionNeedsPassword(connection) && isatty(STDIN_FILENO))
	{
		PQfinish(connection);
		connection = connect_with(address, getpass("Password: "));
	}
	if (PQstatus(connection) == CONNECTION_OK)
		return true;

	fprintf(stderr, "batchx-console: %s", PQerrorMessage(connection));
	bx_database_close();
	return false;
}

void
bx_database_close(void)
{
	PQfinish(connection);
	free(results);
}

static unsigned
status_of(const char *sqlstate)
{
	if (strncmp(sqlstate, "22", 2) == 0)
		return MHD_HTTP_BAD_REQUEST;
	if (strcmp(sqlstate, "42501") == 0)
		return MHD_HTTP_FORBIDDEN;
	if (strncmp(sqlstate, "57", 2) == 0)
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	return MHD_HTTP_CONFLICT;
}

static void
report_failure(BxRequest *request, const PGresult *result)
{
	static const int parts[] = {PG_DIAG_MESSAGE_DETAIL, PG_DIAG_MESSAGE_HINT};
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	bool lost = sqlstate == nullptr || PQstatus(connection) != CONNECTION_OK;
	BxText text;
	FILE *out = bx_text_open(&text);

	if (lost)
		fprintf(out, "The connection to the database is lost.\n%s", PQerrorMessage(connection));
	else
	{
		fprintf(out, "%s (SQLSTATE %s)", PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY),
				sqlstate);
		for (size_t i = 0; i < lengthof(parts); i++)
		{
			if (PQresultErrorField(result, parts[i]) != nullptr)
				fprintf(out, "\n%s", PQresultErrorField(result, parts[i]));
		}
	}
	bx_request_fail(request, lost ? MHD_HTTP_SERVICE_UNAVAILABLE : status_of(sqlstate),
					bx_text_close(&text));
	free(text.data);
}

/* Keep a result until the transaction ends, and return its first row. */
static BxRow
accept_result(BxRequest *request, PGresult *result)
{
	if (PQresultStatus(result) != PGRES_TUPLES_OK && PQresultStatus(result) != PGRES_COMMAND_OK)
		report_failure(request, result);

	results = bx_allocated(realloc(results, (result_count + 1) * sizeof(PGresult *)));
	results[result_count++] = result;
	return (BxRow) {.result = result};
}

/* Returns a row with the session's database, role and zone. */
BxRow
bx_database_begin(BxRequest *request, bool changing)
{
	const char *sql = changing ? begin_change : begin_reading;
	PGresult *result = PQexec(connection, sql);
	BxRow session;

	if (PQstatus(connection) != CONNECTION_OK)
	{
		PQclear(result);
		PQreset(connection);
		result = PQstatus(connection) == CONNECTION_OK ? PQexec(connection, sql) : nullptr;
	}

	session = accept_result(request, result);
	schema = bx_row_text(session, "schema");
	if (schema == nullptr)
		bx_request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
						"batchx is not installed in this database.\n"
						"Run CREATE EXTENSION batchx, or name another database with --dbname.");
	return session;
}

/* Commit, unless the request has failed. */
void
bx_database_end(BxRequest *request)
{
	if (PQstatus(connection) == CONNECTION_OK)
		accept_result(request, PQexec(connection, request->problem ? "ROLLBACK" : "COMMIT"));
	while (result_count > 0)
		PQclear(results[--result_count]);
}

/* Put the extension's schema before each of its names. */
static char *
qualify(const char *sql)
{
	BxText text;
	FILE *out = bx_text_open(&text);

	for (const char *name; (name = strstr(sql, " batch_")) != nullptr; sql = name + 1)
		fprintf(out, "%.*s %s.", (int) (name - sql), sql, schema);
	fputs(sql, out);
	return bx_text_close(&text);
}

BxRow
bx_database_query(BxRequest *request, const char *sql, int count, const char *const *values)
{
	char *qualified;
	PGresult *result;

	if (request->problem != nullptr)
		return BX_NO_ROW;

	qualified = qualify(sql);
	result = PQexecParams(connection, qualified, count, nullptr, values, nullptr, nullptr, 0);
	free(qualified);
	return accept_result(request, result);
}

bool
bx_row_exists(BxRow row)
{
	return row.number < bx_row_count(row);
}

/* The number of rows in the whole result. */
int
bx_row_count(BxRow row)
{
	return PQntuples(row.result);
}

BxRow
bx_row_last(BxRow row)
{
	row.number = bx_row_count(row) > 0 ? bx_row_count(row) - 1 : 0;
	return row;
}

/* A value, or NULL if it is null or there is no such row. */
const char *
bx_row_text(BxRow row, const char *column)
{
	int field = PQfnumber(row.result, column);

	if (field < 0 || !bx_row_exists(row) || PQgetisnull(row.result, row.number, field))
		return nullptr;
	return PQgetvalue(row.result, row.number, field);
}

double
bx_row_number(BxRow row, const char *column)
{
	const char *text = bx_row_text(row, column);

	return text ? strtod(text, nullptr) : 0;
}

/* Is the value neither null nor false? */
bool
bx_row_has(BxRow row, const char *column)
{
	const char *text = bx_row_text(row, column);

	return text && (PQftype(row.result, PQfnumber(row.result, column)) != BOOLOID || *text == 't');
}
