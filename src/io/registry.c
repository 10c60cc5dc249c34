/*
 * registry.c
 *		Find the reader or writer that a definition names.
 */
#include "postgres.h"

#include "io/reader.h"
#include "io/writer.h"
#include "job/spec.h"

static const BxReaderRoutine *const readers[] = {
#define BX_READER(name) &bx_##name##_reader,
#define BX_WRITER(name)
#include "io/registry.def"
	nullptr};

static const BxWriterRoutine *const writers[] = {
#define BX_READER(name)
#define BX_WRITER(name) &bx_##name##_writer,
#include "io/registry.def"
	nullptr};

const BxReaderRoutine *
bx_reader_routine(Jsonb *spec)
{
	const char *kind = bx_spec_kind(spec);

	for (int i = 0; readers[i] != nullptr; i++)
	{
		if (strcmp(readers[i]->kind, kind) == 0)
			return readers[i];
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("batch_%s() is not a reader", kind),
			errhint("Use a function such as batch_from_table() or batch_from_file()."));
}

const BxWriterRoutine *
bx_writer_routine(Jsonb *spec)
{
	const char *kind = bx_spec_kind(spec);

	for (int i = 0; writers[i] != nullptr; i++)
	{
		if (strcmp(writers[i]->kind, kind) == 0)
			return writers[i];
	}
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("batch_%s() is not a writer", kind),
			errhint("Use a function such as batch_to_table() or batch_to_sql()."));
}

BxReader *
bx_reader_create(BxScope *scope, Jsonb *spec)
{
	const BxReaderRoutine *routine = bx_reader_routine(spec);
	int part = scope->parts++;
	BxReader *reader;

	if (scope->mode == BX_MODE_CHECK)
		bx_spec_check(spec);
	reader = routine->create(scope, spec);
	reader->routine = routine;
	reader->scope = scope;
	reader->part = part;
	return reader;
}

void
bx_writer_announce(BxScope *scope, Jsonb *spec)
{
	const BxWriterRoutine *routine = bx_writer_routine(spec);

	if (scope->mode == BX_MODE_CHECK)
		bx_spec_check(spec);
	if (routine->announce)
		routine->announce(scope, spec);
}

BxWriter *
bx_writer_create(BxScope *scope, Jsonb *spec, TupleDesc desc)
{
	const BxWriterRoutine *routine = bx_writer_routine(spec);
	int part = scope->parts++;
	BxWriter *writer;

	if (scope->mode == BX_MODE_CHECK)
		bx_spec_check(spec);
	writer = routine->create(scope, spec, desc);
	writer->routine = routine;
	writer->scope = scope;
	writer->part = part;
	return writer;
}

char *
bx_reader_identify(BxReader *reader, const BxChunk *chunk, int item)
{
	const BxReaderRoutine *routine = reader->routine;

	return (routine->identify ? routine->identify : routine->locate)(reader, chunk, item);
}

void
bx_split_add(BxSplit *split, Jsonb *position, double weight)
{
	BxPartition *partition = palloc(sizeof(BxPartition));

	partition->position = position;
	partition->weight = weight;
	split->partitions = lappend(split->partitions, partition);
}
