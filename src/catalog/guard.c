/*
 * guard.c
 *		What keeps the tables sound: the type that holds a role, and the trigger
 *		that refuses direct writes.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

PG_FUNCTION_INFO_V1(bx_role_in);
PG_FUNCTION_INFO_V1(bx_role_out);
PG_FUNCTION_INFO_V1(bx_guard);

/*
 * Unlike regrole, a role that is gone is written as nothing and an unknown
 * name is read as no role.  So a dump always restores, and never hands a job
 * to whichever role has the old OID.
 */
Datum
bx_role_in(PG_FUNCTION_ARGS)
{
	PG_RETURN_OID(get_role_oid(PG_GETARG_CSTRING(0), true));
}

Datum
bx_role_out(PG_FUNCTION_ARGS)
{
	char *name = GetUserNameFromId(PG_GETARG_OID(0), true);

	PG_RETURN_CSTRING(name ? name : pstrdup(""));
}

/* Privileges cannot do this, because pg_write_all_data passes over them. */
Datum
bx_guard(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "not called as a trigger");
	if (!superuser())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied for table %s",
					   RelationGetRelationName(((TriggerData *) fcinfo->context)->tg_relation)),
				errhint("Use the batch_* functions."));
	return PointerGetDatum(NULL);
}
