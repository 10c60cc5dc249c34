/*
 * convert.c
 *		Text to a typed value, by the reader's rules.
 *
 * Plain spellings of common types are converted directly.  All else goes to
 * the type's input function, once it is certain to mean only one thing.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"
#include "utils/uuid.h"

#include "compat.h"
#include "format/convert.h"
#include "format/date.h"
#include "format/nested.h"
#include "format/number.h"
#include "format/spelled.h"

typedef struct Conversion
{
	BxConverter *converter;
	Datum value;
	bool isnull;
} Conversion;

static bool
fast_text(const BxConverter *converter, const char *text, int len, Datum *value)
{
	char *datum;

	/* Only the input function counts characters against varchar's limit. */
	if (converter->typmod >= 0 && len > converter->typmod - VARHDRSZ)
		return false;
	datum = bx_arena_alloc(converter->arena, (Size) VARHDRSZ + len);
	SET_VARSIZE(datum, VARHDRSZ + len);
	memcpy(VARDATA(datum), text, len);
	*value = PointerGetDatum(datum);
	return true;
}

static bool
fast_bool(const BxConverter *converter, const char *text, int len, Datum *value)
{
	bool truth = text[0] == 't';

	*value = BoolGetDatum(truth);
	if (len == 1)
		return truth || text[0] == 'f';
	return truth ? len == 4 && memcmp(text, "true", 4) == 0
				 : len == 5 && memcmp(text, "false", 5) == 0;
}

/* Without a branch, which random digits would defeat. */
static inline unsigned
hex_value(unsigned char c, bool *valid)
{
	*valid &= ((unsigned) (c - '0') < 10) | ((unsigned) ((c | 0x20) - 'a') < 6);
	return (c & 0xF) + (9 * (c >> 6));
}

static bool
fast_uuid(const BxConverter *converter, const char *text, int len, Datum *value)
{
	static const uint8 at[UUID_LEN] = {0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34};
	pg_uuid_t *uuid;
	bool valid = true;

	if (len != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-')
		return false;
	uuid = bx_arena_alloc(converter->arena, UUID_LEN);
	for (int i = 0; i < UUID_LEN; i++)
	{
		unsigned high = hex_value(text[at[i]], &valid);

		uuid->data[i] = high << 4 | hex_value(text[at[i] + 1], &valid);
	}
	*value = UUIDPGetDatum(uuid);
	return valid;
}

static BxFastInput
fast_input_for(Oid type)
{
	switch (type)
	{
		case TEXTOID:
		case VARCHAROID:
			return fast_text;
		case BOOLOID:
			return fast_bool;
		case UUIDOID:
			return fast_uuid;
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return bx_number_read_integer;
		case FLOAT4OID:
		case FLOAT8OID:
			return bx_number_read_float;
		case NUMERICOID:
			return bx_number_read_numeric;
		case DATEOID:
			return bx_date_read_date;
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return bx_date_read_timestamp;
		default:
			return nullptr;
	}
}

/* Is the input function known to hold nothing but memory when it fails? */
static bool
has_pure_input(Oid type)
{
	Oid element = get_element_type(type);

	if (OidIsValid(element))
		return has_pure_input(element);
	return fast_input_for(type) != nullptr || type == BPCHAROID || type == BYTEAOID ||
		   type == JSONOID || type == JSONBOID || type == TIMEOID || type == INTERVALOID ||
		   type == INETOID || type == MONEYOID || type == DATERANGEOID || type == TSRANGEOID ||
		   type == TSTZRANGEOID;
}

BxSpelling
bx_convert_spelling(const char *date_order, const char *decimal_mark)
{
	static const char *const orders[] = {
		[BX_DATE_DMY] = "DMY", [BX_DATE_MDY] = "MDY", [BX_DATE_YMD] = "YMD"};
	BxSpelling spelling = {};

	for (int order = BX_DATE_DMY; date_order != nullptr && order <= BX_DATE_YMD; order++)
		if (pg_strcasecmp(date_order, orders[order]) == 0)
			spelling.date_order = order;
	if (date_order != nullptr && spelling.date_order == BX_DATE_UNSTATED)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid date_order \"%s\"", date_order), errhint("Use DMY, MDY or YMD."));

	if (decimal_mark == nullptr)
		return spelling;
	if (strcmp(decimal_mark, ".") != 0 && strcmp(decimal_mark, ",") != 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("invalid decimal_mark \"%s\"", decimal_mark), errhint("Use '.' or ','."));
	spelling.decimal_mark = decimal_mark[0];
	return spelling;
}

