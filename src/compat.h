/*
 * compat.h
 *		Give older servers the newest signatures.
 *
 * This is the only place that tests PG_VERSION_NUM.
 */
#ifndef BX_COMPAT_H
#define BX_COMPAT_H

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* Before 16 these declare their callbacks with "()", which in C23 means no arguments. */
#if PG_VERSION_NUM < 160000
#include "nodes/nodeFuncs.h"
#define bx_walker(function) ((bool (*)(void))(pg_funcptr_t) (function))
#define bx_mutator(function) ((Node * (*) (void) )(pg_funcptr_t) (function))
#define expression_tree_walker(n, f, ...) expression_tree_walker(n, bx_walker(f), __VA_ARGS__)
#define expression_tree_mutator(n, f, ...) expression_tree_mutator(n, bx_mutator(f), __VA_ARGS__)
#define query_tree_walker(n, f, ...) query_tree_walker(n, bx_walker(f), __VA_ARGS__)
#define query_tree_mutator(n, f, ...) query_tree_mutator(n, bx_mutator(f), __VA_ARGS__)
#define raw_expression_tree_walker(n, f, c) raw_expression_tree_walker(n, bx_walker(f), c)
#define planstate_tree_walker(n, f, c) planstate_tree_walker(n, bx_walker(f), c)
#endif

/* The JSON parser's callbacks return a result from 16, and its lexer changed in 17. */
#if PG_VERSION_NUM >= 160000
#define BxJsonResult JsonParseErrorType
#define BX_JSON_CONTINUE return JSON_SUCCESS
#else
#define BxJsonResult void
#define BX_JSON_CONTINUE return
#endif
#if PG_VERSION_NUM >= 170000
#define bx_json_lexer(json, len, decode)                                                           \
	makeJsonLexContextCstringLen(nullptr, json, len, GetDatabaseEncoding(), decode)
#else
#define bx_json_lexer(json, len, decode)                                                           \
	makeJsonLexContextCstringLen(unconstify(char *, json), len, GetDatabaseEncoding(), decode)
#endif

/* One function checks privileges on most kinds of object from 16. */
#if PG_VERSION_NUM >= 160000
#define bx_server_aclcheck(...) object_aclcheck(ForeignServerRelationId, __VA_ARGS__)
#define bx_wrapper_aclcheck(...) object_aclcheck(ForeignDataWrapperRelationId, __VA_ARGS__)
#else
#define bx_server_aclcheck pg_foreign_server_aclcheck
#define bx_wrapper_aclcheck pg_foreign_data_wrapper_aclcheck
#endif

/* Privileges left the range table in 16, and one function checks all kinds of object. */
#if PG_VERSION_NUM >= 160000
#define bx_check_table_privileges(query)                                                           \
	ExecCheckPermissions((query)->rtable, (query)->rteperminfos, true)
#define bx_schema_aclcheck(oid, role, mode) object_aclcheck(NamespaceRelationId, oid, role, mode)
#define bx_function_aclcheck(oid, role, mode) object_aclcheck(ProcedureRelationId, oid, role, mode)
#else
#define bx_check_table_privileges(query) ExecCheckRTPerms((query)->rtable, true)
#define bx_schema_aclcheck(oid, role, mode) pg_namespace_aclcheck(oid, role, mode)
#define bx_function_aclcheck(oid, role, mode) pg_proc_aclcheck(oid, role, mode)
#endif

#if PG_VERSION_NUM >= 180000
#define bx_update_returns(update) ((update)->returningClause != nullptr)
#define bx_executor_run(desc) ExecutorRun(desc, ForwardScanDirection, 0)
#define bx_expand_entry(entry, var, names, vars)                                                   \
	expandRTE(entry, (var)->varno, (var)->varlevelsup, (var)->varreturningtype, -1, false, names,  \
			  vars)
