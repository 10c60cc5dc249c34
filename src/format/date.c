/*
 * date.c
 *		The spellings of dates and timestamps.
 *
 * Only ISO 8601 with a four-digit year is converted here, and it comes out as
 * it would from PostgreSQL's input or output function.
 */
#include "postgres.h"

#include "catalog/pg_type_d.h"
#include "miscadmin.h"
#include "utils/date.h"
#include "utils/datetime.h"

#include "format/date.h"
#include "format/number.h"

constexpr int DATE_LEN = 10;	  /* 2027-01-02 */
constexpr int TIMESTAMP_LEN = 19; /* 2027-01-02 03:04:05 */
constexpr int FRACTION_DIGITS = 6;

/* Two digits as a number, or a negative one that stays negative in a year. */
static inline int
read_pair(const char *p)
{
	return bx_is_digit(p[0]) && bx_is_digit(p[1]) ? ((p[0] - '0') * 10) + (p[1] - '0') : -10000;
}

static inline bool
read_day(const char *text, struct pg_tm *tm)
{
	tm->tm_year = read_pair(text) * 100 + read_pair(text + 2);
	tm->tm_mon = read_pair(text + 5);
	tm->tm_mday = read_pair(text + 8);
	return text[4] == '-' && text[7] == '-' && tm->tm_year >= 1 && tm->tm_mon >= 1 &&
		   tm->tm_mon <= MONTHS_PER_YEAR && tm->tm_mday >= 1 &&
		   (tm->tm_mday <= 28 || tm->tm_mday <= day_tab[isleap(tm->tm_year)][tm->tm_mon - 1]);
}

static inline bool
read_time(const char *text, struct pg_tm *tm)
{
	tm->tm_hour = read_pair(text + 1);
	tm->tm_min = read_pair(text + 4);
	tm->tm_sec = read_pair(text + 7);
	return (text[0] == ' ' || text[0] == 'T') && text[3] == ':' && text[6] == ':' &&
		   (unsigned) tm->tm_hour < HOURS_PER_DAY && (unsigned) tm->tm_min < MINS_PER_HOUR &&
		   (unsigned) tm->tm_sec < SECS_PER_MINUTE;
}

/* Z, +hh or +hh:mm, as seconds west of Greenwich. */
static bool
read_zone(const char *text, int len, int *west)
{
	int hours = len >= 3 ? read_pair(text + 1) : -1;
	int minutes = len == 6 && text[3] == ':' ? read_pair(text + 4) : (len == 3 ? 0 : -1);

	*west = 0;
	if (len == 1)
		return *text == 'Z';
	*west = (hours * MINS_PER_HOUR + minutes) * (*text == '+' ? -SECS_PER_MINUTE : SECS_PER_MINUTE);
	return (*text == '+' || *text == '-') && (unsigned) hours <= MAX_TZDISP_HOUR &&
		   (unsigned) minutes < MINS_PER_HOUR;
}

static inline int
days_since_epoch(const struct pg_tm *tm)
{
	return date2j(tm->tm_year, tm->tm_mon, tm->tm_mday) - POSTGRES_EPOCH_JDATE;
}

bool
bx_date_read_date(const BxConverter *converter, const char *text, int len, Datum *value)
{
	struct pg_tm tm;

	if (len != DATE_LEN || !read_day(text, &tm))
		return false;
	*value = DateADTGetDatum(days_since_epoch(&tm));
	return true;
}

bool
bx_date_read_timestamp(const BxConverter *converter, const char *text, int len, Datum *value)
{
	int precision = converter->typmod < 0 ? FRACTION_DIGITS : converter->typmod;
	int at = TIMESTAMP_LEN;
	int microseconds = 0;
	int west = 0;
	struct pg_tm tm;
	int seconds;

	if (len < TIMESTAMP_LEN || !read_day(text, &tm) || !read_time(text + DATE_LEN, &tm))
		return false;
	if (at + 1 < len && text[at] == '.' && bx_is_digit(text[at + 1]))
	{
		int unit = USECS_PER_SEC;

		for (at++; at < len && precision > 0 && bx_is_digit(text[at]); at++, precision--)
			microseconds += (text[at] - '0') * (unit /= 10);
	}

	if (converter->type == TIMESTAMPOID)
	{
		if (at < len)
			return false;
	}
	else if (at == len)
		west = DetermineTimeZoneOffset(&tm, session_timezone);
	else if (!read_zone(text + at, len - at, &west))
		return false;

	seconds = tm.tm_hour * SECS_PER_HOUR + tm.tm_min * SECS_PER_MINUTE + tm.tm_sec + west;
	*value = TimestampGetDatum((days_since_epoch(&tm) * USECS_PER_DAY) + (seconds * USECS_PER_SEC) +
							   microseconds);
	return true;
}

