/*
 * envelope.c
 *		What an answer says about other pages, beside its items.
 *
 * Members are known by the names that services commonly give them.  A clue can
 * show that a definition is wrong, but is never followed in its place.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "utils/builtins.h"

#include "io/http/envelope.h"
#include "util/json.h"

/* These match the end of a member's path.  A nextSyncToken or a next_run_at is none of them. */
#define GAP "[^a-z]*"
#define FIRST "([.]|is" GAP ")first(" GAP "page)?"
#define EARLIER "has" GAP "prev(ious)?(" GAP "page)?"
#define MORE "(has" GAP "(more|next)|[.]more)(" GAP "(pages?|items|results))?"
#define NEXT "next(" GAP "(page|records|cursor|token|marker|offset|after|key|link|href|url|uri))*"
#define CURSOR "cursor|after|marker|continuation|scroll_?id|(pag[a-z]*|continuation)" GAP "token"
#define BACKWARD "(prev|before|start).*"

static bool
is_named(const char *path, const char *ending)
{
	return DatumGetBool(DirectFunctionCall2Coll(texticregexeq, C_COLLATION_OID,
												CStringGetTextDatum(path),
												CStringGetTextDatum(psprintf("(%s)\"?$", ending))));
}

bool
bx_envelope_names_next(const char *path)
{
	return is_named(path, NEXT);
}

/* A last page may have an empty text, 0 or -1 where the others have a cursor. */
static bool
is_blank(const char *value)
{
	return value == nullptr || *value == '\0' || strcmp(value, "0") == 0 ||
		   strcmp(value, "-1") == 0;
}

BxClues
bx_envelope_clues(Jsonb *envelope)
{
	Jsonb *leaves = bx_json_leaves(envelope);
	List *paths = bx_json_keys(leaves);
	BxClues clues = {};
	ListCell *cell;

	foreach(cell, paths)
	{
		char *path = lfirst(cell);
		Jsonb *leaf = bx_json_member(leaves, path);
		char *text = leaf != nullptr && JB_ROOT_IS_SCALAR(leaf) ? bx_json_as_text(leaf) : nullptr;
		bool yes;

		if (is_blank(text))
			continue;

		/* Some services put their flags in quotes. */
		yes = pg_strcasecmp(text, "true") == 0;
		if (yes || pg_strcasecmp(text, "false") == 0)
		{
			if (is_named(path, MORE))
				*(yes ? &clues.more : &clues.no_more) = path;
			else if (is_named(path, yes ? EARLIER : FIRST))
				clues.earlier = path;
		}
		else if (clues.next == nullptr && bx_envelope_names_next(path))
			clues.next = path;
		else if (clues.cursor == nullptr && is_named(path, CURSOR) && !is_named(path, BACKWARD))
		{
			clues.cursor = path;
			clues.cursor_value = text;
		}
	}
	return clues;
}
