/*
 * name.c
 *		Match the names in a header or a JSON object to columns.
 */
#include "postgres.h"

#include "catalog/pg_collation_d.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/formatting.h"

#include "format/convert.h"
#include "format/name.h"

typedef struct Entry
{
	char *folded;
	const char *name;
	int position;
} Entry;

struct BxNames
{
	int count;
	Entry entries[FLEXIBLE_ARRAY_MEMBER]; /* ordered by folded name */
};

char *
bx_name_fold(const char *name)
{
	int len = (int) strlen(name);
	char *folded;

	/* A column's name is cut short too. */
	bx_convert_trim(&name, &len);
	if (len >= NAMEDATALEN)
		len = pg_mbcliplen(name, len, NAMEDATALEN - 1);
	folded =
		pg_is_ascii(name) ? asc_tolower(name, len) : str_tolower(name, len, DEFAULT_COLLATION_OID);
	for (char *p = folded; *p != '\0'; p++)
		if (*p == ' ')
			*p = '_';
	return folded;
}

bool
bx_name_is_among(List *names, const char *name)
{
	const char *folded = bx_name_fold(name);
	ListCell *cell;

	foreach(cell, names)
		if (strcmp(bx_name_fold(lfirst(cell)), folded) == 0)
			return true;
	return false;
}

static int
compare_entries(const void *a, const void *b)
{
	return strcmp(((const Entry *) a)->folded, ((const Entry *) b)->folded);
}

BxNames *
bx_name_index(char *const *names, int count)
{
	BxNames *index = palloc(offsetof(BxNames, entries) + (sizeof(Entry) * count));

	index->count = count;
	for (int i = 0; i < count; i++)
		index->entries[i] = (Entry) {bx_name_fold(names[i]), names[i], i};
	qsort(index->entries, count, sizeof(Entry), compare_entries);
	return index;
}

int
bx_name_find(const BxNames *index, const char *name)
{
	Entry key = {.folded = bx_name_fold(name)};
	const Entry *end = index->entries + index->count;
	const Entry *entry =
		bsearch(&key, index->entries, index->count, sizeof(Entry), compare_entries);
	int position = -1;

	while (entry != nullptr && entry > index->entries && compare_entries(&key, entry - 1) == 0)
		entry--;
	for (; entry != nullptr && entry < end && compare_entries(&key, entry) == 0; entry++)
		if (position < 0 || strcmp(entry->name, name) == 0)
			position = entry->position;
	pfree(key.folded);
	return position;
}
