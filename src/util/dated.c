/*
 * dated.c
 *		Tell which types hold dates, at any depth.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "util/dated.h"

Oid
bx_type_innermost(Oid type)
{
	Oid base = bx_type_is_date(type) ? type : getBaseType(type);
	Oid inner;

	if (bx_type_is_date(base))
		return base;
	if (OidIsValid(inner = get_element_type(base)) || OidIsValid(inner = get_range_subtype(base)) ||
		OidIsValid(inner = get_multirange_range(base)))
		return bx_type_innermost(inner);
	return base;
}

bool
bx_type_holds_dates(Oid type)
{
	Oid innermost = bx_type_innermost(type);
	bool holds = bx_type_is_date(innermost);
	TupleDesc row;

	if (holds || get_typtype(innermost) != TYPTYPE_COMPOSITE)
		return holds;
	row = lookup_rowtype_tupdesc(innermost, -1);
	for (int i = 0; i < row->natts && !holds; i++)
		holds = !TupleDescAttr(row, i)->attisdropped &&
				bx_type_holds_dates(TupleDescAttr(row, i)->atttypid);
	ReleaseTupleDesc(row);
	return holds;
}
