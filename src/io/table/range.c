/*
 * range.c
 *		A stretch of key values, as conditions that an index can serve.
 *
 * A row comparison would lose NULLs and cannot mix directions, and an OR would
 * make the index useless.  So a range is cut into pieces that each fix some
 * leading columns and bound the next.  From (1, 7) to (4, 2) they are
 *
 *		a = 1 AND b > 7;  a = 1 AND b IS NULL;  a > 1 AND a < 4;  a = 4 AND b <= 2
 */
#include "postgres.h"

#include "io/table/range.h"

/* One end of a column's values. */
typedef struct End
{
	int parameter; /* its number, or 0 for no bound */
	bool isnull;
	bool included;
} End;

static const End unbounded = {};

static End
low_end(const BxKey *key, const BxRange *range, int column)
{
	return (End) {column + 1, range->low.nulls[column],
				  column == key->count - 1 && range->includes_low};
}

static End
high_end(const BxKey *key, const BxRange *range, int column)
{
	return (End) {key->count + column + 1, range->high.nulls[column], column == key->count - 1};
}

/* Unlike IS NULL, these do not look into a composite value. */
static char *
and_null(const char *condition, const BxKeyColumn *column, bool isnull)
{
	return psprintf("%s AND %s IS %sDISTINCT FROM NULL", condition, column->sql,
					isnull ? "NOT " : "");
}

static char *
and_compare(const char *condition, const BxKeyColumn *column, int strategy, End end)
{
	if (column->order.ssup_reverse)
		strategy = BTMaxStrategyNumber + 1 - strategy;
	return psprintf("%s AND %s %s $%d", condition, column->sql, column->operators[strategy],
					end.parameter);
}

/* The leading columns are those of one end of the range. */
static const char *
fix_columns(const BxKey *key, const BxRange *range, int count,
			End (*end_of)(const BxKey *, const BxRange *, int))
{
	const char *condition = "true";

	for (int i = 0; i < count; i++)
	{
		End end = end_of(key, range, i);

		condition = end.isnull
						? and_null(condition, &key->columns[i], true)
						: and_compare(condition, &key->columns[i], BTEqualStrategyNumber, end);
	}
	return condition;
}

/* The values other than NULL between two ends. */
static char *
and_between(const char *condition, const BxKeyColumn *column, End low, End high)
{
	char *result = nullptr;

	if (low.parameter && !low.isnull)
		result =
			and_compare(condition, column,
						low.included ? BTGreaterEqualStrategyNumber : BTGreaterStrategyNumber, low);
	if (high.parameter && !high.isnull)
		result =
			and_compare(result ? result : condition, column,
						high.included ? BTLessEqualStrategyNumber : BTLessStrategyNumber, high);
	return result ? result : and_null(condition, column, false);
}

static List *
add_pieces(List *pieces, const char *fixed, const BxKeyColumn *column, End low, End high)
{
	bool nulls_first = column->order.ssup_nulls_first;
	bool has_null = (!low.parameter || (low.isnull ? low.included : !nulls_first)) &&
					(!high.parameter || (high.isnull ? high.included : nulls_first));
	bool has_values = nulls_first ? !high.isnull : !low.isnull;

	if (has_null && nulls_first)
		pieces = lappend(pieces, and_null(fixed, column, true));
	if (has_values)
		pieces = lappend(pieces, and_between(fixed, column, low, high));
	if (has_null && !nulls_first)
		pieces = lappend(pieces, and_null(fixed, column, true));
	return pieces;
}

List *
bx_range_conditions(BxKey *key, const BxRange *range)
{
	int fork = 0;
	int order = bx_key_compare(key, &range->low, &range->high, &fork);
	List *pieces = NIL;

	if (order == 0 && range->includes_low)
		return list_make1(pstrdup(fix_columns(key, range, key->count, low_end)));
	if (order >= 0)
		return NIL;

	/* NOLINTBEGIN(clang-analyzer-security.ArrayBound): "fork" is a column's position */
	for (int i = key->count - 1; i > fork; i--)
		pieces = add_pieces(pieces, fix_columns(key, range, i, low_end), &key->columns[i],
							low_end(key, range, i), unbounded);
	pieces = add_pieces(pieces, fix_columns(key, range, fork, low_end), &key->columns[fork],
						low_end(key, range, fork), high_end(key, range, fork));
	/* NOLINTEND(clang-analyzer-security.ArrayBound) */
	for (int i = fork + 1; i < key->count; i++)
		pieces = add_pieces(pieces, fix_columns(key, range, i, high_end), &key->columns[i],
							unbounded, high_end(key, range, i));
	return pieces;
}

char *
bx_range_typical(const BxKey *key)
{
	const BxRange range = {};

	return and_between("true", &key->columns[0], low_end(key, &range, 0), high_end(key, &range, 0));
}

void
bx_range_args(const BxKey *key, const BxRange *range, BxRangeArgs *args)
{
	args->count = 2 * key->count;
	for (int i = 0; i < args->count; i++)
	{
		int column = i % key->count;
		const BxKeyValue *end = !range ? nullptr : i < key->count ? &range->low : &range->high;

		args->types[i] = key->types[column];
		args->values[i] = end ? end->values[column] : (Datum) 0;
		args->nulls[i] = !end || end->nulls[column];
	}
}
