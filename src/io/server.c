/*
 * server.c
 *		The wrapper batchx: check the options of its servers, and look them up.
 *
 * An option that names a file or a directory can be set only by a role that
 * could reach it anyway.  No message repeats a value from a user mapping.
 */
#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "compat.h"
#include "io/http/slice.h"
#include "io/http/url.h"
#include "io/server.h"

#define WRAPPER "batchx"

static const char *const directory_options[] = {"directory", "writable", nullptr};
static const char *const service_options[] = {"url", "ca_file", "proxy", nullptr};
static const char *const mapping_options[] = {"bearer",	 "user",  "password",
											  "headers", "query", nullptr};

static char *
option_text(List *options, const char *name)
{
	ListCell *cell;

	foreach(cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return defGetString(lfirst(cell));
	return nullptr;
}

static bool
option_writable(List *options)
{
	const char *text = option_text(options, "writable");
	bool writable = false;

	if (text != nullptr && !parse_bool(text, &writable))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"writable\" must be 'true' or 'false'"));
	return writable;
}

/* The parser's own error would quote the secret. */
static Jsonb *
option_object(List *options, const char *name)
{
	const char *text = option_text(options, name);
	Jsonb *object = text ? bx_slice_parse(bx_slice_of(text)) : nullptr;

	if (text != nullptr && (object == nullptr || !JB_ROOT_IS_OBJECT(object)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" must be a JSON object", name),
				errhint("Write it as '{\"name\": \"value\"}'."), errhidestmt(true));
	return object;
}

static void
check_names(List *options, const char *const *names, const char *object)
{
	ListCell *cell;

	foreach(cell, options)
	{
		const char *given = lfirst_node(DefElem, cell)->defname;
		const char *const *name = names;
		StringInfoData known;

		initStringInfo(&known);
		for (; *name != nullptr && strcmp(*name, given) != 0; name++)
			appendStringInfo(&known, "%s%s", name == names ? "" : ", ", *name);
		if (*name == nullptr)
			ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
					errmsg("%s has no option \"%s\"", object, given),
					errhint("Its options are: %s.", known.data), errhidestmt(true));
	}
}

static void
require_role(const char *option, Oid role)
{
	if (!has_privs_of_role(GetUserId(), role))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied to set option \"%s\"", option),
			errdetail(
				"Only roles with the privileges of \"%s\" may create or alter a server that has it.",
				GetUserNameFromId(role, false)));
}

static void
check_path(List *options, const char *name)
{
	const char *path = option_text(options, name);

	if (path == nullptr)
		return;
	require_role(name, ROLE_PG_READ_SERVER_FILES);
	if (!is_absolute_path(path))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("option \"%s\" must be an absolute path", name));
}

/* Anyone can read a server's options, so they must hold no secret. */
static void
check_url(List *options, const char *name)
{
	const char *text = option_text(options, name);
	const char *problem;
	BxUrl url;

	if (text == nullptr)
		return;
	problem = bx_url_parse(nullptr, text, &url);
	if (problem == nullptr &&
		(url.user != nullptr || url.password != nullptr || strpbrk(text, "?#{")))
		problem = "It cannot hold a user, a password, a query, a fragment or a placeholder";
	if (problem != nullptr)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid value for option \"%s\"", name), errdetail("%s.", problem),
				errhint("Write it as https://host/path/, and put credentials in a user mapping."),
				errhidestmt(true));
}

static void
check_server(List *options)
{
	if (option_text(options, "directory") != nullptr)
	{
		check_names(options, directory_options, "a directory");
		check_path(options, "directory");
		if (option_writable(options))
			require_role("writable", ROLE_PG_WRITE_SERVER_FILES);
	}
	else if (option_text(options, "url") != nullptr)
	{
		check_names(options, service_options, "a service");
		check_url(options, "url");
		check_url(options, "proxy");
		check_path(options, "ca_file");
	}
	else
		ereport(ERROR, errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND),
				errmsg("a batchx server needs the option \"directory\" or \"url\""));
}

static void
read_mapping(List *options, BxService *service)
{
	service->bearer = option_text(options, "bearer");
	service->user = option_text(options, "user");
	service->password = option_text(options, "password");
	service->headers = option_object(options, "headers");
	service->query = option_object(options, "query");
}

static void
check_mapping(List *options)
{
	BxService service = {};

	check_names(options, mapping_options, "a user mapping");
	read_mapping(options, &service);
	if (service.bearer != nullptr && (service.user != nullptr || service.password != nullptr))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a user mapping cannot have both \"bearer\" and \"user\" or \"password\""),
				errhidestmt(true));
}

PG_FUNCTION_INFO_V1(bx_server_validator);

Datum
bx_server_validator(PG_FUNCTION_ARGS)
{
	List *options = untransformRelOptions(PG_GETARG_DATUM(0));
	Oid catalog = PG_GETARG_OID(1);

	if (catalog == ForeignServerRelationId)
		check_server(options);
	else if (catalog == UserMappingRelationId)
		check_mapping(options);
	else if (options != NIL)
		ereport(ERROR, errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
				errmsg("only the servers and user mappings of batchx take options"));
	PG_RETURN_VOID();
}

/* "option" is the one that makes it the kind of server that is wanted. */
static ForeignServer *
usable_server(const char *name, const char *option)
{
	ForeignServer *server = GetForeignServerByName(name, false);

	if (server->fdwid != get_foreign_data_wrapper_oid(WRAPPER, false) ||
		option_text(server->options, option) == nullptr)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("server \"%s\" is not a batchx server with a %s", name, option),
			errhint(
				"Make one with CREATE SERVER name FOREIGN DATA WRAPPER batchx OPTIONS (%s '...').",
				option));
	if (bx_server_aclcheck(server->serverid, GetUserId(), ACL_USAGE) != ACLCHECK_OK)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for foreign server %s", name),
				errhint("GRANT USAGE ON FOREIGN SERVER %s TO %s.", quote_identifier(name),
						quote_identifier(GetUserNameFromId(GetUserId(), false))));
	return server;
}

BxDirectory
bx_server_directory(const char *name, bool writing)
{
	ForeignServer *server = usable_server(name, "directory");
	char *path = option_text(server->options, "directory");
	BxDirectory directory = {.path = path, .writable = option_writable(server->options)};

	if (writing && !directory.writable)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("server \"%s\" is read-only", name),
				errhint("Give it the option writable 'true'."));
	canonicalize_path(path);
	return directory;
}

static bool
has_mapping(Oid role, Oid server)
{
	return SearchSysCacheExists2(USERMAPPINGUSERSERVER, ObjectIdGetDatum(role),
								 ObjectIdGetDatum(server));
}

BxService
bx_server_service(const char *name)
{
	BxService service = {};
	ForeignServer *server;

	if (name == nullptr)
	{
		if (bx_wrapper_aclcheck(get_foreign_data_wrapper_oid(WRAPPER, false), GetUserId(),
								ACL_USAGE) != ACLCHECK_OK)
			ereport(
				ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to use a URL without a server"),
				errhint(
					"Name a server that the job's owner may use, or grant the owner USAGE ON FOREIGN DATA WRAPPER batchx."));
		return service;
	}

	server = usable_server(name, "url");
	service.url = option_text(server->options, "url");
	service.ca_file = option_text(server->options, "ca_file");
	service.proxy = option_text(server->options, "proxy");
	if (has_mapping(GetUserId(), server->serverid) || has_mapping(InvalidOid, server->serverid))
		read_mapping(GetUserMapping(GetUserId(), server->serverid)->options, &service);
	return service;
}
