/*
 * split.c
 *		Choose the files that a step reads, and share them out.
 */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "io/file/loaded.h"
#include "io/file/split.h"
#include "job/spec.h"

/* Less than this is not worth a worker. */
constexpr int MIN_PIECE_SIZE = 32768;

/* A worker scans up to its piece first, so each gets a little less than the one before. */
constexpr double PIECE_RATIO = 0.95;

/* Opening a file costs about as much as reading this many bytes. */
constexpr int FILE_WEIGHT = 16384;

BxSelection
bx_split_selection(Jsonb *spec)
{
	static const char *const if_missing[] = {"error", "skip", nullptr};
	bool only_new = bx_json_bool(spec, "only_new", false);

	return (BxSelection) {only_new, bx_spec_choice(spec, "if_missing", if_missing, only_new) == 1,
						  bx_json_millis(spec, "min_age", 0)};
}

static bool
is_young(const BxFile *file, int64 min_age)
{
	TimestampTz modified = time_t_to_timestamptz(0) + (file->modified / 1000);

	return min_age > 0 && (GetCurrentTimestamp() - modified) / 1000 < min_age;
}

static void
report_none(const BxScope *scope, const BxPlace *place, bool skip_missing)
{
	char *message = psprintf("no file matches \"%s\"", bx_path_expand(scope, place));

	if (!skip_missing)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FILE), errmsg_internal("%s", message),
			errhint(
				"Paths are on the database server.  If a file may not exist, set if_missing => 'skip'."));
	bx_scope_event(scope, "no_files", message);
}

List *
bx_split_select(const BxScope *scope, const BxPlace *place, Jsonb *spec)
{
	BxSelection selection = bx_split_selection(spec);
	List *files = NIL;
	bool any = false;
	ListCell *cell;

	foreach(cell, bx_path_match(scope, place))
	{
		const BxMatch *match = lfirst(cell);
		BxFile *file = palloc(sizeof(BxFile));

		*file = (BxFile) {.name = match->name, .tail = match->tail};
		if (!bx_input_identify(place, file, true))
			continue;
		any = true;
		if (is_young(file, selection.min_age))
			bx_scope_event(scope, "passed_over", psprintf("%s: younger than min_age", file->name));
		else if (!selection.only_new || bx_loaded_is_new(scope, place, spec, file))
			files = lappend(files, file);
	}
	if (!any)
		report_none(scope, place, selection.skip_missing);
	return files;
}

static double
weigh(List *files, int first, int end)
{
	double weight = 0;

	for (int i = first; i < end; i++)
		weight += (double) ((BxFile *) list_nth(files, i))->size + FILE_WEIGHT;
	return weight;
}

static void
share_files(List *files, int first, int stop, int workers, BxSplit *split)
{
	double left = weigh(files, first, stop);

	for (int end; first < stop; first = end, workers--)
	{
		double weight = weigh(files, first, first + 1);
		BxCursor cursor = {.first_file = first, .file = first, .to = PG_INT64_MAX};

		for (end = first + 1;
			 end < stop &&
			 (workers <= 1 || weight + weigh(files, end, end + 1) / 2 <= left / workers);
			 end++)
			weight += weigh(files, end, end + 1);
		cursor.last_file = end - 1;
		bx_split_add(split, bx_plan_save_cursor(&cursor), weight);
		left -= weight;
	}
}

/* The file's stream is about "expansion" times its size.  Any offset will do for a cut. */
static void
cut_file(int number, int64 size, double expansion, int pieces, BxSplit *split)
{
	double stream_size = (double) size * expansion;
	BxCursor cursor = {.first_file = number, .file = number, .last_file = number};
	double before = 0;

	pieces = (int) Max(1, Min(pieces, stream_size / MIN_PIECE_SIZE));
	for (int i = 1; i <= pieces; i++)
	{
		double share = (1 - pow(PIECE_RATIO, i)) / (1 - pow(PIECE_RATIO, pieces));

		cursor.from = cursor.to;
		cursor.to = i < pieces ? (int64) (stream_size * share) : PG_INT64_MAX;
		bx_split_add(split, bx_plan_save_cursor(&cursor),
					 ((double) size + FILE_WEIGHT) * (share - before));
		before = share;
	}
}

/* A file that is well over one worker's share is cut.  Those between such files go whole. */
void
bx_split_share(const BxPlace *place, const BxFormatOptions *options, List *files, int workers,
			   bool whole, BxSplit *split)
{
	int count = list_length(files);
	double share = Max(weigh(files, 0, count), 1) / workers;
	int first = 0;

	for (int i = 0; i < count && !whole; i++)
	{
		int pieces = (int) lround(weigh(files, i, i + 1) / share);
		BxInput *input;

		if (pieces < 2)
			continue;
		share_files(files, first, i, (int) lround(weigh(files, first, i) / share), split);
		input = bx_input_open(place, options, ((BxFile *) list_nth(files, i))->name);
		cut_file(i, input->found.size, bx_stream_expansion(input->source->stream), pieces, split);
		bx_input_close(input);
		first = i + 1;
	}
	share_files(files, first, count, (int) lround(weigh(files, first, count) / share), split);
}