#else
#define bx_update_returns(update) ((update)->returningList != NIL)
#define bx_executor_run(desc) ExecutorRun(desc, ForwardScanDirection, 0, true)
#define bx_expand_entry(entry, var, names, vars)                                                   \
	expandRTE(entry, (var)->varno, (var)->varlevelsup, -1, false, names, vars)
#endif

#if PG_VERSION_NUM >= 160000
#define bx_insert_index_tuples(table, slot, estate, tolerant, conflict)                            \
	ExecInsertIndexTuples(table, slot, estate, false, tolerant, conflict, NIL, false)
#else
#define bx_insert_index_tuples(table, slot, estate, tolerant, conflict)                            \
	ExecInsertIndexTuples(table, slot, estate, false, tolerant, conflict, NIL)
#define ExecGetRootToChildMap(table, estate) ((table)->ri_RootToPartitionMap)
#endif
#if PG_VERSION_NUM >= 180000
#define bx_check_index_constraints(table, slot, estate, conflict, indexes)                         \
	ExecCheckIndexConstraints(table, slot, estate, conflict, &(ItemPointerData) {}, indexes)
#else
#define bx_check_index_constraints ExecCheckIndexConstraints
#endif

/* heap_update() reports on indexes from 16, and index_insert() may need a cleanup from 17. */
#if PG_VERSION_NUM >= 160000
#define bx_heap_update(...) heap_update(__VA_ARGS__, &(TU_UpdateIndexes) {})
#else
#define bx_heap_update heap_update
#endif
#if PG_VERSION_NUM < 170000
#define index_insert_cleanup(index, info) ((void) 0)
#endif

/* An index scan can be instrumented from 18. */
#if PG_VERSION_NUM >= 180000
#define bx_index_beginscan(table, index, snapshot, nkeys)                                          \
	index_beginscan(table, index, snapshot, nullptr, nkeys, 0)
#else
#define bx_index_beginscan(table, index, snapshot, nkeys)                                          \
	index_beginscan(table, index, snapshot, nkeys, 0)
#endif

#if PG_VERSION_NUM >= 160000
#define bx_database_aclcheck(...) object_aclcheck(DatabaseRelationId, __VA_ARGS__)
#else
#define bx_database_aclcheck pg_database_aclcheck
#endif

/* Before 17 a worker's role must be able to log in. */
#if PG_VERSION_NUM < 170000
#define BGWORKER_BYPASS_ROLELOGINCHECK 0
#endif

#if PG_VERSION_NUM < 180000
#define PortalRun(portal, count, top_level, dest, altdest, completion)                             \
	PortalRun(portal, count, top_level, true, dest, altdest, completion)
#endif

/* The table whose pending statistics these are. */
#if PG_VERSION_NUM >= 160000
#define bx_stat_table(status) ((status)->id)
#else
#define bx_stat_table(status) ((status)->t_id)
#endif

#if PG_VERSION_NUM < 160000
#define check_can_set_role check_is_member_of_role
#endif

#define BX_SERVER_EXTENDS_IN_BULK (PG_VERSION_NUM >= 160000)

/* The expressions that a join's or a grouping's columns stand for; NIL for other entries. */
#if PG_VERSION_NUM >= 180000
#define bx_entry_aliases(entry)                                                                    \
	((entry)->rtekind == RTE_GROUP ? (entry)->groupexprs : (entry)->joinaliasvars)
#else
#define bx_entry_aliases(entry) ((entry)->joinaliasvars)
#endif

/* fmgr.h declares this from 16. */
#if PG_VERSION_NUM < 160000
extern void _PG_init(void);
#endif

/* Whether this transaction holds exactly this lock on a table of this database. */
#if PG_VERSION_NUM >= 170000
#define bx_relation_is_locked(relid, mode) CheckRelationOidLockedByMe(relid, mode, false)
#else
#define bx_relation_is_locked(relid, mode)                                                         \
	LockHeldByMe(&(LOCKTAG) {MyDatabaseId, relid, 0, 0, LOCKTAG_RELATION, DEFAULT_LOCKMETHOD}, mode)
#endif

#endif
