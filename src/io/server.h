/*
 * server.h
 *		Directories and services, which are foreign servers of the wrapper batchx.
 *
 * Each look-up needs a transaction, checks that the current user has USAGE on
 * the server, and gives a result in the current memory context.
 */
#ifndef BX_SERVER_H
#define BX_SERVER_H

#include "utils/jsonb.h"

typedef struct BxDirectory
{
	const char *path; /* absolute and canonical, but its symbolic links are not resolved */
	bool writable;
} BxDirectory;

/* What is not set is NULL. */
typedef struct BxService
{
	const char *url;
	const char *ca_file;
	const char *proxy;

	/* From the user mapping, if there is one.  All are secret. */
	const char *bearer;
	const char *user;
	const char *password;
	Jsonb *headers;
	Jsonb *query;
} BxService;

/* With "writing", a directory that is not writable is an error. */
extern BxDirectory bx_server_directory(const char *name, bool writing);

/* With no name, the current user needs USAGE on the wrapper, and nothing is set. */
extern BxService bx_server_service(const char *name);

#endif
