/*
 * plan.c
 *		What a step stores about the files that it reads.
 *
 * The list of files is stored once for the step, so a checkpoint stays small
 * however many there are.
 */
#include "postgres.h"

#include "io/file/plan.h"
#include "util/json.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

static int64
nanoseconds(struct timespec time)
{
	return ((int64) time.tv_sec * 1000000000) + time.tv_nsec;
}

void
bx_plan_identify(BxFile *file, const struct stat *status)
{
	file->size = status->st_size;
	file->modified = nanoseconds(status->st_mtim);
	file->touched = nanoseconds(status->st_ctim);
}

bool
bx_plan_is_same(const BxFile *one, const BxFile *other)
{
	return one->size == other->size && one->modified == other->modified;
}

static void
put_position(BxJsonBuilder *builder, const char *key, BxPosition position)
{
	BxJsonBuilder member;

	if (position.offset == 0)
		return;
	bx_json_begin(&member);
	bx_json_put_int(&member, "offset", position.offset);
	bx_json_put_int(&member, "line", position.line);
	bx_json_put_int(&member, "checksum", position.checksum);
	bx_json_put(builder, key, bx_json_end(&member));
}

static BxPosition
get_position(Jsonb *object, const char *key)
{
	Jsonb *member = bx_json_member(object, key);

	return (BxPosition) {bx_json_int(member, "offset", 0), bx_json_int(member, "line", 0),
						 (uint32) bx_json_int(member, "checksum", 0)};
}

static Jsonb *
save_file(const BxFile *file)
{
	BxJsonBuilder builder;

	bx_json_begin(&builder);
	bx_json_put_text(&builder, "name", file->name);
	bx_json_put_text(&builder, "tail", file->tail);
	bx_json_put_int(&builder, "size", file->size);
	bx_json_put_int(&builder, "modified", file->modified);
	bx_json_put_int(&builder, "touched", file->touched);
	if (file->seen_step != 0)
	{
		put_position(&builder, "loaded", file->loaded);
		bx_json_put_int(&builder, "seen_step", file->seen_step);
		bx_json_put_int(&builder, "seen_offset", file->seen_offset);
	}
	return bx_json_end(&builder);
}

Jsonb *
bx_plan_save(List *files, const BxContents *contents)
{
	BxJsonBuilder builder;
	List *entries = NIL;
	List *names = NIL;
	ListCell *cell;

	foreach(cell, files)
		entries = lappend(entries, save_file(lfirst(cell)));
	foreach(cell, contents->names)
		names = lappend(names, bx_json_string(lfirst(cell)));

	bx_json_begin(&builder);
	bx_json_put_list(&builder, "files", entries);
	bx_json_put_list(&builder, "names", names);
	bx_json_put_bool(&builder, "partial", contents->partial);
	bx_json_put_int(&builder, "width", contents->width);
	bx_json_put_text(&builder, "encoding", contents->encoding);
	return bx_json_end(&builder);
}

List *
bx_plan_files(Jsonb *plan)
{
	List *files = bx_json_list(plan, "files");
	ListCell *cell;

	foreach(cell, files)
	{
		Jsonb *entry = lfirst(cell);
		BxFile *file = palloc(sizeof(BxFile));

		*file = (BxFile) {
			.name = bx_json_text(entry, "name", nullptr),
			.tail = bx_json_text(entry, "tail", nullptr),
			.size = bx_json_int(entry, "size", 0),
			.modified = bx_json_int(entry, "modified", 0),
			.touched = bx_json_int(entry, "touched", 0),
			.loaded = get_position(entry, "loaded"),
			.seen_step = bx_json_int(entry, "seen_step", 0),
			.seen_offset = bx_json_int(entry, "seen_offset", 0),
		};
		lfirst(cell) = file;
	}
	return files;
}

BxContents
bx_plan_contents(Jsonb *plan)
{
	BxContents contents = {bx_json_list(plan, "names"), bx_json_bool(plan, "partial", false),
						   (int) bx_json_int(plan, "width", 0), bx_json_text(plan, "encoding", "")};
	ListCell *cell;

	foreach(cell, contents.names)
		lfirst(cell) = bx_json_as_text(lfirst(cell));
	return contents;
}

Jsonb *
bx_plan_save_cursor(const BxCursor *cursor)
{
	BxJsonBuilder builder;

	bx_json_begin(&builder);
	bx_json_put_int(&builder, "first_file", cursor->first_file);
	bx_json_put_int(&builder, "file", cursor->file);
	bx_json_put_int(&builder, "last_file", cursor->last_file);
	bx_json_put_int(&builder, "from", cursor->from);
	bx_json_put_int(&builder, "to", cursor->to);
	if (cursor->started)
	{
		put_position(&builder, "start", cursor->start);
		put_position(&builder, "at", cursor->at);
		bx_json_put_int(&builder, "header", cursor->header);
		bx_json_put_int(&builder, "first_record", cursor->first_record);
		bx_json_put_int(&builder, "empty_rows", cursor->empty_rows);
	}
	return bx_json_end(&builder);
}

BxCursor
bx_plan_cursor(Jsonb *position)
{
	return (BxCursor) {
		.first_file = (int) bx_json_int(position, "first_file", 0),
		.file = (int) bx_json_int(position, "file", 0),
		.last_file = (int) bx_json_int(position, "last_file", 0),
		.from = bx_json_int(position, "from", 0),
		.to = bx_json_int(position, "to", 0),
		.started = bx_json_has(position, "first_record"),
		.start = get_position(position, "start"),
		.at = get_position(position, "at"),
		.header = (uint32) bx_json_int(position, "header", 0),
		.first_record = (uint32) bx_json_int(position, "first_record", 0),
		.empty_rows = bx_json_int(position, "empty_rows", 0),
	};
}
