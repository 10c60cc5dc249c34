/*
 * codec.c
 *		Rows as bytes that outlast settings, dumps and upgrades.
 *
 * A row is a minimal tuple, whose layout pg_upgrade depends on too.  Built-in
 * types that hold no changing OID, and their arrays, keep their stored form,
 * compressed or not, which is exact and costs no conversion.  All others are
 * kept as text, made and read under fixed settings.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "io/table/codec.h"
#include "query/tuple.h"
#include "util/attempt.h"

constexpr int FORMAT_VERSION = 2;

typedef struct RowHeader
{
	uint32 length;
	uint32 hidden; /* the bytes that its values gain when they are decompressed */
} RowHeader;

static_assert(sizeof(RowHeader) <= MINIMAL_TUPLE_DATA_OFFSET, "no room for a row's header");

typedef struct Conversion
{
	bool as_text;
	FmgrInfo output;
	FmgrInfo input;
	Oid ioparam;
} Conversion;

struct BxCodec
{
	TupleDesc stored;
	Conversion *conversions;
	bool any_text;
	uint32 signature;

	Datum *values; /* of the row being encoded */
	BxTuples tuples;
};

typedef struct Decoded
{
	BxCodec *codec;
	int count;
	Datum *values;
	const bool *nulls;
} Decoded;

static bool
is_stored_as_is(Oid type)
{
	static const Oid types[] = {
		BOOLOID,	  CHAROID,		  INT2OID,		INT4OID,	  INT8OID,	   FLOAT4OID,
		FLOAT8OID,	  MONEYOID,		  NUMERICOID,	DATEOID,	  TIMEOID,	   TIMETZOID,
		TIMESTAMPOID, TIMESTAMPTZOID, UUIDOID,		TEXTOID,	  BPCHAROID,   BYTEAOID,
		VARCHAROID,	  INTERVALOID,	  JSONOID,		JSONBOID,	  INETOID,	   CIDROID,
		OIDOID,		  TIDOID,		  MACADDROID,	BITOID,		  VARBITOID,   POINTOID,
		XMLOID,		  TSVECTOROID,	  INT4RANGEOID, INT8RANGEOID, NUMRANGEOID, DATERANGEOID,
		TSRANGEOID,	  TSTZRANGEOID,
	};
	Oid element = get_element_type(type);

	for (size_t i = 0; i < lengthof(types); i++)
		if (types[i] == type || types[i] == element)
			return true;
	return false;
}

static void
prepare_conversion(Conversion *conversion, Oid type)
{
	Oid function;
	bool varlena;

	conversion->as_text = true;
	getTypeOutputInfo(type, &function, &varlena);
	fmgr_info(function, &conversion->output);
	getTypeInputInfo(type, &function, &conversion->ioparam);
	fmgr_info(function, &conversion->input);
}

void
bx_codec_check_columns(TupleDesc desc)
{
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (column->atttypid == RECORDOID || column->atttypid == RECORDARRAYOID)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column \"%s\" of the query has type %s, which cannot be stored",
						   NameStr(column->attname), format_type_be(column->atttypid)),
					errhint("Cast it to a named type, or convert it with to_jsonb()."));
	}
}

BxCodec *
bx_codec_create(TupleDesc desc)
{
	BxCodec *codec = palloc0(sizeof(BxCodec));
	const int version = FORMAT_VERSION;
	StringInfoData format;

	/* The version's own bytes give the byte order. */
	initStringInfo(&format);
	appendBinaryStringInfo(&format, (const char *) &version, sizeof(version));
	appendStringInfo(&format, "%d %s", MAXIMUM_ALIGNOF, GetDatabaseEncodingName());

	codec->stored = CreateTemplateTupleDesc(desc->natts);
	codec->conversions = palloc0(desc->natts * sizeof(Conversion));
	codec->values = palloc0(desc->natts * sizeof(Datum));
	bx_tuples_init(&codec->tuples);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);
		Oid type = getBaseType(column->atttypid);

		appendStringInfo(&format, ",%s %s", NameStr(column->attname),
						 format_type_be_qualified(type));
		if (!is_stored_as_is(type))
		{
			prepare_conversion(&codec->conversions[i], type);
			codec->any_text = true;
			type = TEXTOID;
		}
		TupleDescInitEntry(codec->stored, i + 1, nullptr, type, -1, 0);
	}
	codec->signature = hash_bytes((unsigned char *) format.data, format.len);
	return codec;
}

uint32
bx_codec_signature(const BxCodec *codec)
{
	return codec->signature;
}

bool
bx_codec_converts(const BxCodec *codec)
{
	return codec->any_text;
}

static void
refuse_change(const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the reader's checkpoint no longer fits its source"), errdetail("%s", detail),
			errhint("Undo the change, or restart the run with from_step."));
}

