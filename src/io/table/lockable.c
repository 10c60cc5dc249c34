/*
 * lockable.c
 *		Whether a source's rows can be locked as they are read.
 *
 * Locking rows needs the right to update them, and would apply the policies
 * for that.
 */
#include "postgres.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "io/table/lockable.h"

bool
bx_can_lock_relation(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	char kind = relation->rd_rel->relkind;
	bool result =
		check_enable_rls(relid, InvalidOid, true) != RLS_ENABLED &&
		(pg_class_aclcheck(relid, GetUserId(), ACL_UPDATE) == ACLCHECK_OK ||
		 pg_attribute_aclcheck_all(relid, GetUserId(), ACL_UPDATE, ACLMASK_ANY) == ACLCHECK_OK) &&
		(kind == RELKIND_VIEW ? bx_can_lock_query(get_view_query(relation))
							  : kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE);

	relation_close(relation, NoLock);
	return result;
}

bool
bx_can_lock_query(Query *query)
{
	RangeTblRef *only;

	check_stack_depth();
	if (view_query_is_auto_updatable(query, false) != nullptr)
		return false;
	only = linitial_node(RangeTblRef, query->jointree->fromlist);
	return bx_can_lock_relation(rt_fetch(only->rtindex, query->rtable)->relid);
}
