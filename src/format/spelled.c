/*
 * spelled.c
 *		Give text to an input function, once it can mean only one thing.
 *
 * PostgreSQL reads dates by DateStyle and money by the locale.  Here only
 * date_order and decimal_mark count, and a spelling that needs one is refused
 * without it.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/pg_locale.h"

#include "format/date.h"
#include "format/nested.h"
#include "format/number.h"
#include "format/spelled.h"
#include "util/dated.h"

/* U+2212, which some locales write in place of a hyphen. */
#define MINUS_SIGN "\xE2\x88\x92"

typedef struct Input
{
	BxConverter *converter;
	char *text;
	Datum value;
	List *dates; /* that the text holds */
} Input;

static void
call_input(void *arg)
{
	Input *input = arg;
	BxConverter *converter = input->converter;

	input->value =
		InputFunctionCall(&converter->input, input->text, converter->ioparam, converter->typmod);
}

/* By way of numeric, since money's own input takes its marks from the locale. */
static void
call_money_input(void *arg)
{
	Input *input = arg;

	input->value = DirectFunctionCall1(
		numeric_cash, DirectFunctionCall3(numeric_in, CStringGetDatum(input->text),
										  ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

/* Beside a currency's sign, money's input passes over a thousands mark wherever it is. */
static bool
is_clear_amount(const char *text, char mark)
{
	const char *local = PGLC_localeconv()->mon_decimal_point;
	char point = *local == ',' ? ',' : '.';
	const char *start = text + strcspn(text, "0123456789");
	int len = (int) strlen(start);

	while (len > 0 && !bx_is_digit(start[len - 1]))
		len--;
	return (mark == 0 || mark == point) &&
		   bx_number_ungroup(pnstrdup(start, len), point, palloc(len + 1));
}

/* A column with gaps often comes out of a data frame as 1.0, 2.0 and so on. */
static const char *
way_out(const BxSpelling *spelling, const char *option)
{
	return spelling->no_options ? "convert it in a processor" : option;
}

static bool
read_integer(Input *input, BxFault *fault)
{
	char *point = strchr(input->text, '.');

	if (point != nullptr && strlen(point + 1) == 3 && input->converter->spelling.decimal_mark == 0)
		return bx_fault_set(
			fault, ERRCODE_INVALID_TEXT_REPRESENTATION,
			"invalid input syntax for type %s: \"%s\"; if the point groups thousands, %s",
			format_type_be(input->converter->type), input->text,
			way_out(&input->converter->spelling, "set decimal_mark => ','"));
	if (point != nullptr && point > input->text && point[1] == '0' &&
		point[1 + strspn(point + 1, "0")] == '\0')
		*point = '\0';
	return bx_fault_catch(call_input, input, true, fault);
}

static bool
read_number(Input *input, BxFault *fault)
{
	BxConverter *converter = input->converter;
	char mark = converter->spelling.decimal_mark;
	const char *original;

	if (GetDatabaseEncoding() == PG_UTF8 &&
		strncmp(input->text, MINUS_SIGN, strlen(MINUS_SIGN)) == 0)
		input->text = psprintf("-%s", input->text + strlen(MINUS_SIGN));
	original = input->text;
	if (!bx_number_is_figures(original) &&
		(converter->type != MONEYOID || is_clear_amount(original, mark)))
		return bx_fault_catch(call_input, input, converter->pure_input, fault);

	input->text = palloc(strlen(original) + 1);
	if (bx_number_ungroup(original, mark, input->text))
		return converter->fast_base == bx_number_read_integer
				   ? read_integer(input, fault)
				   : bx_fault_catch(converter->type == MONEYOID ? call_money_input : call_input,
									input, converter->pure_input, fault);
	if (mark != 0)
		return bx_fault_set(fault, ERRCODE_INVALID_TEXT_REPRESENTATION,
							"\"%s\" is not a number with decimal_mark '%c'", original, mark);
	return bx_fault_set(fault, ERRCODE_INVALID_TEXT_REPRESENTATION,
						"\"%s\" is not a plain number; %s", original,
						way_out(&converter->spelling, "set decimal_mark to ',' or '.'"));
}

/* Input functions take the order from a setting, so lend them ours. */
static bool
read_in_order(const BxConverter *converter, BxAction action, void *arg, bool needs_order,
			  BxFault *fault)
{
	static const int orders[] = {[BX_DATE_UNSTATED] = DATEORDER_MDY,
								 [BX_DATE_DMY] = DATEORDER_DMY,
								 [BX_DATE_MDY] = DATEORDER_MDY,
								 [BX_DATE_YMD] = DATEORDER_YMD};
	int setting = DateOrder;
	bool done;

	DateOrder = orders[converter->spelling.date_order];
	PG_TRY();
	{
		done = bx_fault_catch(action, arg, converter->pure, fault);
	}
	PG_FINALLY();
	{
		DateOrder = setting;
	}
	PG_END_TRY();
	if (!done && needs_order)
		bx_fault_set(fault, fault->sqlstate, "%s; check date_order", fault->message);
	return done;
}

/* Returns the date as PostgreSQL must be given it, or NULL with the fault. */
static char *
respell_date(char *text, const BxSpelling *spelling, bool *needs_order, BxFault *fault)
{
	BxDateOrder order = spelling->date_order;

	if (bx_date_is_count(text))
	{
		bx_fault_set(fault, ERRCODE_INVALID_DATETIME_FORMAT,
					 "\"%s\" is a number, not a date; convert it in a processor", text);
		return nullptr;
	}
	if (!bx_date_needs_order(text))
		return text;
	*needs_order = true;
	if (order != BX_DATE_UNSTATED)
		return order == BX_DATE_YMD ? text : bx_date_separate(text);
	bx_fault_set(fault, ERRCODE_INVALID_DATETIME_FORMAT,
				 "\"%s\" does not say which part is the day; %s", text,
				 way_out(spelling, "set date_order to DMY, MDY or YMD"));
	return nullptr;
}

static bool
read_date(Input *input, BxFault *fault)
{
	BxConverter *converter = input->converter;
	bool needs_order = false;

	input->text = respell_date(input->text, &converter->spelling, &needs_order, fault);
	return input->text != nullptr &&
		   read_in_order(converter, call_input, input, needs_order, fault);
}

static void
find_dates(void *arg)
{
	Input *input = arg;

	input->dates = bx_nested_dates(input->converter->nest, input->text);
}

/* The action reads the text as it stands, so each date in it must do without respelling. */
static bool
read_nested(Input *input, BxAction action, void *arg, BxFault *fault)
{
	BxConverter *converter = input->converter;
	bool needs_order = false;
	ListCell *cell;

	if (!bx_fault_catch(find_dates, input, converter->pure_input, fault))
		return false;
	foreach(cell, input->dates)
	{
		char *date = lfirst(cell);
		char *respelled = respell_date(date, &converter->spelling, &needs_order, fault);

		if (respelled == nullptr)
			return false;
		if (respelled != date)
			return bx_fault_set(
				fault, ERRCODE_INVALID_DATETIME_FORMAT,
				"\"%s\" is inside another value, where a date needs separators, as in %s", date,
				respelled);
	}
	return read_in_order(converter, action, arg, needs_order, fault);
}

bool
bx_spelled_read(BxConverter *converter, char *text, Datum *value, BxFault *fault)
{
	Input input = {converter, text};
	bool done;

	if (bx_number_is_type(converter->type) || converter->type == MONEYOID)
		done = read_number(&input, fault);
	else if (bx_type_is_date(converter->type))
		done = read_date(&input, fault);
	else if (converter->nest != nullptr)
		done = read_nested(&input, call_input, &input, fault);
	else
		done = bx_fault_catch(call_input, &input, converter->pure_input, fault);
	*value = input.value;
	return done;
}

bool
bx_spelled_populate(BxConverter *converter, const char *json, int len, BxAction action, void *arg,
					BxFault *fault)
{
	return converter->nest != nullptr
			   ? read_nested(&(Input) {converter, pnstrdup(json, len)}, action, arg, fault)
			   : bx_fault_catch(action, arg, converter->pure, fault);
}
