/*
 * owner.c
 *		Take on a job's owner and settings.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "compat.h"
#include "job/owner.h"
#include "util/attempt.h"
#include "util/json.h"

/* A step's transaction writes its checkpoint, so these could only be ignored. */
static void
refuse_read_only(const char *name, const char *value)
{
	bool on;

	if ((strcmp(name, "transaction_read_only") == 0 ||
		 strcmp(name, "default_transaction_read_only") == 0) &&
		value != nullptr && parse_bool(value, &on) && on)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("a job cannot have the setting \"%s\"", name),
				errhint("Begin a task with SET TRANSACTION READ ONLY, or give the job an owner "
						"that may only read."));
}

Jsonb *
bx_settings_capture(Jsonb *extra)
{
	static const char *const kept[] = {"search_path", "timezone", "datestyle"};
	List *names = bx_json_keys(extra);
	BxJsonBuilder settings;
	ListCell *cell;

	if (extra != nullptr && !JB_ROOT_IS_OBJECT(extra))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("settings must be a JSON object"),
				errhint("Write it like '{\"work_mem\": \"256MB\"}'."));
	bx_json_begin(&settings);
	for (size_t i = 0; i < lengthof(kept); i++)
		bx_json_put_text(&settings, kept[i], GetConfigOption(kept[i], false, false));
	foreach(cell, names)
	{
		char *value = bx_json_as_text(bx_json_member(extra, lfirst(cell)));

		for (char *at = lfirst(cell); *at != '\0'; at++)
			*at = (char) pg_ascii_tolower((unsigned char) *at);
		refuse_read_only(lfirst(cell), value);
		bx_json_put_text(&settings, lfirst(cell), value);
	}
	return bx_json_end(&settings);
}

void
bx_settings_apply(Jsonb *settings, GucAction action)
{
	List *names = bx_json_keys(settings);
	GucContext context = superuser() ? PGC_SUSET : PGC_USERSET;
	ListCell *cell;

	foreach(cell, names)
		(void) set_config_option(lfirst(cell), bx_json_text(settings, lfirst(cell), nullptr),
								 context, PGC_S_SESSION, action, true, ERROR, false);
}

static ErrorData *
no_owner(void)
{
	return bx_error_make(ERRCODE_UNDEFINED_OBJECT, "the job's owner does not exist", nullptr,
						 "Define the job again, with owner => another role.");
}

BxCaller
bx_owner_enter(Oid owner, Jsonb *settings)
{
	BxCaller caller;

	if (!SearchSysCacheExists1(AUTHOID, ObjectIdGetDatum(owner)))
		bx_error_report(ERROR, no_owner(), nullptr);
	GetUserIdAndSecContext(&caller.user, &caller.security);
	SetUserIdAndSecContext(owner, caller.security | SECURITY_LOCAL_USERID_CHANGE |
									  SECURITY_RESTRICTED_OPERATION);
	caller.nest_level = NewGUCNestLevel();
	bx_settings_apply(settings, GUC_ACTION_SAVE);
	return caller;
}

void
bx_owner_leave(BxCaller caller)
{
	/* This also undoes whatever the owner's code has set. */
	AtEOXact_GUC(false, caller.nest_level);
	SetUserIdAndSecContext(caller.user, caller.security);
}

ErrorData *
bx_owner_unfit(Oid owner)
{
	HeapTuple tuple = SearchSysCache1(AUTHOID, ObjectIdGetDatum(owner));
	bool can_login;
	char *name;

	if (!HeapTupleIsValid(tuple))
		return no_owner();
	can_login = ((Form_pg_authid) GETSTRUCT(tuple))->rolcanlogin;
	name = pstrdup(NameStr(((Form_pg_authid) GETSTRUCT(tuple))->rolname));
	ReleaseSysCache(tuple);

	if (!can_login && BGWORKER_BYPASS_ROLELOGINCHECK == 0)
		return bx_error_make(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION,
							 psprintf("the job's owner, role \"%s\", cannot log in", name),
							 "A job runs in a process connected as its owner, and before "
							 "PostgreSQL 17 that needs the LOGIN attribute.",
							 "Use ALTER ROLE ... LOGIN; the role needs no password.");
	if (bx_database_aclcheck(MyDatabaseId, owner, ACL_CONNECT) != ACLCHECK_OK)
		return bx_error_make(
			ERRCODE_INSUFFICIENT_PRIVILEGE,
			psprintf("the job's owner, role \"%s\", may not connect to this database", name),
			nullptr, "Grant it CONNECT on the database.");
	return nullptr;
}