void
bx_convert_init(BxConverter *converter, const char *column, Oid type, int32 typmod,
				BxSpelling spelling)
{
	Oid base = getBaseTypeAndTypmod(type, &typmod);
	bool constrained = base != type && DomainHasConstraints(type);
	bool preferred;
	Oid input;

	*converter = (BxConverter) {
		.fast = constrained ? nullptr : fast_input_for(base),
		.type = base,
		.typmod = typmod,
		.spelling = spelling,
		.point = spelling.decimal_mark == ',' ? ',' : '.',
		.column = pstrdup(column),
		.fast_base = fast_input_for(base),
		.nest = bx_nested_create(base),
		.pure_input = has_pure_input(base),
		.domain = constrained ? type : InvalidOid,
		.context = CurrentMemoryContext,
	};
	converter->pure = converter->pure_input && !constrained;
	get_type_category_preferred(base, &converter->category, &preferred);
	get_typlenbyval(base, &converter->length, &converter->by_value);
	getTypeInputInfo(base, &input, &converter->ioparam);
	fmgr_info(input, &converter->input);
}

static void
check_domain(void *arg)
{
	Conversion *conversion = arg;
	BxConverter *converter = conversion->converter;

	domain_check(conversion->value, conversion->isnull, converter->domain, &converter->domain_cache,
				 converter->context);
}

/* An input function may leave many times its result behind, so only that is kept. */
static bool
convert_by_input(Conversion *conversion, const char *text, int len, BxFault *fault)
{
	BxConverter *converter = conversion->converter;
	MemoryContext caller;
	bool converted;

	if (converter->scratch == nullptr)
		converter->scratch =
			AllocSetContextCreate(converter->context, "batchx conversion", ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(converter->scratch);
	caller = MemoryContextSwitchTo(converter->scratch);
	converted = bx_spelled_read(converter, pnstrdup(text, len), &conversion->value, fault);
	MemoryContextSwitchTo(caller);
	if (converted)
		conversion->value = datumCopy(conversion->value, converter->by_value, converter->length);
	return converted;
}

static bool
convert_base(Conversion *conversion, const char *text, int len, BxFault *fault)
{
	BxConverter *converter = conversion->converter;

	if (text != nullptr && converter->category != TYPCATEGORY_STRING)
	{
		const char *bare = text;
		int bare_len = len;

		/* In a label or in bytes, a space is part of the value. */
		bx_convert_trim(&bare, &bare_len);
		if (bare_len == 0 ||
			(converter->category != TYPCATEGORY_ENUM && converter->type != BYTEAOID))
		{
			text = bare_len > 0 ? bare : nullptr;
			len = bare_len;
		}
	}
	conversion->isnull = text == nullptr;
	if (conversion->isnull || (len > 0 && converter->fast_base != nullptr &&
							   converter->fast_base(converter, text, len, &conversion->value)))
		return true;

	return convert_by_input(conversion, text, len, fault);
}

bool
bx_convert_slowly(BxConverter *converter, const char *text, int len, Datum *value, bool *isnull,
				  BxFault *fault)
{
	Conversion conversion = {.converter = converter};

	if (!convert_base(&conversion, text, len, fault) ||
		(OidIsValid(converter->domain) && !bx_fault_catch(check_domain, &conversion, false, fault)))
		return bx_fault_set(fault, fault->sqlstate, "column \"%s\": %s", converter->column,
							fault->message);
	*value = conversion.value;
	*isnull = conversion.isnull;
	return true;
}
