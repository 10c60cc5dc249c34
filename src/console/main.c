/*
 * main.c
 *		batchx-console, a web page to run jobs and watch them.
 *
 * It is an ordinary client of the public SQL interface, so it can do exactly
 * what the role that it connects as can.
 */
#include <getopt.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>

#include "console/database.h"
#include "console/server.h"

/* As psql's. */
constexpr int EXIT_NO_CONNECTION = 2;

typedef struct Options
{
	BxAddress database;
	int port;
} Options;

static const char usage[] =
	"batchx-console serves a web page to run batchx jobs and watch them.\n"
	"It prints the page's address, and runs until it is interrupted.\n"
	"\n"
	"Usage:\n"
	"  batchx-console [OPTION]... [DBNAME [USERNAME]]\n"
	"\n"
	"Options:\n"
	"      --port=PORT          port to listen on, at 127.0.0.1 (default 0: any free one)\n"
	"  -V, --version            print the version, then exit\n"
	"      --help               print this help, then exit\n"
	"\n"
	"Connection options, with psql's defaults:\n"
	"  -d, --dbname=DBNAME      database name, connection string or URI\n"
	"  -h, --host=HOSTNAME      database server's host or socket directory\n"
	"  -p, --db-port=PORT       database server's port\n"
	"  -U, --username=USERNAME  database user\n";

static _Noreturn void
fail_usage(const char *mistake, const char *argument)
{
	if (mistake != nullptr)
		fprintf(stderr, "batchx-console: %s: \"%s\"\n", mistake, argument);
	fputs("Try \"batchx-console --help\" for more information.\n", stderr);
	exit(EXIT_FAILURE);
}

static int
parse_port(const char *text)
{
	char *end;
	long port = strtol(text, &end, 10);

	if (end == text || *end != '\0' || port < 0 || port > UINT16_MAX)
		fail_usage("--port must be a number from 0 to 65535", text);
	return (int) port;
}

static Options
parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{"port", required_argument, nullptr, 'P'},	   {"dbname", required_argument, nullptr, 'd'},
		{"host", required_argument, nullptr, 'h'},	   {"db-port", required_argument, nullptr, 'p'},
		{"username", required_argument, nullptr, 'U'}, {"version", no_argument, nullptr, 'V'},
		{"help", no_argument, nullptr, 'H'},		   {},
	};
	Options options = {};

	for (int option; (option = getopt_long(argc, argv, "d:h:p:U:V", known, nullptr)) != -1;)
	{
		switch (option)
		{
			case 'P':
				options.port = parse_port(optarg);
				break;
			case 'd':
				options.database.dbname = optarg;
				break;
			case 'h':
				options.database.host = optarg;
				break;
			case 'p':
				options.database.port = optarg;
				break;
			case 'U':
				options.database.user = optarg;
				break;
			case 'V':
				puts("batchx-console " BX_VERSION);
				exit(EXIT_SUCCESS);
			case 'H':
				fputs(usage, stdout);
				exit(EXIT_SUCCESS);
			default:
				fail_usage(nullptr, nullptr);
		}
	}

	if (optind < argc && options.database.dbname == nullptr)
		options.database.dbname = argv[optind++];
	if (optind < argc && options.database.user == nullptr)
		options.database.user = argv[optind++];
	if (optind < argc)
		fail_usage("too many arguments", argv[optind]);
	return options;
}

int
main(int argc, char **argv)
{
	Options options = parse_options(argc, argv);
	sigset_t endings;
	int received;

	if (!bx_database_connect(&options.database))
		return EXIT_NO_CONNECTION;

	/* The server's thread inherits this mask, so the signals come to sigwait(). */
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &endings, nullptr);

	if (!bx_server_start(options.port))
		return EXIT_FAILURE;
	sigwait(&endings, &received);

	/* Stopping lets the request in hand finish.  A second signal does not wait for that. */
	pthread_sigmask(SIG_UNBLOCK, &endings, nullptr);
	bx_server_stop();
	bx_database_close();
	return EXIT_SUCCESS;
}
