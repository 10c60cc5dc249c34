/*
 * values.c
 *		Fuzz the spellings of numbers and dates.
 *
 * What is read directly must agree with the C library, and what is printed
 * must read back as the same value.
 */
#include "postgres.h"

#include "compat.h"
#include "format/date.h"
#include "format/match.h"
#include "format/number.h"
#include "server.h"

typedef struct Input
{
	const char *text; /* with no zero byte after it */
	int len;
} Input;

static bool
read_as(BxFastInput read, Oid type, int32 typmod, Input input, Datum *value)
{
	BxConverter converter = {.type = type, .typmod = typmod, .point = '.'};

	return read(&converter, input.text, input.len, value);
}

/* The value if it is of this type, printed and read again. */
static void
check_round_trip(BxFastInput read, bool (*print)(Datum, StringInfo), Oid type, int32 typmod,
				 Input input)
{
	StringInfoData out;
	Datum value;
	Datum again;

	initStringInfo(&out);
	if (!read_as(read, type, typmod, input, &value))
		return;
	REQUIRE(print(value, &out));
	REQUIRE(read_as(read, type, typmod, (Input) {out.data, out.len}, &again));
	if (type != NUMERICOID)
		REQUIRE(value == again);
	else
	{
		REQUIRE(strtod(pnstrdup(out.data, out.len), nullptr) ==
				strtod(pnstrdup(input.text, input.len), nullptr));
		REQUIRE(memcmp(DatumGetPointer(value), DatumGetPointer(again),
					   VARSIZE(DatumGetPointer(value))) == 0);
	}
}

static void
check_spellings(char *text)
{
	char *plain = palloc(strlen(text) + 1);

	for (const char *mark = ".,"; bx_number_is_figures(text); mark++)
	{
		if (bx_number_ungroup(text, *mark, plain))
			REQUIRE(plain[strspn(plain, "+-.eE0123456789")] == '\0');
		if (*mark == '\0')
			break;
	}
	if (bx_date_needs_order(text))
		bx_date_separate(text);
}

/* Eight bytes at a time must find what one at a time does. */
static void
check_words(Input input)
{
	bool ascii = true;
	bool plain = true;

	for (const char *p = input.text; p < input.text + input.len; p++)
	{
		ascii &= !IS_HIGHBIT_SET(*p);
		plain &= (unsigned char) *p >= ' ' && *p != ',' && *p != '"';
	}
	REQUIRE(bx_match_is_ascii(input.text, input.len) == ascii);
	REQUIRE(bx_match_is_plain(input.text, input.len, ',', '"') == plain);
}

void
fuzz_input(const char *data, size_t size)
{
	Input input;
	char *text;
	Datum value;

	if (size < 2)
		return;
	input = (Input) {fuzz_copy(data + 1, size - 1, 0, 0), (int) size - 1};
	text = pnstrdup(input.text, input.len);

	if (read_as(bx_number_read_integer, INT8OID, -1, input, &value))
		REQUIRE(DatumGetInt64(value) == strtoll(text, nullptr, 10));
	if (read_as(bx_number_read_integer, INT2OID, -1, input, &value))
		REQUIRE(DatumGetInt16(value) == strtoll(text, nullptr, 10));
	if (read_as(bx_number_read_float, FLOAT8OID, -1, input, &value))
		REQUIRE(value == Float8GetDatum(strtod(text, nullptr)));
	if (read_as(bx_number_read_float, FLOAT4OID, -1, input, &value))
		REQUIRE(value == Float4GetDatum(strtof(text, nullptr)));

	check_round_trip(bx_number_read_numeric, bx_number_print_numeric, NUMERICOID, -1, input);
	check_round_trip(bx_number_read_numeric, bx_number_print_numeric, NUMERICOID,
					 (((uint8) data[0] >> 3 << 16) | (data[0] & 7)) + VARHDRSZ, input);
	check_round_trip(bx_date_read_date, bx_date_print_date, DATEOID, -1, input);
	check_round_trip(bx_date_read_timestamp, bx_date_print_timestamp, TIMESTAMPOID, data[0] % 7,
					 input);
	read_as(bx_date_read_timestamp, TIMESTAMPTZOID, -1, input, &value);
	check_spellings(text);
	check_words(input);
}
