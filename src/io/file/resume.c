/*
 * resume.c
 *		Fit a step's checkpoints to files that have changed.
 *
 * Mending a line moves everything after it, so each piece that was read is
 * looked for, by its checksum, after the piece before.  Any match will do: the
 * pieces found and the gaps between them make up the file as it is now.
 */
#include "postgres.h"

#include "io/file/resume.h"

/* Bounds the work where many records are the same as a piece's first. */
constexpr int MAX_FALSE_STARTS = 100;

typedef struct Piece
{
	BxPartition *partition;
	BxCursor cursor;
} Piece;

static void
refuse(const BxFile *file, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("file \"%s\" has changed in a part that was already read", file->name),
			errdetail_internal("%s", detail),
			errhint("Restore the file, start the step afresh with from_step, or abandon the run."));
}

/* If the piece is at this place, move it there. */
static bool
try_place(BxInput *input, BxCursor *cursor, BxPosition place)
{
	if (!bx_input_holds(input, place, cursor->start, cursor->at))
		return false;
	cursor->start = (BxPosition) {place.offset, place.line};
	cursor->at = bx_source_position(input->source);
	return true;
}

/* Looks from where the source is.  Most likely the piece has stayed, or moved with the end. */
static bool
find_piece(BxInput *input, BxCursor *cursor, int64 size_change)
{
	for (int false_starts = 0;;)
	{
		BxPosition place = bx_source_position(input->source);
		bool likely_place = place.offset == cursor->start.offset ||
							place.offset == cursor->start.offset + size_change;
		BxPosition next;

		if (!bx_input_next(input))
			return false;
		if (bx_input_record_checksum(input) != cursor->first_record ||
			(!likely_place && ++false_starts > MAX_FALSE_STARTS))
			continue;
		next = bx_source_position(input->source);
		if (try_place(input, cursor, place))
			return true;
		bx_source_seek(input->source, next);
	}
}

static void
find_pieces(BxInput *input, const BxFile *file, List *pieces)
{
	uint32 header = bx_source_position(input->source).checksum;
	ListCell *cell;

	foreach(cell, pieces)
	{
		BxCursor *cursor = &((Piece *) lfirst(cell))->cursor;

		cursor->started = cursor->started && cursor->at.offset > cursor->start.offset;
		if (!cursor->started)
			continue;
		if (cursor->header != header)
			refuse(file, "Its header is not the same.");
		if (cursor->from == 0 ? !try_place(input, cursor, (BxPosition) {})
							  : !find_piece(input, cursor, input->found.size - file->size))
			refuse(file,
				   psprintf("The change is between lines " INT64_FORMAT " and " INT64_FORMAT ".",
							cursor->start.line + 1, Max(cursor->at.line, cursor->start.line + 1)));
	}
}

/* Each piece ends where the next starts.  One not yet started keeps clear of those that are. */
static void
close_gaps(List *pieces)
{
	int64 bound = 0;

	for (int i = 1; i < list_length(pieces); i++)
	{
		const BxCursor *before = &((Piece *) list_nth(pieces, i - 1))->cursor;
		BxCursor *cursor = &((Piece *) list_nth(pieces, i))->cursor;

		bound = Max(bound, before->started ? before->at.offset : before->from);
		cursor->from = cursor->started ? cursor->start.offset : Max(cursor->from, bound);
	}
	bound = PG_INT64_MAX;
	for (int i = list_length(pieces) - 1; i >= 0; i--)
	{
		Piece *piece = list_nth(pieces, i);

		piece->cursor.to = bound;
		piece->cursor.from = bound = Min(piece->cursor.from, bound);
		piece->partition->done &=
			piece->cursor.started && piece->cursor.at.offset >= piece->cursor.to;
		piece->partition->position = bx_plan_save_cursor(&piece->cursor);
	}
}

typedef struct Resumption
{
	const BxPlace *place;
	const BxFormatOptions *options;
	const BxExpected *expected;
	bool recoded; /* the same bytes may now be other text */
} Resumption;

/* "pieces" are the partitions whose current file this is. */
static void
resume_current(const Resumption *how, BxFile *file, List *pieces)
{
	BxFile now = *file;
	BxInput *input;

	/* If it is missed, the reader will say so. */
	if (!bx_input_identify(how->place, &now, true) ||
		(bx_plan_is_same(file, &now) && file->touched == now.touched && !how->recoded))
		return;

	input = bx_input_open(how->place, how->options, file->name);
	bx_input_read_header(input, how->expected);
	find_pieces(input, file, pieces);
	close_gaps(pieces);
	bx_input_check(input, &now);
	bx_input_close(input);
	*file = now;
}

/* A finished file may be taken away.  One not yet started may change in any way. */
static void
resume_others(const Resumption *how, List *files, const BxCursor *cursor)
{
	for (int i = cursor->first_file; i <= cursor->last_file; i++)
	{
		BxFile *file = list_nth(files, i);
		BxFile now = *file;

		if (i == cursor->file || !bx_input_identify(how->place, &now, true))
			continue;
		if (i < cursor->file && !bx_plan_is_same(file, &now))
			refuse(file, "All of it had been read.");
		*file = now;
	}
}

void
bx_resume_files(const BxPlace *place, const BxFormatOptions *options, const BxExpected *expected,
				BxSplit *split)
{
	BxContents contents = bx_plan_contents(split->shared);
	Resumption how = {place, options, expected, strcmp(contents.encoding, options->encoding) != 0};
	List *files = bx_plan_files(split->shared);
	List *pieces = NIL;
	ListCell *cell;

	foreach(cell, split->partitions)
	{
		Piece *piece = palloc(sizeof(Piece));

		piece->partition = lfirst(cell);
		piece->cursor = bx_plan_cursor(piece->partition->position);
		pieces = lappend(pieces, piece);
		resume_others(&how, files, &piece->cursor);

		/* A file's last piece has no upper bound. */
		if (piece->cursor.to == PG_INT64_MAX)
		{
			resume_current(&how, list_nth(files, piece->cursor.file), pieces);
			pieces = NIL;
		}
	}
	contents.encoding = options->encoding;
	split->shared = bx_plan_save(files, &contents);
}
