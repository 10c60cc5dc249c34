/*
 * number.c
 *		The spellings of numbers.
 *
 * Whatever is converted here comes out, bit for bit, as it would from
 * PostgreSQL's input or output function.  Anything in doubt is declined.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "compat.h"
#include "format/number.h"

/*
 * The short form of numeric: a 16-bit header, then digits in base 10000.  It
 * is private to numeric.c, but is stored on disk and so cannot change.
 */
constexpr int SHORT_FORM_MASK = 0xC000;
constexpr int SHORT_FORM = 0x8000;
constexpr int SHORT_NEGATIVE = 0x2000;
constexpr int SHORT_SCALE_SHIFT = 7;
constexpr int SHORT_SCALE_MAX = 0x3F;
constexpr int SHORT_WEIGHT_MASK = 0x7F;
constexpr int SHORT_WEIGHT_SIGN = 0x40;
constexpr int BASE = 10000;
constexpr int BASE_DIGITS = 4;

/* So many digits always fit an int64. */
constexpr int MAX_DIGITS = 18;
constexpr int MAX_FRACTION_DIGITS = 16;

static const uint64 powers_of_ten[] = {1,
									   10,
									   100,
									   1000,
									   10000,
									   100000,
									   1000000,
									   10000000,
									   100000000,
									   1000000000,
									   10000000000,
									   100000000000,
									   1000000000000,
									   10000000000000,
									   100000000000000,
									   1000000000000000,
									   10000000000000000,
									   100000000000000000,
									   1000000000000000000};

/* A number spelled [-]digits[.digits] */
typedef struct Decimal
{
	bool negative;
	uint64 whole;
	uint64 fraction;
	int whole_digits;
	int fraction_digits;
} Decimal;

static inline int
read_digits(const char **p, const char *end, uint64 *value)
{
	const char *start = *p;

	for (*value = 0; *p < end && bx_is_digit(**p); ++*p)
		*value = *value * 10 + (**p - '0');
	return (int) (*p - start);
}

static pg_attribute_always_inline bool
read_decimal(const char *p, int len, char point, Decimal *number)
{
	const char *end = p + len;

	*number = (Decimal) {.negative = *p == '-'};
	p += number->negative;
	number->whole_digits = read_digits(&p, end, &number->whole);
	if (end - p > 1 && *p == point)
	{
		p++;
		number->fraction_digits = read_digits(&p, end, &number->fraction);
	}
	return p == end && number->whole_digits > 0 && number->whole_digits <= MAX_DIGITS &&
		   number->fraction_digits <= MAX_FRACTION_DIGITS;
}

bool
bx_number_read_integer(const BxConverter *converter, const char *text, int len, Datum *value)
{
	Decimal number;
	int64 result;

	if (!read_decimal(text, len, '.', &number) || number.fraction_digits > 0)
		return false;
	result = number.negative ? -(int64) number.whole : (int64) number.whole;
	if (converter->type == INT8OID)
	{
		*value = Int64GetDatum(result);
		return true;
	}
	*value = Int32GetDatum((int32) result);
	return converter->type == INT4OID ? result == (int32) result : result == (int16) result;
}

/* The quotient of two exactly represented numbers is correctly rounded, as strtod() is. */
bool
bx_number_read_float(const BxConverter *converter, const char *text, int len, Datum *value)
{
	bool single = converter->type == FLOAT4OID;
	Decimal number;
	uint64 divisor;
	uint64 digits;

	if (!read_decimal(text, len, converter->point, &number) ||
		number.whole_digits + number.fraction_digits > (single ? 7 : 15))
		return false;
	divisor = powers_of_ten[number.fraction_digits];
	digits = number.whole * divisor + number.fraction;
	if (single)
		*value =
			Float4GetDatum((float4) digits / (float4) divisor * (number.negative ? -1.F : 1.F));
	else
		*value = Float8GetDatum((float8) digits / (float8) divisor * (number.negative ? -1. : 1.));
	return true;
}

/* The scale that the number gets in a column, or -1 if it may need rounding or not fit. */
static int
scale_in_column(const Decimal *number, int32 typmod)
{
	int scale = (typmod - VARHDRSZ) & 0xFFFF;
	int room = ((typmod - VARHDRSZ) >> 16) - scale;

	if (typmod < VARHDRSZ)
		return number->fraction_digits;
	if (scale > SHORT_SCALE_MAX || scale < number->fraction_digits || room < 0 ||
		(room < MAX_DIGITS && number->whole >= powers_of_ten[room]))
		return -1;
	return scale;
}

bool
bx_number_read_numeric(const BxConverter *converter, const char *text, int len, Datum *value)
{
	uint16 digits[(MAX_DIGITS + MAX_FRACTION_DIGITS) / BASE_DIGITS + 1];
	int first = lengthof(digits);
	int last = lengthof(digits);
	Decimal number;
	int weight = -1;
	int groups;
	int scale;
	char *datum;
	uint16 *body;

	if (!read_decimal(text, len, converter->point, &number) ||
		(scale = scale_in_column(&number, converter->typmod)) < 0)
		return false;

	groups = (number.fraction_digits + BASE_DIGITS - 1) / BASE_DIGITS;
	number.fraction *= powers_of_ten[(groups * BASE_DIGITS) - number.fraction_digits];
	for (; groups > 0; groups--, number.fraction /= BASE)
		digits[--first] = number.fraction % BASE;
	for (; number.whole > 0; weight++, number.whole /= BASE)
		digits[--first] = number.whole % BASE;
	for (; first < last && digits[first] == 0; weight--)
		first++;
	while (first < last && digits[last - 1] == 0)
		last--;

	len = VARHDRSZ + (int) sizeof(uint16) * (1 + last - first);
	datum = bx_arena_alloc(converter->arena, len);
	SET_VARSIZE(datum, len);
	body = (uint16 *) VARDATA(datum);
	*body = SHORT_FORM | scale << SHORT_SCALE_SHIFT;
	if (first < last)
		*body |= (number.negative ? SHORT_NEGATIVE : 0) | (weight & SHORT_WEIGHT_MASK);
	while (first < last)
		*++body = digits[first++];
	*value = PointerGetDatum(datum);
	return true;
}