void
bx_codec_check(const BxCodec *codec, uint32 signature)
{
	if (signature != codec->signature)
		refuse_change("The name or type of a column has changed since the step started, or "
					  "the database has moved to another encoding or architecture.");
}

/* Returns the level for release_settings(). */
static int
fix_settings(const BxCodec *codec)
{
	static const char *const settings[][2] = {
		{"datestyle", "ISO, YMD"}, {"intervalstyle", "postgres"}, {"extra_float_digits", "3"},
		{"lc_monetary", "C"},	   {"search_path", "pg_catalog"}, {"array_nulls", "on"},
		{"xmloption", "content"},
	};
	int level;

	if (!codec->any_text)
		return 0;
	level = NewGUCNestLevel();
	for (size_t i = 0; i < lengthof(settings); i++)
		set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	return level;
}

static void
release_settings(int level)
{
	if (level > 0)
		AtEOXact_GUC(true, level);
}

/* Adds to "hidden" what compression saves. */
static inline Datum
stored_value(BxCodec *codec, int column, Datum value, uint64 *hidden)
{
	Conversion *conversion = &codec->conversions[column];
	struct varlena *data = (struct varlena *) DatumGetPointer(value);

	if (conversion->as_text)
		return CStringGetTextDatum(OutputFunctionCall(&conversion->output, value));
	if (TupleDescAttr(codec->stored, column)->attlen != -1)
		return value;
	if (VARATT_IS_EXTERNAL(data))
		data = detoast_external_attr(data);
	if (VARATT_IS_COMPRESSED(data))
		*hidden += toast_raw_datum_size(PointerGetDatum(data)) - VARSIZE(data);
	return PointerGetDatum(data);
}

/* A minimal tuple is the tail of a heap tuple, and begins with its length and some padding. */
static inline void
append_row(StringInfo out, HeapTuple tuple, uint64 hidden)
{
	RowHeader header = {tuple->t_len - MINIMAL_TUPLE_OFFSET, Min(hidden, PG_UINT32_MAX)};
	int size = MAXALIGN(header.length);
	char *row;

	if (unlikely(size >= out->maxlen - out->len))
		enlargeStringInfo(out, size);
	row = out->data + out->len;
	memset(row + size - MAXIMUM_ALIGNOF, 0, MAXIMUM_ALIGNOF);
	memcpy(row, (char *) tuple->t_data + MINIMAL_TUPLE_OFFSET, header.length);
	memcpy(row, &header, sizeof(header));
	out->len += size;
}

void
bx_codec_encode(BxCodec *codec, const Datum *values, const bool *nulls, int count, StringInfo out)
{
	int width = codec->stored->natts;
	int level = fix_settings(codec);

	for (int row = 0; row < count; row++, values += width, nulls += width)
	{
		uint64 hidden = 0;
		HeapTuple tuple;

		for (int i = 0; i < width; i++)
			if (!nulls[i])
				codec->values[i] = stored_value(codec, i, values[i], &hidden);
		tuple =
			bx_tuples_form(&codec->tuples, codec->stored, codec->values, unconstify(bool *, nulls));
		append_row(out, tuple, hidden);
		bx_tuples_reset(&codec->tuples);
	}
	release_settings(level);
}

Size
bx_codec_length(const char *row)
{
	return MAXALIGN(((const RowHeader *) row)->length);
}

Size
bx_codec_full_size(const char *row)
{
	return bx_codec_length(row) + ((const RowHeader *) row)->hidden;
}

static void
restore_values(void *arg)
{
	const Decoded *rows = arg;
	int width = rows->codec->stored->natts;

	for (int i = 0; i < rows->count * width; i++)
	{
		Conversion *conversion = &rows->codec->conversions[i % width];

		if (conversion->as_text && !rows->nulls[i])
			rows->values[i] = InputFunctionCall(
				&conversion->input, TextDatumGetCString(rows->values[i]), conversion->ioparam, -1);
	}
}

void
bx_codec_decode(BxCodec *codec, char *rows, int count, Datum *values, bool *nulls)
{
	Decoded decoded = {codec, count, values, nulls};
	int width = codec->stored->natts;
	ErrorData *error;
	int level;

	for (int row = 0; row < count; row++, values += width, nulls += width)
	{
		HeapTupleData tuple = {.t_data = (HeapTupleHeader) (rows - MINIMAL_TUPLE_OFFSET)};

		heap_deform_tuple(&tuple, codec->stored, values, nulls);
		rows += bx_codec_length(rows);
	}
	if (!codec->any_text)
		return;

	level = fix_settings(codec);
	error = bx_catch(restore_values, &decoded);
	if (error != nullptr && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION)
		refuse_change(psprintf("A type has changed since the step started: %s.", error->message));
	if (error != nullptr)
		ReThrowError(error);
	release_settings(level);
}