static int
count_digits(const char *p)
{
	int count = 0;

	while (bx_is_digit(p[count]))
		count++;
	return count;
}

static bool
is_month_name(const char *word, int len)
{
	char lower[TOKMAXLEN + 1] = {};
	int month;

	for (int i = 0; i < Min(len, TOKMAXLEN); i++)
		lower[i] = (char) pg_ascii_tolower(word[i]);
	return DecodeSpecial(0, lower, &month) == MONTH;
}

/* PostgreSQL would take 1700000101, which counts seconds, for a day in the year 170000. */
bool
bx_date_is_count(const char *text)
{
	int digits = count_digits(text);

	return text[digits] == '\0' && digits != 6 && digits != 8;
}

/*
 * Does reading this date take knowing the order of its parts?  It does not if
 * the year comes first and in full, or is in full beside a named month.  That
 * 16/07/2010 has only one reading is luck, so it needs the order too.
 */
bool
bx_date_needs_order(const char *text)
{
	int leading = count_digits(text);
	bool full_year = false;
	bool named_month = false;
	int numbers = 0;

	/* In eight digits, what would be the month is the century if the year comes last. */
	if (leading == 8)
		return read_pair(text + 4) > MONTHS_PER_YEAR;
	if (leading >= 4)
		return leading == 6 && text[leading] != '-';

	for (const char *p = text; *p != '\0';)
	{
		int digits = count_digits(p);
		int letters = 0;

		while (isalpha((unsigned char) p[letters]))
			letters++;
		numbers += digits > 0;
		/* Four digits may also be a zone's offset, or a fraction of a second. */
		full_year |= digits == 4 && (numbers <= 2 || (p[-1] == ' ' && p[digits] == '\0'));
		named_month |= letters > 0 && is_month_name(p, letters);
		p += Max(1, digits + letters);
	}
	return (numbers > 1 || named_month) && !(full_year && named_month);
}

/* PostgreSQL reads 030427 and 03042027 year first whatever the order, but not 03/04/27. */
char *
bx_date_separate(char *text)
{
	int leading = count_digits(text);

	if (leading != 6 && leading != 8)
		return text;
	return psprintf("%.2s/%.2s/%s", text, text + 2, text + 4);
}

static inline char *
print_pair(char *p, int value, char next)
{
	bx_number_print_pair(p, value);
	p[2] = next;
	return p + 3;
}

/* Append the day, and make room for a time after it. */
static inline bool
print_day(int64 days, StringInfo out)
{
	int year;
	int month;
	int day;
	char *p;

	/* from 0001-01-01 to 9999-12-31 */
	if (DateStyle != USE_ISO_DATES || days < -730119 || days > 2921939)
		return false;
	j2date((int) days + POSTGRES_EPOCH_JDATE, &year, &month, &day);
	enlargeStringInfo(out, MAXDATELEN);
	p = out->data + out->len;
	print_pair(p, year / 100, 0);
	print_pair(print_pair(print_pair(p + 2, year % 100, '-'), month, '-'), day, ' ');
	out->len += DATE_LEN;
	return true;
}

bool
bx_date_print_date(Datum value, StringInfo out)
{
	return print_day(DatumGetDateADT(value), out);
}

bool
bx_date_print_timestamp(Datum value, StringInfo out)
{
	int64 days = DatumGetTimestamp(value) / USECS_PER_DAY;
	int64 time = DatumGetTimestamp(value) % USECS_PER_DAY;
	int seconds;
	int fraction;
	char *p;

	if (time < 0)
	{
		time += USECS_PER_DAY;
		days--;
	}
	if (!print_day(days, out))
		return false;

	seconds = (int) (time / USECS_PER_SEC);
	fraction = (int) (time % USECS_PER_SEC);
	p = print_pair(out->data + out->len + 1, seconds / SECS_PER_HOUR, ':');
	p = print_pair(p, seconds / SECS_PER_MINUTE % MINS_PER_HOUR, ':');
	p = print_pair(p, seconds % SECS_PER_MINUTE, '.');
	for (int unit = USECS_PER_SEC / 10; fraction > 0; fraction %= unit, unit /= 10)
		*p++ = (char) ('0' + fraction / unit);
	out->len = (int) (p - out->data) - (p[-1] == '.');
	return true;
}