/* The size of the thousands separator at p, if that is one: a mark, an apostrophe or a space. */
static int
separator_size(const char *p)
{
	static const char *const wide[] = {"\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x99"};

	if (*p == '.' || *p == ',' || *p == '\'' || *p == ' ')
		return 1;
	for (int i = 0; i < (int) lengthof(wide); i++)
		if (strncmp(p, wide[i], strlen(wide[i])) == 0)
			return (int) strlen(wide[i]);
	return 0;
}

/* Is the text a sign, then digits and separators, then perhaps an exponent? */
bool
bx_number_is_figures(const char *text)
{
	const char *p = text + (*text == '-' || *text == '+');
	bool digits = false;

	while (bx_is_digit(*p) || separator_size(p) > 0)
	{
		digits |= bx_is_digit(*p);
		p += bx_is_digit(*p) ? 1 : separator_size(p);
	}
	if (*p == 'e' || *p == 'E')
		p += 1 + strspn(p + 1, "+-0123456789");
	return digits && *p == '\0';
}

static int
copy_digits(const char **from, char **to)
{
	int count = 0;

	for (; bx_is_digit(**from); count++)
		*(*to)++ = *(*from)++;
	return count;
}

/*
 * Write figures as PostgreSQL spells them; plain has room for the text.
 * Returns false if the marks are not where this decimal mark (0 if unstated)
 * would have them.  Groups of two, as in India, may come before the last.
 */
bool
bx_number_ungroup(const char *text, char mark, char *plain)
{
	const char *separator;
	bool may_group;
	int digits;
	int size;

	if (*text == '-' || *text == '+')
		*plain++ = *text++;
	may_group = mark != 0 && *text != '0';
	digits = copy_digits(&text, &plain);
	may_group = may_group && digits >= 1 && digits <= 3;

	separator = text;
	size = may_group && *text != mark ? separator_size(text) : 0;
	while (size > 0 && strncmp(text, separator, size) == 0)
	{
		text += size;
		digits = copy_digits(&text, &plain);
		if (digits != 3 && (digits != 2 || strncmp(text, separator, size) != 0))
			return false;
	}

	if (*text == (mark != 0 ? mark : '.'))
	{
		*plain++ = '.';
		text++;
		copy_digits(&text, &plain);
	}
	memcpy(plain, text, strlen(text) + 1);
	return *text == '\0' || *text == 'e' || *text == 'E';
}

/* A digit in base 10000.  Those before the first and after the last are zero. */
static inline uint16
group_at(const char *digits, int count, int index)
{
	uint16 group = 0;

	if (index >= 0 && index < count)
		memcpy(&group, digits + (sizeof(group) * index), sizeof(group));
	return group;
}

static inline char *
print_group(char *p, unsigned group)
{
	bx_number_print_pair(p, group / 100);
	bx_number_print_pair(p + 2, group % 100);
	return p + BASE_DIGITS;
}

/* Append a numeric, unless it is toasted or not in the short form. */
bool
bx_number_print_numeric(Datum value, StringInfo out)
{
	const char *datum = DatumGetPointer(value);
	const char *digits = VARDATA_ANY(datum) + sizeof(uint16);
	uint16 header;
	int count;
	int weight;
	int scale;
	char *p;

	if (VARATT_IS_EXTERNAL(datum) || VARATT_IS_COMPRESSED(datum))
		return false;
	memcpy(&header, VARDATA_ANY(datum), sizeof(header));
	if ((header & SHORT_FORM_MASK) != SHORT_FORM)
		return false;
	count = (int) (VARSIZE_ANY_EXHDR(datum) / sizeof(uint16)) - 1;
	weight = ((header & SHORT_WEIGHT_MASK) ^ SHORT_WEIGHT_SIGN) - SHORT_WEIGHT_SIGN;
	scale = header >> SHORT_SCALE_SHIFT & SHORT_SCALE_MAX;

	enlargeStringInfo(out, (Max(weight, 0) + 3) * BASE_DIGITS + scale);
	p = out->data + out->len;
	if (header & SHORT_NEGATIVE)
		*p++ = '-';
	p += pg_ultoa_n(weight >= 0 ? group_at(digits, count, 0) : 0, p);
	for (int i = 1; i <= weight; i++)
		p = print_group(p, group_at(digits, count, i));

	*p = '.';
	for (int i = 0; i * BASE_DIGITS < scale; i++)
		print_group(p + 1 + ((ptrdiff_t) i * BASE_DIGITS), group_at(digits, count, weight + 1 + i));
	out->len = (int) (p - out->data) + (scale > 0 ? 1 + scale : 0);
	return true;
}
